"""The work of `hydroxa mlml` as a replacement for `dnmtools mlml`, with that program's input and output formats."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack

import numpy as np

from hydroxa.core.arrays import FloatArray
from hydroxa.core.assays import MARKS
from hydroxa.core.coordinates import get_contig_indices, get_starts
from hydroxa.core.readouts import CONVERSION_OUTCOMES, ReadoutMatrix
from hydroxa.core.tables import (
    CategoricalColumn,
    Column,
    Columns,
    NullableIntegerColumn,
    concatenate_columns,
    select_rows,
)
from hydroxa.counting.sorted_tables import ContigReader, TextEncoder, join_tables
from hydroxa.io.tsv import open_tsv_writer
from hydroxa.levels.em import fit_levels
from hydroxa.pipeline.mlml_command import CountTable, describe_libraries

STRAND_SYMBOLS = ("-", "+", "+")  # indexed by strand + 1; the format has no symbol for an unknown strand


def run_dnmtools_mlml(
    tables: Mapping[str, CountTable], *, output_path: str, mark_output_paths: Mapping[str, str | None], alpha: float
) -> None:
    """`tables` is keyed by assay. `mark_output_paths` names a count file to write for some marks."""
    contigs = TextEncoder()
    labels = TextEncoder()
    readouts = ReadoutMatrix.from_conversion_libraries(describe_libraries(tables))
    with ExitStack() as stack:
        write_levels = stack.enter_context(open_tsv_writer(output_path, header=False))
        mark_writers = {
            mark: stack.enter_context(open_tsv_writer(path, header=False))
            for mark, path in mark_output_paths.items()
            if path
        }
        readers = [ContigReader(table.path, table.format, contigs=contigs, labels=labels) for table in tables.values()]
        for parts in join_tables(readers, contigs):
            sites, outcome_counts = _merge_parts(parts)
            mark_levels, conflict_counts = fit_levels(outcome_counts, readouts, alpha=alpha)
            coordinates: dict[str, Column] = {
                "chrom": CategoricalColumn(get_contig_indices(sites["key"]), list(contigs)),
                "start": get_starts(sites["key"]),
                "strand": CategoricalColumn(sites["strand"] + 1, STRAND_SYMBOLS),
                "label": CategoricalColumn(sites["label"], list(labels)),
            }
            is_incomplete = np.isnan(mark_levels).any(axis=1)
            methyl, hydroxymethyl, modified = np.where(is_incomplete, np.nan, mark_levels.T)
            conflicts = NullableIntegerColumn(np.where(is_incomplete, np.nan, conflict_counts))
            write_levels(
                coordinates | {"5mC": methyl, "5hmC": hydroxymethyl, "C": 1 - modified, "conflicts": conflicts}
            )
            for mark, write_mark in mark_writers.items():
                levels = mark_levels[:, MARKS.index(mark)]
                depths = NullableIntegerColumn(np.where(np.isnan(levels), 0, outcome_counts.sum(axis=1)))
                write_mark(coordinates | {"level": np.nan_to_num(levels), "reads": depths})


def _merge_parts(parts: Sequence[Columns]) -> tuple[Columns, FloatArray]:
    """The union of the tables' sites, and their counts as sites x outcomes."""
    all_rows = concatenate_columns(parts)
    order = np.argsort(all_rows["key"], kind="stable")
    sites = select_rows(all_rows, order[np.diff(all_rows["key"][order], prepend=-1) > 0])
    counts = np.zeros((len(sites["key"]), len(parts), len(CONVERSION_OUTCOMES)))
    for index, part in enumerate(parts):
        rows = slice(None) if len(part["key"]) == len(counts) else np.searchsorted(sites["key"], part["key"])
        counts[rows, index, 0] = part["c"]
        counts[rows, index, 1] = part["total"] - part["c"]
    return sites, counts.reshape(len(counts), -1)
