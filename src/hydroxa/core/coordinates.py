"""Contig names, and genomic positions as sortable int64 keys: key = contig index << 32 | 0-based start."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hydroxa.core.arrays import BoolArray

MAX_POSITION = 2**31 - 1  # as in BAM
MAX_KEY = 2**62  # greater than any key
_START_BIT_COUNT = 32
_START_MASK = (1 << _START_BIT_COUNT) - 1

type Keys = NDArray[np.int64]
type Interval = tuple[str, int, int]  # (chrom, start, end), 0-based and half-open

_SUMMARY_LABEL_PATTERN = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)
# Accessions are RefSeq's and GenBank's, for human, mouse, rat, zebrafish and fruit fly.
_MITOCHONDRIAL_PATTERN = re.compile(
    r"(chr)?MT?|mito.*|(NC_(012920|001807|005089|001665|002333|024511)|J01415|AY172335)(\.\d+)?", re.IGNORECASE
)
_SEX_CHROMOSOME_PATTERN = re.compile(
    r"(chr)?[XYZW](_.*)?"
    r"|(NC_(00002[34]|06094[78]|00008[67]|005120|024475|05135[67]|0860(39|40)|004354|024512)|CM00(068[56]|101[34]))(\.\d+)?",
    re.IGNORECASE,
)


def to_keys(contig_indices: ArrayLike, starts: ArrayLike) -> Keys:
    return np.asarray(np.asarray(contig_indices, np.int64) << _START_BIT_COUNT | np.asarray(starts, np.int64))


def get_contig_indices(keys: Keys) -> NDArray[np.int64]:
    return keys >> _START_BIT_COUNT


def get_starts(keys: Keys) -> NDArray[np.int64]:
    return keys & _START_MASK


def reindex_keys(keys: Keys, old_contigs: Sequence[str], new_contigs: Sequence[str]) -> Keys:
    """Convert keys that index `old_contigs` to keys that index `new_contigs`, which must include all of those."""
    if old_contigs == new_contigs:
        return keys
    index_by_contig = {name: index for index, name in enumerate(new_contigs)}
    new_indices = np.array([index_by_contig[name] for name in old_contigs])
    return to_keys(new_indices[get_contig_indices(keys)], get_starts(keys))


def sort_naturally(names: Iterable[str]) -> list[str]:
    """The distinct names, sorted with chr2 before chr10. This is the order of contigs when there is no reference."""

    def pad_numbers(name: str) -> str:
        return re.sub(r"\d+", lambda match: match[0].zfill(20), name)

    return sorted(set(names), key=lambda name: (pad_numbers(name), name))


def is_contig_name(name: str) -> bool:
    """False for the label of a spreadsheet's summary row, and for text that a spreadsheet would evaluate."""
    return bool(name) and not name.startswith(("=", "+", "-", "@")) and not _SUMMARY_LABEL_PATTERN.fullmatch(name)


def normalize_contig_name(name: str) -> str:
    """Map synonymous names, such as chr1 and 1, or chrM and MT, to the same string."""
    unprefixed_name = re.sub(r"^chr(om(osome)?)?_?", "", name.casefold())
    return "m" if unprefixed_name == "mt" else unprefixed_name


def _match_contigs(names: Sequence[str], pattern: re.Pattern[str], declared_names: Collection[str]) -> BoolArray:
    return np.array([name in declared_names or bool(pattern.fullmatch(name)) for name in names], bool)


def is_mitochondrial(names: Sequence[str], declared_names: Collection[str] = ()) -> BoolArray:
    """One flag for each of `names`. `declared_names` is the config's `contigs.mitochondrial`."""
    return _match_contigs(names, _MITOCHONDRIAL_PATTERN, declared_names)


def is_sex_chromosome(names: Sequence[str], declared_names: Collection[str] = ()) -> BoolArray:
    """One flag for each of `names`. `declared_names` is the config's `contigs.sex`."""
    return _match_contigs(names, _SEX_CHROMOSOME_PATTERN, declared_names)


class KeyRanges(NamedTuple):
    """Sorted, disjoint, half-open ranges of keys: range i is [low[i], high[i])."""

    low: Keys
    high: Keys

    @classmethod
    def from_bounds(cls, low: Keys, high: Keys) -> Self:
        """Sort the ranges, and merge those that overlap or are adjacent."""
        order = np.argsort(low, kind="stable")
        low = low[order]
        cumulative_high = np.maximum.accumulate(high[order])
        # Flags for the first and the last input range of each merged range.
        is_first = np.ones(len(low), bool)
        is_first[1:] = low[1:] > cumulative_high[:-1]
        is_last = np.roll(is_first, -1)
        return cls(low[is_first], cumulative_high[is_last])

    @classmethod
    def from_intervals(cls, intervals: Iterable[Sequence[Any]], contigs: Sequence[str]) -> Self:
        """From (chrom, start, end) triples. Those whose chrom is not in `contigs` are omitted."""
        index_by_contig = {name: index for index, name in enumerate(contigs)}
        rows = [(index_by_contig[chrom], start, end) for chrom, start, end in intervals if chrom in index_by_contig]
        contig_indices, starts, ends = np.array(rows, np.int64).reshape(-1, 3).T
        return cls.from_bounds(to_keys(contig_indices, starts), to_keys(contig_indices, ends))

    def overlaps(self, keys: Keys, width: int = 1) -> BoolArray:
        """Whether each site [key, key + width) overlaps a range."""
        if not len(self.low):
            return np.zeros(len(keys), bool)
        started_count = np.searchsorted(self.low, keys + width)  # ranges with low < key + width
        ended_count = np.searchsorted(self.high, keys, side="right")  # ranges with high <= key
        return started_count > ended_count
