"""The API gives the workflow's tables, and changes no global state."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import edit_config, read_tsv, run_hydroxa

import hydroxa
from hydroxa.core.parameters import PARAMETERS
from hydroxa.simulation.counts import CONTRAST, Scenario, simulate_cohort
from hydroxa.simulation.project import write_project

COHORT = simulate_cohort(
    Scenario(
        site_count=1500,
        group_size=4,
        depth=8,
        design="batch",
        run_length_range=(5, 20),
        missing_library_fraction=0.3,
        log_depth_sd=0.8,
    ),
    5,
)
INTERVALS = pd.DataFrame(
    {"chrom": "chr1", "start": np.arange(70_000, 0, -1000), "end": np.arange(71_500, 1500, -1000), "name": "=x"}
)
MASKED_RANGE = (2000, 3000)


def assert_same_table(actual, expected):
    """Files have six significant digits."""
    assert len(expected)
    pd.testing.assert_frame_equal(actual.reset_index(drop=True), expected, rtol=6e-6, atol=1e-300, check_dtype=False)


def assert_api_matches_workflow(counts, results, *, samples, design):
    levels = hydroxa.estimate_levels(counts)
    assert levels["sample"].unique().tolist() == results.samples()["sample"].tolist()
    for sample, rows in levels.groupby("sample"):
        expected = results.levels(sample)
        assert_same_table(rows[expected.columns], expected)
    fit = hydroxa.fit_contrast(counts, samples=samples, design=design, contrast=CONTRAST, seed=1)
    assert_same_table(fit.global_shift, results.global_shift("treated"))
    assert_same_table(hydroxa.call_sites(counts, fit), results.sites("treated"))
    assert_same_table(hydroxa.call_regions(counts, fit, fdr=0.05), results.regions("treated"))
    return fit


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("api")
    write_project(directory, COHORT, has_readouts=True, stan={"sites": 0}, chunk_sites=700)
    INTERVALS.to_csv(directory / "intervals.bed", sep="\t", header=False, index=False)
    (directory / "mask.bed").write_text("chr1\t{}\t{}\n".format(*MASKED_RANGE))
    edit_config(directory, regions={"bed": "intervals.bed"}, variants={"mask": "mask.bed"})
    run_hydroxa("run", "--cores", 2, cwd=directory)
    return directory


@pytest.fixture(scope="module")
def array_counts():
    rows = (COHORT.starts < MASKED_RANGE[0]) | (COHORT.starts >= MASKED_RANGE[1])
    libraries = COHORT.make_library_sheet(has_readouts=True)
    return hydroxa.CountMatrix.from_arrays(
        chrom="chr1", start=COHORT.starts[rows], c=COHORT.c[rows], total=COHORT.total[rows], libraries=libraries
    )


def test_arrays_alone_give_the_workflow_tables(project, array_counts):
    results = hydroxa.Results(project)
    fit = assert_api_matches_workflow(array_counts, results, samples=COHORT.make_sample_sheet(), design=COHORT.formula)
    assert_same_table(hydroxa.call_intervals(array_counts, fit, intervals=INTERVALS), results.intervals("treated"))


def test_stored_counts_give_the_workflow_tables_with_calibration(demo):
    results = hydroxa.Results(demo)
    assert_api_matches_workflow(
        results.counts(), results, samples=read_tsv(demo / "config/samples.tsv"), design="~ batch + group"
    )


def test_counts_are_read_without_the_inputs_or_the_work_directory(project, array_counts, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    for name in ("counts", "config", "results/work"):
        shutil.rmtree(copy / name)
    counts = hydroxa.Results(copy).counts()
    np.testing.assert_array_equal(counts.start, array_counts.start)
    np.testing.assert_array_equal(counts.outcome_counts, array_counts.outcome_counts)
    (copy / "results/cohort.json").unlink()
    with pytest.raises(hydroxa.InputError, match=r"cohort\.json: not found. `hydroxa run`"):
        hydroxa.Results(copy).counts()


def test_counts_of_a_region_are_the_sites_that_overlap_it(demo):
    results = hydroxa.Results(demo)
    all_counts = results.counts()
    region = ("chr1", all_counts.start[10] + 1, all_counts.start[20] + 1)
    counts = results.counts(region)
    assert counts.start.tolist() == results.sites("treated", region).start.tolist() == all_counts.start[10:21].tolist()
    np.testing.assert_array_equal(counts.c, all_counts.c[10:21])
    assert len(results.counts("lambda")) == 0
    with pytest.raises(hydroxa.InputError, match="no contig '1'"):
        results.counts("1")


def test_results_reads_every_table(demo):
    results = hydroxa.Results(demo)
    assert results.qc().empty
    assert results.design().equals(read_tsv(demo / "results/design.tsv"))
    first_site = results.stan("treated").iloc[0]
    assert len(results.stan_levels("treated", ("chr1", first_site.start, first_site.end))) == 6


def test_run_record_has_every_parameter(project):
    recorded = json.loads((project / "results/run.json").read_text())["parameters"]
    assert recorded == json.loads(json.dumps(PARAMETERS._asdict()))


def test_methods_paragraph_describes_the_calls_and_the_removed_shift(project):
    text = " ".join((project / "results/report.html").read_text().partition('id="methods"')[2].split())
    shift = hydroxa.Results(project).global_shift("treated")
    assert shift.status.str.startswith("removed").any()
    reasons = {"removed_noise": "as it was not significant", "removed_chemistry": "as errors in the chemistry"}
    for row in shift[shift.status.isin(reasons)].itertuples():
        assert re.search(rf"removed for [^;.]*{row.mark}[^;.]*, {reasons[row.status]}", text)
    assert "LuxGLM's priors were estimated from the cohort" in text
    assert "was estimated by a weighted linear regression on levels" in text
    assert "Bayes factors for any difference at a site, which do not enter q, were computed under LuxGLM" in text


def test_importing_every_module_changes_no_global_settings():
    script = """
import importlib, os, pkgutil
import matplotlib, numba, numpy

def read_settings():
    numba_settings = {name: value for name, value in vars(numba.config).items() if name.isupper()}
    return numba_settings, dict.copy(matplotlib.rcParams), numpy.geterr(), dict(os.environ)

before = read_settings()
import hydroxa
for module in pkgutil.walk_packages(hydroxa.__path__, "hydroxa."):
    importlib.import_module(module.name)
assert read_settings() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)
