"""Maps the rows of a count table to cytosines: those of the reference, or the table's positions if there is none."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hydroxa.core.arrays import BoolArray, IntArray
from hydroxa.core.coordinates import (
    Interval,
    KeyRanges,
    Keys,
    get_contig_indices,
    get_starts,
    reindex_keys,
    sort_naturally,
    to_keys,
)
from hydroxa.core.errors import InputError, format_truncated_list
from hydroxa.core.tables import Columns, select_rows
from hydroxa.counting.cpg_spacing import require_cpg_spacing
from hydroxa.counting.metadata import COUNT_COLUMNS, TableReport, TableRowCounts
from hydroxa.counting.reference import CG, CONTROL_FLAG, MINUS_STRAND_FLAG, UNKNOWN_CONTEXT, CytosineIndex
from hydroxa.counting.table_reader import CountRows, CountTableReader

# Of a table's rows. Methylation callers report a few CpGs that the reads have and the reference lacks.
MIN_CYTOSINE_ROW_FRACTION = 0.9
UNKNOWN_CONTIG_INDEX = -1  # gives negative keys, at which a CytosineIndex finds nothing
C_COLUMN = COUNT_COLUMNS.index("c")
TOTAL_COLUMN = COUNT_COLUMNS.index("total")


class KeyedRows(NamedTuple):
    """Rows sorted by key, with the contigs that the keys refer to."""

    contigs: list[str]
    columns: Columns  # `key`, `strand`, `context`, `c` and `total`


class TableTallies:
    """Accumulates a table's report over its blocks."""

    def __init__(self, table: CountTableReader) -> None:
        self.row_count = 0
        self.non_cpg_row_count = 0
        self._table = table
        self._non_cpg_c = 0
        self._non_cpg_total = 0
        self._widths: set[int] = set()

    def add_non_cpg_counts(self, c: IntArray, total: IntArray) -> None:
        self._non_cpg_c += int(c.sum())
        self._non_cpg_total += int(total.sum())

    def add_widths(self, widths: IntArray) -> None:
        if len(widths):
            self._widths.update((int(widths.min()), int(widths.max())))

    def get_width(self) -> int:
        """1 if all rows are single cytosines, or 2 if all are merged CpGs. Otherwise raises InputError."""
        if len(self._widths) > 1 or 3 in self._widths:
            raise InputError(
                f"{self._table.path}: mixes rows of {format_truncated_list(sorted(self._widths))} bases. "
                "List a table that has only CpGs."
            )
        return max(self._widths, default=1)

    def make_report(self) -> TableReport:
        return TableReport(
            sha256=self._table.sha256,
            width=self.get_width(),
            rows=TableRowCounts(
                read=self.row_count,
                not_cpg=self.non_cpg_row_count,
                other_modification=self._table.other_modification_row_count,
            ),
            non_cpg=[self._non_cpg_c, self._non_cpg_total],
            modification=self._table.modification,
        )


def import_with_reference(
    table: CountTableReader, *, cytosines: CytosineIndex, counts: NDArray[np.uint32], controls_only: bool
) -> TableReport:
    """Adds the table's rows to `counts` (cytosines x COUNT_COLUMNS).

    Raises InputError if its positions are not the reference's cytosines, or if one is repeated.
    """
    index_by_contig = {name: index for index, name in enumerate(cytosines.contigs)}
    fasta = cytosines.fasta_by_contig[cytosines.contigs[0]]
    tallies = TableTallies(table)
    is_imported = np.zeros(len(counts), bool)
    other_cytosine_row_count = 0
    for rows in table:
        unknown_contigs = [name for name in rows.chrom.values if name not in index_by_contig]
        if unknown_contigs and not controls_only:
            raise InputError(
                f"{table.path} does not fit {fasta}: the table has {format_truncated_list(unknown_contigs, 4)}, "
                f"which the reference lacks. The reference has {format_truncated_list(index_by_contig, 4)}."
            )
        contig_indices = np.array([index_by_contig.get(name, UNKNOWN_CONTIG_INDEX) for name in rows.chrom.values])
        keys = to_keys(contig_indices[rows.chrom.codes], rows.start)
        cytosine_indices = cytosines.find_sites(keys)
        is_indexed = cytosine_indices >= 0
        flags = cytosines.site_flags[cytosine_indices]
        is_match = is_indexed & _is_strand_compatible(rows, is_minus_strand=(flags & MINUS_STRAND_FLAG) != 0)

        unindexed_rows = np.flatnonzero(~is_indexed)
        other_cytosine_rows = unindexed_rows[cytosines.is_c_or_g(keys[unindexed_rows])]
        other_cytosine_row_count += len(other_cytosine_rows)
        tallies.add_non_cpg_counts(rows.c[other_cytosine_rows], rows.total[other_cytosine_rows])
        tallies.add_widths(rows.width[is_match])
        tallies.row_count += len(keys)
        tallies.non_cpg_row_count += int(np.count_nonzero(~is_match))

        if controls_only:
            is_match &= (flags & CONTROL_FLAG) != 0
        kept_rows = np.flatnonzero(is_match)
        targets = cytosine_indices[kept_rows]
        if len(repeated := _find_repeated_indices(targets, is_imported)):
            raise _make_repeated_row_error(table, cytosines.contigs, cytosines.get_keys(repeated[:1]))
        is_imported[targets] = True
        counts[targets, C_COLUMN] += rows.c[kept_rows].astype(np.uint32)
        counts[targets, TOTAL_COLUMN] += rows.total[kept_rows].astype(np.uint32)

    cpg_row_count = tallies.row_count - tallies.non_cpg_row_count
    is_off_cytosines = cpg_row_count + other_cytosine_row_count < MIN_CYTOSINE_ROW_FRACTION * tallies.row_count
    if not controls_only and (cpg_row_count == 0 or is_off_cytosines):
        raise InputError(
            f"{table.path}: only {cpg_row_count:,} of {tallies.row_count:,} rows lie on a CpG of {fasta}. Is it from "
            f"another assembly, or not in {table.format} format? Bismark .cov files count from 1 and MethylDackel's "
            "from 0; set `format`."
        )
    return tallies.make_report()


def _is_strand_compatible(rows: CountRows, is_minus_strand: BoolArray) -> BoolArray:
    """Whether each row can be of a cytosine on the given strand. A merged CpG starts at its plus-strand cytosine."""
    can_be_plus = rows.strand >= 0
    can_be_minus = (rows.strand <= 0) & (rows.width == 1)
    return np.asarray((can_be_plus & ~is_minus_strand) | (can_be_minus & is_minus_strand))


def _find_repeated_indices(indices: IntArray, is_imported: BoolArray) -> IntArray:
    """The indices that an earlier block imported, followed by those that occur twice in `indices`."""
    already_imported = indices[is_imported[indices]]
    if (np.diff(indices) > 0).all():
        return already_imported
    return np.concatenate([already_imported, _find_duplicates(np.sort(indices))])


def _find_duplicates[T: np.integer](sorted_values: NDArray[T]) -> NDArray[T]:
    duplicates: NDArray[T] = sorted_values[1:][sorted_values[1:] == sorted_values[:-1]]
    return duplicates


def import_without_reference(
    table: CountTableReader, *, controls: Sequence[Interval], controls_only: bool
) -> tuple[KeyedRows, TableReport]:
    """The table's rows that have reads, with its contigs in natural order.

    Rows with a non-CpG context are kept only in control regions.
    """
    index_by_contig: dict[str, int] = {}
    blocks: list[Columns] = []
    tallies = TableTallies(table)
    for rows in table:
        is_control = _find_control_rows(rows, controls)
        is_non_cpg = (rows.context != CG) & (rows.context != UNKNOWN_CONTEXT) & ~is_control
        tallies.add_non_cpg_counts(rows.c[is_non_cpg], rows.total[is_non_cpg])
        tallies.add_widths(rows.width[~is_non_cpg & ~is_control])
        tallies.row_count += len(rows.start)
        tallies.non_cpg_row_count += int(np.count_nonzero(is_non_cpg))

        contig_indices = np.array(
            [index_by_contig.setdefault(name, len(index_by_contig)) for name in rows.chrom.values]
        )
        block: Columns = {
            "key": to_keys(contig_indices.take(rows.chrom.codes), rows.start),
            "strand": rows.strand,
            "context": rows.context,
            "c": rows.c.astype(np.uint32),
            "total": rows.total.astype(np.uint32),
        }
        is_kept = (is_control if controls_only else ~is_non_cpg) & (rows.total > 0)
        blocks.append(block if is_kept.all() else select_rows(block, is_kept))

    # Columns are concatenated and sorted one at a time, so that only one exists twice in memory.
    columns = {name: np.concatenate([block.pop(name) for block in blocks]) for name in list(blocks[0])}
    contigs = sort_naturally(index_by_contig)
    columns["key"] = reindex_keys(columns["key"], list(index_by_contig), contigs)
    if (columns["key"][1:] <= columns["key"][:-1]).any():
        order = np.argsort(columns["key"], kind="stable")
        for name in columns:
            columns[name] = columns[name][order]
        if len(repeated_keys := _find_duplicates(columns["key"])):
            raise _make_repeated_row_error(table, contigs, repeated_keys)

    if len(columns["key"]) == 0 and not controls_only:
        raise InputError(f"{table.path}: no CpG in it has any reads.")
    width = tallies.get_width()
    if width == 2 and table.format == "cov" and (np.diff(columns["key"]) == 1).any():
        raise InputError(f"{table.path}: its rows overlap if its positions are 1-based. Set `format` to methyldackel.")
    if width == 1 and not controls_only:
        require_cpg_spacing(table.path, columns, KeyRanges.from_intervals(controls, contigs))
    return KeyedRows(contigs, columns), tallies.make_report()


def _find_control_rows(rows: CountRows, controls: Sequence[Interval]) -> BoolArray:
    control_ranges = KeyRanges.from_intervals(controls, rows.chrom.values)
    if len(control_ranges.low) == 0:
        return np.zeros(len(rows.start), bool)  # avoids computing the keys
    return control_ranges.overlaps(to_keys(rows.chrom.codes, rows.start))


def _make_repeated_row_error(table: CountTableReader, contigs: Sequence[str], repeated_keys: Keys) -> InputError:
    contig = contigs[get_contig_indices(repeated_keys)[0]]
    position = get_starts(repeated_keys)[0] + 1
    return InputError(
        f"{table.path}: has two rows for the cytosine at {contig}:{position}. "
        "To sum files, list each as a lane of one library."
    )
