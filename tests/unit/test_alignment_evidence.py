"""Aligners' conventions for strands, mates and masks, and the evidence in a read's bases."""

import random
from pathlib import Path

import pysam
import pytest
from helpers import REAL_DATA, count_file, list_cpgs, needs_real_data, to_count_dict, write_fasta, write_reads
from simulated_alignments import (
    BISULFITE_MOLECULES,
    GENOME,
    SEQUENCE,
    TAPS_MOLECULES,
    UNCONVERTED_MOLECULES,
    Molecule,
    compute_expected_counts,
    make_directional_reads,
    make_misoriented_reads,
    make_pairs,
)

from hydroxa.core.assays import ASSAYS
from hydroxa.core.errors import InputError
from hydroxa.counting.consistency import check_stored_library
from hydroxa.counting.evidence import get_unconverted_fraction
from hydroxa.counting.store import StoredCounts, store_counts

pytestmark = pytest.mark.usefixtures("working_directory")

# Each aligner's tags for a read, given whether it is of the bottom strand and whether it is aligned in reverse.
ALIGNER_TAGS = {
    "BS-Seeker2": lambda bottom, reverse: [
        ("XO", "-FW" if bottom else "+FW"),
        ("XG", "GA_ACGT_TC" if reverse else "CA_ACGT_TC"),
    ],
    "abismal": lambda bottom, reverse: [("CV", "A" if bottom else "T", "A")],
    "abismal, CV as sequenced": lambda bottom, reverse: [("CV", "A" if bottom != reverse else "T", "A")],
    "GEM3": lambda bottom, reverse: [("XB", "G" if bottom else "C", "A")],
    "segemehl": lambda bottom, reverse: [("XB", "F2/GA" if bottom else "F2/CT"), ("YZ", "0")],
    "HISAT-3N": lambda bottom, reverse: [("YZ", "-" if bottom else "+", "A"), ("XO", 0), ("XG", 0)],
    "Novoalign": lambda bottom, reverse: [("ZB", "GA" if bottom else "CT"), ("ZS", "R")],
}
NAMING_SCHEMES = {
    "slash": lambda index, mate: f"x{index}/{mate}",
    "dot": lambda index, mate: f"SRR1.{index}.{mate}",
    "R1": lambda index, mate: f"x{index}_R{mate}",
    "underscore": lambda index, mate: f"x{index}_{mate}",
    "numbered fragments": lambda index, mate: f"x{index // 2}.{1 + index % 2}",
    "reused": lambda index, mate: f"x{index % 3}",
}


def count_reads(reads, **options):
    return count_file(write_reads("a.bam", GENOME, reads), write_fasta("g.fa", GENOME), **options)


@pytest.mark.parametrize("aligner", ALIGNER_TAGS)
def test_non_directional_reads_get_strand_from_aligner_tag(aligner):
    reads = []
    for index, (start, is_bottom, bases) in enumerate(BISULFITE_MOLECULES):
        is_reverse = index % 2 == 1
        tags = ALIGNER_TAGS[aligner](is_bottom, is_reverse)
        reads.append({"start": start, "bases": bases, "flag": pysam.FREVERSE if is_reverse else 0, "tags": tags})
    assert to_count_dict(count_reads(reads)) == compute_expected_counts(BISULFITE_MOLECULES)


def test_wrong_strand_raises_before_end_of_file():
    bam = write_reads(Path("a.bam"), GENOME, make_misoriented_reads(BISULFITE_MOLECULES, stride=1) * 200)
    data = bam.read_bytes()
    bam.write_bytes(data[:-1000] + bytes(100) + data[-900:])  # reading this far would raise a different error
    with pytest.raises(InputError, match="contradict the strand"):
        count_file(bam, write_fasta("g.fa", GENOME))


@needs_real_data
@pytest.mark.parametrize("name", ["oxbs/pe", "bwameth/pe", "bismark/pe_pbat", "bismark/pe_nondir", "bismark/se"])
def test_real_bisulfite_reads_are_accepted(name):
    bam = REAL_DATA / f"alignments/{name}.bam"
    counts = count_file(bam, bam.with_name("reference.fa.gz"))
    store_counts("stored.parquet", counts, controls=[])
    check_stored_library(StoredCounts("stored.parquet"), {"assay": "BS", "ideal": ASSAYS["BS"].ideal})
    assert get_unconverted_fraction(counts.files[0]["evidence"]) < 0.001


@pytest.mark.parametrize("naming_scheme", NAMING_SCHEMES)
def test_mates_are_paired_under_each_naming_scheme(naming_scheme):
    counts = count_reads(make_pairs(BISULFITE_MOLECULES, NAMING_SCHEMES[naming_scheme]))
    assert to_count_dict(counts) == compute_expected_counts(BISULFITE_MOLECULES)
    assert counts.files[0]["unpaired_mates"] == 0


def test_read_groups_may_reuse_names():
    bases = SEQUENCE[100:170]
    molecules = [Molecule(100, False, bases), Molecule(100, False, bases.replace("C", "T"))] * 10
    reads = make_pairs(
        molecules, get_name=lambda index, mate: str(index // 2), get_tags=lambda index: [("RG", "ab"[index % 2])]
    )
    random.Random(1).shuffle(reads)
    assert to_count_dict(count_reads(reads)) == compute_expected_counts(molecules) != {}


@pytest.mark.parametrize(("flag", "mask"), [(0, [0, 25]), (pysam.FREVERSE, [25, 0])])
def test_bases_masked_by_bismark_are_not_counted(flag, mask):
    unmasked_parts = [
        molecule._replace(bases=molecule.bases[:45]) for molecule in TAPS_MOLECULES if not molecule.is_bottom
    ]
    reads = [
        {"start": start, "bases": bases + "T" * 25, "flag": flag, "tags": [("XG", "CT"), ("mk", mask)]}
        for start, _, bases in unmasked_parts
    ]
    assert to_count_dict(count_reads(reads)) == compute_expected_counts(unmasked_parts)


def test_sampled_evidence_represents_whole_file():
    reads = make_directional_reads(BISULFITE_MOLECULES * 90 + UNCONVERTED_MOLECULES * 10)
    assert get_unconverted_fraction(count_reads(reads).files[0]["evidence"]) == pytest.approx(0.1, abs=0.005)


@pytest.mark.parametrize(("options", "total"), [({}, 1), ({"keep_improper": True}, 3), ({"keep_singletons": True}, 5)])
def test_singletons_and_improper_pairs_have_separate_options(options, total):
    start = list_cpgs(SEQUENCE)[0]
    improper_flag = pysam.FPAIRED | pysam.FREAD1
    singleton_flag = improper_flag | pysam.FMUNMAP
    reads = [{"start": start, "bases": "CG", "flag": flag} for flag in [0] + [improper_flag] * 2 + [singleton_flag] * 4]
    assert to_count_dict(count_reads(reads, **options)) == {("chr1", start): (total, total)}
