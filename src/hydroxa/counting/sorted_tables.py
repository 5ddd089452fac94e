"""Joins sorted count tables by position, in bounded memory."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from hydroxa.core.arrays import IntArray
from hydroxa.core.coordinates import get_contig_indices, to_keys
from hydroxa.core.errors import InputError, format_truncated_list
from hydroxa.core.tables import CategoricalColumn, Columns, select_rows
from hydroxa.counting.table_reader import CountTableReader

ANY_ORDER_ADVICE = "For tables in any order, use --bs, --oxbs and --tab."
DEFAULT_LABEL = "CpG"


class TextEncoder(dict[str, int]):
    """Assigns codes to texts in order of first occurrence."""

    def encode(self, column: CategoricalColumn) -> IntArray:
        return np.asarray(np.array([self.setdefault(text, len(self)) for text in column.values])[column.codes])


class ContigReader:
    """Reads a table one contig at a time, as blocks of `key`, `strand`, `label`, `c` and `total`.

    Readers that are joined must share their encoders.
    """

    def __init__(self, path: str, table_format: str, *, contigs: TextEncoder, labels: TextEncoder) -> None:
        self._path = path
        self._format = table_format
        self._contigs = contigs
        self._labels = labels
        self._blocks = self._read_blocks()
        self._next_block = next(self._blocks)
        self._empty_block = select_rows(self._next_block, slice(0))

    @property
    def next_contig(self) -> int | None:
        """None at the end of the file."""
        keys = self._next_block["key"]
        return int(get_contig_indices(keys[:1])[0]) if len(keys) else None

    @cached_property
    def all_contigs(self) -> set[int]:
        """Costs a second pass over the file."""
        columns = (rows.chrom for rows in CountTableReader(self._path, self._format))
        return {code for column in columns for code in np.unique(self._contigs.encode(column)).tolist()}

    def read_contig(self, contig: int) -> Iterator[Columns]:
        """At least one block, which is empty if `contig` is not the next."""
        if self.next_contig != contig:
            yield self._empty_block
        while self.next_contig == contig:
            block = self._next_block
            self._next_block = next(self._blocks, self._empty_block)
            yield block

    def _read_blocks(self) -> Iterator[Columns]:
        """Each has rows of one contig."""
        last_contig = None
        last_keys: dict[int, int] = {}  # by contig
        for rows in CountTableReader(self._path, self._format):
            keys = to_keys(self._contigs.encode(rows.chrom), rows.start)
            labels = self._labels.encode(rows.label or CategoricalColumn(np.zeros(len(keys), int), [DEFAULT_LABEL]))
            columns: Columns = {"key": keys, "strand": rows.strand, "label": labels, "c": rows.c, "total": rows.total}
            contig_indices = get_contig_indices(keys)
            for first, stop in pairwise([0, *(np.flatnonzero(np.diff(contig_indices)) + 1), len(keys)]):
                contig = int(contig_indices[first])
                is_revisited = contig in last_keys and (contig != last_contig or keys[first] <= last_keys[contig])
                if is_revisited or (np.diff(keys[first:stop]) <= 0).any():
                    raise InputError(f"{self._path}: is not sorted. {ANY_ORDER_ADVICE}")
                last_contig = contig
                last_keys[contig] = int(keys[stop - 1])
                yield select_rows(columns, slice(first, stop))


def join_tables(readers: Sequence[ContigReader], contigs: TextEncoder) -> Iterator[list[Columns]]:
    """Each reader's rows, for one range of keys after another."""
    has_shared_contig = False
    while (contig := _select_next_contig(readers)) is not None:
        has_shared_contig |= [reader.next_contig for reader in readers].count(contig) > 1
        yield from _align_streams([reader.read_contig(contig) for reader in readers])
    if not has_shared_contig:
        raise InputError(
            f"The count files share no contig among {format_truncated_list(contigs)}. Use the same contig names."
        )


def _select_next_contig(readers: Sequence[ContigReader]) -> int | None:
    """The next contig of some reader that no other reader has later; None when all have ended."""
    active = [reader for reader in readers if reader.next_contig is not None]
    for contig in (reader.next_contig for reader in active):
        if all(reader.next_contig == contig or contig not in reader.all_contigs for reader in active):
            return contig
    if active:
        raise InputError(f"The count files have their contigs in different orders. {ANY_ORDER_ADVICE}")
    return None


def _align_streams(streams: Sequence[Iterator[Columns]]) -> Iterator[list[Columns]]:
    """Splits the streams' blocks at common keys."""
    buffers = [next(stream) for stream in streams]
    while last_keys := [rows["key"][-1] for rows in buffers if len(rows["key"])]:
        parts = []
        for index, rows in enumerate(buffers):
            stop = np.searchsorted(rows["key"], min(last_keys), side="right")
            parts.append(select_rows(rows, slice(stop)))
            buffers[index] = select_rows(rows, slice(stop, None))
        yield parts
        buffers = [
            rows if len(rows["key"]) else next(stream, rows) for rows, stream in zip(buffers, streams, strict=True)
        ]
