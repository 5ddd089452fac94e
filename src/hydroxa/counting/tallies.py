"""The quality-control tallies that accumulate while one alignment file is counted."""

from typing import NamedTuple

import numpy as np

from hydroxa.core.arrays import IntArray
from hydroxa.counting.bam_fields import TOP, get_directional_strand
from hydroxa.counting.conversion import EVIDENCE_FIELDS
from hydroxa.counting.read_filters import BASE_STATUSES, RECORD_STATUSES
from hydroxa.counting.sketches import make_empty_sketch
from hydroxa.runtime.jit import compile_inline

# Original top, complementary to original top, and the same for the bottom strand.
LIBRARY_STRANDS = ("OT", "CTOT", "OB", "CTOB")
OT, CTOT, OB, CTOB = range(len(LIBRARY_STRANDS))

MAX_MBIAS_CYCLES = 400  # later cycles are tallied with the last
MBIAS_C, MBIAS_TOTAL = range(2)
CV_AGREES, CV_DISAGREES = range(2)


class Tallies(NamedTuple):
    records: IntArray  # by RECORD_STATUSES
    bases: IntArray  # calls at CpGs, by BASE_STATUSES
    strands: IntArray  # reads, by LIBRARY_STRANDS
    mbias: IntArray  # mates x (FIVE_PRIME, THREE_PRIME) x cycles from that end x (MBIAS_C, MBIAS_TOTAL)
    evidence: IntArray  # by EVIDENCE_FIELDS
    cv_votes: IntArray  # reverse reads, by whether their bases agree with their CV tag: (CV_AGREES, CV_DISAGREES)
    sketch: IntArray


def make_tallies() -> Tallies:
    return Tallies(
        records=np.zeros(len(RECORD_STATUSES), np.int64),
        bases=np.zeros(len(BASE_STATUSES), np.int64),
        strands=np.zeros(len(LIBRARY_STRANDS), np.int64),
        mbias=np.zeros((2, 2, MAX_MBIAS_CYCLES, 2), np.int64),
        evidence=np.zeros(len(EVIDENCE_FIELDS), np.int64),
        cv_votes=np.zeros(2, np.int64),
        sketch=make_empty_sketch(),
    )


@compile_inline
def get_library_strand(strand: int, flag: int) -> int:
    """The index in LIBRARY_STRANDS. A read is complementary if `strand` is not that of a directional library."""
    is_original = strand == get_directional_strand(flag)
    if strand == TOP:
        return OT if is_original else CTOT
    return OB if is_original else CTOB


@compile_inline
def add_to_mbias(mbias: IntArray, mate: int, read_end: int, cycle: int, c: int, total: int) -> None:
    capped_cycle = min(cycle, MAX_MBIAS_CYCLES - 1)
    mbias[mate, read_end, capped_cycle, MBIAS_C] += c
    mbias[mate, read_end, capped_cycle, MBIAS_TOTAL] += total
