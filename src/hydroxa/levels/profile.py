"""Profile likelihood: confidence intervals for levels, and the test that 5hmC is present."""

import math

import numpy as np

from hydroxa.core.arrays import FloatArray, NumericArray
from hydroxa.core.assays import HYDROXYMETHYL, MARK_COUNT, METHYL, STATE_BY_MARK, STATE_COUNT, UNMODIFIED, Levels
from hydroxa.core.readouts import ReadoutMatrix
from hydroxa.levels.em import (
    MAX_NEWTON_STEP_COUNT,
    MIN_CURVATURE,
    MIN_NONZERO_LEVEL,
    SampleReadouts,
    compute_probability,
    find_measured_states,
    has_several_states,
    is_state_determined,
    maximize_likelihood,
    take_damped_step,
)
from hydroxa.runtime.jit import compile_entry_point, compile_inline, compile_subroutine

LOG_LIKELIHOOD_DROP = 1.920729  # half of the 95% quantile of chi-squared with one degree of freedom
BISECTION_COUNT = 22


def compute_profile_intervals(outcome_counts: NumericArray, readouts: ReadoutMatrix) -> FloatArray:
    """95% intervals, as sites x marks x (low, high); NaN where a mark is not determined."""
    bounds = np.full((len(outcome_counts), MARK_COUNT, 2), np.nan)
    sample_readouts = SampleReadouts.from_readouts(readouts)
    _fill_intervals(np.ascontiguousarray(outcome_counts, float), sample_readouts, bounds)
    return bounds


def compute_presence_p_values(outcome_counts: NumericArray, readouts: ReadoutMatrix) -> FloatArray:
    """One-sided likelihood-ratio tests of 5hmC = 0. The rows are clipped, so that one read is not proof."""
    p_values = np.full(len(outcome_counts), np.nan)
    sample_readouts = SampleReadouts.from_readouts(readouts)
    sample_readouts = sample_readouts._replace(
        rows=readouts.clip_rows(sample_readouts.rows),
        single_state_rows=readouts.clip_rows(sample_readouts.single_state_rows),
    )
    _fill_p_values(np.ascontiguousarray(outcome_counts, float), sample_readouts, p_values)
    return p_values


@compile_entry_point
def _fill_intervals(outcome_counts: FloatArray, readouts: SampleReadouts, bounds: FloatArray) -> None:
    for site in range(len(outcome_counts)):
        counts = outcome_counts[site]
        state_mask = find_measured_states(counts, readouts)
        if not state_mask:
            continue
        rows = readouts.rows if has_several_states(state_mask) else readouts.single_state_rows
        levels = maximize_likelihood(counts, rows)
        threshold = _compute_log_likelihood(counts, rows, levels) - LOG_LIKELIHOOD_DROP
        for mark in range(MARK_COUNT):
            state = STATE_BY_MARK[mark]
            if is_state_determined(state_mask, state):
                low = _find_bound(counts, rows, state, levels[state], 0.0, threshold)
                high = _find_bound(counts, rows, state, levels[state], 1.0, threshold)
                bounds[site, mark, 0] = 1 - high if state == UNMODIFIED else low  # mod is 1 − C
                bounds[site, mark, 1] = 1 - low if state == UNMODIFIED else high


@compile_entry_point
def _fill_p_values(outcome_counts: FloatArray, readouts: SampleReadouts, p_values: FloatArray) -> None:
    for site in range(len(outcome_counts)):
        counts = outcome_counts[site]
        state_mask = find_measured_states(counts, readouts)
        if not is_state_determined(state_mask, HYDROXYMETHYL):
            continue
        rows = readouts.rows if has_several_states(state_mask) else readouts.single_state_rows
        levels = maximize_likelihood(counts, rows)
        if levels[HYDROXYMETHYL] > MIN_NONZERO_LEVEL:
            log_ratio = _compute_log_likelihood(counts, rows, levels) - _compute_profile(
                counts, rows, HYDROXYMETHYL, 0.0
            )
            p_values[site] = 0.5 * math.erfc(math.sqrt(max(log_ratio, 0.0)))  # the normal tail at sqrt(2·log_ratio)
        else:
            p_values[site] = 1.0


@compile_inline
def _compute_log_likelihood(counts: FloatArray, rows: FloatArray, levels: Levels) -> float:
    log_likelihood = 0.0
    for outcome in range(len(counts)):
        log_likelihood += counts[outcome] * math.log(compute_probability(rows, outcome, levels))
    return log_likelihood


@compile_inline
def _make_levels(state: int, level: float, fraction: float) -> Levels:
    """Levels at which `state` has `level`, and the cyclically next state has `fraction` of the remainder."""
    next_level = (1 - level) * fraction
    last_level = (1 - level) * (1 - fraction)
    if state == UNMODIFIED:
        return level, next_level, last_level
    if state == METHYL:
        return last_level, level, next_level
    return next_level, last_level, level


@compile_inline
def _compute_profile(counts: FloatArray, rows: FloatArray, state: int, level: float) -> float:
    """The maximum log likelihood with `state` fixed at `level`, by Newton's method in the other states' ratio."""
    next_state = (state + 1) % STATE_COUNT
    last_state = (state + 2) % STATE_COUNT
    levels = _make_levels(state, level, 0.5)
    for _ in range(MAX_NEWTON_STEP_COUNT if level < 1 else 0):
        gradient = 0.0
        curvature = 0.0
        for outcome in range(len(counts)):
            slope = rows[outcome, next_state] - rows[outcome, last_state]
            relative_slope = slope / compute_probability(rows, outcome, levels)
            gradient += counts[outcome] * relative_slope
            curvature += counts[outcome] * relative_slope * relative_slope
        fraction = (levels[next_state] + gradient / max(curvature, MIN_CURVATURE)) / (1 - level)
        target = _make_levels(state, level, min(max(fraction, 0.0), 1.0))
        levels, has_converged = take_damped_step(counts, rows, levels, target)
        if has_converged:
            break
    return _compute_log_likelihood(counts, rows, levels)


@compile_subroutine
def _find_bound(
    counts: FloatArray, rows: FloatArray, state: int, inside: float, outside: float, threshold: float
) -> float:
    """The level between `inside` and `outside` at which the profile falls to `threshold`, or else `outside`."""
    if _compute_profile(counts, rows, state, outside) >= threshold:
        return outside
    for _ in range(BISECTION_COUNT):
        middle = (inside + outside) / 2
        if _compute_profile(counts, rows, state, middle) >= threshold:
            inside = middle
        else:
            outside = middle
    return (inside + outside) / 2
