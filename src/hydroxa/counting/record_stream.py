"""Passes a stream of decompressed BAM blocks to the counting kernel."""

import re
import struct
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from hydroxa.core.arrays import IntArray
from hydroxa.counting.bam_fields import (
    FLAG_OFFSET,
    FLAG_PAIRED,
    FLAG_READ_2,
    NAME_LENGTH_OFFSET,
    NAME_OFFSET,
    SIZE_FIELD_BYTES,
)
from hydroxa.counting.fragments import FragmentCounter
from hydroxa.counting.lookup import CytosineLookup
from hydroxa.counting.read_filters import COUNTED, ReadFilters
from hydroxa.counting.records import (
    ARENA_FULL,
    INVALID_CIGAR,
    INVALID_POSITION,
    INVALID_SIZE,
    INVALID_TAGS,
    MAX_RECORD_BYTES,
    SUCCESS,
    count_records,
)
from hydroxa.counting.tallies import Tallies
from hydroxa.io.bgzf import CorruptStreamError
from hydroxa.runtime.jit import compile_for_arguments

RECORD_ERROR_MESSAGES = frozendict(
    {
        INVALID_SIZE: f"has an invalid length, or one over {MAX_RECORD_BYTES:,} bytes",
        INVALID_POSITION: "has a position outside the header's contigs",
        INVALID_CIGAR: "has a CIGAR that does not match the length of its sequence",
        INVALID_TAGS: "has malformed tags",
    }
)


def count_stream(
    blocks: Iterable[bytearray],
    *,
    contig_indices: IntArray,
    lookup: CytosineLookup,
    filters: ReadFilters,
    fragment_counter: FragmentCounter,
    tallies: Tallies,
) -> None:
    """Counts the bytes of a decompressed BAM file, which may be split into `blocks` at any offsets.

    `contig_indices` maps the file's contigs to the reference's. Raises CorruptStreamError for an invalid record.
    """
    remaining_blocks = iter(blocks)
    has_mate_suffixes = False
    arguments = (contig_indices, lookup, filters, tallies, fragment_counter.counts, fragment_counter.pending_mates)
    kernel = compile_for_arguments(count_records, np.empty(0, np.uint8), 0, has_mate_suffixes, *arguments)
    first_block = _skip_header(remaining_blocks, len(contig_indices))
    partial_record = bytearray()
    for block in chain([first_block], remaining_blocks):
        # htslib ends its blocks between records, so its files need no copy.
        data = partial_record + block if partial_record else block
        if tallies.records[COUNTED] == 0:
            has_mate_suffixes = _has_mate_suffixes(data)
        offset, return_code = kernel(np.frombuffer(data, np.uint8), 0, has_mate_suffixes, *arguments)
        while return_code == ARENA_FULL:
            fragment_counter.free_arena_space()
            offset, return_code = kernel(np.frombuffer(data, np.uint8), offset, has_mate_suffixes, *arguments)
        if return_code != SUCCESS:
            raise CorruptStreamError(f"record {tallies.records.sum() + 1:,} {RECORD_ERROR_MESSAGES[return_code]}")
        partial_record = data[offset:]
    if partial_record:
        raise CorruptStreamError("it ends in the middle of a record")
    fragment_counter.finish()


def _skip_header(blocks: Iterator[bytearray], contig_count: int) -> bytearray:
    """Consumes the header, which pysam has already parsed. Returns the rest of the block in which it ends."""
    data = bytearray()

    def buffer_until(end: int) -> None:
        while len(data) < end:
            if (block := next(blocks, None)) is None:
                raise CorruptStreamError("it ends in its header")
            data.extend(block)

    def skip_string(offset: int) -> int:
        """The offset after a 32-bit length and that many bytes."""
        buffer_until(offset + 4)
        return offset + 4 + int.from_bytes(data[offset : offset + 4], "little")

    offset = skip_string(4)  # the text follows the magic number
    offset += 4  # the number of contigs
    for _ in range(contig_count):
        offset = skip_string(offset) + 4  # a name and a length
    buffer_until(offset)
    return data[offset:]


def _has_mate_suffixes(data: bytearray) -> bool:
    """Whether the names of the paired records in `data` all end like `.1` in mate 1 and `.2` in mate 2.

    Such a suffix can also number fragments, so one decision applies to the whole file.
    """
    has_paired_record = False
    offset = 0
    while offset + NAME_OFFSET <= len(data):
        name_start = offset + NAME_OFFSET
        name_end = name_start + data[offset + NAME_LENGTH_OFFSET]
        if name_end > len(data):
            break
        (flag,) = struct.unpack_from("<H", data, offset + FLAG_OFFSET)
        if flag & FLAG_PAIRED:
            mate_number = 2 if flag & FLAG_READ_2 else 1
            if not re.search(rb"[._:/#R-]%d\0$" % mate_number, data[name_start:name_end]):
                return False
            has_paired_record = True
        (size,) = struct.unpack_from("<I", data, offset)
        offset += SIZE_FIELD_BYTES + size
    return has_paired_record
