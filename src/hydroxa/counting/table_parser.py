"""Parses the text of a count table into blocks of typed columns."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.csv

from hydroxa.core.arrays import BoolArray
from hydroxa.core.coordinates import is_contig_name
from hydroxa.core.errors import InputError
from hydroxa.core.tables import CategoricalColumn, Columns, select_rows
from hydroxa.counting.layouts import LAYOUTS, MAX_LINE_BYTES, detect_dialect, open_table, split_cells
from hydroxa.io.arrow import from_arrow
from hydroxa.project.schema import parse_number

REDUNDANCY_CHECK_INTERVAL = 16  # in blocks; a wrong format is detectable in any block
# All other fields are integers.
TEXT_FIELDS = ("chrom", "strand", "context", "name", "percent", "thick_start")
FLOAT_FIELDS = ("level", "t_level")
MAX_EXACT_FLOAT_INTEGER = 2**53 - 1
BLANK_ROW_PATTERN = re.compile(rb"^[ \t;,]+\r?$", re.MULTILINE)
MAX_QUOTED_ROW_LENGTH = 80


@dataclass(frozen=True)
class ParsedBlock:
    """Consecutive rows of the table at `path`, as columns keyed by the field names of its layout."""

    path: str
    text: dict[str, CategoricalColumn]
    numeric: Columns

    def select_rows(self, is_selected: BoolArray) -> Self:
        text = {name: CategoricalColumn(codes[is_selected], values) for name, (codes, values) in self.text.items()}
        return type(self)(self.path, text, select_rows(self.numeric, is_selected))

    def require_rows(self, is_valid: BoolArray, problem: str) -> None:
        """Raises InputError for the first row that is not valid."""
        if not is_valid.all():
            raise self.make_row_error(int(is_valid.argmin()), problem)

    def make_row_error(self, row: int, problem: str) -> InputError:
        chrom = self.text["chrom"]
        position = f"{chrom.values[chrom.codes[row]]} {self.numeric['start'][row]}"
        return InputError(f"{self.path}: the row at {position} {problem}")


class TableParser:
    """Parses one file in blocks of about `block_bytes`. `sha256` is set after the last block."""

    def __init__(self, path: str, table_format: str, block_bytes: int) -> None:
        self.dialect = detect_dialect(path, table_format)
        self.sha256 = ""
        self._path = path
        self._format = table_format
        self._layout = LAYOUTS[table_format]
        self._block_bytes = block_bytes

    def iter_blocks(self) -> Iterator[ParsedBlock]:
        """The layout's redundant columns are parsed only at intervals, and in a last block that is not full."""
        all_columns = {**self._layout.columns, **self._layout.redundant_columns}
        with open_table(self._path) as (stream, file):
            for _ in range(self.dialect.header_line_count):
                stream.readline(MAX_LINE_BYTES)
            block_index = 0
            while data := stream.read(self._block_bytes) + stream.readline(MAX_LINE_BYTES):
                checks_redundancy = block_index % REDUNDANCY_CHECK_INTERVAL == 0 or len(data) < self._block_bytes
                if data.strip(b" \t;,\r\n"):
                    yield self._parse_block(data, all_columns if checks_redundancy else self._layout.columns)
                block_index += 1
            self.sha256 = file.get_sha256()

    def _parse_block(self, data: bytes, columns: Mapping[str, int]) -> ParsedBlock:
        try:
            block = self._parse_csv(data, columns, integer_type=pa.int64())
        except pa.ArrowException:
            block = self._parse_leniently(data, columns)
        for chrom in block.text["chrom"].values:
            if not is_contig_name(chrom):
                raise InputError(
                    f"{self._path}: has a row with '{chrom}' in place of a contig's name. Delete that row."
                )
        return block

    def _parse_leniently(self, data: bytes, columns: Mapping[str, int]) -> ParsedBlock:
        """The slow path: spreadsheets leave blank rows, and R writes 100000 as 1e+05."""
        try:
            block = self._parse_csv(BLANK_ROW_PATTERN.sub(b"", data), columns, integer_type=pa.float64())
        except pa.ArrowException as error:
            cause = self._describe_malformed_row(data) or error
            raise InputError(f"{self._path}: truncated, or not in {self._format} format: {cause}") from None
        for field, values in block.numeric.items():
            if field not in FLOAT_FIELDS:
                is_integer = (values == np.rint(values)) & (np.abs(values) <= MAX_EXACT_FLOAT_INTEGER)
                block.require_rows(is_integer, f"has a fraction where {self._format} format has an integer.")
                block.numeric[field] = values.astype(np.int64)
        return block

    def _parse_csv(self, data: bytes, columns: Mapping[str, int], integer_type: pa.DataType) -> ParsedBlock:
        def get_type(field: str) -> pa.DataType:
            if field in TEXT_FIELDS:
                return pa.dictionary(pa.int32(), pa.string())
            return pa.float64() if field in FLOAT_FIELDS else integer_type

        types = {f"f{index}": get_type(field) for field, index in columns.items()}  # Arrow's generated column names
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, autogenerate_column_names=True),
            pyarrow.csv.ParseOptions(delimiter=self.dialect.delimiter),
            pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[]),
        )
        block = ParsedBlock(self._path, text={}, numeric={})
        for field, chunks in zip(columns, table.combine_chunks().columns, strict=True):
            column = chunks.chunk(0)
            if field in TEXT_FIELDS:
                values = [value.strip() for value in column.dictionary.to_pylist()]
                block.text[field] = CategoricalColumn(from_arrow(column.indices), values)
            else:
                block.numeric[field] = from_arrow(column)
        return block

    def _describe_malformed_row(self, data: bytes) -> str | None:
        numeric_indices = [index for field, index in self._layout.columns.items() if field not in TEXT_FIELDS]
        for line in filter(str.strip, data.decode(errors="replace").splitlines()):
            cells = split_cells(line, self.dialect.delimiter)
            if len(cells) <= max(numeric_indices) or any(
                parse_number(cells[index]) is None for index in numeric_indices
            ):
                quoted_row = " ".join(line.split())[:MAX_QUOTED_ROW_LENGTH]
                return (
                    f"the row '{quoted_row}' does not have a position and counts. Delete it, or set `format`. "
                    "From R, write no row names."
                )
        return None
