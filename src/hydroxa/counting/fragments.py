"""Counts a fragment once at each site, for any order of its mates in the file.

A read's observations are stored until its mate arrives, in a chained hash table. The entries are contiguous in an
arena of 64-bit words:

    [key, next entry in the chain, observation count, starts, observations...]

`key` identifies the fragment in all bits but bit 0, which is the mate index. Bits 1-8 select a spill partition, and the
next bits a chain. `starts` encodes both mates' positions, which distinguish fragments that share a name.

A new entry is staged directly after the used part of the arena, so that storing it needs no copy.
"""

import tempfile
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hydroxa.core.arrays import ByteArray, IntArray
from hydroxa.counting.observations import QUALITY_SHIFT, SITE_SHIFT, SiteCounts, add_observation
from hydroxa.runtime.jit import compile_entry_point, compile_inline

# Offsets from the start of an entry.
ENTRY_HEADER_WORDS = 4
KEY, NEXT_ENTRY, OBSERVATION_COUNT, STARTS = range(ENTRY_HEADER_WORDS)

NO_ENTRY = -1  # ends a chain
DELETED_KEY = 0  # marks an entry that has been counted
MATE_BIT = 1
NONZERO_BIT = 1 << 62  # set in every key, so that none equals DELETED_KEY
PARTITION_SHIFT = 1
PARTITION_COUNT = 256
CHAIN_SHIFT = 9

DEFAULT_ARENA_WORDS = 1 << 22
ARENA_WORDS_PER_CHAIN = 64


class PendingMateTable(NamedTuple):
    arena: NDArray[np.int64]
    chain_heads: NDArray[np.int32]  # each chain's newest entry, or NO_ENTRY; the length is a power of 2
    used_words: NDArray[np.int64]  # has one element, so that kernels can update it


def _make_pending_mate_table(arena_words: int) -> PendingMateTable:
    chain_bits = max((arena_words // ARENA_WORDS_PER_CHAIN).bit_length() - 1, 1)
    return PendingMateTable(
        arena=np.empty(arena_words, np.int64),
        chain_heads=np.full(1 << chain_bits, NO_ENTRY, np.int32),
        used_words=np.zeros(1, np.int64),
    )


@compile_inline
def make_entry_key(fragment_hash: int, mate_index: int) -> int:
    return ((fragment_hash | NONZERO_BIT) & ~MATE_BIT) | mate_index


@compile_inline
def encode_starts(start: int, mate_start: int) -> int:
    """The same value for both mates."""
    return (min(start, mate_start) << 32) | max(start, mate_start)


@compile_inline
def _get_entry_end(arena: IntArray, entry: int) -> int:
    return int(entry + ENTRY_HEADER_WORDS + arena[entry + OBSERVATION_COUNT])


@compile_inline
def count_single_read(counts: SiteCounts, arena: IntArray, entry: int) -> None:
    for offset in range(entry + ENTRY_HEADER_WORDS, _get_entry_end(arena, entry)):
        add_observation(counts, arena[offset])


@compile_inline
def _count_pair(counts: SiteCounts, arena: IntArray, entry: int, mate_entry: int) -> None:
    """Merges two entries' observations, which are sorted by site.

    At a site that both cover, the base with the higher quality is counted. If the qualities are equal and the bases
    differ, neither is.
    """
    offset = entry + ENTRY_HEADER_WORDS
    end = _get_entry_end(arena, entry)
    for mate_offset in range(mate_entry + ENTRY_HEADER_WORDS, _get_entry_end(arena, mate_entry)):
        mate_observation = arena[mate_offset]
        mate_site = mate_observation >> SITE_SHIFT
        while offset < end and arena[offset] >> SITE_SHIFT < mate_site:
            add_observation(counts, arena[offset])
            offset += 1
        if offset < end and arena[offset] >> SITE_SHIFT == mate_site:
            observation = arena[offset]
            qualities_differ = observation >> QUALITY_SHIFT != mate_observation >> QUALITY_SHIFT
            if qualities_differ or observation == mate_observation:
                add_observation(counts, max(observation, mate_observation))
            offset += 1
        else:
            add_observation(counts, mate_observation)
    for remaining_offset in range(offset, end):
        add_observation(counts, arena[remaining_offset])


@compile_inline
def pair_with_mate(counts: SiteCounts, table: PendingMateTable) -> None:
    """Counts the staged entry with its mate, and deletes the mate; or, if the table has no mate, inserts the entry.

    Of several candidates, the mate is the oldest with the same starts, or else the oldest.
    """
    arena = table.arena
    entry = table.used_words[0]
    chain = (arena[entry + KEY] >> CHAIN_SHIFT) & (len(table.chain_heads) - 1)

    mate_entry = mate_predecessor = NO_ENTRY
    mate_has_same_starts = False
    predecessor = NO_ENTRY
    candidate = table.chain_heads[chain]
    while candidate != NO_ENTRY:  # from the newest to the oldest
        if arena[candidate + KEY] == arena[entry + KEY] ^ MATE_BIT:
            has_same_starts = arena[candidate + STARTS] == arena[entry + STARTS]
            if has_same_starts or not mate_has_same_starts:
                mate_entry = candidate
                mate_predecessor = predecessor
                mate_has_same_starts = has_same_starts
        predecessor = candidate
        candidate = arena[candidate + NEXT_ENTRY]

    if mate_entry == NO_ENTRY:
        arena[entry + NEXT_ENTRY] = table.chain_heads[chain]
        table.chain_heads[chain] = entry
        table.used_words[0] = _get_entry_end(arena, entry)
        return
    _count_pair(counts, arena, entry, mate_entry)
    arena[mate_entry + KEY] = DELETED_KEY
    if mate_predecessor == NO_ENTRY:
        table.chain_heads[chain] = arena[mate_entry + NEXT_ENTRY]
    else:
        arena[mate_predecessor + NEXT_ENTRY] = arena[mate_entry + NEXT_ENTRY]


@compile_entry_point
def _reinsert_entries(counts: SiteCounts, table: PendingMateTable, entries: IntArray) -> None:
    """Stages and pairs each entry that is not deleted. `entries` may be a view of the arena, which compacts it."""
    entry = 0
    while entry < len(entries):
        end = _get_entry_end(entries, entry)
        if entries[entry + KEY] != DELETED_KEY:
            for word in range(end - entry):
                table.arena[table.used_words[0] + word] = entries[entry + word]
            pair_with_mate(counts, table)
        entry = end


@compile_entry_point
def _count_unpaired_entries(counts: SiteCounts, entries: IntArray) -> int:
    """Counts each entry that is not deleted as a single read, and returns the number of them."""
    unpaired_count = 0
    entry = 0
    while entry < len(entries):
        if entries[entry + KEY] != DELETED_KEY:
            count_single_read(counts, entries, entry)
            unpaired_count += 1
        entry = _get_entry_end(entries, entry)
    return unpaired_count


@compile_entry_point
def _label_partitions(entries: IntArray, partitions: ByteArray) -> None:
    """Sets partitions[word] to the partition of the entry that contains entries[word]."""
    entry = 0
    while entry < len(entries):
        end = _get_entry_end(entries, entry)
        for word in range(entry, end):
            partitions[word] = (entries[entry + KEY] >> PARTITION_SHIFT) & (PARTITION_COUNT - 1)
        entry = end


class FragmentCounter:
    """Owns the table of pending mates. When they fill its arena, they spill to a temporary file, partitioned by key."""

    def __init__(self, counts: SiteCounts, arena_words: int = DEFAULT_ARENA_WORDS) -> None:
        self.counts = counts
        self.pending_mates = _make_pending_mate_table(arena_words)
        self.unpaired_count = 0  # paired reads whose mate was never counted; set by `finish`
        self._spill_file = tempfile.TemporaryFile()  # noqa: SIM115
        self._spill_offsets: list[IntArray] = []  # for each spill, the boundaries of its partitions in the file

    def free_arena_space(self) -> None:
        """Leaves at least half of the arena free."""
        self._compact_arena()
        if 2 * self.pending_mates.used_words[0] > len(self.pending_mates.arena):
            self._spill_entries()

    def finish(self) -> None:
        """Pairs the spilled entries, one partition at a time, and counts those with no mate as single reads."""
        with self._spill_file:
            if not self._spill_offsets:
                self.unpaired_count += _count_unpaired_entries(self.counts, self._remove_entries())
                return
            self._compact_arena()
            self._spill_entries()
            for entries in self._read_partitions():
                self.pending_mates = _make_pending_mate_table(len(entries))
                _reinsert_entries(self.counts, self.pending_mates, entries)
                self.unpaired_count += _count_unpaired_entries(self.counts, self._remove_entries())

    def _remove_entries(self) -> NDArray[np.int64]:
        """Empties the table. Returns its entries as a view of the arena, which the next insertion overwrites."""
        table = self.pending_mates
        entries = table.arena[: table.used_words[0]]
        table.used_words[0] = 0
        table.chain_heads[:] = NO_ENTRY
        return entries

    def _compact_arena(self) -> None:
        _reinsert_entries(self.counts, self.pending_mates, self._remove_entries())

    def _spill_entries(self) -> None:
        entries = self._remove_entries()
        partitions = np.empty(len(entries), np.uint8)
        _label_partitions(entries, partitions)
        partition_bytes = np.bincount(partitions, minlength=PARTITION_COUNT) * entries.itemsize
        self._spill_offsets.append(np.cumsum([self._spill_file.tell(), *partition_bytes]))
        self._spill_file.write(entries[np.argsort(partitions, kind="stable")].data)

    def _read_partitions(self) -> Iterator[NDArray[np.int64]]:
        """Each partition's entries from all spills, from the oldest to the newest."""
        for partition in range(PARTITION_COUNT):
            data = bytearray()
            for offsets in self._spill_offsets:
                self._spill_file.seek(offsets[partition])
                data += self._spill_file.read(offsets[partition + 1] - offsets[partition])
            yield np.frombuffer(data, np.int64)
