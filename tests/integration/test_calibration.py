"""Calibrated readouts against known truth."""

import numpy as np
import pytest

from hydroxa.calibration.controls import PooledControls
from hydroxa.calibration.estimates import ReadoutSource
from hydroxa.calibration.model import calibrate_libraries
from hydroxa.core.assays import ASSAYS
from hydroxa.core.libraries import make_library_metadata
from validation.cohorts import calibrate_cohort, simulate_all_assays

ASSUMED, CONTROLS, SHEET = ReadoutSource


@pytest.mark.parametrize(("control_read_count", "max_mean_error"), [(50, 0.025), (50_000, 0.002)])
def test_intervals_cover_the_true_rows_of_every_assay(programs, control_read_count, max_mean_error):
    coverage_flags = []
    errors = []
    for seed in range(8):
        cohort = simulate_all_assays(8, seed)
        calibration = calibrate_cohort(cohort, control_read_count, seed)
        coverage_flags.append((calibration.low <= cohort.c_rows) & (cohort.c_rows <= calibration.high))
        errors.append(np.abs(calibration.c_rows - cohort.c_rows))
    assert 0.92 <= np.mean(coverage_flags) <= 0.98
    assert np.mean(errors) < max_mean_error


def make_controls(c, total):
    """From very many cytosines of the default purities."""
    compositions = np.tile(100 * np.array([(998.0, 1, 1), (1, 998, 1), (60, 20, 720)]), (len(c), 1, 1))
    return PooledControls(np.array(c, float), np.array(total, float), np.ones((len(c), 3)), compositions)


def calibrate_assays(assays, controls, *, program_path=None, known_rows=None):
    libraries = [make_library_metadata(assay, sample="s", assay=assay, assays=ASSAYS) for assay in assays]
    known_rows = np.full((len(assays), 3), np.nan) if known_rows is None else np.array(known_rows)
    return calibrate_libraries(libraries, known_rows=known_rows, controls=controls, program_path=program_path, seed=1)


def test_known_readouts_are_kept_and_others_are_ideal():
    no_reads = make_controls(np.zeros((2, 3)), np.zeros((2, 3)))
    calibration = calibrate_assays(["BS", "oxBS"], no_reads, known_rows=[(np.nan, 0.97, np.nan), (np.nan, np.nan, 0.2)])
    assert calibration.c_rows.tolist() == [[0, 0.97, 0.97], [0, 1, 0.2]]
    assert calibration.sources.tolist() == [[ASSUMED, SHEET, SHEET], [ASSUMED, ASSUMED, SHEET]]


def test_oxidation_is_assumed_without_a_5hmc_control(programs):
    controls = make_controls([(1196, 97_000, 0)] * 2, [(100_000, 100_000, 0)] * 2)
    calibration = calibrate_assays(["BS", "oxBS"], controls, program_path=programs["calibration"])
    np.testing.assert_allclose(calibration.c_rows, [(0.01, 0.971, 0.971), (0.011, 0.972, 0)], atol=5e-4)
    assert calibration.sources.tolist() == [[CONTROLS] * 3, [CONTROLS, CONTROLS, ASSUMED]]
    assert calibration.sd[1, 2] > 0.1


def test_library_without_control_reads_gets_the_distribution_of_its_assay(programs):
    controls = make_controls([(60, 9700, 2050)] * 6 + [(0, 0, 0)], [(10_000,) * 3] * 6 + [(0, 0, 0)])
    calibration = calibrate_assays(["oxBS"] * 7, controls, program_path=programs["calibration"])
    assert calibration.c_rows[:, 2] == pytest.approx([0.2] * 7, abs=0.01)
    assert (calibration.sources[6] == ASSUMED).all()
    assert calibration.sd[6, 2] > 2 * calibration.sd[0, 2]


def test_bisulfite_corrects_the_purity_of_the_5hmc_control(programs):
    true_rows = np.array([(0.005, 0.98, 0.98), (0.005, 0.03, 0.9)])
    true_compositions = np.array([(0.998, 0.001, 0.001), (0.001, 0.998, 0.001), (0.16, 0.0227, 0.8173)])
    controls = make_controls(1e6 * true_rows @ true_compositions.T, np.full((2, 3), 1e6))
    controls.compositions[:, 2] /= 100
    calibration = calibrate_assays(["BS", "TAB"], controls, program_path=programs["calibration"])
    np.testing.assert_allclose(calibration.c_rows, true_rows, atol=0.003)
