"""A read's bases at non-CpG cytosines, which show whether it was converted, and on which strand."""

from typing import NamedTuple

from hydroxa.core.arrays import ByteArray, IntArray
from hydroxa.counting.bam_fields import (
    BASE_A,
    BASE_C,
    BASE_G,
    BASE_T,
    FIVE_PRIME,
    FLAG_REVERSE,
    THREE_PRIME,
    TOP,
    Read,
    get_mate_index,
    get_opposite_strand,
    measure_cigar,
    read_base,
    read_cigar_operation,
    read_u8,
)
from hydroxa.counting.lookup import CytosineLookup, find_next_site, is_c_or_g
from hydroxa.counting.read_filters import ReadFilters
from hydroxa.counting.reference import CG, CONTEXT_MASK
from hydroxa.runtime.jit import compile_inline, compile_subroutine

# Reads are sampled at a stride that grows with the file, and each is weighted by the stride.
READS_PER_STRIDE_STEP = 1 << 11
MAX_STRIDE = 251

# Weighted tallies. A read is `*_informative` if it has enough bases to be classified.
EVIDENCE_FIELDS = (
    "reads",
    "modification_tagged",
    "non_cpg_c",
    "non_cpg_total",
    "conversion_informative",
    "unconverted",
    "strand_informative",
    "wrong_strand",
)
(
    READS,
    MODIFICATION_TAGGED,
    NON_CPG_C,
    NON_CPG_TOTAL,
    CONVERSION_INFORMATIVE,
    UNCONVERTED,
    STRAND_INFORMATIVE,
    WRONG_STRAND,
) = range(len(EVIDENCE_FIELDS))

MIN_INFORMATIVE_BASES = 3
MIN_UNCONVERTED_READ_RETENTION = 0.9  # above the non-CpG methylation of a read from any animal tissue
# The rate is about 1 for a wrong strand, 1/2 for an unrelated sequence, and under 0.1 from variants.
MIN_WRONG_STRAND_MISMATCH_RATE = 1 / 3


class BaseCounts(NamedTuple):
    """A read's bases where the reference has a non-CpG C or G. C and T are taken to be at a C, and G and A at a G."""

    c: int
    t: int
    g: int
    a: int


class ConversionCounts(NamedTuple):
    """A read's bases at the non-CpG cytosines of one strand."""

    retained: int
    converted: int


@compile_subroutine
def count_non_cpg_bases(
    data: ByteArray, read: Read, lookup: CytosineLookup, filters: ReadFilters, includes_controls: bool
) -> BaseCounts:
    """Counts the aligned bases that are not masked, trimmed or below `filters.min_base_quality`.

    All counts are 0 if the CIGAR does not match the length of the sequence.
    """
    c = t = g = a = 0
    cigar_lengths = measure_cigar(data, read)
    if cigar_lengths.read_length != read.length:
        return BaseCounts(c, t, g, a)

    # The range of SEQ to use. Hard-clipped bases count toward the trim lengths.
    mate = get_mate_index(read.flag)
    left_trim = filters.trim_lengths[mate, THREE_PRIME if read.flag & FLAG_REVERSE else FIVE_PRIME]
    right_trim = filters.trim_lengths[mate, FIVE_PRIME if read.flag & FLAG_REVERSE else THREE_PRIME]
    usable_start = max(read.unmasked_start, left_trim - cigar_lengths.left_hard_clip)
    usable_stop = min(read.unmasked_stop, read.length + cigar_lengths.right_hard_clip - right_trim)

    site = find_next_site(lookup, read.contig, read.start)
    stop_site = lookup.contig_first_sites[read.contig + 1]
    reference_start = read.start  # of the current operation
    read_start = 0
    for operation_index in range(read.cigar_operation_count):
        operation = read_cigar_operation(data, read.cigar_offset, operation_index)
        aligned_length = min(
            operation.read_length, operation.reference_length, lookup.contig_lengths[read.contig] - reference_start
        )
        for index in range(max(read_start, usable_start), min(read_start + aligned_length, usable_stop)):
            position = reference_start + index - read_start
            while site < stop_site and lookup.site_positions[site] < position:
                site += 1
            is_site = site < stop_site and lookup.site_positions[site] == position  # in a CpG or a control region
            if is_site and ((lookup.site_flags[site] & CONTEXT_MASK) == CG or not includes_controls):
                continue
            # Branch-free, for speed: the CPU cannot predict the bases.
            passes_quality = read_u8(data, read.quality_offset + index) >= filters.min_base_quality
            is_usable = is_c_or_g(lookup, read.contig, position) & passes_quality
            base = read_base(data, read, index)
            c += is_usable & (base == BASE_C)
            t += is_usable & (base == BASE_T)
            g += is_usable & (base == BASE_G)
            a += is_usable & (base == BASE_A)
        reference_start += operation.reference_length
        read_start += operation.read_length
    return BaseCounts(c, t, g, a)


@compile_inline
def get_conversion_counts(bases: BaseCounts, strand: int) -> ConversionCounts:
    return ConversionCounts(bases.c, bases.t) if strand == TOP else ConversionCounts(bases.g, bases.a)


@compile_inline
def is_below_conversion_efficiency(bases: BaseCounts, strand: int, min_efficiency: float) -> bool:
    """Whether converted / (retained + converted) < `min_efficiency`. False if no cytosine is retained."""
    retained, converted = get_conversion_counts(bases, strand)
    return retained > 0 and converted / (retained + converted) < min_efficiency


@compile_inline
def get_sampling_weight(evidence: IntArray, read_count: int) -> int:
    """The weight of the latest of `read_count` counted reads; 0 if an earlier sampled read already represents it."""
    if read_count <= evidence[READS]:
        return 0
    return min((read_count // READS_PER_STRIDE_STEP) | 1, MAX_STRIDE)  # odd, so that both mates of pairs are sampled


@compile_inline
def add_evidence(evidence: IntArray, bases: BaseCounts, strand: int, has_modifications: bool, weight: int) -> None:
    """Adds a read that is assigned to `strand` to `evidence`, which is indexed by EVIDENCE_FIELDS."""
    evidence[READS] += weight
    if has_modifications:
        evidence[MODIFICATION_TAGGED] += weight

    retained, converted = get_conversion_counts(bases, strand)
    evidence[NON_CPG_C] += weight * retained
    evidence[NON_CPG_TOTAL] += weight * (retained + converted)
    if retained + converted >= MIN_INFORMATIVE_BASES:
        evidence[CONVERSION_INFORMATIVE] += weight
        if retained >= MIN_UNCONVERTED_READ_RETENTION * (retained + converted):
            evidence[UNCONVERTED] += weight

    # If `strand` is right, the read cannot show conversion of the opposite strand's cytosines.
    matched, mismatched = get_conversion_counts(bases, get_opposite_strand(strand))
    if matched + mismatched >= MIN_INFORMATIVE_BASES:
        evidence[STRAND_INFORMATIVE] += weight
        if mismatched >= max(MIN_INFORMATIVE_BASES, MIN_WRONG_STRAND_MISMATCH_RATE * (matched + mismatched)):
            evidence[WRONG_STRAND] += weight
