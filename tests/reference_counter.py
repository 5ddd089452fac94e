"""A slow reference implementation of the counting rules. It uses pysam, and shares no code with the kernel."""

import re
from collections import defaultdict
from typing import NamedTuple

import pysam

# In order of priority: each tag's values for the top strand, and for the bottom strand.
STRAND_PATTERNS = {
    "XG": ("CT", "GA"),
    "YD": ("f", "r"),
    "ZS": (r"\+.", "-."),
    "XO": (r"\+..", "-.."),
    "XB": ("C|F./CT", "G|F./GA"),
    "YZ": (r"\+", "-"),
    "ZB": ("CT", "GA"),
}
MISSING_QUALITY = 255
COLUMNS = ("c", "total", "opposite_variant", "opposite_total")


class BaseCall(NamedTuple):
    position: int
    base: str
    quality: int


def get_mate_number(read):
    return 2 if read.is_paired and read.is_read2 else 1


def is_bottom_strand(read):
    tags = dict(read.get_tags())
    for tag, (top_pattern, bottom_pattern) in STRAND_PATTERNS.items():
        if isinstance(tags.get(tag), str):
            if re.fullmatch(top_pattern, tags[tag]):
                return False
            if re.fullmatch(bottom_pattern, tags[tag]):
                return True
    return read.is_reverse != (get_mate_number(read) == 2)


def is_filtered_out(read, *, min_mapq, keep_duplicates, keep_improper, keep_singletons):
    is_singleton = read.is_paired and read.mate_is_unmapped
    return (
        read.is_unmapped
        or read.is_secondary
        or read.is_supplementary
        or read.is_qcfail
        or (read.is_duplicate and not keep_duplicates)
        or (is_singleton and not keep_singletons)
        or (read.is_paired and not is_singleton and not read.is_proper_pair and not keep_improper)
        or (read.has_tag("NH") and read.get_tag("NH") > 1)
        or read.mapping_quality < min_mapq
        or not read.query_sequence
    )


def get_fragment_id(read, record_index):
    if not read.is_paired:
        return record_index
    read_group = read.get_tag("RG") if read.has_tag("RG") else None
    return re.sub("/[12]$", "", read.query_name), read_group


def iter_cpg_calls(read, reference_sequence, trim_lengths):
    """The read's bases at either cytosine of a CpG, except those that are trimmed or masked."""
    sequence = read.query_sequence
    qualities = read.query_qualities
    sequenced_length = read.infer_read_length()  # includes hard clips
    first_operation, first_length = read.cigartuples[0]
    left_hard_clip = first_length if first_operation == pysam.CHARD_CLIP else 0
    trim_5_prime = trim_lengths.get(f"trim_r{get_mate_number(read)}_5", 0)
    trim_3_prime = trim_lengths.get(f"trim_r{get_mate_number(read)}_3", 0)
    masked_5_prime, masked_3_prime = read.get_tag("mk") if read.has_tag("mk") else (0, 0)
    for index, position in read.get_aligned_pairs(matches_only=True):
        if position >= len(reference_sequence) or "CG" not in reference_sequence[max(position - 1, 0) : position + 2]:
            continue
        cycle = sequenced_length - 1 - (left_hard_clip + index) if read.is_reverse else left_hard_clip + index
        index_from_5_prime = len(sequence) - 1 - index if read.is_reverse else index
        is_trimmed = not trim_5_prime <= cycle < sequenced_length - trim_3_prime
        is_masked = not masked_5_prime <= index_from_5_prime < len(sequence) - masked_3_prime
        if not is_trimmed and not is_masked:
            base = sequence[index].replace("=", reference_sequence[position])
            yield BaseCall(position, base, MISSING_QUALITY if qualities is None else qualities[index])


def choose_base(calls):
    """The base with the highest quality; None if two different bases have it."""
    max_quality = max(call.quality for call in calls)
    best_bases = {call.base for call in calls if call.quality == max_quality}
    return best_bases.pop() if len(best_bases) == 1 else None


def count_cytosines(
    path,
    fasta,
    *,
    min_mapq=10,
    min_base_quality=5,
    protocol="wgbs",
    keep_improper=False,
    keep_singletons=False,
    **trim_lengths,
):
    """{(chrom, position): the values of COLUMNS} at the cytosines of CpGs."""
    genome = {record.name: record.sequence.upper() for record in pysam.FastxFile(str(fasta))}
    fragment_calls = defaultdict(list)
    for record_index, read in enumerate(pysam.AlignmentFile(str(path))):
        if is_filtered_out(
            read,
            min_mapq=min_mapq,
            keep_duplicates=protocol != "wgbs",
            keep_improper=keep_improper,
            keep_singletons=keep_singletons,
        ):
            continue
        fragment_id = get_fragment_id(read, record_index)
        is_bottom = is_bottom_strand(read)
        for call in iter_cpg_calls(read, genome[read.reference_name], trim_lengths):
            if call.quality >= min_base_quality:
                fragment_calls[fragment_id, read.reference_name, call.position, is_bottom].append(call)

    counts = defaultdict(lambda: dict.fromkeys(COLUMNS, 0))
    for (_, chrom, position, is_bottom), calls in fragment_calls.items():
        base = choose_base(calls)
        if base is None or base not in "ACGT":
            continue
        reference_base = genome[chrom][position]
        retained_base, converted_base = "GA" if is_bottom else "CT"
        if reference_base != retained_base:  # the cytosine is on the opposite strand
            counts[chrom, position]["opposite_total"] += 1
            if base != reference_base:
                counts[chrom, position]["opposite_variant"] += 1
        elif base in (retained_base, converted_base):
            counts[chrom, position]["total"] += 1
            if base == retained_base:
                counts[chrom, position]["c"] += 1
    return {site: tuple(site_counts.values()) for site, site_counts in counts.items()}
