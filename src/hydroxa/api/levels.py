"""Levels at each site of each sample."""

from collections.abc import Iterator

import numpy as np
lazy import pandas as pd

from hydroxa.core.arguments import ArgumentError, require_type
from hydroxa.core.arrays import IntArray
from hydroxa.core.assays import MARKS
from hydroxa.core.counts import CountMatrix
from hydroxa.core.tables import CategoricalColumn, Column, to_data_frame
from hydroxa.levels.em import fit_levels
lazy from hydroxa.levels.profile import compute_presence_p_values, compute_profile_intervals


def estimate_levels(counts: CountMatrix, *, intervals: bool = False, presence: bool = False) -> pd.DataFrame:
    """Maximum-likelihood levels: the rows of every levels/{sample}.tsv.gz, with a `sample` column.

    A sample has a row for each site at which it has reads, and counts of 0 in any assay that it lacks.

    Args:
        counts: The cohort's counts.
        intervals: Whether to add 95% profile-likelihood intervals.
        presence: Whether to add a p-value for the presence of 5hmC.
    """
    require_type("counts", counts, expected_type=CountMatrix, description="a CountMatrix")
    for parameter, value in (("intervals", intervals), ("presence", presence)):
        if not isinstance(value, bool | np.bool_):
            raise ArgumentError(f"{parameter}: expected True or False; got {value!r}.")
    count_names = [name for name, _ in _iter_count_columns(counts)]
    frames = []
    for index, sample in enumerate(counts.readouts.samples):
        sample_counts = counts.select_outcomes(counts.readouts.get_sample_outcomes(index))
        zeros = np.zeros(len(sample_counts), np.int64)
        table = sample_counts.make_coordinate_columns() | {"sample": CategoricalColumn(zeros, [sample])}
        table |= dict.fromkeys(count_names, zeros)
        frames.append(to_data_frame(table | tabulate_levels(sample_counts, intervals=intervals, presence=presence)))
    return pd.concat(frames, ignore_index=True)


def tabulate_levels(counts: CountMatrix, *, intervals: bool, presence: bool, alpha: float = 0.05) -> dict[str, Column]:
    """One sample's rows of its table of levels. `alpha` is the level of the test for conflicts."""
    table = counts.make_coordinate_columns()
    for name, outcomes in _iter_count_columns(counts):
        table[name] = sum((counts.outcome_counts[:, outcome] for outcome in outcomes), np.zeros(len(counts), np.int64))
    estimates = fit_levels(counts.outcome_counts, counts.readouts, alpha=alpha)
    for index, mark in enumerate(MARKS):
        table[f"level_{mark}"] = estimates.mark_levels[:, index]
    table["conflicts"] = estimates.conflict_counts
    if intervals:
        bounds = compute_profile_intervals(counts.outcome_counts, counts.readouts)
        for index, mark in enumerate(MARKS):
            table[f"low_{mark}"] = bounds[:, index, 0]
            table[f"high_{mark}"] = bounds[:, index, 1]
    if presence:
        table["p_5hmC"] = compute_presence_p_values(counts.outcome_counts, counts.readouts)
    return table


def _iter_count_columns(counts: CountMatrix) -> Iterator[tuple[str, IntArray]]:
    """The name of each count column, and the outcomes that it sums."""
    readouts = counts.readouts
    outcomes_by_assay = {label.assay: label.outcomes for label in readouts.libraries}
    for assay_index, (assay, names) in enumerate(outcomes_by_assay.items()):
        outcomes = np.flatnonzero(readouts.assay_indices == assay_index)
        for index, name in enumerate(names[:-1]):
            yield f"{assay}_{name}", outcomes[index :: len(names)]
        yield f"{assay}_total", outcomes
