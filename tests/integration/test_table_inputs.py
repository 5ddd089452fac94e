"""Commands on count tables that contradict their assay, the genome or each other."""

import gzip
import random
from pathlib import Path

import pytest
from count_tables import (
    format_bedmethyl,
    import_text,
)
from helpers import (
    format_cov,
    list_cpgs,
    make_genome,
    read_tsv,
    run_hydroxa,
    write_fasta,
    write_project_files,
)

from hydroxa.core.errors import InputError

SEQUENCE = make_genome()
CPGS = list_cpgs(SEQUENCE)
BOTH_STRANDS = sorted({position + offset for position in CPGS for offset in (0, 1)})


def test_mlml_accepts_5hmc_table_only_for_5hmc_assay(working_directory):
    Path("a.bed").write_text(format_bedmethyl([(7, "h", 40, 5)]))
    assert "modification code h" in run_hydroxa("mlml", "--bs", "a.bed", check=False).stdout
    assert "\t2\t40\tNA\t0.05\t" in run_hydroxa("mlml", "--tab", "a.bed").stdout


def test_taps_table_requires_inverted_and_is_exported_as_modified(working_directory):
    files = {"a.cov": "chr1\t8\t8\t80\t8\t2\n"}
    write_project_files(working_directory, ["sample,assay,path", "s,TAPS,a.cov"], files=files)
    assert "`inverted` must be stated" in run_hydroxa("check", check=False).stdout
    for inverted, level, exported in (("yes", 0.8, "80\t8\t2"), ("no", 0.2, "20\t2\t8")):
        write_project_files(working_directory, ["sample,assay,path,inverted", f"s,TAPS,a.cov,{inverted}"])
        run_hydroxa("run", "results/levels/s.tsv.gz", "results/export/s.TAPS.cov.gz")
        assert read_tsv("results/levels/s.tsv.gz").level_mod.tolist() == [level]
        assert (
            gzip.decompress(Path("results/export/s.TAPS.cov.gz").read_bytes()).decode() == f"chr1\t8\t8\t{exported}\n"
        )


def run_mlml(bs_text, oxbs_text):
    Path("bs.cov").write_text(bs_text)
    Path("ox.cov").write_text(oxbs_text)
    return run_hydroxa("mlml", "--bs", "bs.cov", "--oxbs", "ox.cov", "-o", "out.tsv", check=False)


# The positions of the BS table, the text of the oxBS table, and the expected message.
MISALIGNED_TABLES = {
    "contig names": (BOTH_STRANDS, format_cov(BOTH_STRANDS, 2, "1"), "names a contig 1, and bs.cov names it chr1"),
    "other contigs": (BOTH_STRANDS, format_cov(BOTH_STRANDS, 2, "NC_000001.11"), "share no more sites than chance"),
    "another assembly": (
        BOTH_STRANDS,
        format_cov(list_cpgs(make_genome(seed=2)), 2),
        "share no more sites than chance",
    ),
    "off by one": (BOTH_STRANDS, format_cov([position + 1 for position in BOTH_STRANDS], 2), "shifted by one base"),
    "merged, off by one": (CPGS, format_cov([position - 1 for position in CPGS], 2), "shifted by one base"),
    "merged and per strand": (BOTH_STRANDS, format_cov(CPGS, 2), "ox.cov has one row for a CpG"),
    "a copy": (CPGS, format_cov(CPGS), "identical counts"),
}


@pytest.mark.parametrize("case", MISALIGNED_TABLES)
def test_mlml_fails_on_misaligned_tables(working_directory, case):
    bs_positions, oxbs_text, message = MISALIGNED_TABLES[case]
    process = run_mlml(format_cov(bs_positions), oxbs_text)
    assert process.returncode == 1
    assert message in process.stdout


def test_libraries_of_one_assay_may_partition_genome_but_must_align(working_directory):
    files = {
        "a.cov": format_cov(CPGS),
        "b.cov": format_cov(CPGS, 2, "chr2"),
        "c.cov": format_cov([position - 1 for position in CPGS], 3),
    }
    write_project_files(working_directory, ["sample,assay,path", "s,BS,a.cov", "s,BS,b.cov"], files=files)
    run_hydroxa("run", "results/levels/s.tsv.gz")
    write_project_files(working_directory, ["sample,assay,path", "s,BS,a.cov", "s,BS,c.cov"])
    assert "shifted by one base" in run_hydroxa("run", check=False).stdout


@pytest.mark.parametrize("coverage", [0.1, 0.5])
def test_mlml_joins_sparse_tables_of_one_genome(working_directory, coverage):
    rng = random.Random(1)
    cytosines = sorted({position + offset for position in list_cpgs(make_genome(100_000)) for offset in (0, 1)})
    bs_positions = [position for position in cytosines if rng.random() < coverage]
    oxbs_positions = [position for position in cytosines if rng.random() < coverage]
    assert run_mlml(format_cov(bs_positions), format_cov(oxbs_positions, 2)).returncode == 0
    assert read_tsv("out.tsv").start.tolist() == sorted({*bs_positions, *oxbs_positions})


@pytest.mark.parametrize(("name", "message"), [("bs.sym", "has merged CpGs"), ("bs.counts", "has one row for a CpG")])
def test_separate_strands_fails_on_merged_cpgs(working_directory, name, message):
    files = {
        name: "".join(f"chr1\t{position}\t+\tCpG\t0.5\t20\n" for position in CPGS),
        "ox.cov": format_cov(BOTH_STRANDS),
    }
    libraries = ["sample,assay,path", f"s,BS,{name}", "s,oxBS,ox.cov"]
    write_project_files(
        working_directory, libraries, files=files, reference=write_fasta("g.fa", {"chr1": SEQUENCE}), strands="separate"
    )
    assert f"{name} {message}" in run_hydroxa("run", check=False).stdout


def test_non_cpg_rows_raise_without_reference_and_are_reported_with_one(working_directory):
    non_cpg_positions = [
        position for position, base in enumerate(SEQUENCE) if base in "CG" and position not in BOTH_STRANDS
    ]
    text = format_cov(BOTH_STRANDS) + format_cov(non_cpg_positions, level=0.01)
    with pytest.raises(InputError, match=r"non-CpG cytosines.*Give a `reference`"):
        import_text("a.cov", text)
    write_project_files(
        working_directory, ["sample,assay,path", "s,BS,a.cov"], reference=write_fasta("g.fa", {"chr1": SEQUENCE})
    )
    run_hydroxa("run", "results/qc.tsv")
    assert read_tsv("results/levels/s.tsv.gz").start.tolist() == CPGS
    assert read_tsv("results/qc.tsv").detail.tolist() == [
        f"a.cov: left out {len(non_cpg_positions)} rows that are not at a CpG."
    ]


@pytest.mark.parametrize(
    ("name", "config"), [("NC_012920.1", {}), ("plastid", {"contigs": {"mitochondrial": "plastid"}})]
)
def test_genome_wide_levels_exclude_mitochondrion(working_directory, name, config):
    files = {"a.cov": f"c\t8\t8\t80\t8\t2\n{name}\t8\t8\t0\t0\t900\n"}
    write_project_files(working_directory, ["sample,assay,path", "s,BS,a.cov"], files=files, **config)
    run_hydroxa("run", "results/samples.tsv")
    assert read_tsv("results/samples.tsv").level_mod.tolist() == [0.8]
