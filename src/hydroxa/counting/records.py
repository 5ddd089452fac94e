"""The counting kernel: iterates over the BAM records in a buffer, checking every length against the buffer's."""

from hydroxa.core.arrays import ByteArray, IntArray
from hydroxa.counting.bam_fields import (
    BOTTOM,
    CIGAR_COUNT_OFFSET,
    CIGAR_OPERATION_BYTES,
    CONTIG_OFFSET,
    FLAG_DUPLICATE,
    FLAG_OFFSET,
    FLAG_PAIRED,
    FLAG_REVERSE,
    MAPQ_OFFSET,
    MATE_POSITION_OFFSET,
    NAME_LENGTH_OFFSET,
    NAME_OFFSET,
    POSITION_OFFSET,
    SEQUENCE_LENGTH_OFFSET,
    SIZE_FIELD_BYTES,
    SOFT_CLIP,
    TOP,
    Read,
    get_directional_strand,
    get_mate_index,
    get_opposite_strand,
    hash_bytes,
    measure_cigar,
    read_cigar_operation,
    read_u8,
    read_u16,
    read_u32,
)
from hydroxa.counting.bam_tags import CV_RANK, UNKNOWN_STRAND, Tags, read_tags
from hydroxa.counting.conversion import (
    MIN_INFORMATIVE_BASES,
    add_evidence,
    count_non_cpg_bases,
    get_sampling_weight,
    is_below_conversion_efficiency,
)
from hydroxa.counting.fragments import (
    ENTRY_HEADER_WORDS,
    KEY,
    OBSERVATION_COUNT,
    STARTS,
    PendingMateTable,
    count_single_read,
    encode_starts,
    make_entry_key,
    pair_with_mate,
)
from hydroxa.counting.lookup import CytosineLookup, get_bucket_first_site
from hydroxa.counting.observations import SiteCounts, extract_observations
from hydroxa.counting.read_filters import (
    COUNTED,
    DUPLICATE,
    LOW_CONVERSION,
    MULTIMAPPED,
    ReadFilters,
    get_filter_status,
)
from hydroxa.counting.sketches import add_to_sketch
from hydroxa.counting.tallies import CV_AGREES, CV_DISAGREES, Tallies, get_library_strand
from hydroxa.runtime.jit import compile_entry_point, compile_inline, compile_subroutine

MAX_RECORD_BYTES = 1 << 20
MAX_CV_VOTES = 1000
SLASH, DIGIT_1, DIGIT_2 = b"/12"

# The return codes of `count_records`.
SUCCESS, ARENA_FULL, INVALID_SIZE, INVALID_POSITION, INVALID_CIGAR, INVALID_TAGS = range(6)


@compile_entry_point
def count_records(
    data: ByteArray,
    offset: int,
    has_mate_suffixes: bool,
    contig_indices: IntArray,
    lookup: CytosineLookup,
    filters: ReadFilters,
    tallies: Tallies,
    counts: SiteCounts,
    pending_mates: PendingMateTable,
) -> tuple[int, int]:
    """Adds the complete records from data[offset] on to `counts` and `tallies`.

    `contig_indices` maps the file's contigs to the reference's. `has_mate_suffixes` is whether names end in a
    separator and the mate's number. Returns the offset of the first unprocessed record, and a return code.
    """
    # The result is stored in the arena's last word, which no entry uses, so that the compiler keeps the loads.
    pending_mates.arena[-1] = _prefetch_sites(data, offset, contig_indices, lookup, counts)
    while offset + SIZE_FIELD_BYTES <= len(data):
        size = SIZE_FIELD_BYTES + read_u32(data, offset)
        if not NAME_OFFSET <= size <= MAX_RECORD_BYTES:
            return offset, INVALID_SIZE
        end = offset + size
        if end > len(data):
            break
        return_code = _count_record(
            data, offset, end, has_mate_suffixes, contig_indices, lookup, filters, tallies, counts, pending_mates
        )
        if return_code != SUCCESS:
            return offset, return_code
        offset = end
    return offset, SUCCESS


@compile_subroutine
def _prefetch_sites(
    data: ByteArray, offset: int, contig_indices: IntArray, lookup: CytosineLookup, counts: SiteCounts
) -> int:
    """Loads from the first 8 sites of each record's bucket, so that the cache misses of unsorted input overlap.

    Returns the sum of the loaded values, which has no meaning.
    """
    checksum = 0
    while offset + NAME_OFFSET <= len(data):
        file_contig = read_u32(data, offset + CONTIG_OFFSET)
        start = read_u32(data, offset + POSITION_OFFSET)
        if file_contig < len(contig_indices) and start < lookup.contig_lengths[contig_indices[file_contig]]:
            site = get_bucket_first_site(lookup, contig_indices[file_contig], start)
            if site + 8 < len(counts):
                checksum += lookup.site_positions[site + 4] + lookup.site_flags[site + 4]
                checksum += counts[site + 2, 0] + counts[site + 6, 0]  # a cache line has 4 rows
        offset += max(SIZE_FIELD_BYTES + read_u32(data, offset), NAME_OFFSET)
    return checksum


@compile_inline
def _count_record(
    data: ByteArray,
    offset: int,
    end: int,
    has_mate_suffixes: bool,
    contig_indices: IntArray,
    lookup: CytosineLookup,
    filters: ReadFilters,
    tallies: Tallies,
    counts: SiteCounts,
    pending_mates: PendingMateTable,
) -> int:
    """Counts the record in data[offset:end], which has at least the fixed fields, and returns a return code."""
    flag = read_u16(data, offset + FLAG_OFFSET)
    length = read_u32(data, offset + SEQUENCE_LENGTH_OFFSET)
    cigar_operation_count = read_u16(data, offset + CIGAR_COUNT_OFFSET)
    cigar_offset = offset + NAME_OFFSET + read_u8(data, offset + NAME_LENGTH_OFFSET)
    sequence_offset = cigar_offset + CIGAR_OPERATION_BYTES * cigar_operation_count
    quality_offset = sequence_offset + ((length + 1) >> 1)
    tags_offset = quality_offset + length
    if tags_offset > end:
        return INVALID_SIZE
    arena = pending_mates.arena
    entry = pending_mates.used_words[0]
    if entry + ENTRY_HEADER_WORDS + length >= len(arena):
        return ARENA_FULL

    # Filter on the fixed fields.
    filter_status = get_filter_status(flag, read_u8(data, offset + MAPQ_OFFSET), length, cigar_operation_count, filters)
    if filter_status != COUNTED:
        tallies.records[filter_status] += 1
        return SUCCESS
    file_contig = read_u32(data, offset + CONTIG_OFFSET)
    start = read_u32(data, offset + POSITION_OFFSET)
    if file_contig >= len(contig_indices) or start >= lookup.contig_lengths[contig_indices[file_contig]]:
        return INVALID_POSITION
    contig = contig_indices[file_contig]

    # Filter on the tags. A duplicate is still counted at control sites.
    tags = read_tags(data, tags_offset, end)
    if not tags.is_well_formed:
        return INVALID_TAGS
    if tags.is_multimapped:
        tallies.records[MULTIMAPPED] += 1
        return SUCCESS
    is_duplicate = (flag & FLAG_DUPLICATE) != 0 and not filters.keep_duplicates
    if is_duplicate and not lookup.contig_has_controls[contig]:
        tallies.records[DUPLICATE] += 1
        return SUCCESS

    if tags.has_long_cigar and _is_placeholder_cigar(data, cigar_offset, length):
        cigar_offset = tags.long_cigar_offset
        cigar_operation_count = tags.long_cigar_operation_count
    read = Read(
        contig=contig,
        start=start,
        flag=flag,
        cigar_offset=cigar_offset,
        cigar_operation_count=cigar_operation_count,
        sequence_offset=sequence_offset,
        quality_offset=quality_offset,
        length=length,
        unmasked_start=tags.masked_3_prime if flag & FLAG_REVERSE else tags.masked_5_prime,
        unmasked_stop=length - (tags.masked_5_prime if flag & FLAG_REVERSE else tags.masked_3_prime),
    )
    strand = _determine_strand(data, read, tags, lookup, filters, tallies.cv_votes)

    # Filter on the bases. Reads of controls are filtered too, so that they stay representative.
    has_conversion_filter = filters.min_conversion_efficiency > 0
    if has_conversion_filter:
        # A literal True would make Numba compile a second specialization of the function.
        bases = count_non_cpg_bases(data, read, lookup, filters, includes_controls=has_conversion_filter)
        if is_below_conversion_efficiency(bases, strand, filters.min_conversion_efficiency):
            tallies.records[DUPLICATE if is_duplicate else LOW_CONVERSION] += 1
            return SUCCESS

    if is_duplicate:
        tallies.records[DUPLICATE] += 1
    else:
        tallies.records[COUNTED] += 1
        tallies.strands[get_library_strand(strand, flag)] += 1
        add_to_sketch(tallies.sketch, data, offset, read)
        weight = get_sampling_weight(tallies.evidence, tallies.records[COUNTED])
        if weight > 0:
            bases = count_non_cpg_bases(data, read, lookup, filters, includes_controls=filters.controls_only)
            add_evidence(tallies.evidence, bases, strand, tags.has_modifications, weight)

    # Stage the read as an entry of the table, and count it.
    cigar_lengths = measure_cigar(data, read)
    if cigar_lengths.read_length != length:
        return INVALID_CIGAR
    controls_only = is_duplicate or filters.controls_only
    arena[entry + OBSERVATION_COUNT] = extract_observations(
        data, read, cigar_lengths, strand, controls_only, lookup, filters, tallies, arena, entry + ENTRY_HEADER_WORDS
    )
    if flag & FLAG_PAIRED:
        seed = tags.read_group_hash + 2 * contig + strand  # mates must agree in all three
        fragment_hash = _hash_fragment_name(data, offset, seed, has_mate_suffixes)
        arena[entry + KEY] = make_entry_key(fragment_hash, get_mate_index(flag))
        arena[entry + STARTS] = encode_starts(start, read_u32(data, offset + MATE_POSITION_OFFSET))
        pair_with_mate(counts, pending_mates)
    else:
        count_single_read(counts, arena, entry)
    return SUCCESS


@compile_inline
def _is_placeholder_cigar(data: ByteArray, cigar_offset: int, read_length: int) -> bool:
    """A record whose CIGAR is in its CG tag has one in the CIGAR field that soft-clips the whole read."""
    operation = read_cigar_operation(data, cigar_offset, 0)
    return operation.code == SOFT_CLIP and operation.length == read_length


@compile_inline
def _determine_strand(
    data: ByteArray, read: Read, tags: Tags, lookup: CytosineLookup, filters: ReadFilters, cv_votes: IntArray
) -> int:
    """TOP or BOTTOM: from a tag, or else from the flags as in a directional library.

    Versions of abismal differ in whether CV describes SEQ or the read as sequenced, which matters for reverse reads.
    The bases of the file's first MAX_CV_VOTES informative reverse reads decide, by majority.
    """
    if tags.strand == UNKNOWN_STRAND:
        return get_directional_strand(read.flag)
    if tags.strand_rank != CV_RANK or not read.flag & FLAG_REVERSE:
        return tags.strand
    if cv_votes[CV_AGREES] + cv_votes[CV_DISAGREES] < MAX_CV_VOTES:
        bases = count_non_cpg_bases(data, read, lookup, filters, includes_controls=filters.controls_only)
        if abs(bases.t - bases.a) >= MIN_INFORMATIVE_BASES:
            converted_strand = TOP if bases.t > bases.a else BOTTOM
            cv_votes[CV_AGREES if tags.strand == converted_strand else CV_DISAGREES] += 1
    return tags.strand if cv_votes[CV_AGREES] >= cv_votes[CV_DISAGREES] else get_opposite_strand(tags.strand)


@compile_inline
def _hash_fragment_name(data: ByteArray, record_offset: int, seed: int, has_mate_suffixes: bool) -> int:
    """A hash of the read's name without a final /1 or /2; with `has_mate_suffixes`, the separator may be any."""
    start = record_offset + NAME_OFFSET
    end = start + max(read_u8(data, record_offset + NAME_LENGTH_OFFSET) - 1, 0)  # excludes the terminating zero
    if (
        end - start > 2
        and DIGIT_1 <= read_u8(data, end - 1) <= DIGIT_2
        and (has_mate_suffixes or read_u8(data, end - 2) == SLASH)
    ):
        end -= 2
    return hash_bytes(data, start, end, seed)
