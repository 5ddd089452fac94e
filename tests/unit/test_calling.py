"""Effects, the mixture, pooling and q, against reference implementations."""

from dataclasses import replace

import numpy as np
import pytest
from example_counts import build_model, make_direct_counts, make_mixed_readouts
from hypothesis import given
from hypothesis import strategies as st
from reference_models import compute_reference_local_fdr, pool_reference_counts, regress_reference_levels
from scipy.special import softmax

import hydroxa
from hydroxa.calling.effects import _shrink_contrast, estimate_effects
from hydroxa.calling.fdr import compute_q_values
from hydroxa.calling.features import FEATURE_COUNT
from hydroxa.calling.noise import NOISE_MODELS
from hydroxa.calling.pooling import CumulativeSums
from hydroxa.calling.training import select_training_contigs
from hydroxa.luxglm.laplace import allocate_workspace, compute_log10_bayes_factors, find_mode, initialize_points
from hydroxa.luxglm.model import Observations
from hydroxa.simulation.counts import BS, CONTRAST, OXBS, TAB, Scenario, simulate_cohort
from validation.cohorts import call_cohort_sites, fit_cohort, make_count_matrix
from validation.quadrature import integrate_log10_bayes_factor

SMALL = Scenario(site_count=30, group_size=3, depth=40, changed_fraction=0.5)
NOISE_MODEL = 3  # a Dirichlet's


def make_counts(cohort, assays):
    return make_count_matrix(cohort) if assays == "conversion" else make_direct_counts(cohort, depth=40, assays=assays)


def estimate_unshifted_effects(counts, model):
    observations = Observations.from_counts(counts.outcome_counts, counts.readouts)
    return estimate_effects(observations, model, np.zeros((len(counts.readouts.rows), FEATURE_COUNT)))


def fit_expected_levels(counts, site, model):
    """The levels about which the regression is linearized: samples x states."""
    model = _shrink_contrast(model)
    observations = Observations.from_counts(counts.outcome_counts[site], counts.readouts)
    workspace = allocate_workspace(model)
    initialize_points(*observations, model, workspace)
    log_sigma = 0.5 * np.log(model.priors.precision_rate / model.priors.precision_shape)
    find_mode(*observations, model, model.basis.dense.shape[1], log_sigma, workspace)
    return softmax(workspace.system.fitted @ model.coordinates.logit_basis.T, axis=1)


@pytest.mark.parametrize("assays", ["conversion", ["direct"], ["direct", "BS"]])
def test_effects_match_generalized_least_squares(assays):
    cohort = simulate_cohort(SMALL, 1)
    counts = make_counts(cohort, assays)
    model = build_model(cohort, counts.readouts)
    effects = estimate_unshifted_effects(counts, model)
    for site in range(len(counts)):
        change, covariance = regress_reference_levels(
            counts.outcome_counts[site],
            counts.readouts,
            expected_levels=fit_expected_levels(counts, site, model),
            is_treated=np.arange(6) >= 3,
            phi=NOISE_MODELS[NOISE_MODEL, 0],
        )
        # The tolerance allows for the nearly flat prior, which the reference omits.
        np.testing.assert_allclose(effects.changes[site, NOISE_MODEL], change, atol=2e-5)
        np.testing.assert_allclose(effects.covariances[site, NOISE_MODEL], covariance[np.triu_indices(2)], atol=1e-6)


@pytest.mark.parametrize("assays", ["conversion", ["direct"], ["direct", "BS"]])
def test_scan_bayes_factors_match_integration(assays):
    cohort = simulate_cohort(replace(SMALL, site_count=6, changed_fraction=0.8, effect_size_range=(0.2, 0.5)), 11)
    counts = make_counts(cohort, assays)
    model = build_model(cohort, counts.readouts)
    expected = [integrate_log10_bayes_factor(site_counts, model) for site_counts in counts.outcome_counts]
    observations = Observations.from_counts(counts.outcome_counts, counts.readouts)
    assert np.ptp(expected) > 1
    np.testing.assert_allclose(compute_log10_bayes_factors(observations, model), expected, atol=0.25)


def test_local_fdr_matches_the_reference():
    """Without controls, a genome-wide loss of 5hmC is removed, so every term of the mixture is in use."""
    cohort = simulate_cohort(Scenario(site_count=600, group_size=4, depth=60, hydroxymethyl_loss_fraction=0.4), 1)
    counts = make_count_matrix(cohort, control_read_count=0)
    fit = fit_cohort(cohort, counts)
    tester = fit.tester
    assert set(tester.components.shift_multipliers) == {0, 1}
    local_fdr = tester.test_marks(counts.outcome_counts, fit.site_weights).local_fdr
    sites = np.argsort(local_fdr[:, 0])[[5, 60, 400]]
    observations = Observations.from_counts(counts.outcome_counts, counts.readouts)
    effects = estimate_effects(observations, tester.model, tester.shift.offsets)
    expected = [
        compute_reference_local_fdr(effects, site, mixture=tester.mixture, weights=fit.site_weights) for site in sites
    ]
    np.testing.assert_allclose(local_fdr[sites], expected, rtol=1e-3, atol=1e-7)


@given(st.integers(0, 10**6), st.integers(1, 12), st.sampled_from([0.3, 5, 200]))
def test_pooled_counts_match_the_reference(seed, site_count, mean_count):
    readouts = make_mixed_readouts({"a": ["direct", "BS"], "b": ["direct", "direct"], "c": ["BS"]})
    rng = np.random.default_rng(seed)
    counts = rng.poisson(mean_count * rng.exponential(size=(site_count + 2, len(readouts.rows)))).astype(np.uint32)
    (pooled,) = CumulativeSums(counts, readouts).pool_runs(np.array([1]), np.array([site_count + 1]))
    tolerance = 1e-4 * counts.sum()  # for the rounding of fractions
    np.testing.assert_allclose(pooled, pool_reference_counts(counts[1:-1], readouts), atol=tolerance / 4)


def compute_site_results(cohort, **design):
    counts = make_count_matrix(cohort)
    model = build_model(cohort, counts.readouts, **design)
    log10_bf = compute_log10_bayes_factors(Observations.from_counts(counts.outcome_counts, counts.readouts), model)
    return model.basis, log10_bf, estimate_unshifted_effects(counts, model).changes[:, NOISE_MODEL]


def test_results_are_invariant_to_baselines_units_and_the_coding_of_pairs():
    cohort = simulate_cohort(Scenario(site_count=30, design="paired"), 1)
    ages = np.random.default_rng(1).normal(50, 10, 12)
    blocked_basis, *expected = compute_site_results(
        cohort, formula="~ patient + age + group", covariates=cohort.covariates | {"age": ages.tolist()}
    )
    dense_basis, *actual = compute_site_results(
        cohort,
        formula="~ 0 + group + age + C(patient, contr.sum)",
        covariates=cohort.covariates | {"age": (365 * ages + 7).tolist(), "group": ["z"] * 6 + ["a"] * 6},
        contrast=CONTRAST | {"level": "a", "reference": "z"},
    )
    assert (blocked_basis.block_count, dense_basis.block_count) == (6, 1)  # so this also tests block elimination
    np.testing.assert_allclose(np.column_stack(actual), np.column_stack(expected), atol=2e-3)


def test_numeric_contrast_is_proportional_to_its_range():
    cohort = simulate_cohort(Scenario(site_count=30, depth=1000), 1)

    def estimate_changes(half_range):
        contrast = {"variable": "dose", "level": 5 + half_range, "reference": 5 - half_range}
        return compute_site_results(
            cohort, formula="~ dose", covariates={"dose": [0.0] * 6 + [10.0] * 6}, contrast=contrast
        )[2]

    np.testing.assert_allclose(10 * estimate_changes(0.5), estimate_changes(5), atol=0.05)


def test_undetermined_marks_are_missing():
    cohort = simulate_cohort(Scenario(site_count=4, group_size=2), 21)
    cohort.total[1, [5, 7]] = 0  # no oxBS in the treated
    cohort.total[2, 4:] = 0  # no reads in the treated
    cohort.total[3, [0, 3, 4, 7]] = 0  # each sample has one assay, and each group has both
    sites = call_cohort_sites(replace(cohort, c=np.minimum(cohort.c, cohort.total)))
    is_missing = sites.filter(like="delta_").isna().to_numpy().tolist()
    assert is_missing == [[False] * 3, [True, True, False], [True] * 3, [False] * 3]
    assert sites.status.tolist() == ["ok", "missing_assay", "no_coverage", "ok"]
    assert sites.log10_bf.isna().tolist() == [False, False, True, False]


@pytest.mark.parametrize(
    ("assay", "c_row", "mark"), [("BS", BS, 2), ("oxBS", OXBS, 0), ("TAB", TAB, 1), ("TAPS", (0.99, 0.03, 0.05), 2)]
)
def test_one_assay_tests_only_its_mark(assay, c_row, mark):
    cohort = simulate_cohort(Scenario(site_count=2000, depth=100, chemistry={assay: c_row}), 21)
    counts = make_count_matrix(cohort)
    delta = hydroxa.call_sites(counts, fit_cohort(cohort, counts, priors="fixed")).filter(like="delta_").to_numpy()
    assert np.isnan(delta).all(axis=0).tolist() == [index != mark for index in range(3)]
    assert np.polyfit(cohort.delta[:, mark], delta[:, mark], 1)[0] == pytest.approx(1, abs=0.1)


def test_effect_is_the_difference_of_means_at_equal_depths():
    cohort = simulate_cohort(Scenario(site_count=50, chemistry={"BS": (0.01, 0.99, 0.99)}), 1)
    counts = make_count_matrix(replace(cohort, total=np.full(cohort.c.shape, 50)))
    model = build_model(cohort, counts.readouts)
    changes = estimate_unshifted_effects(counts, model).changes[:, 2] @ model.coordinates.mark_basis[2]
    expected = (cohort.c[:, 6:].mean(axis=1) - cohort.c[:, :6].mean(axis=1)) / 50 / 0.98
    np.testing.assert_allclose(changes, expected, atol=1e-4)


@given(st.lists(st.sampled_from([0.0, 0.01, 0.3, 1.0, np.nan]) | st.floats(0, 1)))
def test_q_is_the_minimum_inflated_mean_of_local_fdr(values):
    local_fdr = np.array(values, float)
    thresholds = local_fdr[~np.isnan(local_fdr)]
    list_fdr = {
        threshold: local_fdr[local_fdr <= threshold].mean() * (1 + 8 / np.sum(local_fdr <= threshold))
        for threshold in thresholds
    }
    expected = [
        np.nan if np.isnan(value) else min(max(min(list_fdr[t] for t in thresholds if t >= value), value / 5), 1)
        for value in local_fdr
    ]
    np.testing.assert_allclose(compute_q_values(local_fdr), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("site_counts", "declared", "expected"),
    [
        ({"NC_000001.11": 5000, "NC_000023.11": 6000, "NC_012920.1": 800}, {}, ["NC_000001.11"]),
        ({"LG1": 5000, "LG2": 900, "plastid": 800}, {"sex": ["LG2"], "mitochondrial": ["plastid"]}, ["LG1"]),
        ({"chr1": 1, "chrX": 900, "chrM": 400}, {}, ["chr1", "chrX"]),
        ({"chr1": 1, "chrM": 400}, {}, ["chr1", "chrM"]),
        ({"chr1": 600, "chrX": 40}, {}, ["chr1"]),
    ],
)
def test_training_uses_autosomes_if_they_have_enough_sites(site_counts, declared, expected):
    contigs = list(site_counts)
    is_selected = select_training_contigs(
        contigs, np.array([*site_counts.values()]), {"sex": [], "mitochondrial": []} | declared
    )
    assert np.array(contigs)[is_selected].tolist() == expected
