"""A small set of counts, with functions that write and import it in each table format."""

from pathlib import Path
from typing import NamedTuple

from helpers import make_source, write_fasta

from hydroxa.counting.library import count_library
from hydroxa.counting.reference import index_reference
from hydroxa.project.formats import resolve_format

GENOME = {"chr2": "AACGTTACGTTCAGTTACGA", "chr10": "TTCGAA"}
METHYLKIT_HEADER = "chrBase\tchr\tbase\tstrand\tcoverage\tfreqC\tfreqT\n"


class Row(NamedTuple):
    chrom: str
    start: int  # 0-based
    strand: str
    c: int
    total: int

    @property
    def end(self):
        """Also the 1-based position."""
        return self.start + 1

    @property
    def t(self):
        return self.total - self.c

    @property
    def percent(self):
        return 100 * self.c / self.total


ROWS = [
    Row("chr2", 2, "+", 3, 7),
    Row("chr2", 3, "-", 0, 4),
    Row("chr2", 8, "-", 9, 9),
    Row("chr2", 17, "+", 1, 3),
    Row("chr10", 2, "+", 20, 61),
]
EXPECTED_COUNTS = {(row.chrom, row.start): (row.c, row.total) for row in ROWS}


def make_methylkit_cells(row):
    strand = "R" if row.strand == "-" else "F"
    levels = f"{row.percent:6.2f}", f"{100 - row.percent:6.2f}"
    return f"{row.chrom}.{row.end}", row.chrom, row.end, strand, row.total, *levels


def make_dnmtools_cells(row):
    context = "CpGx" if row.start == 2 else "CpG"
    return row.chrom, row.start, row.strand, context, f"{row.c / row.total:.6g}", row.total


def make_bedmethyl_cells(row):
    bed_cells = row.chrom, row.start, row.end, ".", row.total, row.strand, row.start, row.end, "0,255,0"
    return *bed_cells, row.total, round(row.percent)


# For each file name, the header and the function that gives a row's cells.
FORMATS = {
    "a.bismark.cov": ("", lambda row: (row.chrom, row.end, row.end, row.percent, row.c, row.t)),
    "a.zero.cov": ("", lambda row: (row.chrom, row.start, row.end, row.percent, row.c, row.t)),
    "a.CpG_report.txt": ("", lambda row: (row.chrom, row.end, row.strand, row.c, row.t, "CG", "CGT")),
    "a_CpG.bedGraph": (
        'track type="bedGraph" description="a"\n',
        lambda row: (row.chrom, row.start, row.end, int(row.percent), row.c, row.t),
    ),
    "a_CpG.methylKit": (METHYLKIT_HEADER, make_methylkit_cells),
    "a.meth": ("#DNMTOOLS 1.4\n#chr2 20\n#\n", make_dnmtools_cells),
    "a.bed": ("", make_bedmethyl_cells),
    "a.tsv": (
        "chrom\tstart\tend\tstrand\tc\ttotal\n",
        lambda row: (row.chrom, row.start, row.end, row.strand, row.c, row.total),
    ),
}


def write_table(name, rows=ROWS):
    header, make_cells = FORMATS[name]
    Path(name).write_text(header + "".join("\t".join(map(str, make_cells(row))) + "\n" for row in rows))
    return name


def format_bedmethyl(rows, extra_cells=""):
    """Rows are (start, name, total, percent)."""
    return "".join(
        f"c\t{start}\t{start + 1}\t{name}\t{total}\t+\t{start}\t{start + 1}\t0,0,0\t{total}\t{percent}{extra_cells}\n"
        for start, name, total, percent in rows
    )


def import_tables(*names, has_reference=False, controls=(), **options):
    """The counts of a library that has each file as a lane."""
    cytosines = index_reference(write_fasta("g.fa", GENOME), controls) if has_reference else None
    sources = [make_source(name, resolve_format(name), **options) for name in names]
    return count_library(sources, cytosines, controls=controls, has_reference=has_reference)


def import_text(name, text):
    Path(name).write_text(text)
    return import_tables(name)
