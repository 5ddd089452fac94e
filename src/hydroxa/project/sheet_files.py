"""Reading of a sheet's file, which is delimited text or an Excel workbook, into lines of text cells."""

import codecs
import csv
import datetime
import io
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path

lazy import openpyxl

from hydroxa.core.errors import InputError
from hydroxa.io.files import require_file

MAX_SHEET_BYTES = 50_000_000  # of the file, and of a workbook's uncompressed content
MAX_WORKBOOK_COLUMN_COUNT = 2000
ZIP_MAGIC = b"PK\x03\x04"
OLE_MAGIC = b"\xd0\xcf\x11\xe0"

type Line = tuple[int, list[str]]  # (1-based line number, cells)


def read_candidate_tables(path: str) -> Iterator[list[Line]]:
    """Yield one table for each visible worksheet, or for each possible delimiter of a text file.

    Cells are stripped of whitespace. Empty lines and comment lines are omitted.
    """
    require_file(path)
    _check_size(path, Path(path).stat().st_size)
    data = Path(path).read_bytes()
    if data.startswith(OLE_MAGIC):
        raise InputError(f"{path}: is an .xls or encrypted workbook. Save it as .xlsx or CSV.")
    tables = _read_workbook(path, data) if is_workbook(path) else _read_delimited_text(path, data)
    for lines in tables:
        stripped_lines = ((line_number, _strip_cells(cells)) for line_number, cells in lines)
        yield [(line_number, cells) for line_number, cells in stripped_lines if any(cells) and not _is_comment(cells)]


def is_workbook(path: str) -> bool:
    with Path(path).open("rb") as file:
        return file.read(len(ZIP_MAGIC)) == ZIP_MAGIC


def _check_size(path: str, byte_count: int) -> None:
    if byte_count > MAX_SHEET_BYTES:
        raise InputError(f"{path}: a sheet can have at most {MAX_SHEET_BYTES // 10**6} MB.")


def _strip_cells(cells: list[str]) -> list[str]:
    return [cell.replace("\N{NO-BREAK SPACE}", " ").strip() for cell in cells]


def _is_comment(cells: list[str]) -> bool:
    return cells[0] == "#" or cells[0].startswith(("# ", "##"))


def _decode_text(data: bytes) -> str:
    """Excel writes UTF-16 for "Unicode Text", and Windows-1252 for "CSV"."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252")


def _read_delimited_text(path: str, data: bytes) -> Iterator[list[Line]]:
    try:
        text = _decode_text(data)
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8, UTF-16 or Windows-1252 text. Save it as 'CSV UTF-8'.") from None
    delimiters = ["\t", ",", ";"]
    if text.startswith('"'):
        delimiters.append(" ")  # R's write.table separates quoted cells by spaces
    for delimiter in delimiters:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            yield [(reader.line_num, cells) for cells in reader]
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}.") from None


def _read_workbook(path: str, data: bytes) -> list[list[Line]]:
    try:
        _check_size(path, sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            tables = []
            for worksheet in workbook.worksheets:
                if worksheet.sheet_state == "visible":
                    worksheet.reset_dimensions()  # some writers store incorrect dimensions
                    rows = [list(map(_format_cell, row[:MAX_WORKBOOK_COLUMN_COUNT])) for row in worksheet.values]
                    tables.append(list(enumerate(rows, start=1)))
            return tables
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path}: not an .xlsx workbook, or corrupt ({error}).") from None


def _format_cell(value: object) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value)
