"""The options that exclude reads and bases from the counts, and the filters that need only a record's fixed fields."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hydroxa.core.arrays import IntArray
from hydroxa.counting.bam_fields import (
    FLAG_MATE_UNMAPPED,
    FLAG_PAIRED,
    FLAG_PROPER_PAIR,
    FLAG_QC_FAILED,
    FLAG_SECONDARY,
    FLAG_SUPPLEMENTARY,
    FLAG_UNMAPPED,
)
from hydroxa.runtime.jit import compile_inline

if TYPE_CHECKING:
    from hydroxa.project.libraries import Source

# A record's filter status is "counted" or the first filter that it fails, in this order.
RECORD_STATUSES = (
    "counted",
    "unmapped",
    "secondary",
    "supplementary",
    "qc_failed",
    "singleton",
    "improper_pair",
    "no_sequence",
    "min_mapq",
    "multimapped",
    "duplicate",
    "min_conversion_efficiency",
)
(
    COUNTED,
    UNMAPPED,
    SECONDARY,
    SUPPLEMENTARY,
    QC_FAILED,
    SINGLETON,
    IMPROPER_PAIR,
    NO_SEQUENCE,
    LOW_MAPQ,
    MULTIMAPPED,
    DUPLICATE,
    LOW_CONVERSION,
) = range(len(RECORD_STATUSES))

BASE_STATUSES = ("counted", "min_base_quality", "trimmed")
BASE_COUNTED, BASE_LOW_QUALITY, BASE_TRIMMED = range(len(BASE_STATUSES))


class ReadFilters(NamedTuple):
    min_mapq: int
    min_base_quality: int
    keep_duplicates: bool
    keep_improper: bool
    keep_singletons: bool
    min_conversion_efficiency: float
    controls_only: bool
    trim_lengths: IntArray  # mates x (FIVE_PRIME, THREE_PRIME)


def make_read_filters(source: Source) -> ReadFilters:
    options = source["options"]
    return ReadFilters(
        min_mapq=options["min_mapq"],
        min_base_quality=options["min_base_quality"],
        keep_duplicates=options["protocol"] != "wgbs" or source["controls_only"],
        keep_improper=options["keep_improper"],
        keep_singletons=options["keep_singletons"],
        min_conversion_efficiency=float(options["min_conversion_efficiency"]),
        controls_only=source["controls_only"],
        trim_lengths=np.array(
            [[options["trim_r1_5"], options["trim_r1_3"]], [options["trim_r2_5"], options["trim_r2_3"]]]
        ),
    )


@compile_inline
def get_filter_status(flag: int, mapq: int, length: int, cigar_operation_count: int, filters: ReadFilters) -> int:
    """The first filter that a record fails, of those that need no tag; or COUNTED."""
    if flag & FLAG_UNMAPPED or cigar_operation_count == 0:
        return UNMAPPED
    if flag & FLAG_SECONDARY:
        return SECONDARY
    if flag & FLAG_SUPPLEMENTARY:
        return SUPPLEMENTARY
    if flag & FLAG_QC_FAILED:
        return QC_FAILED
    if flag & FLAG_PAIRED:
        if flag & FLAG_MATE_UNMAPPED:
            if not filters.keep_singletons:
                return SINGLETON
        elif not flag & FLAG_PROPER_PAIR and not filters.keep_improper:
            return IMPROPER_PAIR
    if length == 0:
        return NO_SEQUENCE
    if mapq < filters.min_mapq:
        return LOW_MAPQ
    return COUNTED
