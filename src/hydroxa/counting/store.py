"""Stored counts, results/counts/{library}.parquet: all that later stages need, so that the BAMs can be archived."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hydroxa.core.arrays import BoolArray, ByteArray, IntArray
from hydroxa.core.coordinates import (
    MAX_KEY,
    Interval,
    KeyRanges,
    Keys,
    get_contig_indices,
    get_starts,
    sort_naturally,
    to_keys,
)
from hydroxa.core.errors import InputError
from hydroxa.core.tables import Columns, concatenate_columns, select_rows
from hydroxa.counting.library import LibraryCounts
from hydroxa.counting.metadata import CountsMetadata, Provenance
from hydroxa.counting.reference import CG, UNKNOWN_CONTEXT
from hydroxa.io.parquet import ParquetFormat, ParquetReader
from hydroxa.io.paths import COUNT_STORE_DIRECTORY
from hydroxa.runtime.installation import VERSION, PathLike

FORMAT_VERSION = 1
# The columns are `contig`, `start`, `strand`, `context` and COUNT_COLUMNS.
COUNTS_FORMAT = ParquetFormat[CountsMetadata]("counts", FORMAT_VERSION, remedy="Upgrade Hydroxa.")
DEPTH_BIN_COUNT = 201  # the last bin includes all greater depths


def store_counts(
    path: PathLike, counts: LibraryCounts, *, controls: Sequence[Interval], provenance: Provenance | None = None
) -> None:
    """Writes one row group for each of `counts.blocks`, and consumes them."""
    control_ranges = KeyRanges.from_intervals(controls, counts.contigs)
    first_keys: list[int] = []
    depth_histogram = np.zeros(DEPTH_BIN_COUNT, np.int64)
    cpg_c = 0
    cpg_total = 0

    def iter_row_groups() -> Iterator[Columns]:
        nonlocal depth_histogram, cpg_c, cpg_total
        for block in counts.blocks:
            keys = block.pop("key")
            first_keys.append(int(keys[0]) if len(keys) else MAX_KEY)
            genomic_rows = ~control_ranges.overlaps(keys) if len(control_ranges.low) else slice(None)
            total = block["total"][genomic_rows]
            depth_histogram += np.bincount(np.minimum(total, DEPTH_BIN_COUNT - 1), minlength=DEPTH_BIN_COUNT)
            cpg_c += int(block["c"][genomic_rows].sum(dtype=np.int64))
            cpg_total += int(total.sum(dtype=np.int64))
            yield {
                "contig": get_contig_indices(keys).astype(np.int32),
                "start": get_starts(keys).astype(np.int32),
                **block,
            }

    def make_metadata() -> CountsMetadata:
        return {
            "format_version": FORMAT_VERSION,
            "hydroxa": VERSION,
            "reference": counts.reference,
            "contigs": counts.contigs,
            "lengths": counts.lengths,
            "width": counts.width,
            "controls": controls,
            "files": counts.files,
            "non_cpg": counts.non_cpg,
            **(provenance or Provenance()),
            # The suffix minimum gives an empty row group the first key of the next.
            "first_keys": np.minimum.accumulate(first_keys[::-1])[::-1].tolist(),
            "depths": depth_histogram.tolist(),
            "cpg": [cpg_c, cpg_total],
        }

    COUNTS_FORMAT.write(path, iter_row_groups(), make_metadata)


def require_readable_format(path: PathLike, version: int | None) -> None:
    """The version check of `COUNTS_FORMAT.open`, for a caller that already has the file's version."""
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path}: has counts format version {version}; expected {FORMAT_VERSION}. {COUNTS_FORMAT.remedy}"
        )


class StoredCounts:
    """Reads key ranges of one library's stored counts.

    It retains no ParquetReader, because the Parquet footers of a whole cohort could exhaust the memory.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self.metadata = COUNTS_FORMAT.open(path).metadata
        self.contigs = self.metadata["contigs"]  # those that keys refer to
        self.stored_contigs = self.contigs  # those of the file; without a reference, a subset of `contigs`
        self._contig_index_map: IntArray | None = None  # from `stored_contigs` to `contigs`, if they differ

    def set_contigs(self, contigs: list[str]) -> None:
        """Makes keys refer to `contigs`, which must include this library's contigs in the same order.

        The list is not copied, so that a cohort holds it in memory once.
        """
        if contigs == self.contigs:
            self.stored_contigs = contigs
        else:
            index_by_contig = {name: index for index, name in enumerate(contigs)}
            self._contig_index_map = np.array([index_by_contig[name] for name in self.contigs])
        self.contigs = contigs
        self.metadata["contigs"] = contigs

    def _make_keys(self, stored_contig_indices: IntArray, starts: IntArray) -> Keys:
        if self._contig_index_map is None:
            return to_keys(stored_contig_indices, starts)
        return to_keys(self._contig_index_map[stored_contig_indices], starts)

    @cached_property
    def first_keys(self) -> Keys:
        """The first key of each row group, up to the last that has rows."""
        keys = np.array(self.metadata["first_keys"], np.int64)
        keys = keys[keys < MAX_KEY]
        return self._make_keys(get_contig_indices(keys), get_starts(keys))

    def read(self, low: int, high: int, names: Sequence[str]) -> Columns:
        """`key` and the columns `names`, for the keys in [low, high)."""
        first_row_group = max(int(np.searchsorted(self.first_keys, low, side="right")) - 1, 0)
        row_groups = range(first_row_group, np.searchsorted(self.first_keys, high))
        try:
            # COUNTS_FORMAT.open would parse the JSON metadata again on every read.
            columns = ParquetReader[CountsMetadata](self.path).read(row_groups, ["contig", "start", *names])
        except InputError as error:
            raise InputError(
                f"{error} Restore it from a backup, or delete it and its hard link in {COUNT_STORE_DIRECTORY} to "
                "count it again."
            ) from None
        keys = self._make_keys(columns.pop("contig"), columns.pop("start"))
        return select_rows({"key": keys, **columns}, slice(*np.searchsorted(keys, [low, high])))

    def read_ranges(self, spans: KeyRanges, names: Sequence[str]) -> Columns:
        """`key` and the columns `names`, for the keys in `spans`, with one read for each contig."""
        blocks = [self.read(0, 0, names)]  # gives the result its columns if `spans` is empty
        contig_indices = get_contig_indices(spans.low)
        for contig_index in np.unique(contig_indices):
            is_on_contig = contig_indices == contig_index
            block = self.read(spans.low[is_on_contig][0], spans.high[is_on_contig][-1], names)
            blocks.append(select_rows(block, spans.overlaps(block["key"])))
        return concatenate_columns(blocks)


def is_cpg(context: ByteArray) -> BoolArray:
    """Without a reference, a table's rows are assumed to be CpGs unless it gives another context."""
    return np.asarray((context == CG) | (context == UNKNOWN_CONTEXT))


def to_cpg_keys(keys: Keys, strand: NDArray[np.int8]) -> Keys:
    """The key of each cytosine's CpG, which starts one base before a minus-strand cytosine."""
    return keys + np.minimum(strand, 0)


def open_stores(paths: Sequence[PathLike]) -> list[StoredCounts]:
    """Opens libraries so that all their keys refer to one list of contigs."""
    first = StoredCounts(paths[0])
    lengths = first.metadata["lengths"]
    stores = [first]
    for path in paths[1:]:
        store = StoredCounts(path)
        if store.contigs == first.contigs and store.metadata["lengths"] == lengths:
            # Share the lists, so that a cohort holds them in memory once.
            store.set_contigs(first.contigs)
            store.metadata["lengths"] = lengths
        elif store.metadata["lengths"] or lengths:
            raise InputError(f"{path} and {paths[0]} were counted on different references.")
        stores.append(store)
    if lengths is None:
        contigs = sort_naturally(name for store in stores for name in store.contigs)
        for store in stores:
            store.set_contigs(contigs)
    return stores
