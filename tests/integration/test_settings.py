"""The values that the workflow writes under several settings, against direct calculations.

Every library is BS, with known readouts and the same depth at every site, so a change is a difference of means.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from example_counts import build_model
from helpers import edit_config, run_hydroxa, write_fasta
from scipy.stats import ttest_ind

from hydroxa import Results
from hydroxa.luxglm.model import CoefficientPrior, Priors
from hydroxa.simulation.counts import Scenario, simulate_cohort
from hydroxa.simulation.project import write_project
from validation.cohorts import make_count_matrix
from validation.quadrature import integrate_log10_bayes_factor

C_ROW = (0.01, 0.99, 0.99)
DEPTH = 60
GROUP_SIZE = 4
SITE_TABLE = "results/differential/treated/sites.tsv.gz"


def simulate_even_cohort(site_count, seed, **scenario_options):
    scenario = Scenario(
        site_count=site_count, group_size=GROUP_SIZE, chemistry={"BS": C_ROW}, directions=["C-5mC"], **scenario_options
    )
    cohort = simulate_cohort(scenario, seed)
    c = np.random.default_rng(seed).binomial(DEPTH, cohort.levels @ C_ROW)
    return replace(cohort, c=c, total=np.full(c.shape, DEPTH))


def to_levels(c):
    return (c / DEPTH - C_ROW[0]) / (C_ROW[1] - C_ROW[0])


def subtract_group_means(levels):
    return levels[..., GROUP_SIZE:].mean(axis=-1) - levels[..., :GROUP_SIZE].mean(axis=-1)


def run_project(directory, *targets):
    run_hydroxa("run", *targets, "--cores", 2, cwd=directory)
    return Results(directory)


def test_separate_strands_have_their_own_levels_and_calls(tmp_path):
    plus = simulate_even_cohort(100, 1, changed_fraction=0.4, effect_size_range=(0.4, 0.5))
    minus = simulate_even_cohort(100, 2, changed_fraction=0)
    starts = np.column_stack([4 * np.arange(100) + 1, 4 * np.arange(100) + 2]).ravel()
    c = np.stack([plus.c, minus.c], axis=1).reshape(200, -1)
    write_project(tmp_path, replace(plus, starts=starts, c=c, total=np.full(c.shape, DEPTH)), has_readouts=True)
    write_fasta(tmp_path / "genome.fa", {"chr1": "ACGT" * 100})
    edit_config(tmp_path, reference="genome.fa", strands="separate")
    results = run_project(tmp_path, SITE_TABLE, "results/levels/control1.tsv.gz")

    sites = results.sites("treated")
    levels = results.levels("control1")
    for table in (sites, levels):
        assert table[["start", "end"]].to_numpy().tolist() == [[start, start + 1] for start in starts]
        assert table.strand.tolist() == ["+", "-"] * 100
    np.testing.assert_array_equal(results.counts().c, c)
    np.testing.assert_allclose(levels.level_mod, np.clip(to_levels(c[:, 0]), 0, 1), atol=1e-5)
    np.testing.assert_allclose(sites.delta_mod, subtract_group_means(to_levels(c)), atol=0.015)
    is_called = sites.q_mod.to_numpy() < 0.05
    assert is_called[0::2][np.abs(plus.delta[:, 2]) > 0.3].mean() > 0.9
    assert is_called[1::2].sum() <= 2


def test_design_matrix_adjusts_for_its_covariates(tmp_path):
    cohort = simulate_even_cohort(150, 3, design="batch")
    matrix = pd.DataFrame(
        {
            "sample": cohort.samples,
            "intercept": 1,
            "b": np.equal(cohort.covariates["batch"], "b") * 1,
            "t": [0] * 4 + [1] * 4,
        }
    )
    write_project(tmp_path, cohort, has_readouts=True)
    formula_sites = run_project(tmp_path, SITE_TABLE).sites("treated")
    matrix[::-1].to_csv(tmp_path / "matrix.csv", index=False)
    edit_config(
        tmp_path,
        design=None,
        design_matrix="matrix.csv",
        contrasts={"treated": {"variable": "t", "level": 1, "reference": 0}},
    )
    results = run_project(tmp_path, SITE_TABLE, "results/design.tsv")

    assert results.design().to_numpy().tolist() == matrix.to_numpy().tolist()
    sites = results.sites("treated")
    pd.testing.assert_frame_equal(sites, formula_sites, atol=1e-5)
    adjusted = np.linalg.lstsq(matrix.iloc[:, 1:].to_numpy(float), to_levels(cohort.c).T)[0][-1]
    unadjusted = subtract_group_means(to_levels(cohort.c))
    assert np.median(np.abs(sites.delta_mod - adjusted)) < 0.005 < 0.015 < np.median(np.abs(unadjusted - adjusted))


@pytest.mark.parametrize(("priors", "precision_rate"), [("fixed", 0.05), ("luxglm", 1.0)])
def test_bayes_factors_use_the_documented_priors(tmp_path, priors, precision_rate):
    cohort = simulate_even_cohort(300, 4, changed_fraction=0.5)
    write_project(tmp_path, cohort, has_readouts=True, priors=priors)
    sites = run_project(tmp_path, SITE_TABLE).sites("treated")
    counts = make_count_matrix(cohort)
    coefficient_prior = CoefficientPrior(np.array([1 / 5]), np.array([1 / 5]))

    def integrate_sites(rate):
        model = build_model(cohort, counts.readouts, lambda _: Priors(coefficient_prior, 1.0, rate))
        return np.array(
            [integrate_log10_bayes_factor(site_counts, model) for site_counts in counts.outcome_counts[:25]]
        )

    expected = integrate_sites(precision_rate)
    np.testing.assert_allclose(sites.log10_bf[:25], expected, atol=0.25)  # the error of Laplace's method
    assert np.abs(integrate_sites(1.05 - precision_rate) - expected).max() > 1  # the other choice is distinguishable
    is_called = sites.q_mod < 0.05
    assert is_called.any()
    has_true_sign = np.sign(sites.delta_mod) == np.sign(cohort.delta[:, 2])  # false at a site without a change
    assert has_true_sign[is_called].mean() >= 0.95


def test_intervals_have_the_mean_change_of_their_sites(tmp_path):
    cohort = simulate_even_cohort(400, 5, run_length_range=(10, 10), changed_fraction=0.5)
    starts = cohort.starts.reshape(-1, 10)
    bounds = [*zip(starts[:, 0], starts[:, -1] + 1, strict=True), (starts[-1, -1] + 1, starts[-1, -1] + 99)]
    rows = [f"chr1\t{start}\t{end}\tr{index}\n" for index, (start, end) in enumerate(bounds)]
    Path(tmp_path, "runs.bed").write_text("".join(reversed(rows)))
    write_project(tmp_path, cohort, has_readouts=True, regions={"bed": "runs.bed"}, chunk_sites=135)
    intervals = run_project(tmp_path, "results/differential/treated/intervals.tsv").intervals("treated")

    assert intervals[["start", "end", "name"]].to_numpy().tolist() == [
        [*pair, f"r{index}"] for index, pair in enumerate(bounds)
    ]
    assert intervals.sites.tolist() == [10] * 40 + [0]
    assert intervals.status.tolist() == ["ok"] * 40 + ["no_coverage"]
    intervals = intervals[:40]
    expected = subtract_group_means(to_levels(cohort.c).reshape(40, 10, -1).mean(axis=1))
    np.testing.assert_allclose(intervals.delta_mod, expected, atol=0.005)
    true_delta = cohort.delta[:, 2].reshape(40, 10).mean(axis=1)
    assert ((intervals.low_mod <= true_delta) & (true_delta <= intervals.high_mod)).mean() >= 0.85
    assert (intervals.q_mod[np.abs(true_delta) > 0.1] < 0.05).all()
    assert (intervals.q_mod[true_delta == 0] < 0.05).sum() <= 2


@pytest.mark.parametrize(("shift", "expected_status"), [(-0.12, "kept"), (-0.01, "removed_noise")])
def test_global_shift_is_a_t_test_of_sample_means(tmp_path, shift, expected_status):
    cohort = simulate_even_cohort(1000, 6, changed_fraction=0)
    rng = np.random.default_rng(6)
    sample_offsets = np.tile([-0.015, 0.01, -0.005, 0.01], 2) + np.repeat([0, shift], GROUP_SIZE)
    levels = rng.uniform(0.35, 0.75, (1000, 1)) + sample_offsets
    c = rng.binomial(DEPTH, C_ROW[0] + (C_ROW[1] - C_ROW[0]) * levels)
    write_project(tmp_path, replace(cohort, c=c), has_readouts=True)
    results = run_project(tmp_path, SITE_TABLE)

    table = results.global_shift("treated").set_index("mark")
    assert table.status.to_dict() == {"5mC": "not_measured", "5hmC": "not_measured", "mod": expected_status}
    sample_means = to_levels(c).mean(axis=0)
    expected = ttest_ind(sample_means[GROUP_SIZE:], sample_means[:GROUP_SIZE])
    row = table.loc["mod"]
    difference = subtract_group_means(sample_means)
    assert [row.delta, row.low, row.high] == pytest.approx([difference, *expected.confidence_interval()], abs=2e-4)
    assert row.p == pytest.approx(expected.pvalue, rel=0.05)
    assert row.removed == pytest.approx(0 if expected_status == "kept" else difference, abs=0.002)
    sites = results.sites("treated")
    assert sites.delta_mod.mean() == pytest.approx(difference, abs=0.002)  # delta includes a removed shift
    assert ((sites.q_mod < 0.05).mean() > 0.5) == (expected_status == "kept")
