"""Counts one library, summing over its files."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from hydroxa.core.coordinates import Interval, reindex_keys, sort_naturally
from hydroxa.core.errors import InputError
from hydroxa.core.tables import Columns, concatenate_columns, iter_row_blocks
from hydroxa.counting.metadata import COUNT_COLUMNS, AlignmentReport, CountPair, SourceFileMetadata, TableReport
from hydroxa.counting.reference import CONTEXT_MASK, MINUS_STRAND_FLAG, UNKNOWN_CONTEXT, CytosineIndex
from hydroxa.project.formats import ALIGNMENT_FORMATS
lazy from hydroxa.counting.alignments import count_alignments
lazy from hydroxa.counting.imports import KeyedRows, import_with_reference, import_without_reference
lazy from hydroxa.counting.table_reader import CountTableReader

if TYPE_CHECKING:
    from hydroxa.project.libraries import Source

BLOCK_ROW_COUNT = 1 << 16


@dataclass(frozen=True)
class LibraryCounts:
    """The cytosines that have reads. Fields other than `blocks` are as in `CountsMetadata`."""

    reference: str | None
    contigs: list[str]
    lengths: list[int] | None
    width: int
    files: list[SourceFileMetadata]
    non_cpg: CountPair
    blocks: Iterator[Columns]  # `key`, `strand`, `context` and COUNT_COLUMNS, sorted by key


def count_library(
    sources: Sequence[Source],
    cytosines: CytosineIndex | None,
    *,
    controls: Sequence[Interval] = (),
    has_reference: bool = True,
    thread_count: int = 1,
) -> LibraryCounts:
    """If not `has_reference`, `cytosines` are those of the control reference, or None if there is none."""
    counts = np.zeros((len(cytosines.site_flags) if cytosines else 0, len(COUNT_COLUMNS)), np.uint32)
    files: list[SourceFileMetadata] = []
    keyed_tables: list[KeyedRows] = []
    for source in sources:
        report: AlignmentReport | TableReport
        controls_only = source["controls_only"]
        if cytosines and source["format"] in ALIGNMENT_FORMATS:
            report = count_alignments(source, cytosines=cytosines, counts=counts, thread_count=thread_count)
        else:
            table = CountTableReader(source["path"], source["format"], inverted=source["options"]["inverted"])
            if cytosines and has_reference:
                report = import_with_reference(table, cytosines=cytosines, counts=counts, controls_only=controls_only)
            else:
                rows, report = import_without_reference(table, controls=controls, controls_only=controls_only)
                keyed_tables.append(rows)
        files.append(cast(SourceFileMetadata, {**source, **report}))
    for message in filter(None, map(describe_skipped_rows, files)):
        logging.getLogger("hydroxa").info("%s", message)

    lanes = [file for file in files if not file["controls_only"]]
    path_by_width = {lane.get("width", 1): lane["path"] for lane in lanes}
    if cytosines and has_reference:
        reference = cytosines.fasta_by_contig[cytosines.contigs[0]]
        contigs = cytosines.contigs
        lengths = cytosines.lengths
        blocks = _iter_covered_blocks(cytosines, counts)
    else:
        require_uniform_width(path_by_width)
        if cytosines:
            control_columns = concatenate_columns(list(_iter_covered_blocks(cytosines, counts)))
            keyed_tables.append(KeyedRows(cytosines.contigs, control_columns))
        contigs, columns = _sum_tables(keyed_tables)
        for name in ("opposite_variant", "opposite_total"):
            columns[name] = np.zeros(len(columns["key"]), np.uint32)
        reference = None
        lengths = None
        blocks = iter_row_blocks(columns, BLOCK_ROW_COUNT)
    return LibraryCounts(
        reference=reference,
        contigs=contigs,
        lengths=lengths,
        width=max(path_by_width),
        files=files,
        non_cpg=_sum_non_cpg_counts(lanes),
        blocks=blocks,
    )


def _sum_non_cpg_counts(files: Sequence[SourceFileMetadata]) -> CountPair:
    pairs = [
        file["non_cpg"] if "rows" in file else [file["evidence"]["non_cpg_c"], file["evidence"]["non_cpg_total"]]
        for file in files
    ]
    return [sum(c for c, _ in pairs), sum(total for _, total in pairs)]


def describe_skipped_rows(file: SourceFileMetadata) -> str | None:
    """A message about the rows of a count table that were not imported; None if there is nothing to report."""
    if "rows" not in file or file["controls_only"]:
        return None
    clauses = []
    if row_count := file["rows"]["not_cpg"]:
        clauses.append(f"{row_count:,} rows that are not at a CpG")
    if row_count := file["rows"].get("other_modification", 0):
        clauses.append(f"{row_count:,} rows that are of another modification")
    return f"{file['path']}: left out {' and '.join(clauses)}." if clauses else None


def require_uniform_width(path_by_width: Mapping[int, str]) -> None:
    """`path_by_width` has one example file for each row width that occurs."""
    if len(path_by_width) > 1:
        raise InputError(
            f"{path_by_width[2]} has merged CpGs and {path_by_width[1]} has single cytosines. "
            "Give a `reference`, so that the cytosines can be merged too."
        )


def _iter_covered_blocks(cytosines: CytosineIndex, counts: NDArray[np.uint32]) -> Iterator[Columns]:
    """The rows of `counts` (cytosines x COUNT_COLUMNS) that have reads on either strand, in at least one block."""
    for first_index in range(0, max(len(counts), 1), BLOCK_ROW_COUNT):
        columns = dict(zip(COUNT_COLUMNS, counts[first_index : first_index + BLOCK_ROW_COUNT].T, strict=True))
        covered_rows = np.flatnonzero((columns["total"] > 0) | (columns["opposite_total"] > 0))
        cytosine_indices = first_index + covered_rows
        flags = cytosines.site_flags[cytosine_indices]
        yield {
            "key": cytosines.get_keys(cytosine_indices),
            "strand": np.where(flags & MINUS_STRAND_FLAG, np.int8(-1), np.int8(1)),
            "context": flags & CONTEXT_MASK,
            **{name: column[covered_rows] for name, column in columns.items()},
        }


def _sum_tables(tables: Sequence[KeyedRows]) -> KeyedRows:
    """Sums `c` and `total` by position. A strand or context that one table gives replaces another's unknown one."""
    if len(tables) == 1:
        return tables[0]
    contigs = sort_naturally(name for table in tables for name in table.contigs)
    keys_by_table = [reindex_keys(table.columns["key"], table.contigs, contigs) for table in tables]
    keys = np.unique(np.concatenate(keys_by_table), sorted=True)
    strand = np.zeros(len(keys), np.int8)
    context = np.full(len(keys), UNKNOWN_CONTEXT, np.uint8)
    c = np.zeros(len(keys), np.uint32)
    total = np.zeros(len(keys), np.uint32)
    for table, table_keys in zip(tables, keys_by_table, strict=True):
        rows = np.searchsorted(keys, table_keys)
        strand[rows] |= table.columns["strand"]  # the unknown strand is 0
        context[rows] = np.minimum(context[rows], table.columns["context"])  # UNKNOWN_CONTEXT is the largest code
        c[rows] += table.columns["c"]
        total[rows] += table.columns["total"]
    return KeyedRows(contigs, {"key": keys, "strand": strand, "context": context, "c": c, "total": total})
