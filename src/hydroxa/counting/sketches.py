"""A MinHash sketch of a file's reads, which detects reads that two files share, in any order and format.

Each read hashes to a bucket and a 62-bit value, and the sketch stores each bucket's minimum.
"""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from hydroxa.core.arrays import ByteArray, IntArray
from hydroxa.core.errors import InputError
from hydroxa.counting.bam_fields import (
    HASH_MULTIPLIER_1,
    HASH_MULTIPLIER_2,
    NAME_LENGTH_OFFSET,
    NAME_OFFSET,
    Read,
    hash_bytes,
    read_u8,
    read_u32,
)
from hydroxa.counting.metadata import SourceFileMetadata
from hydroxa.runtime.jit import compile_inline

BUCKET_BITS = 7
BUCKET_COUNT = 1 << BUCKET_BITS
HIGH_BITS = 38  # of a read's value, from its position and its first 8 bases
LOW_BITS = 24  # from its name and all of its bases
EMPTY_BUCKET = 1 << (HIGH_BITS + LOW_BITS)  # greater than any value

MIN_SHARED_BUCKETS = 4
MIN_CONTAINMENT = 0.6  # under 1, because duplicates may have been removed from a merged file


def make_empty_sketch() -> IntArray:
    return np.full(BUCKET_COUNT, EMPTY_BUCKET)


@compile_inline
def add_to_sketch(sketch: IntArray, data: ByteArray, record_offset: int, read: Read) -> None:
    """The high bits are cheap to compute, and show for nearly every read that it is not its bucket's minimum."""
    first_bases = read_u32(data, read.sequence_offset) if read.length >= 8 else 0
    position_hash = ((read.start << 32) | first_bases) * HASH_MULTIPLIER_1
    position_hash = (position_hash ^ ((position_hash >> 32) & 0xFFFFFFFF)) * HASH_MULTIPLIER_2
    bucket = (position_hash >> (64 - BUCKET_BITS)) & (BUCKET_COUNT - 1)
    high = (position_hash >> (64 - BUCKET_BITS - HIGH_BITS)) & ((1 << HIGH_BITS) - 1)
    if high <= sketch[bucket] >> LOW_BITS:
        name_offset = record_offset + NAME_OFFSET
        name_hash = hash_bytes(data, name_offset, name_offset + read_u8(data, record_offset + NAME_LENGTH_OFFSET), 0)
        low = hash_bytes(data, read.sequence_offset, read.quality_offset, name_hash) & ((1 << LOW_BITS) - 1)
        sketch[bucket] = min(sketch[bucket], (high << LOW_BITS) | low)


def check_distinct_reads(files: Sequence[SourceFileMetadata]) -> None:
    """Raises InputError if MIN_CONTAINMENT of one file's reads are in another. `files` are of one sample and assay."""
    sketched_files = [file for file in files if "sketch" in file and not file["controls_only"]]
    for subset, superset in permutations(sketched_files, 2):
        subset_sketch = np.array(subset["sketch"])
        superset_sketch = np.array(superset["sketch"])
        # In a bucket where `subset` has the minimum of the union, that read is a uniform sample of its reads.
        is_sampled = (subset_sketch <= superset_sketch) & (subset_sketch < EMPTY_BUCKET)
        shared_count = np.count_nonzero(is_sampled & (subset_sketch == superset_sketch))
        if shared_count >= max(MIN_SHARED_BUCKETS, MIN_CONTAINMENT * np.count_nonzero(is_sampled)):
            raise InputError(
                f"{subset['path']} and {superset['path']} hold the same reads, as a lane and its merge do, so those "
                "would be counted twice. List either the lanes or the merged file."
            )
