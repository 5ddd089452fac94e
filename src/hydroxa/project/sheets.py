"""Validation of a sheet's rows against its schema. Every sheet is parsed by this module."""

import unicodedata
from itertools import zip_longest
from typing import Any, NamedTuple

from hydroxa.core.errors import ProblemList
from hydroxa.project.schema import Schema, apply_schema, list_violations, parse_number
from hydroxa.project.sheet_files import Line
from hydroxa.project.sheet_header import read_sheet_lines, resolve_columns

MISSING_VALUE_TEXTS = {"", "na", "n/a", "nan", "null", "#n/a"}
ID_COLUMNS = {"sample", "library", "chrom"}  # in these, NA is an id and not a missing value


class SheetRow(NamedTuple):
    location: str  # file and line, for messages
    cells: dict[str, Any]  # by column; a missing value has no entry, unless the schema has a default


def read_sheet(path: str, schema: Schema, problems: ProblemList) -> tuple[list[str], list[SheetRow]]:
    """Read the file and apply `parse_sheet`."""
    return parse_sheet(path, read_sheet_lines(path, schema), schema=schema, problems=problems)


def parse_sheet(
    path: str, lines: list[Line], *, schema: Schema, problems: ProblemList
) -> tuple[list[str], list[SheetRow]]:
    """Return the named columns and the valid rows, and report the invalid rows to `problems`.

    `lines` have stripped text cells, and start with the header. `path` only labels messages.
    """
    (_, header), *data_lines = lines
    columns = resolve_columns(path, header, schema)
    factor_columns = _find_factor_columns(columns, data_lines, schema)
    violation_cache: dict[tuple[str, str], list[str]] = {}  # by (column, text); validation is slow, and cells repeat
    rows = []
    for line_number, texts in data_lines:
        location = f"{path}, line {line_number}"
        if unnamed_texts := [text for column, text in zip_longest(columns, texts) if text and not column]:
            problems.append(f"{location}: '{unnamed_texts[0]}' is in a column that has no name.")
            continue
        text_by_column = {
            column: text
            for column, text in zip(columns, texts, strict=False)
            if _is_allowed_column(column, schema) and not _is_missing_value(column, text, factor_columns)
        }
        cells = apply_schema(text_by_column, schema)
        violations = [f"{column} is empty." for column in schema["required"] if column not in cells]
        for column, text in text_by_column.items():
            if (column, text) not in violation_cache:
                violation_cache[column, text] = _list_cell_violations(
                    column=column, text=text, value=cells[column], schema=schema
                )
            violations += violation_cache[column, text]
        if violations:
            problems.extend(f"{location}: {violation}" for violation in violations)
        else:
            rows.append(SheetRow(location, cells))
    return [column for column in columns if column], rows


def _find_factor_columns(columns: list[str], data_lines: list[Line], schema: Schema) -> set[str]:
    """The covariate columns that have a non-numeric value."""
    return {
        column
        for _, texts in data_lines
        for column, text in zip(columns, texts, strict=False)
        if column not in schema["properties"]
        and text.casefold() not in MISSING_VALUE_TEXTS
        and parse_number(text) is None
    }


def _is_allowed_column(column: str, schema: Schema) -> bool:
    return column in schema["properties"] or schema["additionalProperties"] is not False


def _is_missing_value(column: str, text: str, factor_columns: set[str]) -> bool:
    if column in ID_COLUMNS:
        return not text
    if column in factor_columns and text.casefold() == "null":
        return False  # a level, such as a genotype
    return text.casefold() in MISSING_VALUE_TEXTS


def _list_cell_violations(*, column: str, text: str, value: object, schema: Schema) -> list[str]:
    """`value` is `text` after coercion to the column's type."""
    column_schema = schema["properties"].get(column, {})
    violations = [f"{column}: {violation}" for violation in list_violations(value, column_schema)]
    if column_schema and any(unicodedata.category(character) == "Cc" for character in text):
        violations.append(f"{column} contains a line break or control character.")
    return violations
