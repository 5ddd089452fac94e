"""Parses a region as users give it."""

import re
from numbers import Integral

from hydroxa.core.arguments import ArgumentError
from hydroxa.core.coordinates import MAX_POSITION, Interval

type Region = str | Interval


def parse_region(region: Region) -> Interval:
    """`chr1`, or `chr1:1,001-2,000` counted from 1 as in a browser; or (chrom, start, end) counted from 0."""
    if isinstance(region, str):
        return _parse_region_text(region)
    is_triple = isinstance(region, tuple | list) and len(region) == 3
    if not (is_triple and all(isinstance(position, Integral) for position in region[1:]) and region[1] <= region[2]):
        raise ArgumentError(
            f"region {region!r}: expected text such as 'chr1:1,001-2,000', or (chrom, start, end) with start <= end."
        )
    start, end = (min(max(int(position), 0), MAX_POSITION) for position in region[1:])
    return str(region[0]), start, end


def _parse_region_text(text: str) -> Interval:
    if not (match := re.fullmatch(r"(.+):([\d,]+)(?:-([\d,]+))?", text.strip())):
        return text.strip(), 0, MAX_POSITION
    first, last = (int("0" + digits.replace(",", "")) for digits in (match[2], match[3] or match[2]))
    if not 1 <= first <= last:
        raise ArgumentError(f"region '{text}': positions count from 1, and the start must not be past the end.")
    return match[1], min(first, MAX_POSITION) - 1, min(last, MAX_POSITION)
