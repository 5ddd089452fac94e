"""The counting kernel, on cases computed by hand and on a library that the reference counter has counted."""

import gzip
import random

import pysam
import pytest
from helpers import count_file, to_count_dict, write_fasta, write_reads
from reference_counter import count_cytosines
from simulated_alignments import simulate_library, sort_library

from hydroxa.core.errors import InputError
from hydroxa.counting import alignments
from hydroxa.counting.bam_fields import NAME_OFFSET
from hydroxa.counting.fragments import FragmentCounter
from hydroxa.counting.metadata import COUNT_COLUMNS
from hydroxa.io import bgzf

GENOME = {"chr": "AACGTTACGTTCAGTTACGA"}  # CpGs at 2, 7 and 17


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return simulate_library(tmp_path_factory.mktemp("library"))


def count_reads(directory, reads, **options):
    bam = write_reads(directory / "a.bam", GENOME, reads)
    return count_file(bam, write_fasta(directory / "g.fa", GENOME), **options)


@pytest.mark.parametrize(
    ("file_name", "sort_options"), [("s.bam", []), ("n.bam", ["-n"]), ("s.sam", []), ("s.cram", [])]
)
@pytest.mark.parametrize("thread_count", [1, 3])
def test_counts_are_independent_of_order_and_format(library, tmp_path, file_name, sort_options, thread_count):
    path = sort_library(library, tmp_path / file_name, *sort_options)
    assert (
        to_count_dict(count_file(path, library.fasta, thread_count=thread_count), COUNT_COLUMNS)
        == library.expected_counts
    )
    assert sorted(file.name for file in library.fasta.parent.iterdir()) == ["a.bam", "g.fa"]


def test_spilled_mates_are_paired(library, tmp_path, monkeypatch):
    shuffled_bam = tmp_path / "shuffled.bam"
    with pysam.AlignmentFile(library.bam) as original:
        records = list(original)
        random.Random(1).shuffle(records)
        with pysam.AlignmentFile(shuffled_bam, "wb", template=original) as shuffled:
            for record in records:
                shuffled.write(record)
    counters = []

    def make_small_counter(counts):
        counters.append(FragmentCounter(counts, arena_words=512))
        return counters[-1]

    monkeypatch.setattr(alignments, "FragmentCounter", make_small_counter)
    assert to_count_dict(count_file(shuffled_bam, library.fasta), COUNT_COLUMNS) == library.expected_counts
    assert len(counters[0]._spill_offsets) > 20


@pytest.mark.parametrize("file_format", ["bam", "cram"])
def test_reference_may_be_gzipped_and_soft_masked_with_crlf(library, tmp_path, file_format):
    path = library.bam if file_format == "bam" else sort_library(library, tmp_path / "s.cram")
    fasta = tmp_path / "reference/g.fa.gz"
    fasta.parent.mkdir()
    text = library.fasta.read_bytes().lower().replace(b">chr", b">chr a description").replace(b"\n", b"\r\n")
    fasta.write_bytes(gzip.compress(text))
    assert to_count_dict(count_file(path, fasta), COUNT_COLUMNS) == library.expected_counts
    assert list(fasta.parent.iterdir()) == [fasta]


@pytest.mark.parametrize(
    ("flag", "tags", "position"),
    [
        (0, [], 2),
        (16, [], 3),
        (147, [], 2),
        (163, [], 3),
        (16, [("XG", "CT")], 2),  # Bismark, single-end CTOT
        (83, [("XG", "CT")], 2),  # DRAGEN keeps the flags of a CTOT pair
        (99, [("XG", "GA")], 3),
        (99, [("YD", "r")], 3),  # bwa-meth
        (83, [("YD", "f", "A")], 2),  # BISCUIT
        (0, [("ZS", "-+")], 3),  # BSMAP
        (16, [("ZS", "+-")], 2),
    ],
)
def test_strand_tag_takes_precedence_over_flags(tmp_path, flag, tags, position):
    counts = count_reads(tmp_path, [{"bases": "AACGT", "flag": flag, "tags": tags}])
    assert to_count_dict(counts) == {("chr", position): (1, 1)}


@pytest.mark.parametrize(("c_quality", "t_quality", "expected"), [(30, 20, (1, 1)), (20, 30, (0, 1)), (30, 30, None)])
def test_higher_quality_base_is_counted_where_mates_disagree(tmp_path, c_quality, t_quality, expected):
    reads = [
        {"name": "pair", "flag": 99, "bases": "AACGT", "qualities": [c_quality] * 5},
        {"name": "pair", "flag": 147, "bases": "AATGT", "qualities": [t_quality] * 5},
    ]
    assert to_count_dict(count_reads(tmp_path, reads)).get(("chr", 2)) == expected


def test_long_cigar_is_read_from_cg_tag(tmp_path):
    genome = {"chr": "CGA" * 24_000}
    bam = write_reads(tmp_path / "a.bam", genome, [{"bases": "TGA" * 12_000, "cigar": "1M1D" * 35_999 + "1M"}])
    fasta = write_fasta(tmp_path / "g.fa", genome)
    assert to_count_dict(count_file(bam, fasta), COUNT_COLUMNS) == count_cytosines(bam, fasta) != {}


def test_depth_of_300000_does_not_overflow(tmp_path):
    bam = write_reads(tmp_path / "a.bam", GENOME, [{"bases": "AACGT"}])
    uncompressed = gzip.decompress(bam.read_bytes())
    record = uncompressed[uncompressed.index(b"r0\0") - NAME_OFFSET :]
    bam.write_bytes(bgzf.compress_blocks(uncompressed + record * 299_999) + bgzf.END_OF_FILE)
    assert to_count_dict(count_file(bam, write_fasta(tmp_path / "g.fa", GENOME))) == {("chr", 2): (300_000, 300_000)}


def test_duplicates_are_counted_in_controls_and_in_rrbs(tmp_path):
    reads = [{"bases": GENOME["chr"]}, {"bases": GENOME["chr"], "flag": pysam.FDUP}]
    outside_control = {("chr", 2): (1, 1), ("chr", 17): (1, 1)}
    inside_control = {("chr", 7): (2, 2), ("chr", 11): (2, 2)}  # in any context
    assert to_count_dict(count_reads(tmp_path, reads, controls=[("chr", 5, 14)])) == outside_control | inside_control
    assert set(to_count_dict(count_reads(tmp_path, reads, protocol="rrbs")).values()) == {(2, 2)}


def test_report_has_qc_tallies(tmp_path):
    reads = [
        {"bases": "AACGTTATGTTTAGTTACGA"},
        {"bases": "AACGT", "flag": pysam.FREVERSE, "tags": [("XG", "CT")]},
        {"bases": "AATGT", "qualities": [2] * 5},
        {"bases": "AACGT", "mapq": 0},
        {"bases": "AACGT", "flag": pysam.FDUP},
    ]
    counts = count_reads(tmp_path, reads, trim_r1_3=3)
    report = counts.files[0]
    record_counts = {status: count for status, count in report["records"].items() if count}
    assert record_counts == {"counted": 3, "min_mapq": 1, "duplicate": 1}
    assert report["bases"] == {"counted": 2, "min_base_quality": 1, "trimmed": 2}
    assert report["strands"] == {"OT": 2, "CTOT": 1, "OB": 0, "CTOB": 0}
    mbias_from_5_prime = {cycle: (c, total) for cycle, (c, total) in enumerate(report["mbias"][0][0]) if total}
    assert mbias_from_5_prime == {2: (2, 2), 7: (0, 1), 17: (1, 1)}
    assert counts.non_cpg == [0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"min_mapq": 41}, "min_mapq removed 2"), ({"min_base_quality": 31}, "min_base_quality removed 2")],
)
def test_error_names_filter_that_removes_all_reads(tmp_path, options, message):
    with pytest.raises(InputError, match=f"a.bam.*{message}"):
        count_reads(tmp_path, [{"bases": "AACGT"}] * 2, **options)


@pytest.mark.parametrize(("genome", "message"), [({"1": "ACG"}, "have chr.*has 1"), ({"chr": "ACG"}, "6000.* 3 ")])
def test_wrong_reference_error_describes_both_files(library, tmp_path, genome, message):
    with pytest.raises(InputError, match=f"a.bam.*wrong.fa.*{message}"):
        count_file(library.bam, write_fasta(tmp_path / "wrong.fa", genome))


def test_cram_raises_if_reference_has_different_bases(library, tmp_path):
    cram = sort_library(library, tmp_path / "s.cram")
    with pytest.raises(InputError, match=r"s\.cram.*with this reference"):
        count_file(cram, write_fasta(tmp_path / "wrong.fa", {"chr": "ACGT" * 1500}))
