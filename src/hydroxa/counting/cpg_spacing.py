"""Detects, from the spacing of its rows, a table that has non-CpG cytosines and no context column.

A table of all contexts is mostly unmethylated, and has many rows 1 base and 2 to 3 bases apart. CpGs of one strand
are never 1 base apart, and CpGs of both strands are seldom 2 to 3 bases apart, even in islands.
"""

from dataclasses import dataclass

import numpy as np

from hydroxa.core.coordinates import KeyRanges
from hydroxa.core.errors import InputError
from hydroxa.core.tables import Columns, select_rows
from hydroxa.counting.reference import UNKNOWN_CONTEXT

MAX_INSPECTED_ROW_COUNT = 1 << 20  # from the middle of the table
MAX_UNMETHYLATED_LEVEL = 0.2  # of c / total
MIN_INVERTED_UNMETHYLATED_LEVEL = 0.95  # in TAPS-like assays, which read an unmethylated cytosine as C


@dataclass(frozen=True)
class SpacingStatistics:
    row_count: int
    adjacent_fraction: float  # of the gaps between rows, those of 1 base
    near_fraction: float  # and those of 2 or 3 bases
    unmethylated_fraction: float  # of the rows

    def has_all_contexts(self) -> bool:
        is_dense = (
            self.row_count >= 100
            and self.adjacent_fraction >= 0.15
            and self.near_fraction >= 0.25
            and self.unmethylated_fraction >= 0.6
        )
        # A depth filter lowers both gap fractions, and preserves their ratio.
        is_depth_filtered = (
            self.row_count >= 2000
            and self.adjacent_fraction >= 0.08
            and self.near_fraction >= max(0.15, self.adjacent_fraction)
            and self.unmethylated_fraction >= 0.9
        )
        return is_dense or is_depth_filtered


def require_cpg_spacing(path: str, columns: Columns, control_ranges: KeyRanges) -> None:
    """Raises InputError if the rows of unknown context outside control regions are too dense to be only CpGs.

    `columns` has `key` (sorted), `context`, `c` and `total` (positive).
    """
    first_row = max(len(columns["key"]) - MAX_INSPECTED_ROW_COUNT, 0) // 2
    rows = select_rows(columns, slice(first_row, first_row + MAX_INSPECTED_ROW_COUNT))
    is_inspected = (rows["context"] == UNKNOWN_CONTEXT) & ~control_ranges.overlaps(rows["key"])
    keys = rows["key"][is_inspected]
    if len(keys) < 2:
        return
    gaps = np.diff(keys)
    level = (rows["c"] / rows["total"])[is_inspected]
    statistics = SpacingStatistics(
        row_count=len(keys),
        adjacent_fraction=float(np.mean(gaps == 1)),
        near_fraction=float(np.mean((gaps == 2) | (gaps == 3))),
        unmethylated_fraction=max(
            float(np.mean(level < MAX_UNMETHYLATED_LEVEL)), float(np.mean(level > MIN_INVERTED_UNMETHYLATED_LEVEL))
        ),
    )
    if statistics.has_all_contexts():
        raise InputError(
            f"{path}: {statistics.adjacent_fraction + statistics.near_fraction:.0%} of its rows lie within 3 bases of "
            "the next, so it has non-CpG cytosines, and no column distinguishes them from CpGs. "
            "Give a `reference`, or list a table that has only CpGs."
        )
