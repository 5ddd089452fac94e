"""Search of the cytosine index by position, in compiled code. A site is a cytosine's row in the index."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hydroxa.core.arrays import BoolArray, ByteArray, IntArray
from hydroxa.core.coordinates import Keys
from hydroxa.runtime.jit import compile_entry_point, compile_inline

BUCKET_BITS = 8  # a bucket is 2**BUCKET_BITS consecutive positions of a contig
NOT_FOUND = -1


class CytosineLookup(NamedTuple):
    """The cytosine index as kernels take it. Sites are sorted by contig and position."""

    site_positions: NDArray[np.int32]
    site_flags: ByteArray  # the context, MINUS_STRAND_FLAG and CONTROL_FLAG
    contig_first_sites: IntArray  # each contig's first site, and then the number of sites
    contig_lengths: IntArray
    contig_has_controls: BoolArray
    contig_first_buckets: IntArray  # each contig's first bucket, and then the number of buckets
    bucket_first_sites: NDArray[np.int32]  # the first site at or after each bucket's start
    gc_bitmap: ByteArray  # one bit for each position of each bucket, set at C and G


@compile_entry_point
def fill_lookup(lookup: CytosineLookup, control_flag: int) -> None:
    """Fills in `bucket_first_sites`, and sets `contig_has_controls` where a site has `control_flag`."""
    for contig in range(len(lookup.contig_lengths)):
        site = lookup.contig_first_sites[contig]
        stop_site = lookup.contig_first_sites[contig + 1]
        first_bucket = lookup.contig_first_buckets[contig]
        for bucket in range(lookup.contig_first_buckets[contig + 1] - first_bucket):
            lookup.bucket_first_sites[first_bucket + bucket] = site
            while site < stop_site and lookup.site_positions[site] >> BUCKET_BITS == bucket:
                if lookup.site_flags[site] & control_flag:
                    lookup.contig_has_controls[contig] = True
                site += 1


@compile_inline
def get_bucket_first_site(lookup: CytosineLookup, contig: int, position: int) -> int:
    """The first site at or after the start of the bucket of `position`, which must be within the contig."""
    bucket = lookup.contig_first_buckets[contig] + (position >> BUCKET_BITS)
    return int(np.int64(lookup.bucket_first_sites[bucket]))


@compile_inline
def find_next_site(lookup: CytosineLookup, contig: int, position: int) -> int:
    """The contig's first site at or after `position`, or the end of its sites. `position` must be within the contig."""
    site = get_bucket_first_site(lookup, contig, position)
    stop_site = lookup.contig_first_sites[contig + 1]
    while site < stop_site and lookup.site_positions[site] < position:
        site += 1
    return site


@compile_inline
def is_c_or_g(lookup: CytosineLookup, contig: int, position: int) -> bool:
    """`position` must be within the contig."""
    bit = (lookup.contig_first_buckets[contig] << BUCKET_BITS) + position
    return bool((lookup.gc_bitmap[np.uint64(bit >> 3)] >> (bit & 7)) & 1)


@compile_inline
def _is_in_reference(lookup: CytosineLookup, contig: int, position: int) -> bool:
    return bool(0 <= contig < len(lookup.contig_lengths) and position < lookup.contig_lengths[contig])


@compile_entry_point
def mark_c_or_g(lookup: CytosineLookup, keys: Keys, result: BoolArray) -> None:
    """Sets result[row] to whether the reference has C or G at keys[row]."""
    for row in range(len(keys)):
        contig = keys[row] >> 32
        position = keys[row] & 0xFFFFFFFF
        result[row] = _is_in_reference(lookup, contig, position) and is_c_or_g(lookup, contig, position)


@compile_entry_point
def find_sites(lookup: CytosineLookup, keys: Keys, sites: IntArray) -> None:
    """Sets sites[row] to the site at keys[row], or to NOT_FOUND."""
    for row in range(len(keys)):
        contig = keys[row] >> 32
        position = keys[row] & 0xFFFFFFFF
        sites[row] = NOT_FOUND
        if _is_in_reference(lookup, contig, position):
            site = find_next_site(lookup, contig, position)
            if site < lookup.contig_first_sites[contig + 1] and lookup.site_positions[site] == position:
                sites[row] = site
