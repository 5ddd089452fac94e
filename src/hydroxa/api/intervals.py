"""Calls of the user's own intervals, each pooled and tested as a window is."""

from collections.abc import Iterable, Sequence

import numpy as np
lazy import pandas as pd

from hydroxa.api.sites import compute_mark_q_values, scan_sites, tabulate_tests
from hydroxa.calling.fit import ContrastFit
from hydroxa.calling.pooling import CumulativeSums, get_sum_column_count, pool_sums
from hydroxa.core.arguments import ArgumentError, format_cell, parse_integer_array, report_as_argument, require_type
from hydroxa.core.coordinates import MAX_POSITION, Keys, get_starts
from hydroxa.core.counts import CountMatrix, SiteBlock
from hydroxa.core.names import fold_name
from hydroxa.core.parameters import PARAMETERS
from hydroxa.core.readouts import ReadoutMatrix
from hydroxa.core.tables import CategoricalColumn, Column, Columns, make_coordinate_columns, to_data_frame
lazy from hydroxa.api.validation import require_fitted_libraries
lazy from hydroxa.counting.masks import BedRecord, Intervals, map_intervals


def call_intervals(counts: CountMatrix, fit: ContrastFit, *, intervals: pd.DataFrame) -> pd.DataFrame:
    """The table intervals.tsv, sorted by position.

    Args:
        counts: Counts of the libraries that `fit` was fitted to, at any sites.
        fit: The result of `fit_contrast`.
        intervals: The columns `chrom`, `start` and `end`, as in a BED file, and optionally `name`. Rows on a contig
            that `counts` lacks are omitted, unless it is another spelling of one that it has, which is an error.
    """
    require_fitted_libraries(counts, fit)
    low, high, names = _parse_intervals(intervals, counts.contigs)
    pooled = pool_intervals(counts.iter_blocks(), low=low, high=high, width=counts.width, readouts=counts.readouts)
    return to_data_frame(tabulate_intervals(pooled, fit, contigs=counts.contigs, names=names))


def pool_intervals(
    blocks: Iterable[SiteBlock], *, low: Keys, high: Keys, width: int, readouts: ReadoutMatrix
) -> Columns:
    """Pools the sites that overlap each range of keys [low, high). `blocks` must not overlap.

    The result is sorted by position, and its `input_row` is each interval's index in `low` and `high`.
    """
    order = np.lexsort((high, low))
    low = low[order]
    high = high[order]
    sums = np.zeros((len(low), get_sum_column_count(readouts)))
    site_counts = np.zeros(len(low), np.int64)
    for block in blocks:
        first = np.searchsorted(block.keys, low - width + 1)
        stop = np.searchsorted(block.keys, high)
        if len(rows := np.flatnonzero(stop > first)):
            sums[rows] += CumulativeSums(block.outcome_counts, readouts).sum_runs(first[rows], stop[rows])
            site_counts[rows] += stop[rows] - first[rows]
    outcome_counts = pool_sums(sums, readouts)
    return {"input_row": order, "low": low, "high": high, "site_count": site_counts, "outcome_counts": outcome_counts}


def tabulate_intervals(
    pooled: Columns, fit: ContrastFit, *, contigs: Sequence[str], names: Sequence[str]
) -> dict[str, Column]:
    """The columns of intervals.tsv. Unless the priors are fixed, the mixture weights are estimated from `pooled`."""
    outcome_counts = pooled["outcome_counts"]
    weights = fit.site_weights
    if fit.prior_choice != "fixed":
        stride = len(outcome_counts) * len(fit.tester.readouts.libraries) // PARAMETERS.interval_cell_count + 1
        weights = fit.tester.estimate_weights(outcome_counts[::stride])
    scan = scan_sites(outcome_counts, fit.tester, weights)
    q = compute_mark_q_values(scan["local_fdr"].T, len(outcome_counts))
    return {
        **make_coordinate_columns(contigs, pooled["low"], width=1),
        "end": get_starts(pooled["high"]),
        "name": CategoricalColumn(pooled["input_row"], names),
        "sites": pooled["site_count"],
        **tabulate_tests(scan, q, fit.tester.model.coordinates.is_mark_measured),
    }


def _parse_intervals(intervals: pd.DataFrame, contigs: Sequence[str]) -> Intervals:
    require_type("intervals", intervals, expected_type=pd.DataFrame, description="a pandas DataFrame")
    columns = {fold_name(str(name)): column for name, column in intervals.items()}
    if absent := [name for name in ("chrom", "start", "end") if name not in columns]:
        raise ArgumentError(f"intervals: the column '{absent[0]}' is missing.")
    start = parse_integer_array("intervals.start", columns["start"], dimension_count=1, maximum=MAX_POSITION)
    end = parse_integer_array("intervals.end", columns["end"], dimension_count=1, maximum=MAX_POSITION)
    if (end < start).any():
        raise ArgumentError(f"intervals, row {np.argmax(end < start)}: start must not be greater than end.")
    chrom = [*map(format_cell, columns["chrom"])]
    if "" in chrom:
        raise ArgumentError(f"intervals, row {chrom.index('')}: chrom is missing.")
    names = [format_cell(name) or "." for name in columns.get("name", [None] * len(intervals))]
    records = [*map(BedRecord, chrom, start.tolist(), end.tolist(), names, strict=True)]
    with report_as_argument("intervals"):
        return map_intervals("intervals", records, contigs=contigs, lengths=None)
