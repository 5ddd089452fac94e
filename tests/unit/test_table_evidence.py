"""Validating a count table against its format, and inferring what the format leaves open."""

import gzip
import random

import numpy as np
import pytest
from count_tables import (
    METHYLKIT_HEADER,
    format_bedmethyl,
    import_text,
)
from helpers import REAL_DATA, format_cov, list_cpgs, needs_real_data, to_count_dict
from hypothesis import given
from hypothesis import strategies as st

from hydroxa.core.errors import InputError
from hydroxa.counting.percentages import IntegerPercentDecoder, Rounding


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.methylKit", METHYLKIT_HEADER + "c.8\tc\t8\tF\t200\t0.8\t0.2\n", (160, 200)),
        ("a.methylKit", METHYLKIT_HEADER + "c.8\tc\t8\tF\t200\t0.5\t99.5\n", (1, 200)),
        ("a.cov", "c\t8\t8\t0.79\t79\t21\n", (79, 100)),
        ("a.cov", "chr\tstart\tend\tlevel\tmC\tC\nc\t8\t8\t0.8\t76\t24\n", (76, 100)),
        ("a.cov", "c\t8\t8\tNA\t79\t21\n", (79, 100)),
        ("a.cov", "c;8;8;79,0;79;21\n;;;;;\n \n", (79, 100)),
        ("a.cov", "chr\tstart\tend\tmethylation\tnumCs\tnumTs\nc\t8\t8\t79\t79\t21\n", (79, 100)),
        ("a.cov", '"V1" "V2" "V3" "V4" "V5" "V6"\n"c" 8e+00 8 50 1e+05 1e+05\n', (100_000, 200_000)),
        ("a.bed", format_bedmethyl([(7, "m", 40, 25.0), (7, "a", 40, 2.5), (20, "21839", 40, 5.0)]), (10, 40)),
        ("a.bed", format_bedmethyl([(7, "m,CG,0", 40, 25.0), (20, "m,CHH,0", 40, 5.0)], "\t0" * 7), (10, 40)),
    ],
)
def test_format_variations_give_expected_counts(working_directory, name, text, expected):
    assert to_count_dict(import_text(name, text)) == {("c", 7): expected}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.cov", "c\t8\t8\t79\t79\t100\n", "contradicts .* column 6 is the total"),
        ("a.bedGraph", "c\t7\t8\t79\t21\t79\n", "columns 5 and 6 are swapped"),
        ("a.cov", "chr\tstart\tend\tpct\tmeth\tcoverage\nc\t8\t8\t0\t0\t9\n", "column 6 'coverage'"),
        ("a.tsv", "chrom\tstart\tend\tstrand\tmeth\tunmeth\nc\t7\t8\t+\t2\t8\n", "column 6 'unmeth'"),
        (
            "a.methylKit",
            METHYLKIT_HEADER.replace("freqC\tfreqT", "freqT\tfreqC") + "c.8\tc\t8\tF\t9\t0\t100\n",
            "'freqT'",
        ),
        ("a.bed", "c\t70\t71\t.\t0.8\t+\t3\t12\t14\t1\t30\tC/C\t99\t99\tREF\n", "does not repeat its start"),
        ("a.bed", format_bedmethyl([(7, ".", 20, 0.8), (9, ".", 200, 0.75)]), "levels are fractions"),
        ("a.bed", format_bedmethyl([(7, "h", 40, 5), (7, "m", 40, 25)]), "modification codes h and m"),
        ("a.bed", format_bedmethyl([(7, "a", 40, 5)]), "none of its rows is of 5mC or 5hmC"),
        ("a.cov", "c\t8\t8\t50\t1\t1\nTotal\t8\t8\t50\t1\t1\n", "'Total' in place of a contig"),
        ("a.cov", "c\t8\t8\t50\t1\t1\nTotal\t\t\t\t1\t1\n", "the row 'Total 1 1'"),
        ("a.cov", "c\t8\t8\t50\t1.5\t1.5\n", "fraction where cov format has an integer"),
    ],
)
def test_table_that_contradicts_its_format_raises(working_directory, name, text, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        import_text(name, text)


def test_gembs_truncated_percentages_give_exact_counts(working_directory):
    counts = [(29, 50), (9, 53), (5, 90), (57, 100), (0, 150), (60, 60)]
    rows = [(10 * index, '"s"', total, int(100.0 * (c / total))) for index, (c, total) in enumerate(counts)]
    assert list(to_count_dict(import_text("a.bed", format_bedmethyl(rows, "\tCG\tCG\t30"))).values()) == counts


@given(st.sampled_from([round, int]), st.integers(0, 1000))
def test_integer_percentages_give_exact_counts_below_100_reads(to_integer, seed):
    rng = np.random.default_rng(seed)
    total = rng.integers(1, 100, 300)
    c = rng.integers(0, total + 1)
    percent = np.array([to_integer(100.0 * level) for level in c / total], float)
    assert IntegerPercentDecoder(Rounding.NEAREST).decode_counts(percent, total).tolist() == c.tolist()


@pytest.mark.parametrize("strand_coverage", [(1, 0), (1, 1), (0.5, 0.5)])
def test_spacing_check_accepts_unmethylated_cpg_islands(working_directory, strand_coverage):
    rng = random.Random(1)
    cpgs = list_cpgs("".join(rng.choices("ACGT", (15, 35, 35, 15), k=20_000)))
    positions = [start + offset for start in cpgs for offset in (0, 1) if rng.random() < strand_coverage[offset]]
    assert len(to_count_dict(import_text("a.cov", format_cov(positions, level=0.01)))) == len(positions)


@needs_real_data
@pytest.mark.parametrize("min_depth", [1, 20])
@pytest.mark.parametrize("contexts", [("CG",), ("CG", "CHG", "CHH")])
def test_spacing_check_detects_non_cpg_rows_in_real_plant_table(working_directory, contexts, min_depth):
    with gzip.open(REAL_DATA / "tables/plant.CX_report.txt.gz", "rt") as lines:
        rows = [
            cells
            for cells in map(str.split, lines)
            if cells[5] in contexts and int(cells[3]) + int(cells[4]) >= min_depth
        ]
    text = "".join(f"{chrom}\t{position}\t{position}\tNA\t{c}\t{t}\n" for chrom, position, _, c, t, *_ in rows)
    if len(contexts) == 1:
        assert len(to_count_dict(import_text("a.cov", text))) == len(rows)
    else:
        with pytest.raises(InputError, match="non-CpG cytosines"):
            import_text("a.cov", text)
