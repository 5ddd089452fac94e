"""Regions of one mark: its strongest windows, trimmed to the sites that support them and then joined."""

from typing import NamedTuple, Self

import numpy as np

from hydroxa.calling.fdr import compute_q_values
from hydroxa.core.arrays import BoolArray, FloatArray, IntArray
from hydroxa.core.coordinates import Keys
from hydroxa.core.parameters import PARAMETERS
from hydroxa.runtime.jit import compile_entry_point, compile_inline

MIN_POSITIVE = 1e-300


class SiteEffects(NamedTuple):
    """One mark at every site of the genome. All three are 0 at a site that was not tested."""

    delta: FloatArray
    changes: FloatArray  # delta without the removed global shift
    weights: FloatArray  # 1 / variance

    @classmethod
    def from_tests(cls, *, delta: FloatArray, removed_shift: FloatArray, standard_error: FloatArray) -> Self:
        return cls(np.nan_to_num(delta), np.nan_to_num(delta - removed_shift), np.nan_to_num(standard_error**-2))


class WindowTests(NamedTuple):
    """One mark's windows. `first` and `stop` are indices of the genome's sites."""

    first: IntArray
    stop: IntArray
    changes: FloatArray
    local_fdr: FloatArray


class Regions(NamedTuple):
    """Sorted and disjoint. `first` and `stop` are indices of the genome's sites."""

    first: IntArray
    stop: IntArray
    delta: FloatArray
    q: FloatArray


class _Segments(NamedTuple):
    first: IntArray
    stop: IntArray
    is_gain: BoolArray


def find_regions(windows: WindowTests, *, keys: Keys, effects: SiteEffects, max_gap: int) -> Regions:
    """Every candidate region, whatever its q. A region's `delta` is the inverse-variance mean of its sites'."""
    candidates = np.flatnonzero(windows.local_fdr < PARAMETERS.max_window_local_fdr)
    order = np.lexsort((windows.stop[candidates], windows.first[candidates], windows.local_fdr[candidates]))
    windows = WindowTests._make(array[candidates[order]] for array in windows)

    trimmed = WindowTests._make(array.copy() for array in windows)
    _trim_windows(keys, effects, max_gap, np.zeros(len(keys), bool), trimmed)
    rows = np.flatnonzero(trimmed.stop - trimmed.first >= PARAMETERS.min_region_site_count)
    rows = rows[np.argsort(trimmed.first[rows])]
    regions = _join_segments(
        _Segments(trimmed.first[rows], trimmed.stop[rows], trimmed.changes[rows] > 0), keys, max_gap
    )

    odds = _sum_window_odds(regions, windows)
    odds /= PARAMETERS.multiplicity_fraction * _estimate_multiplicity(windows, odds)
    delta = _sum_over_segments(effects.weights * effects.delta, regions) / _sum_over_segments(effects.weights, regions)
    return Regions(regions.first, regions.stop, np.clip(delta, -1, 1), compute_q_values(1 / (1 + odds)))


def _join_segments(segments: _Segments, keys: Keys, max_gap: int) -> _Segments:
    """Joins sorted segments that are close and have the same direction."""
    first, stop, is_gain = segments
    starts_region = np.ones(len(first), bool)
    starts_region[1:] = (
        (first[1:] - stop[:-1] > PARAMETERS.max_joined_gap_site_count)
        | (keys[first[1:]] - keys[stop[:-1] - 1] > max_gap)
        | (is_gain[1:] != is_gain[:-1])
    )
    ends_region = np.roll(starts_region, -1)
    return _Segments(first[starts_region], stop[ends_region], is_gain[starts_region])


def _sum_window_odds(regions: _Segments, windows: WindowTests) -> FloatArray:
    """Σ (a window's odds of a change) * (its fraction inside the region)², over windows of the region's direction."""
    window_odds = 1 / np.maximum(windows.local_fdr, MIN_POSITIVE) - 1
    region_odds = np.zeros(len(regions.first))
    # Each window overlaps the regions from next_regions up to stop_regions. One pass handles one of them.
    next_regions = np.searchsorted(regions.stop, windows.first, side="right")
    stop_regions = np.searchsorted(regions.first, windows.stop)
    while len(rows := np.flatnonzero(next_regions < stop_regions)):
        indices = next_regions[rows]
        first = windows.first[rows]
        stop = windows.stop[rows]
        overlap = np.minimum(stop, regions.stop[indices]) - np.maximum(first, regions.first[indices])
        is_same_direction = regions.is_gain[indices] == (windows.changes[rows] > 0)
        np.add.at(
            region_odds, indices, np.where(is_same_direction, window_odds[rows] * (overlap / (stop - first)) ** 2, 0)
        )
        next_regions += 1
    return region_odds


def _estimate_multiplicity(windows: WindowTests, region_odds: FloatArray) -> float:
    """The number of strong windows for each strong region, shrunk toward a prior value."""
    prior_count = PARAMETERS.prior_multiplicity_region_count
    window_count = np.count_nonzero(windows.local_fdr < PARAMETERS.strong_window_local_fdr)
    region_count = np.count_nonzero(region_odds > PARAMETERS.strong_region_odds)
    return float((window_count + PARAMETERS.prior_multiplicity * prior_count) / (region_count + prior_count))


def _sum_over_segments(values: FloatArray, segments: _Segments) -> FloatArray:
    edges = np.column_stack([segments.first, segments.stop]).ravel()
    return np.asarray(np.add.reduceat(np.append(values, 0), edges, dtype=float)[::2])


@compile_entry_point
def _trim_windows(keys: Keys, effects: SiteEffects, max_gap: int, is_claimed: BoolArray, windows: WindowTests) -> None:
    """Moves each window to the nearby run of sites that best supports its change, and re-estimates that change.

    `windows` must be sorted by strength. One that overlaps a stronger window's run is made empty.
    """
    for index in range(len(windows.first)):
        first = windows.first[index]
        stop = windows.stop[index]
        if _has_claimed_site(is_claimed, first, stop):
            windows.stop[index] = first
            continue
        search_first, search_stop = _extend_window(keys, max_gap, is_claimed, first, stop)
        for _ in range(PARAMETERS.trim_iteration_count):
            first, stop = _find_best_run(effects, search_first, search_stop, windows.changes[index])
            windows.changes[index] = _average_changes(effects, first, stop)
        windows.first[index] = first
        windows.stop[index] = stop
        for site in range(first, stop):
            is_claimed[site] = True


@compile_inline
def _has_claimed_site(is_claimed: BoolArray, first: int, stop: int) -> bool:
    for site in range(first, stop):  # noqa: SIM110 (Numba does not compile generator expressions)
        if is_claimed[site]:
            return True
    return False


@compile_inline
def _extend_window(keys: Keys, max_gap: int, is_claimed: BoolArray, first: int, stop: int) -> tuple[int, int]:
    """Extends each side by up to the window's length, stopping at a gap or a claimed site."""
    min_first = max(first - (stop - first), 0)
    max_stop = min(stop + (stop - first), len(keys))
    while first > min_first and not is_claimed[first - 1] and keys[first] - keys[first - 1] <= max_gap:
        first -= 1
    while stop < max_stop and not is_claimed[stop] and keys[stop] - keys[stop - 1] <= max_gap:
        stop += 1
    return first, stop


@compile_inline
def _find_best_run(effects: SiteEffects, first: int, stop: int, change: float) -> tuple[int, int]:
    """The run in [first, stop) with the largest log likelihood ratio of `change` against 0 (Kadane's algorithm)."""
    best_first = first
    best_stop = first
    best_sum = 0.0
    run_first = first
    run_sum = 0.0
    for site in range(first, stop):
        if run_sum <= 0:
            run_first = site
            run_sum = 0.0
        run_sum += effects.weights[site] * change * (effects.changes[site] - change / 2)
        if run_sum > best_sum:
            best_first = run_first
            best_stop = site + 1
            best_sum = run_sum
    return best_first, best_stop


@compile_inline
def _average_changes(effects: SiteEffects, first: int, stop: int) -> float:
    weighted_sum = 0.0
    total_weight = 0.0
    for site in range(first, stop):
        weighted_sum += effects.weights[site] * effects.changes[site]
        total_weight += effects.weights[site]
    return weighted_sum / max(total_weight, MIN_POSITIVE)
