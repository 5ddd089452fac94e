"""Published cohorts, if they are available."""

import shutil

import numpy as np
import pytest
from helpers import REAL_DATA, needs_real_data, read_tsv, run_hydroxa

from hydroxa import Results

pytestmark = needs_real_data


def run_cohort(name, directory, *targets):
    shutil.copytree(REAL_DATA / name, directory, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for path in (directory, *directory.rglob("*")):
        path.chmod(0o755)
    run_hydroxa("run", *targets, "--cores", 2, cwd=directory)
    return Results(directory)


@pytest.fixture(scope="module")
def foxp3(tmp_path_factory, programs):
    return run_cohort("foxp3", tmp_path_factory.mktemp("foxp3"))


def test_foxp3_levels_match_luxglm(foxp3):
    expected = (
        read_tsv(REAL_DATA / "foxp3/expected/luxglm_levels.tsv")
        .set_index(["sample", "modification", "pos"])["mean"]
        .sort_index()
    )
    errors = [
        np.abs(table[f"level_{mark}"].to_numpy() - expected[sample, mark][table.end].to_numpy())
        for sample in foxp3.samples()["sample"]
        for table in [foxp3.levels(sample)]
        for mark in ("5mC", "5hmC")
    ]
    print("mean difference", np.mean(errors))
    assert np.shape(errors) == (48, 15) and np.mean(errors) < 0.006


def test_foxp3_oxidation_matches_luxglm(foxp3):
    rows = foxp3.calibration().query("assay == 'oxBS'").set_index("sample")
    expected = (
        read_tsv(REAL_DATA / "foxp3/expected/luxglm_efficiencies.tsv")
        .query("parameter == 'ox_eff'")
        .set_index("sample")
    )
    oxidation = (rows.readout_5mC - rows.readout_5hmC) / (rows.readout_5mC - rows.readout_C)
    print("correlation", oxidation.corr(expected["mean"]))
    assert oxidation.corr(expected["mean"]) > 0.98


def test_vitamin_c_lowers_5mc_at_foxp3(foxp3):
    for contrast in ("vitc", "ra"):
        stan = foxp3.stan(contrast)
        assert len(stan) == 15 and (stan.status == "ok").all() and stan.rhat.max() <= 1.02 and stan.ess.min() >= 400
    assert foxp3.stan("vitc").delta_5mC.mean() == pytest.approx(-0.21, abs=0.04)
    called = foxp3.sites("vitc").query("q_5mC < 0.05")
    assert len(called) >= 2 and (called.delta_5mC < -0.1).all()
    # Samples at the ceiling of the chemistry have almost no noise, and must not narrow the scan's intervals.
    scan, stan = ((table.high_5mC - table.low_5mC) for table in (foxp3.sites("vitc"), foxp3.stan("vitc")))
    assert (scan / stan).between(0.5, 1.6).all()


def test_apl_gains_methylation_in_cpg_islands(tmp_path):
    sites = run_cohort("apl_rrbs", tmp_path, "results/differential/APL/sites.tsv.gz").sites("APL")
    called = sites[sites.q_mod < 0.05]
    assert len(called) > 100 and (called.delta_mod > 0).mean() > 0.8
    assert sites.q_5hmC.isna().all() and set(sites.status) == {"ok", "no_coverage"}
