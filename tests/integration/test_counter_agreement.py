"""The counting kernel against the reference counter and MethylDackel, on generated and real alignments."""

import gzip

import numpy as np
import pysam
import pytest
from helpers import REAL_DATA, count_file, needs_real_data, to_count_dict, write_fasta, write_reads
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_counter import count_cytosines

from hydroxa.counting.metadata import COUNT_COLUMNS

GENOME = {"one": "ttCGaCGcgTAcGGCCGAATcgCGnnCGTACGACGGCGTTAC" * 8, "two": "GCGATCGCGCGTTACGC"}
STRAND_TAGS = [
    *(("XG", value, "Z") for value in ("CT", "GA")),
    *(("YD", value, value_type) for value in "fru" for value_type in "ZA"),
    *(("ZS", value, "Z") for value in ("++", "+-", "-+", "--")),
    ("XG", 67, "i"),  # other aligners use these names for numbers
    ("ZS", 45, "C"),
    ("XG", "GA_CCGT_GA", "Z"),  # BS-Seeker2 stores the reference sequence
    ("XG", "C", "Z"),
]
OTHER_TAGS = [
    *(("NH", value) for value in (1, 2, 256, -3)),
    ("MD", "XGZGA" * 5),
    ("XF", 0.5),
    ("XB", [1, 2, 300]),
    *(("XO", value) for value in ("+FW", "-FR", 1)),
    *(("mk", value) for value in ([3, 0], [1, 300], [0, 4])),
]
FILTERED_FLAGS = [pysam.FUNMAP, pysam.FMUNMAP, pysam.FSECONDARY, pysam.FQCFAIL, pysam.FDUP, pysam.FSUPPLEMENTARY]
# The flags of a fragment's records: a proper pair (twice), an improper pair, a single-end read, and each mate alone.
FRAGMENT_FLAGS = [(67, 131), (67, 131), (65, 129), (0,), (67,), (131,)]
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "protocol": st.just("rrbs"),
        "keep_improper": st.booleans(),
        "keep_singletons": st.booleans(),
        "min_mapq": st.just(0),
        **{f"trim_r{mate}_{end}": st.integers(0, 5) for mate in (1, 2) for end in (3, 5)},
    },
)


@st.composite
def generate_read(draw, name, flag, read_group):
    inner_operation = st.tuples(st.integers(1, 14), st.sampled_from("MMMM=XIDN"))
    operations = [(draw(st.integers(1, 20)), "M"), *draw(st.lists(inner_operation, max_size=4))]
    for clip in "SH":
        operations = [(draw(st.integers(0, 3)), clip), *operations, (draw(st.integers(0, 3)), clip)]
    length = sum(size for size, operation in operations if operation in "MIS=X")
    contig = draw(st.sampled_from([0, 0, 0, 1]))
    tags = draw(st.lists(st.sampled_from(STRAND_TAGS + OTHER_TAGS), max_size=3, unique_by=lambda tag: tag[0]))
    flag |= draw(st.sampled_from([0, pysam.FREVERSE])) | draw(st.sampled_from([0] * 12 + FILTERED_FLAGS))
    start = draw(st.integers(0, 16))
    if contig == 0 and draw(st.booleans()):
        start += 240  # near a boundary between the lookup's buckets
    return {
        "name": name,
        "flag": flag,
        "contig": contig,
        "start": start,
        "mapq": draw(st.sampled_from([60, 60, 255, 10, 9])),
        "cigar": "".join(f"{size}{operation}" for size, operation in operations if size),
        "bases": draw(st.text("CCTTGGAAN=", min_size=length, max_size=length)),
        "qualities": draw(st.none() | st.lists(st.sampled_from([4, 5, 30, 31]), min_size=length, max_size=length)),
        "tags": [*tags, ("RG", read_group)],
    }


@st.composite
def generate_reads(draw):
    reads = []
    for fragment_index in range(draw(st.integers(1, 10))):
        name = "n" * draw(st.sampled_from([1, 6, 7, 15])) + str(fragment_index // 2)
        has_suffix = draw(st.booleans())
        for flag in draw(st.sampled_from(FRAGMENT_FLAGS)):
            mate_number = 2 if flag & pysam.FREAD2 else 1
            read_name = f"{name}/{mate_number}" if has_suffix else name
            reads.append(draw(generate_read(read_name, flag, read_group="ab"[fragment_index % 2])))
    return draw(st.permutations(reads))


@settings(max_examples=250)
@given(generate_reads(), OPTIONS)
def test_kernel_matches_reference_counter(tmp_path, reads, options):
    passing_read = {"bases": "AAAAAATTCGACGCGTAAAAAA", "cigar": "6S10M6S"}  # so that no filter removes all reads
    bam = write_reads(tmp_path / "a.bam", GENOME, [*reads, passing_read])
    fasta = write_fasta(tmp_path / "g.fa", GENOME)
    assert to_count_dict(count_file(bam, fasta, **options), COUNT_COLUMNS) == count_cytosines(bam, fasta, **options)


def read_methyldackel_counts(path):
    """{(chrom, position): (c, total)}."""
    with gzip.open(path, "rt") as lines:
        rows = [line.split() for line in lines if not line.startswith("track")]
    return {(chrom, int(start)): (int(c), int(c) + int(t)) for chrom, start, _, _, c, t in rows}


@needs_real_data
@pytest.mark.parametrize("name", ["bismark/pe", "bismark/se", "bismark/pe_pbat", "bismark/pe_nondir", "bwameth/pe"])
def test_real_alignments_match_reference_counter_and_methyldackel(name):
    bam = REAL_DATA / f"alignments/{name}.bam"
    fasta = bam.with_name("reference.fa.gz")
    counts = to_count_dict(count_file(bam, fasta), COUNT_COLUMNS)
    assert counts == count_cytosines(bam, fasta)
    expected = read_methyldackel_counts(bam.with_suffix(".methyldackel.bedGraph.gz"))
    actual = {site: (c, total) for site, (c, total, _, _) in counts.items() if total}
    agreement = np.mean([actual.get(site) == expected.get(site) for site in actual | expected])
    assert agreement >= (0.994 if "bwameth" in name else 1)
