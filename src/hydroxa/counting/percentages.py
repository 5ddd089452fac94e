"""Recovers counts from the rounded percentages of count tables, and checks percentages against counts.

All arrays have one element for each table row.
"""

from enum import Enum, auto

import numpy as np

from hydroxa.core.arrays import BoolArray, FloatArray, IntArray

PERCENT_SCALE = 100
FRACTION_SCALE = 1
# The maximum error of a level, as a fraction: that of a truncated percentage, and of a fraction with one decimal.
LEVEL_TOLERANCE_BY_SCALE = {PERCENT_SCALE: 0.0101, FRACTION_SCALE: 0.0501}


class Rounding(Enum):
    """How a tool converts c / total to an integer percentage."""

    NEAREST = auto()
    TRUNCATE = auto()
    FLOAT_TRUNCATE = auto()  # as gemBS does: 29 / 50 gives 57.99..., and so 57


def _is_rounded_to(percent: FloatArray, c: IntArray, total: IntArray, *, rounding: Rounding) -> BoolArray:
    match rounding:
        case Rounding.NEAREST:
            return np.asarray(2 * np.abs(100 * c - percent * total) <= total)
        case Rounding.TRUNCATE:
            return np.asarray(100 * c // total == percent)
        case Rounding.FLOAT_TRUNCATE:
            return np.asarray(np.floor(100.0 * (c / total)) == percent)


def _invert_rounding(percent: FloatArray, total: IntArray, rounding: Rounding) -> tuple[IntArray, BoolArray]:
    """The central value of c among those that `rounding` converts to `percent`, and whether there is any."""
    mean_rounding_loss = 0.0 if rounding is Rounding.NEAREST else 0.5
    center = (percent + mean_rounding_loss) * total / 100
    nearest = np.where(percent > 0, np.minimum(np.floor(center + 0.5), total), 0).astype(np.int64)
    c = nearest
    is_valid = _is_rounded_to(percent, nearest, total, rounding=rounding)
    for offset in (1, -1):
        neighbor = nearest + offset
        uses_neighbor = ~is_valid & _is_rounded_to(percent, neighbor, total, rounding=rounding)
        c = np.where(uses_neighbor, neighbor, c)
        is_valid |= uses_neighbor
    return c, is_valid


class IntegerPercentDecoder:
    """Decodes one file's integer percentages, inferring from its rows whether they were rounded or truncated."""

    def __init__(self, default_rounding: Rounding) -> None:
        self._default_rounding = default_rounding
        self._valid_row_counts = dict.fromkeys(Rounding, 0)

    def decode_counts(self, percent: FloatArray, total: IntArray) -> IntArray:
        """c under the rounding that is valid for the most rows so far. The default rounding wins a tie."""
        c_by_rounding = {}
        for rounding in Rounding:
            c_by_rounding[rounding], is_valid = _invert_rounding(percent, np.maximum(total, 1), rounding)
            self._valid_row_counts[rounding] += int(np.count_nonzero(is_valid))
        best_rounding = max(
            Rounding, key=lambda rounding: (self._valid_row_counts[rounding], rounding is self._default_rounding)
        )
        return c_by_rounding[best_rounding]


def has_fraction_scale(percent: FloatArray, total: IntArray) -> bool:
    """Whether values that should be percentages are at most 1, and over half imply no positive integer c."""
    is_nonzero = percent > 0
    if not is_nonzero.any() or percent.max() > 1:
        return False
    percent = percent[is_nonzero]
    total = total[is_nonzero]
    implied_c = percent * total / 100
    tolerance = np.where(percent == 1, 1, 0.1) * total / 100
    is_implausible = (implied_c < 0.5) | (np.abs(implied_c - np.rint(implied_c)) > tolerance)
    return bool(np.mean(is_implausible) > 0.5)


def find_contradicting_row(percent: FloatArray, c: IntArray, total: IntArray) -> int | None:
    """The index of the first row whose `percent` is not c / total to within rounding, or None.

    The column is read as percentages or as fractions, whichever contradicts fewer rows.
    The result is also None if the column is a placeholder: all zeros or NaN.
    """
    has_level = (total > 0) & ~np.isnan(percent)
    if not percent[has_level].any():
        return None
    level = c / np.maximum(total, 1)
    contradictions_by_scale = [
        has_level & (np.abs(percent / scale - level) > tolerance)
        for scale, tolerance in LEVEL_TOLERANCE_BY_SCALE.items()
    ]
    is_contradicting = min(contradictions_by_scale, key=np.count_nonzero)
    return int(is_contradicting.argmax()) if is_contradicting.any() else None
