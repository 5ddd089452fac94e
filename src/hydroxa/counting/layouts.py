"""The column layouts of count table formats, and the check of a file's first lines against them."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import IO, NamedTuple, cast

from isal import igzip, isal_zlib

from hydroxa.core.errors import InputError
from hydroxa.counting.percentages import FRACTION_SCALE, PERCENT_SCALE
from hydroxa.io.files import HashingReader, require_file
from hydroxa.project.schema import parse_number

READ_BUFFER_BYTES = 1 << 20
MAX_LINE_BYTES = 10_000
MAX_HEADER_LINE_COUNT = 2_000_000  # dnmtools lists every contig
MAX_TITLE_LINE_COUNT = 3  # header lines that are not comments
COMMENT_PREFIXES = ("#", "track", "browser")
DELIMITERS = "\t;, "  # in order of precedence


class Layout(NamedTuple):
    """The column index of each field. Counts are given as `c` and `t`, or as `total` with `c` or with `level`."""

    columns: Mapping[str, int]
    origin: int  # the `start` of a contig's first base
    level_scale: int = PERCENT_SCALE  # the `level` at which all reads show C
    redundant_columns: Mapping[str, int] = frozendict()  # implied by the others, and read only to verify the format


LAYOUTS = {
    "cov": Layout({"chrom": 0, "start": 1, "end": 2, "c": 4, "t": 5}, origin=1, redundant_columns={"percent": 3}),
    "cytosine_report": Layout({"chrom": 0, "start": 1, "strand": 2, "c": 3, "t": 4, "context": 5}, origin=1),
    "methyldackel": Layout(
        {"chrom": 0, "start": 1, "end": 2, "c": 4, "t": 5}, origin=0, redundant_columns={"percent": 3}
    ),
    "methylkit": Layout({"chrom": 1, "start": 2, "strand": 3, "total": 4, "level": 5, "t_level": 6}, origin=1),
    "dnmtools": Layout(
        {"chrom": 0, "start": 1, "strand": 2, "context": 3, "level": 4, "total": 5},
        origin=0,
        level_scale=FRACTION_SCALE,
    ),
    "bedmethyl": Layout(
        {"chrom": 0, "start": 1, "end": 2, "name": 3, "strand": 5, "total": 9, "level": 10},
        origin=0,
        redundant_columns={"thick_start": 6},
    ),
    "hydroxa": Layout({"chrom": 0, "start": 1, "end": 2, "strand": 3, "c": 4, "total": 5}, origin=0),
}

# The lower-case column names that imply each field. The first pattern that matches applies.
HEADER_PATTERN_BY_FIELD = {
    "t_level": r"freq_?t|(perc|pct|freq|frac|%).*un(meth|mod)|un(meth|mod).*(perc|pct|freq|frac|%)",
    "level": r"perc|pct|freq|frac|ratio|level|beta|%",
    "t": r"(un|no[nt]?[ _.-]?)(meth|mod)|^(num|n|count)?_?[tu]s?$",
    "c": r"meth|mod|^(num|n|count)?_?(cs?|m|mc|x)$",
    "total": r"total|cov|depth|^(n|reads)$",
}
# Ambiguous names: one that implies the key is also accepted for these fields.
COMPATIBLE_FIELDS = {"c": ("level", "t"), "t": ("t_level",)}
FIELD_DESCRIPTIONS = {
    "t_level": "a level",
    "level": "a level",
    "t": "unmethylated reads",
    "c": "methylated reads",
    "total": "the total read count",
}


class Dialect(NamedTuple):
    header_line_count: int
    delimiter: str
    column_count: int


@contextmanager
def open_table(path: str) -> Iterator[tuple[IO[bytes], HashingReader]]:
    """The decompressed stream, and the underlying file."""
    require_file(path)
    with HashingReader(path) as file, io.BufferedReader(file, READ_BUFFER_BYTES) as buffered:
        try:
            stream = igzip.open(buffered) if path.lower().endswith("gz") else buffered
            yield cast(IO[bytes], stream), file
        except (EOFError, igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
            raise InputError(f"{path}: truncated, corrupt or not gzip ({error}).") from None


def split_cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip('" ') for cell in line.strip().split(delimiter)]


def detect_dialect(path: str, table_format: str) -> Dialect:
    """Finds the first data row. Raises InputError if that row or the header does not match `table_format`."""
    with open_table(path) as (stream, _):
        title_line_count = 0
        previous_text = ""
        lines = iter(lambda: stream.readline(MAX_LINE_BYTES), b"")
        for line_index, line in enumerate(islice(lines, MAX_HEADER_LINE_COUNT)):
            text = line.decode("utf-8-sig", "replace").strip()
            if not text:
                continue
            if not text.startswith(COMMENT_PREFIXES):
                delimiter = next((character for character in DELIMITERS if character in text), "\t")
                cells = split_cells(text, delimiter)
                if _is_data_row(cells, LAYOUTS[table_format]):
                    _check_column_count(path, table_format, len(cells))
                    column_names = split_cells(previous_text.lstrip("#"), delimiter)
                    if len(column_names) == len(cells):
                        _check_header(path, table_format, column_names)
                    return Dialect(header_line_count=line_index, delimiter=delimiter, column_count=len(cells))
                title_line_count += 1
                if title_line_count > MAX_TITLE_LINE_COUNT:
                    break
            previous_text = text
    raise InputError(f"{path}: has no rows in {table_format} format. If it has another format, set `format`.")


def _is_data_row(cells: list[str], layout: Layout) -> bool:
    start_index = layout.columns["start"]
    has_position = start_index < len(cells) and parse_number(cells[start_index]) is not None
    # The second condition keeps a malformed first row from being skipped as a title.
    return has_position or len([cell for cell in cells if cell.isdecimal()]) > 2


def _infer_field(column_name: str) -> str | None:
    patterns = HEADER_PATTERN_BY_FIELD.items()
    return next((field for field, pattern in patterns if re.search(pattern, column_name.lower())), None)


def _check_header(path: str, table_format: str, column_names: list[str]) -> None:
    for expected_field, index in LAYOUTS[table_format].columns.items():
        if expected_field not in HEADER_PATTERN_BY_FIELD:
            continue
        field = _infer_field(column_names[index])
        if field is None:
            # Any .tsv file is assumed to be in hydroxa format, which has no redundant column to verify.
            is_accepted = table_format != "hydroxa"
        else:
            is_accepted = expected_field == field or expected_field in COMPATIBLE_FIELDS.get(field, ())
        if not is_accepted:
            raise InputError(
                f"{path}: its header names column {index + 1} '{column_names[index]}', where {table_format} format "
                f"has {FIELD_DESCRIPTIONS[expected_field]}. If it has another format, set `format`, or convert it to "
                "a supported one."
            )


def _check_column_count(path: str, table_format: str, column_count: int) -> None:
    if column_count == 4 and table_format in ("methyldackel", "cov", "bedmethyl"):
        raise InputError(
            f"{path}: has percentages but no counts. Use Bismark's .cov.gz file, or the bedGraph that "
            "`MethylDackel extract` writes without --fraction, --counts or --logit."
        )
    if column_count <= max(LAYOUTS[table_format].columns.values()):
        raise InputError(
            f"{path}: its {column_count} columns are too few for {table_format} format. "
            "If it has another format, set `format`."
        )
