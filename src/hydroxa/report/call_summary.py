"""Summarizes one contrast's calls at sites, in memory that does not grow with the number of sites."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hydroxa.core.arrays import IntArray
from hydroxa.core.assays import MARK_COUNT, MARKS
from hydroxa.core.coordinates import Keys, get_contig_indices, get_starts
from hydroxa.core.tables import Columns, concatenate_columns, select_rows
from hydroxa.results.work_files import SITE_CALLS_FORMAT
from hydroxa.runtime.installation import PathLike

MAX_POINT_COUNT = 15_000
STRONGEST_SITE_COUNT = 1500


@dataclass(frozen=True, kw_only=True)
class CallSummary:
    """The counts are by mark, and the rows have the columns of SITE_CALLS_FORMAT."""

    tested_counts: IntArray
    gain_counts: IntArray
    loss_counts: IntArray
    spaced_rows: Columns  # evenly spaced in the genome
    strongest_rows: Columns  # the strongest first
    requested_rows: Columns


def summarize_calls(path: PathLike, *, fdr: float, requested_keys: Keys) -> CallSummary:
    reader = SITE_CALLS_FORMAT.open(path)
    tested_counts = np.zeros(MARK_COUNT, int)
    gain_counts = np.zeros(MARK_COUNT, int)
    loss_counts = np.zeros(MARK_COUNT, int)
    stride = reader.row_count // MAX_POINT_COUNT + 1
    spaced_parts = []
    requested_parts = []
    strongest = reader.read([])
    first_row = 0
    for block in reader.iter_blocks():
        is_called = block["q"] <= fdr
        tested_counts += np.count_nonzero(~np.isnan(block["q"]), axis=0)
        gain_counts += np.count_nonzero(is_called & (block["delta"] > 0), axis=0)
        loss_counts += np.count_nonzero(is_called & (block["delta"] <= 0), axis=0)
        spaced_parts.append(select_rows(block, np.arange(-first_row % stride, len(is_called), stride)))
        requested_parts.append(select_rows(block, np.isin(block["key"], requested_keys[:MAX_POINT_COUNT])))
        candidates = concatenate_columns([strongest, block])
        order = np.lexsort((-candidates["log10_bf"], np.fmin.reduce(candidates["q"], axis=1)))
        strongest = select_rows(candidates, order[:STRONGEST_SITE_COUNT])
        first_row += len(is_called)
    return CallSummary(
        tested_counts=tested_counts,
        gain_counts=gain_counts,
        loss_counts=loss_counts,
        spaced_rows=concatenate_columns(spaced_parts),
        strongest_rows=strongest,
        requested_rows=concatenate_columns(requested_parts),
    )


def to_site_frame(rows: Columns, contigs: Sequence[str], marks: Sequence[str]) -> pd.DataFrame:
    columns = {
        "chrom": np.array(contigs, object)[get_contig_indices(rows["key"])],
        "start": get_starts(rows["key"]),
        "log10_bf": rows["log10_bf"],
    }
    columns |= {f"{name}_{mark}": rows[name][:, MARKS.index(mark)] for mark in marks for name in ("delta", "q")}
    return pd.DataFrame(columns)
