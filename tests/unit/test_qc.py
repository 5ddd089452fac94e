import numpy as np
import pytest

from hydroxa.calibration.estimates import ReadoutSource
from hydroxa.qc.cohort_checks import check_chemistry_confounding
from hydroxa.qc.library_checks import check_mbias
from hydroxa.simulation.counts import CONTRAST, Scenario, simulate_cohort
from validation.cohorts import KNOWN, calibrate_cohort


def list_confounding_findings(cohort, calibration):
    design = {"formula": cohort.formula, "samples": cohort.samples, "covariates": cohort.covariates}
    return list(check_chemistry_confounding(calibration, design, {"t": CONTRAST}))


@pytest.mark.parametrize(("treated_5hmc_readout", "expected_count"), [((0.25, 0.3), 1), ((0.05, 0.15), 0)])
def test_chemistry_that_differs_between_groups_is_flagged(treated_5hmc_readout, expected_count):
    chemistry = {"BS": (0.006, 0.98, 0.98), "oxBS": (0.006, 0.97, treated_5hmc_readout)}
    cohort = simulate_cohort(Scenario(site_count=1, treated_chemistry=chemistry), 1)
    findings = list_confounding_findings(cohort, calibrate_cohort(cohort, KNOWN))
    assert ["In oxBS, the read-out of 5hmC" in finding.detail for finding in findings] == [True] * expected_count


def test_chemistry_measured_in_one_group_is_not_compared():
    cohort = simulate_cohort(Scenario(site_count=1), 1)
    calibration = calibrate_cohort(cohort, KNOWN)
    calibration.sources[np.array(cohort.covariates["group"])[cohort.sample_indices] == "control"] = (
        ReadoutSource.ASSUMED
    )
    assert list_confounding_findings(cohort, calibration) == []


@pytest.mark.parametrize(("trim_length", "expected_flags"), [(0, ["m_bias"]), (3, [])])
def test_end_repair_bias_is_flagged_unless_trimmed(trim_length, expected_flags):
    mbias = np.tile((7000, 10_000), (2, 2, 50, 1))
    mbias[1, 0, :3, 0] = 3000
    options = {"trim_r1_5": 0, "trim_r1_3": 0, "trim_r2_5": trim_length, "trim_r2_3": 0}
    findings = list(check_mbias({"options": options, "mbias": mbias}))
    assert [finding.flag for finding in findings] == expected_flags
    assert all("trim_r2_5: 3" in finding.detail for finding in findings)
