"""`hydroxa mlml` as a replacement for `dnmtools mlml`."""

from pathlib import Path

import pytest
from helpers import run_hydroxa


def test_mlml_accepts_dnmtools_options_and_writes_its_formats(working_directory):
    Path("bs").write_text("c\t1\t+\tCpG\t0.8\t10\nc\t2\t-\tCHH\t0\t0\nc\t7\t+\tCpG\t0.1\t20\nb\t1\t+\tCpG\t1\t4\n")
    Path("ox").write_text("c\t1\t+\tCpG\t0.5\t10\nc\t2\t-\tCHH\t0.5\t2\nc\t7\t+\tCpG\t0.9\t20\nb\t1\t+\tCpG\t0\t0\n")
    output = run_hydroxa("mlml", "-u", "bs", "-m", "ox", "-t", "1e-8", "-a", "0.05", "-M", "m", "-H", "h").stdout
    assert output.replace("\t", " ").splitlines() == [
        "c 1 + CpG 0.5 0.3 0.2 0",
        "c 2 - CHH NA NA NA NA",
        "c 7 + CpG 0.5 0 0.5 2",
        "b 1 + CpG NA NA NA NA",
    ]
    assert [line.split()[4:] for line in Path("m").read_text().splitlines()] == [
        ["0.5", "20"],
        ["0.5", "2"],
        ["0.5", "40"],
        ["0", "0"],
    ]
    assert [line.split()[4:] for line in Path("h").read_text().splitlines()] == [
        ["0.3", "20"],
        ["0", "0"],
        ["0", "40"],
        ["0", "0"],
    ]


@pytest.mark.parametrize(
    ("bs_contigs", "oxbs_contigs", "expected"),
    [("abc", "ac", "abc"), ("bc", "abc", "abc"), ("cab", "adb", "cadb"), ("ab", "ba", None)],
)
def test_mlml_joins_dnmtools_files_with_missing_contigs(working_directory, bs_contigs, oxbs_contigs, expected):
    for name, contigs, level in (("bs", bs_contigs, 0.8), ("ox", oxbs_contigs, 0.5)):
        Path(name).write_text("".join(f"{contig}\t1\t+\tCpG\t{level}\t10\n" for contig in contigs))
    output = run_hydroxa("mlml", "-u", "bs", "-m", "ox", check=bool(expected)).stdout
    if expected:
        rows = [(cells[0], cells[5]) for cells in map(str.split, output.splitlines())]
        assert rows == [
            (contig, "0.3" if contig in bs_contigs and contig in oxbs_contigs else "NA") for contig in expected
        ]
    else:
        assert "contigs in different orders" in output
