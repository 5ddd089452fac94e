"""Importing other tools' count tables."""

import gzip
import random
from pathlib import Path

import pytest
from count_tables import (
    EXPECTED_COUNTS,
    FORMATS,
    ROWS,
    import_tables,
    write_table,
)
from helpers import REAL_DATA, count_file, make_source, needs_real_data, to_count_dict

from hydroxa.core.errors import InputError
from hydroxa.counting.library import count_library
from hydroxa.counting.reference import index_reference


@pytest.mark.parametrize("has_reference", [False, True])
@pytest.mark.parametrize("name", FORMATS)
def test_all_formats_give_equal_counts(working_directory, name, has_reference):
    rows = random.Random(name).sample(ROWS, len(ROWS))
    assert list(to_count_dict(import_tables(write_table(name, rows), has_reference=has_reference)).items()) == list(
        EXPECTED_COUNTS.items()
    )
    Path(f"{name}.gz").write_bytes(
        gzip.compress(b"\xef\xbb\xbf" + Path(name).read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    )
    assert to_count_dict(import_tables(f"{name}.gz", has_reference=has_reference)) == EXPECTED_COUNTS


def test_count_library_inverts_tables_and_sums_lanes(working_directory):
    assert to_count_dict(import_tables(write_table("a.tsv"), inverted=True))["chr2", 2] == (4, 7)
    lanes = write_table("a.tsv", ROWS[:2]), write_table("a.bismark.cov", ROWS[1:])
    expected = EXPECTED_COUNTS | {("chr2", 3): (0, 8)}
    assert to_count_dict(import_tables(*lanes)) == expected
    assert to_count_dict(import_tables(*lanes, has_reference=True)) == expected


@pytest.mark.parametrize("has_reference", [False, True])
@pytest.mark.parametrize("controls", [[], [("chr2", 10, 12)]])
def test_non_cpg_rows_are_kept_only_in_control_regions(working_directory, has_reference, controls):
    name = write_table("a.CpG_report.txt")
    Path(name).write_text(Path(name).read_text() + "chr2\t12\t+\t1\t49\tCHG\tCAG\n")
    counts = import_tables(name, has_reference=has_reference, controls=controls)
    if controls:
        assert to_count_dict(counts) == EXPECTED_COUNTS | {("chr2", 11): (1, 50)}
        assert counts.non_cpg == [0, 0]
    else:
        assert to_count_dict(counts) == EXPECTED_COUNTS
        assert counts.non_cpg == [1, 50]


@pytest.mark.parametrize(
    ("name", "text", "has_reference", "message"),
    [
        ("a.bedGraph", "track type=bedGraph\nchr2\t2\t3\t50\n", False, r"percentages but no counts.*\.cov\.gz"),
        ("a.bedGraph", "chr2\t3\t3\t50\t1\t1\n", False, "does not fit methyldackel format"),
        ("a.cov", "chr2\t2\t3\t50\t1\t1\nchr2\t7\t8\t50\t1\t1\n", True, "only 0 of 2 rows lie on a CpG.*count from 1"),
        ("a.cov", "chr2\t2\t3\t50\t1\t1\nchr2\t3\t4\t50\t1\t1\n", False, "Set `format` to methyldackel"),
        ("a.cov", "2\t3\t3\t50\t1\t1\n", True, "the table has 2, .* The reference has chr2"),
        ("a.cov", "chr2\t3\t3\t50\t1\t1\n" * 2, False, "two rows for the cytosine at chr2:3"),
        ("a.cov", "chr2\t3\t3\t50\t1\t1\n" * 2, True, "two rows for the cytosine at chr2:3"),
        ("a.cov", "chr2\t3\t3\t50\t1\t1\nchr2\t4\t4\t5", False, "truncated"),
        ("a.cov", "chr2\t3\t3\t50\t-1\t1\n", False, "at chr2 3 has counts out of range"),
        ("a.cov", "chr2\t9999999999\t9999999999\t50\t1\t1\n", False, "out of range"),
        ("a.cov", "", False, "empty"),
        ("a.meth", "chr2\t2\t+\tCpG\t50\t4\n", False, "level out of range"),
        ("a.cov.gz", "chr2\t3\t3\t50\t1\t1\n", False, "not gzip"),
    ],
)
def test_invalid_table_raises_with_path_and_cause(working_directory, name, text, has_reference, message):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        import_tables(name, has_reference=has_reference)


def test_truncated_gzip_table_raises(working_directory):
    text = "".join(f"c\t{position}\t{position}\t0\t1\t1\n" for position in range(1, 200_000))
    Path("a.cov.gz").write_bytes(gzip.compress(text.encode())[:-4000])
    with pytest.raises(InputError, match=r"a\.cov\.gz: truncated"):
        import_tables("a.cov.gz")


@needs_real_data
def test_bismark_coverage_file_equals_bam_counts():
    directory = REAL_DATA / "alignments/bismark"
    table = count_library(
        [make_source(directory / "se.bismark.cov.gz", "cov")], index_reference(directory / "reference.fa.gz")
    )
    assert to_count_dict(table) == to_count_dict(
        count_file(directory / "se.bam", directory / "reference.fa.gz", min_mapq=0, min_base_quality=0)
    )
