"""Merges stored counts into matrices of sites x libraries: sums strands, and removes controls and variants."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from hydroxa.core.coordinates import MAX_KEY, Interval, KeyRanges, Keys
from hydroxa.core.errors import InputError
from hydroxa.core.parameters import PARAMETERS
from hydroxa.core.tables import Columns, select_rows
from hydroxa.counting.consistency import LibraryAssay, check_libraries
from hydroxa.counting.library import require_uniform_width
from hydroxa.counting.metadata import COUNT_COLUMNS
from hydroxa.counting.store import StoredCounts, is_cpg, open_stores, to_cpg_keys
from hydroxa.runtime.installation import PathLike
from hydroxa.runtime.jit import compile_entry_point
lazy from hydroxa.counting.masks import load_mask

type CountArray = NDArray[np.uint32]
type StrandArray = NDArray[np.int8]  # +1, -1, or 0 if unknown

# What one opposite-strand read adds to log P(reads | heterozygote) - log P(reads | sequencing error).
VARIANT_READ_LOG_RATIO = np.log(PARAMETERS.variant_allele_fraction / PARAMETERS.variant_error_rate)
REFERENCE_READ_LOG_RATIO = np.log((1 - PARAMETERS.variant_allele_fraction) / (1 - PARAMETERS.variant_error_rate))
MIN_VARIANT_LOG_RATIO = np.log(PARAMETERS.min_variant_likelihood_ratio)

ROW_GROUPS_PER_RANGE = 8  # the mean for each library


class SiteRules(TypedDict):
    strands: str
    controls: list[Interval]
    check_variants: bool


class SiteCounts(NamedTuple):
    key: Keys
    strand: StrandArray | None  # None unless strands are separate
    c: CountArray  # sites x libraries
    total: CountArray  # sites x libraries


class CountMerger:
    """Reads several libraries, one key range at a time.

    `samples` has each library's sample; the libraries of one sample must be consecutive.
    `mask_path` is a file that `prepare_mask` wrote.
    """

    def __init__(
        self, paths: Sequence[PathLike], *, samples: Sequence[str], rules: SiteRules, mask_path: PathLike | None = None
    ) -> None:
        self.stores = open_stores(paths)
        self.contigs = self.stores[0].contigs
        self.lengths = self.stores[0].metadata["lengths"]
        self.is_stranded = rules["strands"] == "separate"
        self._samples = samples
        self._checks_variants = rules["check_variants"]
        self._merges_strands = self.lengths is not None and not self.is_stranded

        path_by_width = {store.metadata["width"]: store.metadata["files"][0]["path"] for store in self.stores}
        if self.is_stranded and 2 in path_by_width:
            raise InputError(f"{path_by_width[2]} has merged CpGs, which `strands: separate` cannot split.")
        if not self._merges_strands:
            require_uniform_width(path_by_width)
        self.width = 2 if self._merges_strands else max(path_by_width)

        self._excluded_ranges = [KeyRanges.from_intervals(rules["controls"], self.contigs)]
        if mask_path:
            self._excluded_ranges.append(load_mask(mask_path, self.contigs, self.lengths))

    @classmethod
    def open_checked(
        cls,
        paths: Sequence[PathLike],
        *,
        libraries: Sequence[LibraryAssay],
        rules: SiteRules,
        mask_path: PathLike | None = None,
    ) -> Self:
        """Raises InputError if the libraries contradict their assays or each other."""
        merger = cls(paths, samples=[library["sample"] for library in libraries], rules=rules, mask_path=mask_path)
        check_libraries(merger.stores, libraries, merges_strands=merger._merges_strands)
        return merger

    def list_key_ranges(self) -> list[tuple[int, int]]:
        """Half-open key ranges that partition the genome, each with a bounded number of row groups."""
        first_keys = np.sort(np.concatenate([store.first_keys for store in self.stores]))
        step = ROW_GROUPS_PER_RANGE * len(self.stores)
        return list(pairwise([0, *np.unique(first_keys[step::step]).tolist(), MAX_KEY]))

    def read_sites(self, low: int, high: int) -> tuple[Keys, StrandArray]:
        """The keys and strands of the sites in [low, high) that any library covers."""
        return self._collect_sites(self._read_rows(store, low=low, high=high, names=["total"]) for store in self.stores)

    def read_counts_at(self, keys: Keys) -> tuple[CountArray, CountArray]:
        """c and total (sites x libraries) at `keys`, which must be sorted and not empty."""
        library_rows = (
            self._read_rows(store, low=keys[0], high=keys[-1] + 1, names=COUNT_COLUMNS) for store in self.stores
        )
        return self._gather_counts(keys, library_rows)

    def iter_blocks(self) -> Iterator[SiteCounts]:
        """Every site that has reads. Only for a few libraries, because all their rows of a range are in memory."""
        for low, high in self.list_key_ranges():
            library_rows = [self._read_rows(store, low=low, high=high, names=COUNT_COLUMNS) for store in self.stores]
            keys, strand = self._collect_sites(library_rows)
            c, total = self._gather_counts(keys, iter(library_rows))
            has_reads = total.any(axis=1)
            sites = slice(None) if has_reads.all() else has_reads
            yield SiteCounts(keys[sites], strand[sites] if self.is_stranded else None, c[sites], total[sites])

    def _read_rows(self, store: StoredCounts, *, low: int, high: int, names: Sequence[str]) -> Columns:
        """A library's CpG cytosines whose sites are in [low, high). `key` is the site's, so it can repeat."""
        rows = store.read(low, high + 1, ["strand", "context", *names])  # the last CpG can end at `high`
        is_cpg_row = is_cpg(rows["context"])
        if not is_cpg_row.all():
            rows = select_rows(rows, is_cpg_row)
        if self._merges_strands:
            rows["key"] = to_cpg_keys(rows["key"], rows["strand"])
        return select_rows(rows, slice(*np.searchsorted(rows["key"], [low, high])))

    def _collect_sites(self, library_rows: Iterable[Columns]) -> tuple[Keys, StrandArray]:
        """The union of the libraries' sites that have reads, outside control regions and the mask."""
        keys = np.empty(0, np.int64)
        strand = np.empty(0, np.int8)
        for rows in library_rows:
            capacity = len(keys) + len(rows["key"])
            union_keys = np.empty(capacity, np.int64)
            union_strand = np.empty(capacity, np.int8)
            site_count = _merge_sites(
                site_keys=keys,
                site_strand=strand,
                row_keys=rows["key"],
                row_strand=rows["strand"],
                row_total=rows["total"],
                union_keys=union_keys,
                union_strand=union_strand,
            )
            keys = union_keys[:site_count]
            strand = union_strand[:site_count]
        for ranges in self._excluded_ranges:
            is_kept = ~ranges.overlaps(keys, self.width)
            keys = keys[is_kept]
            strand = strand[is_kept]
        return keys, strand

    def _gather_counts(self, keys: Keys, library_rows: Iterator[Columns]) -> tuple[CountArray, CountArray]:
        """c and total (sites x libraries) at `keys`.

        If either cytosine of a site is a variant in a sample, the site has zero counts in all that sample's libraries.
        """
        c = np.zeros((len(self.stores), len(keys)), np.uint32)
        total = np.zeros((len(self.stores), len(keys)), np.uint32)
        for _, group in groupby(range(len(self.stores)), key=lambda index: self._samples[index]):
            library_indices = list(group)
            variant_log_ratio = np.zeros((2, len(keys)), np.float32)
            for library_index in library_indices:
                rows = next(library_rows)
                _add_rows_to_sites(
                    site_keys=keys,
                    row_keys=rows["key"],
                    row_strand=rows["strand"],
                    row_c=rows["c"],
                    row_total=rows["total"],
                    opposite_variant=rows["opposite_variant"],
                    opposite_total=rows["opposite_total"],
                    site_c=c[library_index],
                    site_total=total[library_index],
                    variant_log_ratio=variant_log_ratio,
                )
            if self._checks_variants:
                variant_sites = np.flatnonzero((variant_log_ratio > MIN_VARIANT_LOG_RATIO).any(axis=0))
                variant_cells = np.ix_(library_indices, variant_sites)
                c[variant_cells] = 0
                total[variant_cells] = 0
        return c.T, total.T


@compile_entry_point
def _merge_sites(
    site_keys: Keys,
    site_strand: StrandArray,
    row_keys: Keys,
    row_strand: StrandArray,
    row_total: CountArray,
    union_keys: Keys,
    union_strand: StrandArray,
) -> int:
    """Writes the sorted union of the sites and of the rows with `row_total` > 0, and returns its size.

    site_*: (sites,), with sorted, distinct keys. row_*: (rows,), with sorted keys. union_*: (sites + rows,), output.
    The strands of equal keys are combined by bitwise OR, so that a known strand replaces 0.
    """
    size = 0
    site = 0
    for row in range(len(row_keys) + 1):
        is_past_last_row = row == len(row_keys)  # the extra iteration copies the remaining sites
        key = MAX_KEY if is_past_last_row else row_keys[row]
        while site < len(site_keys) and site_keys[site] <= key:
            union_keys[size] = site_keys[site]
            union_strand[size] = site_strand[site]
            size += 1
            site += 1
        if is_past_last_row or row_total[row] == 0:
            continue
        if size == 0 or union_keys[size - 1] != key:
            union_keys[size] = key
            union_strand[size] = 0
            size += 1
        union_strand[size - 1] |= row_strand[row]
    return size


@compile_entry_point
def _add_rows_to_sites(
    site_keys: Keys,
    row_keys: Keys,
    row_strand: StrandArray,
    row_c: CountArray,
    row_total: CountArray,
    opposite_variant: CountArray,
    opposite_total: CountArray,
    site_c: CountArray,
    site_total: CountArray,
    variant_log_ratio: NDArray[np.float32],
) -> None:
    """Adds each of a library's rows to the site with its key, if there is one. Both key arrays are sorted.

    row_*, opposite_*: (rows,). site_*: (sites,). variant_log_ratio: (2, sites), for the plus and the minus strand.
    With v of n opposite-strand reads showing a variant, allele fraction f and error rate e, a row adds
    v log(f / e) + (n - v) log((1 - f) / (1 - e)) to `variant_log_ratio`.
    """
    site = 0
    for row in range(len(row_keys)):
        while site < len(site_keys) and site_keys[site] < row_keys[row]:
            site += 1
        if site < len(site_keys) and site_keys[site] == row_keys[row]:
            site_c[site] += row_c[row]
            site_total[site] += row_total[row]
            variant_count = opposite_variant[row]
            reference_count = opposite_total[row] - variant_count
            log_ratio = variant_count * VARIANT_READ_LOG_RATIO + reference_count * REFERENCE_READ_LOG_RATIO
            strand_index = 1 if row_strand[row] < 0 else 0
            variant_log_ratio[strand_index, site] += log_ratio
