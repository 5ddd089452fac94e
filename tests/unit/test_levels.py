"""The EM against exact maxima, a reference implementation, and the published figures."""

from itertools import combinations, product

import numpy as np
import pytest
from example_counts import draw_outcome_counts, make_conversion_readouts, make_mixed_readouts
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_models import run_reference_em
from scipy.optimize import brentq, minimize_scalar
from scipy.special import xlogy
from scipy.stats import binom, binomtest

from hydroxa.core.counts import to_outcome_counts
from hydroxa.levels.em import fit_levels, take_em_step
from hydroxa.levels.profile import compute_presence_p_values, compute_profile_intervals

ASSAYS = ["BS", "oxBS", "TAB"]
IDEAL_C_ROWS = np.array([(0, 1, 1), (0, 1, 0), (0, 0, 1)])
REALISTIC_C_ROWS = np.array([(0.012, 0.97, 0.97), (0.003, 0.96, 0.2), (0.006, 0.04, 0.88)])
IDEAL = make_conversion_readouts(ASSAYS)
REALISTIC = make_conversion_readouts(ASSAYS, REALISTIC_C_ROWS)
DIRECT = make_mixed_readouts({"s": ["direct"]})


def fit_marks(c, total, readouts=IDEAL):
    return fit_levels(to_outcome_counts(*np.broadcast_arrays(np.atleast_2d(c), total)), readouts).mark_levels


def to_states(mark_levels):
    return np.column_stack([1 - mark_levels[:, 2], mark_levels[:, :2]])


def solve_exact_levels(c, total):
    """For ideal rows, each state's x/θ − (n − x)/(1 − θ) equals one multiplier, which bisection finds."""
    x = np.column_stack([total[:, 0] - c[:, 0], c[:, 1], c[:, 2]]).astype(float)
    n = total.astype(float)

    def solve_levels(multiplier):
        b = n + multiplier
        root = np.sqrt(np.maximum(b * b - 4 * multiplier * x, 0))
        with np.errstate(all="ignore"):
            return np.clip(np.where(b > 0, 2 * x / (b + root), (b - root) / (2 * multiplier)), 0, 1)

    low = np.full((len(c), 1), -1e7 - 0.1)
    high = np.full((len(c), 1), 1e7)
    for _ in range(80):
        middle = (low + high) / 2
        is_too_small = solve_levels(middle).sum(axis=1, keepdims=True) > 1
        low = np.where(is_too_small, middle, low)
        high = np.where(is_too_small, high, middle)
    levels = np.where(n > 0, solve_levels(high), 0)
    return np.where(n > 0, levels, 1 - levels.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("used_assays", [*combinations(range(3), 2), (0, 1, 2)])
def test_fit_levels_reaches_the_exact_maximum(used_assays):
    site_count = 60_000
    rng = np.random.default_rng(len(used_assays) + used_assays[-1])
    max_depths = rng.choice([8, 60, 300_000], (site_count, 1))
    total = np.ceil(np.exp(rng.uniform(0, np.log(max_depths), (site_count, 3)))).astype(int)
    total *= np.isin(range(3), used_assays)
    levels = rng.dirichlet((0.3, 0.5, 0.2), (site_count, 3))  # different for each assay, so that many contradict
    levels[::2] = levels[::2, :1]
    c = rng.binomial(total, np.clip((levels * IDEAL_C_ROWS).sum(axis=2), 0, 1))
    np.testing.assert_allclose(to_states(fit_marks(c, total)), solve_exact_levels(c, total), atol=1e-5)


@settings(max_examples=150)
@given(st.data(), st.sampled_from([REALISTIC, DIRECT]))
def test_no_direction_raises_the_likelihood_at_the_estimate(data, readouts):
    counts = np.array([data.draw(st.integers(0, 400)) for _ in readouts.rows])
    counts[readouts.library_offsets[:-1]] += readouts.compute_depths(counts) == 0
    (levels,) = to_states(fit_levels(counts[None], readouts).mark_levels)
    slopes_to_vertices = counts / (readouts.rows @ levels) @ readouts.rows - counts.sum()
    assert slopes_to_vertices.max() < 1e-4
    assert levels.min() >= -1e-12


@pytest.mark.parametrize("assays", [["direct"], ["direct", "direct", "BS"]])
def test_three_outcome_levels_match_the_reference_em(assays):
    readouts = make_mixed_readouts({"s": assays})
    levels = np.random.default_rng(1).dirichlet((0.5, 1, 0.4), (100, 1))
    counts = draw_outcome_counts(levels, readouts, depth=25, seed=1)
    expected = run_reference_em(counts, readouts.rows)
    assert (expected < 1e-6).any()  # some maxima are on an edge
    np.testing.assert_allclose(to_states(fit_levels(counts, readouts).mark_levels), expected, atol=1e-5)


def test_three_outcome_library_determines_every_mark_from_one_outcome():
    readouts = make_mixed_readouts({"s": ["direct", "BS"]})
    levels = fit_levels(np.array([(0, 0, 9, 0, 0), (0, 0, 0, 4, 5)]), readouts).mark_levels
    assert levels[0].tolist() == [0, 0, 0]
    assert np.isnan(levels[1]).tolist() == [True, True, False]


def test_em_step_converges_like_mlml():
    (t, u), (m, ell), (h, g) = (13, 3), (2, 6), (3, 13)  # the paper's symbols for the counts of BS, oxBS and TAB
    p_m = p_h = 1 / 3
    levels = (1 / 3, 1 / 3, 1 / 3)
    for _ in range(3000):
        k = t * p_m / (p_m + p_h)
        j = g * p_m / (1 - p_h)
        p_m = (m + k + j) / (m + ell + t + u + h + g)
        p_h = (1 - p_m) * (t - k + h) / (t + u + h + g - k - j)
        levels = take_em_step(np.array([t, u, m, ell, h, g], float), IDEAL.rows, levels)
    assert levels[1:] == pytest.approx((p_m, p_h), abs=1e-9)


def test_methyl_level_is_positive_when_other_assays_outweigh_zero_oxbs_count():
    assert fit_marks([13, 0, 3], [16, 6, 16])[0, 0] == pytest.approx(0.368, abs=5e-4)


@pytest.mark.parametrize(("assay", "mark"), [(0, 2), (1, 0), (2, 1)])
def test_one_assay_determines_one_mark(assay, mark):
    total = 10 * np.eye(3, dtype=int)[[assay, assay]]
    expected = np.full((2, 3), np.nan)
    expected[:, mark] = 0.3, 0
    np.testing.assert_allclose(fit_marks(total // 10 * [[3], [0]], total), expected, atol=1e-7)
    assert np.array_equal(np.isnan(fit_marks(total // 2, total, REALISTIC)), np.isnan(expected))


PUBLISHED_PERCENTAGES = {  # (5hmC, 5mC): sites where TAB exceeds BS, and where three fractions do not sum to 1
    (0.1, 0.1): (17.04, 68.55), (0.1, 0.3): (5.46, 76.06), (0.1, 0.5): (1.27, 76.83), (0.1, 0.7): (0.12, 73.88),
    (0.3, 0.1): (25.16, 75.95), (0.3, 0.3): (9.36, 78.58), (0.3, 0.5): (1.94, 77.85),
    (0.5, 0.1): (26.18, 76.76), (0.5, 0.3): (8.26, 77.71), (0.7, 0.1): (22.52, 73.44),
}  # fmt: skip


def enumerate_five_read_counts(hydroxymethyl, methyl):
    """Every possible c of the three assays at depth 5, and its probability."""
    c = np.array(list(product(range(6), repeat=3)))
    return c, binom.pmf(c, 5, [methyl + hydroxymethyl, methyl, hydroxymethyl]).prod(axis=1)


@pytest.mark.parametrize(("hydroxymethyl", "methyl"), PUBLISHED_PERCENTAGES)
def test_published_percentages_of_inconsistent_sites(hydroxymethyl, methyl):
    """The estimates differ from the raw fractions at exactly those sites."""
    c, probabilities = enumerate_five_read_counts(hydroxymethyl, methyl)
    raw_marks = c[:, [1, 2, 0]] / 5
    is_two_assay_adjusted = np.abs(fit_marks(c * (1, 0, 1), (5, 0, 5)) - raw_marks)[:, 2] > 1e-6
    is_three_assay_adjusted = np.abs(fit_marks(c, (5, 5, 5)) - raw_marks).max(axis=1) > 1e-6
    percentages = 100 * np.array([is_two_assay_adjusted, is_three_assay_adjusted]) @ probabilities
    assert percentages == pytest.approx(PUBLISHED_PERCENTAGES[hydroxymethyl, methyl], abs=0.3)


@pytest.mark.parametrize(
    ("hydroxymethyl", "methyl", "expected", "tolerance"),
    [(0.3, 0.1, 35.00, 0.3), (0.3, 0.3, 39.05, 0.3), (0.1, 0.1, 120, 1)],
)
def test_published_reduction_in_relative_error(hydroxymethyl, methyl, expected, tolerance):
    """Enumeration matches the paper only near 5hmC = 0.3; the last case is printed there as 57.93."""
    c, probabilities = enumerate_five_read_counts(hydroxymethyl, methyl)
    estimates = fit_marks(c * (1, 0, 1), (5, 0, 5))[:, 1]
    reductions = (np.abs(c[:, 2] / 5 - hydroxymethyl) - np.abs(estimates - hydroxymethyl)) / hydroxymethyl
    weights = np.where(c[:, 2] > c[:, 0], probabilities, 0)
    assert 100 * np.average(reductions, weights=weights) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("readouts", [IDEAL, make_mixed_readouts({"s": ["direct", "direct", "BS"]})])
def test_conflicts_count_assays_outside_a_wilson_interval(readouts):
    rng = np.random.default_rng(3)
    counts = 1 + rng.geometric(rng.uniform(0.05, 0.9, (100, len(readouts.rows)))) - rng.integers(3, size=(100, 1)) // 2
    mark_levels, conflict_counts = fit_levels(counts, readouts)
    for site_counts, levels, conflict_count in zip(counts, to_states(mark_levels), conflict_counts, strict=True):
        conflicting_assays = set()
        for outcome_type in np.unique(readouts.outcome_types):
            outcomes = np.flatnonzero(readouts.outcome_types == outcome_type)
            assay = readouts.assay_indices[outcomes[0]]
            test = binomtest(site_counts[outcomes].sum(), site_counts[readouts.assay_indices == assay].sum())
            low, high = test.proportion_ci(method="wilson")
            if not low - 1e-9 <= readouts.rows[outcomes[0]] @ levels <= high + 1e-9:
                conflicting_assays.add(assay)
        assert conflict_count == len(conflicting_assays)
    assert set(conflict_counts) >= {0, 1, 2}


@pytest.mark.parametrize(
    ("readouts", "counts"),
    [
        (REALISTIC, (15, 5, 8, 12, 4, 16)),
        (REALISTIC, (10, 10, 14, 6, 0, 0)),
        (REALISTIC, (900, 100, 500, 300, 0, 0)),
        (DIRECT, (20, 9, 11)),
    ],
)
def test_profile_interval_matches_numerical_optimization(readouts, counts):
    counts = np.array([counts])
    mark_levels = fit_levels(counts, readouts).mark_levels
    (levels,) = to_states(mark_levels)
    threshold = xlogy(counts, readouts.rows @ levels).sum() - 3.841459 / 2

    def compute_profile_excess(level):
        def compute_loss(fraction):
            return -xlogy(counts, readouts.rows @ [(1 - level) * fraction, (1 - level) * (1 - fraction), level]).sum()

        return -minimize_scalar(compute_loss, bounds=(0, 1), options={"xatol": 1e-10}).fun - threshold

    low = 0 if compute_profile_excess(0) > 0 else brentq(compute_profile_excess, 0, levels[2])
    (bounds,) = compute_profile_intervals(counts, readouts)
    assert bounds[1] == pytest.approx((low, brentq(compute_profile_excess, levels[2], 1)), abs=1e-5)
    for mark in (0, 2):
        assert bounds[mark, 0] < mark_levels[0, mark] < bounds[mark, 1]


@pytest.mark.parametrize("readouts", [make_conversion_readouts(ASSAYS[:2], REALISTIC_C_ROWS[:2]), DIRECT])
def test_presence_test_has_nominal_size_and_power(readouts):
    def compute_rejection_rate(levels):
        counts = draw_outcome_counts(np.tile(levels, (20_000, 1, 1)), readouts, depth=100, seed=4)
        return np.mean(compute_presence_p_values(counts, readouts) < 0.05)

    assert 0.04 < compute_rejection_rate((0.4, 0.6, 0)) < 0.06
    assert compute_rejection_rate((0.4, 0.3, 0.3)) > 0.9
