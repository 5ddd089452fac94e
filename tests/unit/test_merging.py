"""Reading stored counts, and merging them into matrices of sites x libraries."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from count_tables import (
    EXPECTED_COUNTS,
    GENOME,
    ROWS,
    import_tables,
    write_table,
)
from helpers import (
    ROOT,
    count_file,
    write_fasta,
    write_reads,
)

from hydroxa.core.coordinates import get_contig_indices, get_starts, to_keys
from hydroxa.core.errors import InputError
from hydroxa.counting.catalog import read_summary
from hydroxa.counting.masks import prepare_mask
from hydroxa.counting.merging import CountMerger
from hydroxa.counting.store import StoredCounts, store_counts
from hydroxa.io.parquet import ParquetFormat


def merge_libraries(*libraries, samples=None, mask=None, **rules):
    """{(chrom, start): [c, total] of each library}. By default, each library is its own sample."""
    paths = [f"{index}.parquet" for index in range(len(libraries))]
    for path, counts in zip(paths, libraries, strict=True):
        store_counts(path, counts, controls=[])
    prepared_mask = None
    if mask:
        prepared_mask = "mask.parquet"
        prepare_mask(mask, prepared_mask)
    rules = {"strands": "merged", "controls": [], "check_variants": True} | rules
    merger = CountMerger(paths, samples=samples or paths, rules=rules, mask_path=prepared_mask)
    return {
        (merger.contigs[get_contig_indices(key)], get_starts(key)): np.column_stack([c, total]).tolist()
        for sites in merger.iter_blocks()
        for key, c, total in zip(sites.key.tolist(), sites.c, sites.total, strict=True)
    }


def test_merger_sums_strands_only_with_reference(working_directory):
    write_table("a.tsv")
    summed = {("chr2", 2): [[3, 11]], ("chr2", 7): [[9, 9]], ("chr2", 17): [[1, 3]], ("chr10", 2): [[20, 61]]}
    assert merge_libraries(import_tables("a.tsv", has_reference=True)) == summed
    by_strand = {key: [list(value)] for key, value in EXPECTED_COUNTS.items()}
    assert merge_libraries(import_tables("a.tsv", has_reference=True), strands="separate") == by_strand
    assert merge_libraries(import_tables("a.tsv")) == by_strand


def test_merger_accepts_mixed_row_widths_only_with_reference(working_directory):
    Path("m.bedGraph").write_text("chr2\t2\t4\t50\t5\t5\n")
    names = "m.bedGraph", write_table("a.tsv", ROWS[:2])
    assert merge_libraries(*(import_tables(name, has_reference=True) for name in names)) == {
        ("chr2", 2): [[5, 10], [3, 11]]
    }
    with pytest.raises(InputError, match=r"m\.bedGraph has merged CpGs and a\.tsv has single"):
        merge_libraries(*map(import_tables, names))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.bed", "track name=x\nchr2\t3\t4\nchr2 16 17\nchrZ\t0\t9\n"),
        ("m.vcf.gz", "##fileformat=VCFv4.2\n#CHROM\nchr2\t4\t.\tG\tA\nchr2\t16\t.\tTA\tT\n"),
    ],
)
def test_merger_removes_cpgs_that_overlap_mask_or_controls(working_directory, name, text):
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
    sites = merge_libraries(
        import_tables(write_table("a.tsv"), has_reference=True), mask=name, controls=[("chr10", 0, 6)]
    )
    assert list(sites) == [("chr2", 7), ("chr2", 17)]


def test_merger_raises_on_mask_with_other_contig_names(working_directory):
    Path("m.bed").write_text("2\t3\t4\n")
    with pytest.raises(InputError, match=r"m\.bed: names 2, but the genome has chr2"):
        merge_libraries(import_tables(write_table("a.tsv")), mask="m.bed")


@pytest.mark.parametrize(
    ("variant_read_count", "check_variants", "is_masked"), [(5, True, True), (1, True, False), (5, False, False)]
)
def test_merger_zeroes_variant_site_in_all_libraries_of_sample(
    working_directory, variant_read_count, check_variants, is_masked
):
    def count_reads(*, variant_count, reference_count):
        top_reads = [{"bases": "AATGT"}] * 4
        bottom_reads = [
            {"bases": bases, "flag": 16} for bases in ["AATGT"] * variant_count + ["AACGT"] * reference_count
        ]
        bam = write_reads(f"{variant_count}.bam", GENOME, top_reads + bottom_reads)
        return count_file(bam, write_fasta("g.fa", GENOME))

    counts = merge_libraries(
        count_reads(variant_count=variant_read_count, reference_count=10 - variant_read_count),
        count_reads(variant_count=0, reference_count=2),
        count_reads(variant_count=0, reference_count=2),
        samples=["a", "a", "b"],
        check_variants=check_variants,
    )
    assert counts["chr2", 2] == ([[0, 0], [0, 0], [2, 6]] if is_masked else [[10, 14], [2, 6], [2, 6]])


def test_stored_counts_reads_format_version_1():
    store = StoredCounts(ROOT / "tests/data/counts-format-1.parquet")
    columns = store.read(0, 2**40, ["strand", "c", "total"])
    assert {name: column.tolist() for name, column in columns.items()} == {
        "key": [int(to_keys(list(GENOME).index(row.chrom), row.start)) for row in ROWS],
        "strand": [1 if row.strand == "+" else -1 for row in ROWS],
        "c": [row.c for row in ROWS],
        "total": [row.total for row in ROWS],
    }


def test_catalog_key_of_format_version_1_is_stable():
    assert read_summary(ROOT / "tests/data/counts-format-1.parquet")["key"] == "816124970af5c5f2"


@pytest.mark.parametrize("read_counts", [StoredCounts, read_summary])
def test_newer_format_version_raises_with_upgrade_advice(working_directory, read_counts):
    ParquetFormat("counts", version=2).write("a.parquet", [{"c": np.zeros(1, np.uint32)}], {})
    with pytest.raises(InputError, match=r"a\.parquet: has counts format version 2; expected 1\. Upgrade Hydroxa"):
        read_counts("a.parquet")
