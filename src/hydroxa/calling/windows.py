"""Windows of consecutive sites, which are chosen without reference to the groups."""

from typing import NamedTuple

import numpy as np

from hydroxa.core.arrays import IntArray
from hydroxa.core.counts import SiteBlock


class WindowLayout(NamedTuple):
    sizes: tuple[int, ...]  # in sites
    max_gap: int  # no window spans a larger distance between adjacent sites

    @property
    def overlap_site_count(self) -> int:
        """The number of sites that a block needs after its core."""
        return max(self.sizes, default=0)


class Windows(NamedTuple):
    """Half-open ranges of a block's rows."""

    first: IntArray
    stop: IntArray


def find_windows(block: SiteBlock, size: int, max_gap: int) -> Windows:
    """The windows that start in the block's core: after each gap, and at every multiple of size // 2 in the genome.

    A window ends at the next gap, and is dropped if that leaves it at most size // 2 sites.
    """
    stride = size // 2
    follows_gap = np.diff(block.keys, prepend=block.previous_key) > max_gap
    segment_stops = np.append(np.flatnonzero(follows_gap), len(block.keys))
    rows = np.arange(block.core_site_count)
    first = rows[follows_gap[: block.core_site_count] | ((block.first_site_index + rows) % stride == 0)]
    stop = np.minimum(first + size, segment_stops[np.searchsorted(segment_stops, first, side="right")])
    is_long_enough = stop - first > stride
    return Windows(first[is_long_enough], stop[is_long_enough])
