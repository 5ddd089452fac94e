"""Checks that libraries agree with their assays and each other: their positions align, and none is a copy."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, ReadOnly, TypedDict

import numpy as np

from hydroxa.core.arrays import IntArray
from hydroxa.core.coordinates import MAX_KEY, KeyRanges, Keys, normalize_contig_name
from hydroxa.core.errors import InputError, format_truncated_list
from hydroxa.core.tables import Columns
from hydroxa.counting.evidence import check_library
from hydroxa.counting.metadata import COUNT_COLUMNS
from hydroxa.counting.sketches import check_distinct_reads
from hydroxa.counting.store import StoredCounts, is_cpg, to_cpg_keys

SAMPLED_ROW_GROUP_COUNT = 3
MIN_COMPARED_SITE_COUNT = 30
MIN_COMPARED_PAIR_COUNT = 15
MAX_SHIFTED_MATCH_RATIO = 1.3  # of the sites that match after a shift by one base to those that match unshifted
BACKGROUND_SHIFTS = range(3, 10)  # in bases; after these, sites match only by chance
MIN_DISTINCT_COUNT_PAIRS = 5  # with fewer values of (c, total), two libraries can be equal by chance


class LibraryAssay(TypedDict):
    """The keys of `LibraryMetadata` that the checks read."""

    sample: ReadOnly[str]
    assay: ReadOnly[str]
    ideal: ReadOnly[Sequence[int]]


class SampledSites(NamedTuple):
    """The sorted, distinct keys of the sites that any of `stores` covers in the sampled key ranges."""

    stores: Sequence[StoredCounts]
    keys: Keys

    @property
    def path(self) -> str:
        return _get_source_path(self.stores[0])


def check_stored_library(store: StoredCounts, library: LibraryAssay) -> None:
    """Raises InputError if the library's files share reads, or its counts contradict its assay."""
    files = store.metadata["files"]
    check_distinct_reads(files)
    check_library(
        files,
        non_cpg=store.metadata["non_cpg"],
        blocks=_iter_sampled_blocks(store),
        assay=library["assay"],
        ideal_row=library["ideal"],
    )


def check_libraries(stores: Sequence[StoredCounts], libraries: Sequence[LibraryAssay], *, merges_strands: bool) -> None:
    """Checks each library, and then all against each other. `stores` are from `open_stores`.

    The libraries of one sample and assay form a group, whose members may cover different parts of the genome.
    """
    groups: dict[tuple[str, str], list[StoredCounts]] = defaultdict(list)
    for store, library in zip(stores, libraries, strict=True):
        check_stored_library(store, library)
        groups[library["sample"], library["assay"]].append(store)
    _check_copies(stores)
    for group in groups.values():
        if len(group) > 1:
            check_distinct_reads([file for store in group for file in store.metadata["files"]])
    if stores[0].metadata["lengths"] is None:
        _check_contig_names(stores)
    if len(stores) > 1:
        anchor = max(stores, key=lambda store: sum(store.metadata["depths"][1:]))
        _check_sites(list(groups.values()), anchor, merges_strands=merges_strands)


def _check_sites(groups: Sequence[list[StoredCounts]], anchor: StoredCounts, *, merges_strands: bool) -> None:
    """Compares every group and library with `anchor`, the library that covers the most cytosines."""
    key_ranges = _list_sampled_ranges(anchor)
    is_exhaustive = len(anchor.first_keys) <= len(key_ranges)

    def read_sites(stores: Sequence[StoredCounts]) -> SampledSites:
        return _read_sampled_sites(stores, key_ranges, merges_strands=merges_strands)

    anchor_group = next(group for group in groups if anchor in group)
    anchor_group_sites = read_sites(anchor_group)
    anchor_sites = read_sites([anchor]) if len(anchor_group) > 1 else anchor_group_sites
    for group in groups:
        if group == [anchor]:
            continue
        group_sites = read_sites(group)
        if group is not anchor_group:
            _check_shared_sites(
                group_sites, anchor=anchor, anchor_keys=anchor_group_sites.keys, is_exhaustive=is_exhaustive
            )
        if merges_strands:
            continue
        for store in group:
            sites = read_sites([store]) if len(group) > 1 else group_sites
            _check_same_row_width(sites, anchor_sites)
            if anchor.metadata["lengths"] is None:  # otherwise the import checked the positions against the reference
                _check_same_origin(sites, anchor_sites)


def _list_sampled_ranges(store: StoredCounts) -> list[tuple[int, int]]:
    """The key ranges of evenly spaced row groups, which include the first and the last."""
    edges = [0, *store.first_keys[1:].tolist(), MAX_KEY]
    last_row_group = len(edges) - 2
    row_groups = np.unique(np.linspace(0, last_row_group, SAMPLED_ROW_GROUP_COUNT).round().astype(int))
    return [(edges[row_group], edges[row_group + 1]) for row_group in row_groups]


def _iter_sampled_blocks(store: StoredCounts) -> Iterator[Columns]:
    return (store.read(low, high, ["context", *COUNT_COLUMNS]) for low, high in _list_sampled_ranges(store))


def _read_sampled_sites(
    stores: Sequence[StoredCounts], key_ranges: Sequence[tuple[int, int]], *, merges_strands: bool
) -> SampledSites:
    """The CpG sites that have reads, outside control regions."""
    key_blocks = []
    for store in stores:
        control_ranges = KeyRanges.from_intervals(store.metadata["controls"], store.contigs)
        for low, high in key_ranges:
            rows = store.read(low, high, ["strand", "context", "total"])
            keys = to_cpg_keys(rows["key"], rows["strand"]) if merges_strands else rows["key"]
            key_blocks.append(keys[is_cpg(rows["context"]) & (rows["total"] > 0) & ~control_ranges.overlaps(keys)])
    keys = np.sort(np.concatenate(key_blocks), kind="stable")
    is_first_occurrence = np.ones(len(keys), bool)
    is_first_occurrence[1:] = keys[1:] != keys[:-1]
    return SampledSites(stores, keys[is_first_occurrence])


def _get_source_path(store: StoredCounts) -> str:
    """The path that identifies the library in messages."""
    return next(file["path"] for file in store.metadata["files"] if not file["controls_only"])


def _check_copies(stores: Sequence[StoredCounts]) -> None:
    """Libraries are copies if their totals, depth histograms and first row groups are equal."""
    first_by_totals: dict[tuple[int, ...], StoredCounts] = {}
    for store in stores:
        first = first_by_totals.setdefault((*store.metadata["cpg"], *store.metadata["depths"][1:]), store)
        if first is store:
            continue
        rows = _read_first_covered_rows(store)
        is_equal = np.array_equal(rows, _read_first_covered_rows(first))
        if is_equal and len(np.unique(rows[:, 1:], axis=0)) >= MIN_DISTINCT_COUNT_PAIRS:
            raise InputError(
                f"{_get_source_path(store)} and {_get_source_path(first)} have identical counts, so they are copies "
                "of one library and not replicates. List only one of them."
            )


def _read_first_covered_rows(store: StoredCounts) -> IntArray:
    """The rows with reads in the first row group, as rows x (key, c, total)."""
    block = next(_iter_sampled_blocks(store))
    rows: IntArray = np.column_stack([block["key"], block["c"], block["total"]])[block["total"] > 0]
    return rows


def _check_contig_names(stores: Sequence[StoredCounts]) -> None:
    """Raises InputError if two libraries have different names for one contig, such as chr1 and 1."""
    first_by_normalized_name: dict[str, tuple[str, StoredCounts]] = {}
    checked_names: set[str] = set()
    for store in stores:
        for name in sorted(set(store.stored_contigs) - checked_names):
            first_name, first = first_by_normalized_name.setdefault(normalize_contig_name(name), (name, store))
            if first is not store:
                raise InputError(
                    f"{_get_source_path(store)} names a contig {name}, and {_get_source_path(first)} names it "
                    f"{first_name}, so their sites do not align. Rename the contigs in one of them."
                )
        checked_names.update(store.stored_contigs)


def _count_matches(keys: Keys, sorted_keys: Keys) -> int:
    """The number of `keys` that are in `sorted_keys`."""
    if len(sorted_keys) == 0:
        return 0
    indices = np.minimum(np.searchsorted(sorted_keys, keys), len(sorted_keys) - 1)
    return int(np.count_nonzero(sorted_keys[indices] == keys))


def _count_shifted_matches(keys: Keys, sorted_keys: Keys) -> int:
    """The number of matches after a shift by one base, in the direction that gives more."""
    return max(_count_matches(keys + shift, sorted_keys) for shift in (1, -1))


def _check_shared_sites(sites: SampledSites, *, anchor: StoredCounts, anchor_keys: Keys, is_exhaustive: bool) -> None:
    """Raises InputError if a group is unrelated to the anchor's group, whose sites are `anchor_keys`.

    `is_exhaustive` is whether the sampled key ranges cover the whole genome.
    """
    contigs = {name for store in sites.stores for name in store.stored_contigs}
    if min(len(sites.keys), len(anchor_keys)) < MIN_COMPARED_SITE_COUNT:
        is_unrelated = not is_exhaustive and contigs.isdisjoint(anchor.stored_contigs)
    elif anchor.metadata["lengths"] is not None:
        is_unrelated = is_exhaustive and _count_matches(sites.keys, anchor_keys) == 0
    else:
        is_unrelated = _is_chance_overlap(sites.keys, anchor_keys)
    if is_unrelated:
        raise InputError(
            f"{sites.path} (on {format_truncated_list(sorted(contigs), 3)}) and {_get_source_path(anchor)} (on "
            f"{format_truncated_list(anchor.stored_contigs, 3)}) share no more sites than chance would give. "
            "Are they from different assemblies or panels? Libraries of one project must cover the same sites."
        )


def _is_chance_overlap(keys: Keys, anchor_keys: Keys) -> bool:
    """Whether under half of `keys` match, and no shift of up to one base gives over twice the background matches."""
    match_count = _count_matches(keys, anchor_keys)
    if match_count >= len(keys) / 2:
        return False
    background_count = np.median([_count_matches(keys + shift, anchor_keys) for shift in BACKGROUND_SHIFTS])
    return bool(max(match_count, _count_shifted_matches(keys, anchor_keys)) <= 2 * background_count)


def _check_same_row_width(sites: SampledSites, anchor_sites: SampledSites) -> None:
    """Raises InputError if one library has one row for each CpG, and the other has two."""
    has_reference = anchor_sites.stores[0].metadata["lengths"] is not None
    for merged, stranded in ((sites, anchor_sites), (anchor_sites, sites)):
        if _has_one_row_per_pair(merged.keys, stranded.keys):
            remedy = "Set `strands: merged`." if has_reference else "Give a `reference`, so that all are merged."
            raise InputError(
                f"{merged.path} has one row for a CpG, with merged strands or one strand only, and "
                f"{stranded.path} has a row for each strand, so their sites do not align. {remedy}"
            )


def _has_one_row_per_pair(keys: Keys, stranded_keys: Keys) -> bool:
    """Whether `keys` has no adjacent positions, and mostly the same member of the adjacent pairs in `stranded_keys`."""
    if (np.diff(keys) == 1).any():
        return False
    pair_starts = stranded_keys[:-1][np.diff(stranded_keys) == 1]
    minor_count, major_count = sorted(_count_matches(pair_starts + shift, keys) for shift in (0, 1))
    return major_count >= MIN_COMPARED_PAIR_COUNT and minor_count < major_count / 3


def _check_same_origin(sites: SampledSites, anchor_sites: SampledSites) -> None:
    """Raises InputError if a shift by one base gives too many more matches, by a margin of 3 Poisson SDs."""
    match_count = _count_matches(sites.keys, anchor_sites.keys)
    shifted_match_count = _count_shifted_matches(sites.keys, anchor_sites.keys)
    if shifted_match_count > MAX_SHIFTED_MATCH_RATIO * match_count + 3 * np.sqrt(shifted_match_count):
        raise InputError(
            f"{sites.path} and {anchor_sites.path} share {match_count:,} of the sites compared, but "
            f"{shifted_match_count:,} if one is shifted by one base. One is 0-based and the other 1-based, or they "
            "have opposite strands. Set `format`, or give a `reference`."
        )
