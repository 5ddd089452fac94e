"""`hydroxa count` and `hydroxa run` on simulated alignments: their output, errors and QC flags."""

import re
from pathlib import Path

import numpy as np
import pysam
import pytest
from helpers import (
    REAL_DATA,
    list_cpgs,
    make_genome,
    needs_real_data,
    read_tsv,
    run_hydroxa,
    write_fasta,
    write_project_files,
    write_reads,
)
from simulated_alignments import (
    BISULFITE_MOLECULES,
    GENOME,
    LIBRARY_CPG_STARTS,
    SEQUENCE,
    TAPS_MOLECULES,
    UNCONVERTED_MOLECULES,
    compute_expected_counts,
    make_directional_reads,
    make_misoriented_reads,
    make_pairs,
    simulate_library,
    simulate_molecules,
    sort_library,
)

from hydroxa.counting.headers import CRAM_END_OF_FILE
from hydroxa.io import bgzf

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return simulate_library(tmp_path_factory.mktemp("library"))


def run_count(reads, *options):
    bam = write_reads("a.bam", GENOME, reads)
    return run_hydroxa("count", bam, "--reference", write_fasta("g.fa", GENOME), "-o", "out.tsv", *options, check=False)


def read_counts(path="out.tsv"):
    return {(row.chrom, row.start): (row.c, row.total) for row in read_tsv(path).itertuples()}


def write_project(assay="BS", **config):
    """A project in the working directory, with one library: a.bam, aligned to g.fa."""
    write_project_files(Path.cwd(), ["sample,assay,path", f"s,{assay},a.bam"], reference="g.fa", **config)


def run_qc(reads, *, assay="BS", genome=GENOME, **config):
    """The rows of qc.tsv, by flag."""
    write_reads("a.bam", genome, reads)
    write_fasta("g.fa", genome)
    write_project(assay, **config)
    run_hydroxa("run", "results/qc.tsv")
    return {row.flag: row for row in read_tsv("results/qc.tsv").itertuples()}


def test_count_writes_one_row_for_each_strand(library):
    run_hydroxa("count", library.bam, "--reference", library.fasta, "-o", "out.tsv.gz")
    table = read_tsv("out.tsv.gz")
    assert list(table) == ["chrom", "start", "end", "strand", "c", "total"]
    expected = {site: (c, total) for site, (c, total, _, _) in library.expected_counts.items() if total}
    assert read_counts("out.tsv.gz") == expected
    assert (table.strand == np.where(table.start.isin(LIBRARY_CPG_STARTS), "+", "-")).all()


def drop_last_block(data):
    """Also drops the end-of-file marker."""
    return data[: data.rindex(bgzf.HEADER, 0, -100)]


CORRUPTIONS = {
    "truncated": lambda data: data[: len(data) // 2],
    "truncated at a block boundary": drop_last_block,
    "bit flip": lambda data: data[:9000] + bytes([data[9000] ^ 1]) + data[9001:],
    "truncated, with an end-of-file marker": lambda data: drop_last_block(data) + bgzf.END_OF_FILE,
    "truncated CRAM": lambda data: data[: -len(CRAM_END_OF_FILE)],
}


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_count_reports_corrupt_file_in_one_line_and_keeps_existing_output(library, tmp_path, corruption):
    intact_path = sort_library(library, tmp_path / "s.cram") if "CRAM" in corruption else library.bam
    directory = tmp_path / "run"
    directory.mkdir()
    (directory / "bad.bam").write_bytes(CORRUPTIONS[corruption](intact_path.read_bytes()))
    (directory / "out.tsv").write_text("existing")
    result = run_hydroxa("count", "bad.bam", "--reference", library.fasta, "-o", "out.tsv", cwd=directory, check=False)
    assert result.returncode == 1
    assert re.fullmatch(r"hydroxa: error: bad.bam: truncated.*\n", result.stdout)
    assert sorted(file.name for file in directory.iterdir()) == ["bad.bam", "out.tsv"]
    assert (directory / "out.tsv").read_text() == "existing"


def make_reads_as_sequenced(molecules):
    """Reads whose SEQ is reverse-complemented if they are aligned in reverse, contrary to the SAM specification."""
    reads = make_directional_reads(molecules)
    for read in reads:
        if read["flag"] & pysam.FREVERSE:
            read["bases"] = read["bases"][::-1].translate(str.maketrans("ACGT", "TGCA"))
    return reads


@pytest.mark.parametrize(
    ("reads", "message"),
    [
        pytest.param(make_misoriented_reads(BISULFITE_MOLECULES, stride=1), "contradict the strand", id="PBAT"),
        pytest.param(
            make_misoriented_reads(BISULFITE_MOLECULES, stride=10), "contradict the strand", id="10% complementary"
        ),
        pytest.param(
            make_misoriented_reads(TAPS_MOLECULES, stride=2), "counted on the wrong strand", id="non-directional TAPS"
        ),
        pytest.param(make_reads_as_sequenced(BISULFITE_MOLECULES), "contradict the strand", id="SEQ as sequenced"),
        pytest.param(make_directional_reads(UNCONVERTED_MOLECULES), "its reads are unconverted", id="unconverted"),
    ],
)
def test_count_rejects_untagged_reads_with_wrong_strand_or_no_conversion(reads, message):
    result = run_count(reads)
    assert result.returncode == 1
    assert re.match(f"hydroxa: error: a.bam: .*{message}", result.stdout)
    assert not Path("out.tsv").exists()


@pytest.mark.parametrize("cpg_retention", [0.25, 0.97])  # TAPS, and CAPS at 3% 5hmC
def test_count_accepts_taps_like_reads(cpg_retention):
    molecules = simulate_molecules(1000, cpg_retention=cpg_retention, non_cpg_retention=1)
    assert run_count(make_directional_reads(molecules)).returncode == 0
    assert read_counts() == compute_expected_counts(molecules)


def test_count_does_not_mistake_variants_for_wrong_strand():
    bases = list(SEQUENCE)
    for position in list_cpgs(SEQUENCE)[::12]:
        bases[position] = "T"
    molecules = simulate_molecules(600, cpg_retention=0.25, non_cpg_retention=1, sequence="".join(bases))
    assert run_count(make_directional_reads(molecules)).returncode == 0


@needs_real_data
@pytest.mark.parametrize("options", [[], ["--assay", "BS"], ["--assay", "TAPS"]], ids=["no assay", "BS", "TAPS"])
def test_count_rejects_real_nanopore_reads(options):
    bam = REAL_DATA / "alignments/nanopore_plant/reads.bam"
    fasta = bam.with_name("reference.fa")
    result = run_hydroxa("count", bam, "--reference", fasta, "-o", "out.tsv", *options, check=False)
    assert result.returncode == 1
    assert "its reads are unconverted" in result.stdout


@pytest.mark.parametrize(
    ("molecules", "wrong_assay", "message", "correct_assay", "expected_level"),
    [
        (TAPS_MOLECULES, "oxBS", "oxBS converts them", "TAPS", 0.75),
        (BISULFITE_MOLECULES, "TAPS", "looks like a bisulfite", "BS", 0.3),
    ],
)
def test_run_rejects_wrong_assay_and_keeps_counts(molecules, wrong_assay, message, correct_assay, expected_level):
    write_reads("a.bam", GENOME, make_directional_reads(molecules))
    write_fasta("g.fa", GENOME)
    write_project(wrong_assay)
    assert re.search(f"hydroxa: error: a.bam: .*{message}", run_hydroxa("run", check=False).stdout)
    Path("a.bam").unlink()
    assert message in run_hydroxa("check", check=False).stdout
    assert message in run_hydroxa("run", check=False).stdout
    write_project(correct_assay)
    run_hydroxa("run", "results/levels/s.tsv.gz")
    assert read_tsv("results/levels/s.tsv.gz").level_mod.mean() == pytest.approx(expected_level, abs=0.05)


def test_unpaired_mates_are_tallied_and_flagged():
    reads = make_pairs(BISULFITE_MOLECULES, get_name=lambda index, mate: f"{'ab'[mate - 1]}{index}x")
    assert "unpaired mates: 600 " in run_count(reads).stdout
    assert "100% of reads" in run_qc(reads)["unpaired_mates"].detail


def test_unconverted_reads_are_measured_flagged_and_filtered():
    converted_molecules = simulate_molecules(380)
    reads = make_directional_reads(converted_molecules + UNCONVERTED_MOLECULES[:20])
    assert "5.0% of reads are unconverted" in run_count(reads).stdout
    assert "5.0% of reads" in run_qc(reads)["unconverted_reads"].detail
    assert "min_conversion_efficiency 20" in run_count(reads, "--min-conversion-efficiency", "0.9").stdout
    assert read_counts() == compute_expected_counts(converted_molecules)


def test_conversion_filter_exempts_modified_control(programs):
    unmodified_molecules = simulate_molecules(200, cpg_retention=0) + UNCONVERTED_MOLECULES[:50]
    reads = [
        *make_directional_reads(BISULFITE_MOLECULES),
        *make_directional_reads(UNCONVERTED_MOLECULES, contig=1),
        *make_directional_reads(unmodified_molecules, contig=2),
    ]
    run_qc(
        reads,
        genome=GENOME | {"modified": SEQUENCE, "unmodified": SEQUENCE},
        files={"controls.csv": "chrom,state\nmodified,5mC\nunmodified,C\n"},
        controls="controls.csv",
        counting={"min_conversion_efficiency": 0.9},
    )
    calibration = read_tsv("results/calibration.tsv").iloc[0]
    assert calibration.reads_5mC > 4000
    assert calibration.readout_5mC > 0.99
    assert calibration.readout_C < 0.005


def test_half_converted_amplicon_in_large_genome_is_flagged():
    amplicon = SEQUENCE[:300]
    genome = {"chr1": amplicon + make_genome(100_000, 2) * 110}
    molecules = simulate_molecules(cpg_retention=0.7, non_cpg_retention=0.5, sequence=amplicon)
    flags = run_qc(make_directional_reads(molecules), genome=genome, counting={"protocol": "amplicon"})
    assert flags["non_cpg_signal"].severity == "fail"
    assert float(flags["non_cpg_signal"].detail.partition("%")[0]) == pytest.approx(50, abs=3)


@pytest.mark.parametrize(("control_retention", "is_flagged"), [(0.004, False), (0.12, True)])
def test_non_cpg_signal_is_flagged_only_if_control_is_unconverted(programs, control_retention, is_flagged):
    genomic_molecules = simulate_molecules(600, cpg_retention=0.8, non_cpg_retention=0.12)
    control_molecules = simulate_molecules(600, cpg_retention=control_retention, non_cpg_retention=control_retention)
    flags = run_qc(
        make_directional_reads(genomic_molecules) + make_directional_reads(control_molecules, contig=1),
        genome=GENOME | {"lambda": SEQUENCE},
        files={"controls.csv": "chrom,state\nlambda,C\n"},
        controls="controls.csv",
    )
    assert ("non_cpg_signal" in flags) == is_flagged


def test_untreated_library_listed_as_taps_is_flagged():
    assert run_qc(make_directional_reads(UNCONVERTED_MOLECULES), assay="TAPS")["no_conversion"].severity == "fail"


def test_control_contig_may_be_only_in_control_reference(programs):
    control_molecules = simulate_molecules(50, cpg_retention=0)
    reads = make_directional_reads(BISULFITE_MOLECULES) + make_directional_reads(control_molecules, contig=1)
    write_reads("a.bam", GENOME | {"lambda": SEQUENCE}, reads)
    write_fasta("g.fa", GENOME)
    write_project(
        files={"controls.csv": "chrom,state\nlambda,C\n"},
        controls="controls.csv",
        control_reference=write_fasta("l.fa", {"lambda": SEQUENCE}),
    )
    assert "No problems found" in run_hydroxa("check").stdout
    run_hydroxa("run", "results/levels/s.tsv.gz")
    assert read_tsv("results/calibration.tsv").source_C.tolist() == ["controls"]
    expected_total = sum(total for _, total in compute_expected_counts(BISULFITE_MOLECULES).values())
    assert read_tsv("results/levels/s.tsv.gz").BS_total.sum() == expected_total
