"""Reduces a read to observations: one 64-bit integer for each site that it covers, in the order of the sites.

    bits 32-63   the site
    bits  8-15   the base quality
    bits  4-7    the base, as in SEQ
    bits  0-3    one bit for each column of the counts that the base increments

So of two observations of a site, the greater integer has the higher base quality.
"""

import numpy as np
from numpy.typing import NDArray

from hydroxa.core.arrays import ByteArray, IntArray
from hydroxa.counting.bam_fields import (
    BASE_CODES,
    BOTTOM,
    FIVE_PRIME,
    FLAG_REVERSE,
    THREE_PRIME,
    TOP,
    CigarLengths,
    Read,
    get_mate_index,
    read_base,
    read_cigar_operation,
    read_u8,
)
from hydroxa.counting.lookup import CytosineLookup, find_next_site
from hydroxa.counting.read_filters import BASE_COUNTED, BASE_LOW_QUALITY, BASE_TRIMMED, ReadFilters
from hydroxa.counting.reference import CG, CONTEXT_MASK, CONTROL_FLAG, MINUS_STRAND_FLAG
from hydroxa.counting.tallies import Tallies, add_to_mbias
from hydroxa.runtime.jit import compile_inline

type SiteCounts = NDArray[np.uint32]  # sites x COUNT_COLUMNS

COLUMN_COUNT = 4
C_COLUMN, TOTAL_COLUMN, OPPOSITE_VARIANT_COLUMN, OPPOSITE_TOTAL_COLUMN = range(COLUMN_COUNT)

SITE_SHIFT = 32
QUALITY_SHIFT = 8
BASE_SHIFT = 4


def _list_incremented_columns(base: str, read_strand: int, site_strand: int) -> list[int]:
    """A read of the opposite strand cannot be converted at the site, so it shows the genotype."""
    reference_base, converted_base = "CT" if site_strand == TOP else "GA"
    if read_strand == site_strand:
        if base == reference_base:
            return [C_COLUMN, TOTAL_COLUMN]
        return [TOTAL_COLUMN] if base == converted_base else []
    if base == reference_base:
        return [OPPOSITE_TOTAL_COLUMN]
    return [OPPOSITE_VARIANT_COLUMN, OPPOSITE_TOTAL_COLUMN] if base in "ACGT" else []


def _make_low_byte_table() -> ByteArray:
    """The low byte of an observation, by the read's strand, the site's strand and the 4-bit code of the base."""
    table = np.zeros((2, 2, len(BASE_CODES)), np.uint8)
    for read_strand, site_strand, code in np.ndindex(table.shape):
        base = BASE_CODES[code].replace("=", "C" if site_strand == TOP else "G")
        column_bits = sum(1 << column for column in _list_incremented_columns(base, read_strand, site_strand))
        table[read_strand, site_strand, code] = (BASE_CODES.index(base) << BASE_SHIFT) | column_bits
    return table


LOW_BYTES = _make_low_byte_table()


@compile_inline
def get_increment(observation: int, column: int) -> int:
    """0 or 1. Callers add it unconditionally, for speed: the CPU cannot predict a branch on a base."""
    return (observation >> column) & 1


@compile_inline
def add_observation(counts: SiteCounts, observation: int) -> None:
    for column in range(COLUMN_COUNT):
        counts[observation >> SITE_SHIFT, column] += get_increment(observation, column)


@compile_inline
def extract_observations(
    data: ByteArray,
    read: Read,
    cigar_lengths: CigarLengths,
    strand: int,
    controls_only: bool,
    lookup: CytosineLookup,
    filters: ReadFilters,
    tallies: Tallies,
    output: IntArray,
    output_offset: int,
) -> int:
    """Writes the observations that pass the base filters from output[output_offset] on, and returns their number.

    `output` must have space for `read.length` of them. Calls at CpGs outside controls are added to `tallies.bases`
    and, even if they are trimmed, to `tallies.mbias`. A cycle is a 0-based distance from an end of the read as it was
    sequenced, so it includes hard-clipped bases.
    """
    mate = get_mate_index(read.flag)
    observation_count = 0
    site = find_next_site(lookup, read.contig, read.start)
    stop_site = lookup.contig_first_sites[read.contig + 1]
    reference_start = read.start  # of the current operation
    read_start = 0
    for operation_index in range(read.cigar_operation_count):
        operation = read_cigar_operation(data, read.cigar_offset, operation_index)
        reference_stop = reference_start + operation.reference_length
        if operation.read_length == 0 and operation.reference_length > 0:  # a deletion or a skipped region
            is_within_contig = reference_stop < lookup.contig_lengths[read.contig]
            site = find_next_site(lookup, read.contig, reference_stop) if is_within_contig else stop_site
        while site < stop_site and lookup.site_positions[site] < reference_stop:
            site_flags = lookup.site_flags[site]
            index = read_start + lookup.site_positions[site] - reference_start
            if (site_flags & CONTROL_FLAG or not controls_only) and read.unmasked_start <= index < read.unmasked_stop:
                site_strand = BOTTOM if site_flags & MINUS_STRAND_FLAG else TOP
                quality = read_u8(data, read.quality_offset + index)
                low_byte = LOW_BYTES[strand, site_strand, read_base(data, read, index)]
                observation = (site << SITE_SHIFT) | (quality << QUALITY_SHIFT) | low_byte

                is_genomic_cpg = (site_flags & (CONTEXT_MASK | CONTROL_FLAG)) == CG
                cpg_total = get_increment(observation, TOTAL_COLUMN) if is_genomic_cpg else 0
                cpg_c = get_increment(observation, C_COLUMN) & cpg_total
                if quality < filters.min_base_quality:
                    status = BASE_LOW_QUALITY
                else:
                    left_cycle = cigar_lengths.left_hard_clip + index
                    right_cycle = cigar_lengths.right_hard_clip + read.length - 1 - index
                    cycle_5_prime = right_cycle if read.flag & FLAG_REVERSE else left_cycle
                    cycle_3_prime = left_cycle if read.flag & FLAG_REVERSE else right_cycle
                    add_to_mbias(tallies.mbias, mate, FIVE_PRIME, cycle_5_prime, cpg_c, cpg_total)
                    add_to_mbias(tallies.mbias, mate, THREE_PRIME, cycle_3_prime, cpg_c, cpg_total)
                    is_trimmed = (
                        cycle_5_prime < filters.trim_lengths[mate, FIVE_PRIME]
                        or cycle_3_prime < filters.trim_lengths[mate, THREE_PRIME]
                    )
                    status = BASE_TRIMMED if is_trimmed else BASE_COUNTED
                tallies.bases[status] += cpg_total

                # Branch-free, for speed: an observation that fails a filter is overwritten by the next.
                output[output_offset + observation_count] = observation
                observation_count += status == BASE_COUNTED
            site += 1
        reference_start = reference_stop
        read_start += operation.read_length
    return observation_count
