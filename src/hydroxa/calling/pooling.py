"""Pools the counts of a run of sites into one pseudo-site.

Plain sums would differ between groups that merely cover sites of different levels differently. So with n an outcome's
count, N its library's depth, and f its fraction of the reads of all that assay's libraries, the pooled count is

    Σ (n − N·f) + (f of the whole run)·Σ N

Negative values are set to 0, and a library's outcomes are then rescaled to sum to Σ N.

Sums over sites are rows of one array, so that they can be added and subtracted. Its columns are each outcome's
Σ (n − N·f), then each library's Σ N, and then Σ n for each type of outcome.
"""

from typing import NamedTuple, Self

import numpy as np

from hydroxa.core.arrays import FloatArray, IntArray, NumericArray
from hydroxa.core.readouts import ReadoutMatrix
from hydroxa.runtime.jit import compile_entry_point, compile_inline

FRACTION_RESOLUTION = 2.0**-16  # f is rounded to this, so that sums are exact and do not depend on the blocks


class _Layout(NamedTuple):
    """Indices are unsigned, so that loops skip the check for negative ones."""

    library_offsets: IntArray
    outcome_types: IntArray
    type_assays: IntArray  # the assay of each type of outcome
    type_counts: FloatArray  # scratch space, by type
    fractions: FloatArray  # scratch space, by type: f

    @classmethod
    def from_readouts(cls, readouts: ReadoutMatrix) -> Self:
        _, first_outcomes = np.unique(readouts.outcome_types, return_index=True)
        return cls(
            library_offsets=readouts.library_offsets.astype(np.uint64),
            outcome_types=readouts.outcome_types.astype(np.uint64),
            type_assays=readouts.assay_indices[first_outcomes],
            type_counts=np.empty(len(first_outcomes)),
            fractions=np.empty(len(first_outcomes)),
        )


def get_sum_column_count(readouts: ReadoutMatrix) -> int:
    return len(readouts.rows) + len(readouts.libraries) + int(readouts.outcome_types.max()) + 1


class CumulativeSums:
    """Sums over the first i sites, for each i, from which the sums over any run follow."""

    def __init__(self, outcome_counts: NumericArray, readouts: ReadoutMatrix) -> None:
        self._readouts = readouts
        self._sums = np.zeros((len(outcome_counts) + 1, get_sum_column_count(readouts)))
        _accumulate_sites(outcome_counts, _Layout.from_readouts(readouts), self._sums)

    def sum_runs(self, first: IntArray, stop: IntArray) -> FloatArray:
        return np.asarray(self._sums[stop] - self._sums[first])

    def pool_runs(self, first: IntArray, stop: IntArray) -> FloatArray:
        return pool_sums(self.sum_runs(first, stop), self._readouts)


def pool_sums(sums: FloatArray, readouts: ReadoutMatrix) -> FloatArray:
    """Pooled counts (runs x outcomes), from the sums over each run."""
    outcome_counts = np.empty((len(sums), len(readouts.rows)))
    _fill_pooled_counts(sums, _Layout.from_readouts(readouts), outcome_counts)
    return outcome_counts


@compile_inline
def _fill_fractions(layout: _Layout) -> None:
    """Divides each of `type_counts` by the total of its assay."""
    for outcome_type in range(len(layout.fractions)):
        assay_depth = 0.0
        for other_type in range(len(layout.fractions)):
            if layout.type_assays[other_type] == layout.type_assays[outcome_type]:
                assay_depth += layout.type_counts[other_type]
        layout.fractions[outcome_type] = layout.type_counts[outcome_type] / max(assay_depth, 1.0)


@compile_entry_point
def _accumulate_sites(outcome_counts: NumericArray, layout: _Layout, sums: FloatArray) -> None:
    outcome_count = len(layout.outcome_types)
    library_count = len(layout.library_offsets) - 1
    for site in range(len(outcome_counts)):
        counts = outcome_counts[site]
        previous = sums[site]
        current = sums[site + 1]
        for outcome_type in range(len(layout.type_counts)):
            layout.type_counts[outcome_type] = 0
        for outcome in range(outcome_count):
            layout.type_counts[layout.outcome_types[outcome]] += counts[outcome]
        _fill_fractions(layout)
        for outcome_type in range(len(layout.type_counts)):
            rounded = np.rint(layout.fractions[outcome_type] / FRACTION_RESOLUTION) * FRACTION_RESOLUTION
            layout.fractions[outcome_type] = rounded
            column = outcome_count + library_count + outcome_type
            current[column] = previous[column] + layout.type_counts[outcome_type]
        for library in range(library_count):
            first = layout.library_offsets[library]
            stop = layout.library_offsets[library + 1]
            depth = 0.0
            for outcome in range(first, stop):
                depth += counts[outcome]
            current[outcome_count + library] = previous[outcome_count + library] + depth
            for outcome in range(first, stop):
                residual = counts[outcome] - depth * layout.fractions[layout.outcome_types[outcome]]
                current[outcome] = previous[outcome] + residual


@compile_entry_point
def _fill_pooled_counts(sums: FloatArray, layout: _Layout, outcome_counts: FloatArray) -> None:
    outcome_count = len(layout.outcome_types)
    library_count = len(layout.library_offsets) - 1
    for run in range(len(sums)):
        counts = outcome_counts[run]
        for outcome_type in range(len(layout.type_counts)):
            layout.type_counts[outcome_type] = sums[run, outcome_count + library_count + outcome_type]
        _fill_fractions(layout)
        for library in range(library_count):
            first = layout.library_offsets[library]
            stop = layout.library_offsets[library + 1]
            depth = sums[run, outcome_count + library]
            clipped_depth = 0.0
            for outcome in range(first, stop):
                counts[outcome] = max(sums[run, outcome] + depth * layout.fractions[layout.outcome_types[outcome]], 0.0)
                clipped_depth += counts[outcome]
            scale = depth / clipped_depth if clipped_depth > 0 else 0.0
            for outcome in range(first, stop):
                counts[outcome] *= scale
