"""A sheet's header: locating it in the file, and matching its cells to the schema's columns."""

import re
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches

from hydroxa.core.errors import InputError, ProblemList
from hydroxa.core.names import NameIndex, fold_name
from hydroxa.project.schema import Schema
from hydroxa.project.sheet_files import Line, is_workbook, read_candidate_tables

MIN_MISSPELLING_SIMILARITY = 0.75
MIN_ABBREVIATION_LENGTH = 3
# Common alternative names of schema columns. They are errors, because ignoring one would change the results.
COLUMN_SYNONYMS = {
    **dict.fromkeys(("skip", "ignore", "drop", "omit", "include", "use", "keep"), "exclude"),
    **dict.fromkeys(("stop", "to", "chromend"), "end"),
    **dict.fromkeys(("begin", "from", "pos", "position", "chromstart"), "start"),
    **dict.fromkeys(("filetype", "file_type"), "format"),
}


def read_sheet_lines(path: str, schema: Schema) -> list[Line]:
    """Read the header and the lines after it. The header is the first line with the schema's first required column."""
    key_column = schema["required"][0]
    candidate_tables = []
    matching_tables = []
    for lines in read_candidate_tables(path):
        candidate_tables.append(lines)
        if table := _trim_to_header(lines, key_column):
            matching_tables.append(table)
            if not is_workbook(path):
                break  # the first delimiter that matches is used
    if len(matching_tables) > 1:
        raise InputError(
            f"{path}: {len(matching_tables)} worksheets have a column '{key_column}'. "
            "Hide or delete all but the one to use."
        )
    if matching_tables:
        return matching_tables[0]

    if schema["required"] == [key_column]:  # the row names can serve as the key column
        for lines in candidate_tables:
            if header := _get_row_name_header(lines):
                return _replace_header(lines, [key_column, *header[1:]])
    raise InputError(
        f"{path}: no header line has a column '{key_column}'. Separate columns by tabs, commas or semicolons."
    )


def _trim_to_header(lines: list[Line], key_column: str) -> list[Line] | None:
    """The lines from the first that has `key_column`, without any row names; or None if no line has it."""
    for line_index, (_, cells) in enumerate(lines):
        names = [fold_name(cell).lstrip("#") for cell in cells]
        if key_column in names:
            return _drop_row_names(lines[line_index:], names.index(key_column))
    return None


def _replace_header(lines: list[Line], header: list[str]) -> list[Line]:
    header_line_number, _ = lines[0]
    return [(header_line_number, header), *lines[1:]]


def _get_row_name_header(lines: list[Line]) -> list[str] | None:
    """If the rows start with row names, the header with "" as its first cell; otherwise None.

    Row names are unique and non-empty. R and pandas write an empty header cell for them, or none.
    """
    rows = [cells for _, cells in lines[1:]]
    row_names = {cells[0] for cells in rows if cells[0]}
    if not rows or len(row_names) < len(rows):
        return None
    _, header = lines[0]
    if not header[0]:
        return header
    if all(len(cells) == len(header) + 1 for cells in rows) and any(cells[-1] for cells in rows):
        return ["", *header]
    return None


def _drop_row_names(lines: list[Line], key_index: int) -> list[Line]:
    padded_header = _get_row_name_header(lines)
    if padded_header is None:
        return lines
    _, header = lines[0]
    if len(padded_header) > len(header):
        # The extra cells could instead be an unnamed last column, so row names must be numbers or repeat the key.
        has_row_names = all(cells[0].isdecimal() or cells[0] == cells[key_index + 1] for _, cells in lines[1:])
        if not has_row_names:
            return lines
    return [(line_number, cells[1:]) for line_number, cells in _replace_header(lines, padded_header)]


def resolve_columns(path: str, header: list[str], schema: Schema) -> list[str]:
    """The name of each column: the schema's spelling if the header cell matches a property, or else the cell's text.

    Raises InputError for duplicate, misspelled and missing columns.
    """
    schema_columns = NameIndex(schema["properties"])
    columns = [schema_columns.get(text.lstrip("#").replace(" ", "_")) or text for text in header]
    problems = ProblemList()
    for column, count in Counter(fold_name(column) for column in columns if column).items():
        if count > 1:
            problems.append(f"{path}: the column '{column}' appears {count} times.")
    if schema["additionalProperties"] is False:
        unknown_columns = [column for column in columns if column and column not in schema["properties"]]
        for column in unknown_columns:
            if suggestion := _find_similar_column(column, schema["properties"], columns):
                problems.append(f"{path}: unknown column '{column}'. Did you mean '{suggestion}'? If not, rename it.")
    if not problems:
        missing_columns = [column for column in schema["required"] if column not in columns]
        problems.extend(f"{path}: the column '{column}' is missing." for column in missing_columns)
    problems.raise_if_any()
    return columns


def _find_similar_column(name: str, schema_columns: Iterable[str], sheet_columns: list[str]) -> str | None:
    """The schema column that `name` misspells, or else an absent one of which it is a synonym or an abbreviation."""
    normalized_name = re.sub(r"[\s.-]+", "_", name.casefold())
    column_by_folded = {column.casefold(): column for column in schema_columns}
    if matches := get_close_matches(normalized_name, column_by_folded, n=1, cutoff=MIN_MISSPELLING_SIMILARITY):
        return column_by_folded[matches[0]]
    for folded, column in column_by_folded.items():
        is_synonym = COLUMN_SYNONYMS.get(normalized_name) == folded
        is_abbreviation = len(normalized_name) >= MIN_ABBREVIATION_LENGTH and normalized_name in folded
        if column not in sheet_columns and (is_synonym or is_abbreviation):
            return column
    return None
