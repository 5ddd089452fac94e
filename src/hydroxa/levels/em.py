"""Maximum-likelihood levels of one sample: MLML's EM (Qu et al. 2013) for any readouts, finished by Newton's method.

With levels θ = (C, 5mC, 5hmC), outcome k has the probability pₖ = rows[k]·θ. The log likelihood Σₖ nₖ·log pₖ is
concave in θ. In compiled functions, `counts` is one site's n.
"""

import math
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from hydroxa.core.arrays import FloatArray, IntArray, NumericArray
from hydroxa.core.assays import HYDROXYMETHYL, MARK_COUNT, MARK_WEIGHTS, METHYL, STATE_BY_MARK, UNMODIFIED, Levels
from hydroxa.core.readouts import ReadoutMatrix, merge_unmeasured_states
from hydroxa.runtime.jit import compile_entry_point, compile_inline

EM_STEP_COUNT = 2
MAX_NEWTON_STEP_COUNT = 200
PROBABILITY_TOLERANCE = 1e-5  # for the last Newton step, whose own error is its square
RELATIVE_TOLERANCE = 1e-3
MAX_UNDAMPED_DECREASE = 0.25
MIN_PROBABILITY = 1e-100
MIN_CURVATURE = 1e-300
MIN_NONZERO_LEVEL = 1e-9
# The edges of the triangle of valid levels, in (5mC, 5hmC): 5mC at the start, where 5hmC is 0, and the direction.
EDGES = ((0.0, 1.0, 0.0), (0.0, 0.0, 1.0), (1.0, -1.0, 1.0))


class SampleReadouts(NamedTuple):
    """One sample's ReadoutMatrix, as compiled functions take it."""

    rows: FloatArray  # outcomes x states
    single_state_rows: FloatArray  # for a site at which only one state is measured
    state_masks: IntArray  # by outcome: bit s is set if its library measures state s
    assay_offsets: IntArray  # assay i has the outcomes from offsets[i] up to offsets[i + 1]
    assay_outcome_counts: IntArray  # the number of outcomes of one library of each assay

    @classmethod
    def from_readouts(cls, readouts: ReadoutMatrix) -> Self:
        if len(readouts.samples) != 1:
            raise ValueError(f"readouts has {len(readouts.samples)} samples; expected 1.")
        rows = np.ascontiguousarray(readouts.rows, float)
        states = readouts.measured_states
        library_masks = np.bitwise_or.reduceat(1 << states, readouts.library_offsets[:-1])
        assay_offsets = np.searchsorted(readouts.assay_indices, np.arange(readouts.assay_indices.max() + 2))
        return cls(
            rows=rows,
            single_state_rows=np.array([merge_unmeasured_states(*pair) for pair in zip(rows, states, strict=True)]),
            state_masks=library_masks[readouts.library_indices],
            assay_offsets=assay_offsets,
            assay_outcome_counts=np.diff(readouts.library_offsets)[readouts.library_indices[assay_offsets[:-1]]],
        )


class LevelEstimates(NamedTuple):
    mark_levels: FloatArray  # sites x marks; NaN where the libraries with reads do not determine the mark
    conflict_counts: IntArray  # by site: the number of assays whose counts contradict the fitted levels


def fit_levels(outcome_counts: NumericArray, readouts: ReadoutMatrix, *, alpha: float = 0.05) -> LevelEstimates:
    """`outcome_counts` is one sample's sites x outcomes. `alpha` is the level of the test for conflicts."""
    site_count = len(outcome_counts)
    estimates = LevelEstimates(np.empty((site_count, MARK_COUNT)), np.empty(site_count, np.int64))
    z = NormalDist().inv_cdf(1 - alpha / 2)
    sample_readouts = SampleReadouts.from_readouts(readouts)
    _fill_estimates(np.ascontiguousarray(outcome_counts, float), sample_readouts, z, estimates)
    return estimates


@compile_entry_point
def _fill_estimates(outcome_counts: FloatArray, readouts: SampleReadouts, z: float, estimates: LevelEstimates) -> None:
    for site in range(len(outcome_counts)):
        counts = outcome_counts[site]
        state_mask = find_measured_states(counts, readouts)
        rows = readouts.rows if has_several_states(state_mask) else readouts.single_state_rows
        levels = maximize_likelihood(counts, rows) if state_mask else (1.0, 0.0, 0.0)
        for mark in range(MARK_COUNT):
            level = math.nan
            if is_state_determined(state_mask, STATE_BY_MARK[mark]):
                level = MARK_WEIGHTS[mark, METHYL] * levels[METHYL]
                level += MARK_WEIGHTS[mark, HYDROXYMETHYL] * levels[HYDROXYMETHYL]
                level = min(level, 1.0) if level > MIN_NONZERO_LEVEL else 0.0
            estimates.mark_levels[site, mark] = level
        estimates.conflict_counts[site] = _count_conflicts(counts, rows, readouts, levels, z)


@compile_inline
def find_measured_states(counts: FloatArray, readouts: SampleReadouts) -> int:
    """A bit mask of the states that the libraries with reads measure."""
    state_mask = 0
    for outcome in range(len(counts)):
        state_mask |= readouts.state_masks[outcome] if counts[outcome] > 0 else 0
    return state_mask


@compile_inline
def has_several_states(state_mask: int) -> bool:
    return state_mask & (state_mask - 1) != 0


@compile_inline
def is_state_determined(state_mask: int, state: int) -> bool:
    return has_several_states(state_mask) or state_mask == 1 << state


@compile_inline
def compute_probability(rows: FloatArray, outcome: int, levels: Levels) -> float:
    probability = rows[outcome, 0] * levels[0] + rows[outcome, 1] * levels[1] + rows[outcome, 2] * levels[2]
    return float(max(probability, MIN_PROBABILITY))


@compile_inline
def maximize_likelihood(counts: FloatArray, rows: FloatArray) -> Levels:
    """EM from the center gets close. It converges slowly near the edges, so Newton's method finishes."""
    levels = (1 / 3, 1 / 3, 1 / 3)
    for _ in range(EM_STEP_COUNT):
        levels = take_em_step(counts, rows, levels)
    for _ in range(MAX_NEWTON_STEP_COUNT):
        levels, has_converged = take_damped_step(counts, rows, levels, _find_newton_target(counts, rows, levels))
        if has_converged:
            break
    return levels


@compile_entry_point
def take_em_step(counts: FloatArray, rows: FloatArray, levels: Levels) -> Levels:
    """θₛ ← θₛ·Σₖ (nₖ·rₖₛ / pₖ) / Σₖ nₖ."""
    unmodified_sum = 0.0
    methyl_sum = 0.0
    hydroxymethyl_sum = 0.0
    depth = 0.0
    for outcome in range(len(counts)):
        ratio = counts[outcome] / compute_probability(rows, outcome, levels)
        unmodified_sum += ratio * rows[outcome, UNMODIFIED]
        methyl_sum += ratio * rows[outcome, METHYL]
        hydroxymethyl_sum += ratio * rows[outcome, HYDROXYMETHYL]
        depth += counts[outcome]
    scale = 1 / depth
    return levels[0] * unmodified_sum * scale, levels[1] * methyl_sum * scale, levels[2] * hydroxymethyl_sum * scale


class _Quadratic(NamedTuple):
    """The log likelihood's expansion g·d − d′·H·d / 2, for a change d in (m, h) = (5mC, 5hmC)."""

    g_m: float
    g_h: float
    h_mm: float
    h_mh: float
    h_hh: float


@compile_inline
def _expand_likelihood(counts: FloatArray, rows: FloatArray, levels: Levels) -> _Quadratic:
    """With sₖ = ∂pₖ/∂(m, h): g = Σₖ nₖ·sₖ / pₖ and H = Σₖ nₖ·sₖ·sₖ′ / pₖ²."""
    g_m = g_h = h_mm = h_mh = h_hh = 0.0
    for outcome in range(len(counts)):
        inverse_probability = 1 / compute_probability(rows, outcome, levels)
        gradient_weight = counts[outcome] * inverse_probability
        curvature_weight = gradient_weight * inverse_probability
        slope_m = rows[outcome, METHYL] - rows[outcome, UNMODIFIED]
        slope_h = rows[outcome, HYDROXYMETHYL] - rows[outcome, UNMODIFIED]
        g_m += gradient_weight * slope_m
        g_h += gradient_weight * slope_h
        h_mm += curvature_weight * slope_m * slope_m
        h_mh += curvature_weight * slope_m * slope_h
        h_hh += curvature_weight * slope_h * slope_h
    return _Quadratic(g_m, g_h, h_mm, h_mh, h_hh)


@compile_inline
def _find_newton_target(counts: FloatArray, rows: FloatArray, levels: Levels) -> Levels:
    """The valid levels that maximize the quadratic expansion: its stationary point, or the best point on an edge."""
    g_m, g_h, h_mm, h_mh, h_hh = _expand_likelihood(counts, rows, levels)
    determinant = h_mm * h_hh - h_mh * h_mh
    if determinant > 1e-13 * h_mm * h_hh:
        m = levels[METHYL] + (h_hh * g_m - h_mh * g_h) / determinant
        h = levels[HYDROXYMETHYL] + (h_mm * g_h - h_mh * g_m) / determinant
        if m >= 0 and h >= 0 and m + h <= 1:
            return 1 - m - h, m, h
    best_levels = levels
    best_gain = -math.inf
    for start_m, edge_m, edge_h in EDGES:
        d_m = start_m - levels[METHYL]
        d_h = -levels[HYDROXYMETHYL]
        slope = (g_m - h_mm * d_m - h_mh * d_h) * edge_m + (g_h - h_mh * d_m - h_hh * d_h) * edge_h
        curvature = h_mm * edge_m * edge_m + 2 * h_mh * edge_m * edge_h + h_hh * edge_h * edge_h
        fraction = min(max(slope / max(curvature, MIN_CURVATURE), 0.0), 1.0)
        d_m += fraction * edge_m
        d_h += fraction * edge_h
        gain = g_m * d_m + g_h * d_h - 0.5 * (h_mm * d_m * d_m + 2 * h_mh * d_m * d_h + h_hh * d_h * d_h)
        if gain > best_gain:
            best_levels = ((1 - fraction) * (1 - start_m), start_m + fraction * edge_m, fraction * edge_h)
            best_gain = gain
    return best_levels


@compile_inline
def take_damped_step(counts: FloatArray, rows: FloatArray, levels: Levels, target: Levels) -> tuple[Levels, bool]:
    """Steps toward a Newton target. Also returns whether the iteration has converged.

    If the full step would lower some observed outcome's probability by the fraction ρ, then 1 / (1 + ρ) of it is
    guaranteed to raise the likelihood, with no logarithm to evaluate. Up to ρ = 1/4, so is the full step.
    """
    max_change = 0.0
    max_decrease = 0.0
    for outcome in range(len(counts)):
        probability = compute_probability(rows, outcome, levels)
        decrease = probability - compute_probability(rows, outcome, target) if counts[outcome] > 0 else 0.0
        max_change = max(max_change, abs(decrease))
        max_decrease = max(max_decrease, decrease / probability)
    if max_change < PROBABILITY_TOLERANCE and max_decrease < RELATIVE_TOLERANCE:
        return target, True
    remainder = max_decrease / (1 + max_decrease) if max_decrease > MAX_UNDAMPED_DECREASE else 0.0
    damped = (
        target[0] + remainder * (levels[0] - target[0]),
        target[1] + remainder * (levels[1] - target[1]),
        target[2] + remainder * (levels[2] - target[2]),
    )
    return damped, False


@compile_inline
def _count_conflicts(counts: FloatArray, rows: FloatArray, readouts: SampleReadouts, levels: Levels, z: float) -> int:
    """The assays in which some outcome's fitted fraction is outside its Wilson interval.

    That is a score test of the outcome's count n against its expectation e at depth N: (n − e)² > z²·e·(N − e) / N.
    """
    conflict_count = 0
    for assay in range(len(readouts.assay_outcome_counts)):
        outcome_count = readouts.assay_outcome_counts[assay]
        is_conflict = False
        for index in range(outcome_count if outcome_count > 2 else 1):  # two outcomes give the same test
            observed = expected = depth = 0.0
            first = readouts.assay_offsets[assay]
            while first < readouts.assay_offsets[assay + 1]:  # each library of the assay
                library_depth = 0.0
                for outcome in range(first, first + outcome_count):
                    library_depth += counts[outcome]
                observed += counts[first + index]
                expected += library_depth * compute_probability(rows, first + index, levels)
                depth += library_depth
                first += outcome_count
            is_conflict |= (observed - expected) ** 2 * depth > z * z * expected * (depth - expected) + 1e-9 * depth
        conflict_count += 1 if is_conflict else 0
    return conflict_count
