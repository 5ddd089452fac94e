"""Parses the `libraries` argument of `CountMatrix.from_arrays`, by the rules of the library sheet."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from hydroxa.core.arguments import ArgumentError, format_cell, format_frame_cells, report_as_argument, require_type
from hydroxa.core.arrays import FloatArray
from hydroxa.core.assays import STATES, Assay, find_assay, merge_assays
from hydroxa.core.errors import ProblemList, suggest_value
from hydroxa.core.libraries import (
    LibraryMetadata,
    LibraryNamer,
    add_known_readouts,
    make_library_metadata,
    sort_libraries,
)
from hydroxa.core.names import BOOLEAN_BY_TEXT, NameIndex, fold_name

REQUIRED_COLUMNS = ("sample", "assay")
READOUT_COLUMNS = tuple(f"readout_{state}" for state in STATES)
COLUMNS = (*REQUIRED_COLUMNS, "library", "exclude", "inverted", *READOUT_COLUMNS)


class Lane(NamedTuple):
    column: int  # of `c` and `total`
    is_inverted: bool  # `c` counts T


class LibraryFrame(NamedTuple):
    row_count: int
    row_labels: list[list[str]]  # each way to name the rows: by library, by sample and by the frame's index
    libraries: list[LibraryMetadata]  # sorted, without those that are excluded
    lanes: list[list[Lane]]  # by library
    known_readouts: FloatArray  # libraries x states; NaN where none is given


def parse_library_frame(frame: pd.DataFrame, custom_assays: Mapping[str, Mapping[str, Any]]) -> LibraryFrame:
    assays = _parse_assays(custom_assays)
    rows = _read_rows(frame)
    namer = LibraryNamer()
    row_names = []
    libraries: dict[str, LibraryMetadata] = {}
    lanes: dict[str, list[Lane]] = defaultdict(list)
    known_readouts: dict[str, dict[str, float]] = defaultdict(dict)
    with report_as_argument("libraries"):
        for index, cells in enumerate(rows):
            location = f"libraries, row {index}"
            if empty := [column for column in REQUIRED_COLUMNS if column not in cells]:
                raise ArgumentError(f"{location}: {empty[0]} is missing.")
            assay = find_assay(cells["assay"], assays, location)
            name = cells.get("library") or namer.generate_name(cells["sample"], assay)
            row_names.append(name)
            if _parse_flag(cells, "exclude", location):
                continue
            library = make_library_metadata(name, sample=cells["sample"], assay=assay, assays=assays)
            if libraries.setdefault(name, library) != library:
                raise ArgumentError(f"{location}: the lanes of library '{name}' differ in sample or assay.")
            lanes[name].append(Lane(index, _parse_flag(cells, "inverted", location)))
            values = {column: _parse_readout(cells, column, location) for column in READOUT_COLUMNS if column in cells}
            add_known_readouts(known_readouts[name], values, library=library, location=location)
    if not libraries:
        raise ArgumentError("libraries: has no library that is not excluded.")
    _require_distinct_samples(library["sample"] for library in libraries.values())
    ordered = sort_libraries(libraries.values(), assays)
    names = [library["library"] for library in ordered]
    return LibraryFrame(
        row_count=len(rows),
        row_labels=[row_names, [cells["sample"] for cells in rows], [*map(format_cell, frame.index)]],
        libraries=ordered,
        lanes=[lanes[name] for name in names],
        known_readouts=np.array([[known_readouts[name].get(state, np.nan) for state in STATES] for name in names]),
    )


def _require_distinct_samples(samples: Iterable[str]) -> None:
    sample_by_folded: dict[str, str] = {}
    for sample in samples:
        if (other := sample_by_folded.setdefault(fold_name(sample), sample)) != sample:
            raise ArgumentError(
                f"libraries: the samples '{other}' and '{sample}' differ only in letter case or spacing. "
                "Spell them identically if they are one sample, or else rename one."
            )


def _parse_assays(definitions: Mapping[str, Mapping[str, Any]]) -> dict[str, Assay]:
    require_type(
        "assays",
        definitions,
        expected_type=Mapping,
        description="a dict from names to dicts with `ideal` and optionally `tied`",
    )
    custom_assays = {}
    for name, definition in definitions.items():
        has_valid_keys = (
            isinstance(definition, Mapping) and "ideal" in definition and set(definition) <= set(Assay._fields)
        )
        ideal = np.ravel(definition["ideal"]).tolist() if has_valid_keys else []
        if len(ideal) != len(STATES) or set(ideal) != {0, 1} or definition.get("tied", False) not in (True, False):
            raise ArgumentError(f"assays.{name}: expected a dict such as {{'ideal': [0, 1, 0], 'tied': False}}.")
        custom_assays[name] = Assay(tuple(map(int, ideal)), bool(definition.get("tied", False)))
    problems = ProblemList()
    assays = merge_assays(custom_assays, problems)
    with report_as_argument("assays"):
        problems.raise_if_any()
    return assays


def _read_rows(frame: pd.DataFrame) -> list[dict[str, str]]:
    """Each row's non-empty cells in the known columns. Other columns, such as counting options, are ignored."""
    header, *rows = format_frame_cells("libraries", frame)
    known_columns = NameIndex(COLUMNS)
    columns = [known_columns.get(name.replace(" ", "_")) for name in header]
    for name, column in zip(header, columns, strict=True):
        if column is None and name.casefold().startswith(("readout", "exclu", "invert")):
            raise ArgumentError(f"libraries: unknown column '{name}'. {suggest_value(name, COLUMNS)}")
        if column and columns.count(column) > 1:
            raise ArgumentError(f"libraries: has the column '{column}' more than once.")
    if absent := [column for column in REQUIRED_COLUMNS if column not in columns]:
        raise ArgumentError(f"libraries: the column '{absent[0]}' is missing.")
    return [{column: text for column, text in zip(columns, row, strict=True) if column and text} for row in rows]


def _parse_flag(cells: Mapping[str, str], column: str, location: str) -> bool:
    text = cells.get(column, "false").casefold()
    if text not in BOOLEAN_BY_TEXT:
        raise ArgumentError(f"{location}: {column} is '{cells[column]}'; expected true or false.")
    return BOOLEAN_BY_TEXT[text]


def _parse_readout(cells: Mapping[str, str], column: str, location: str) -> float:
    readout = float(pd.to_numeric(cells[column], errors="coerce"))
    if not 0 <= readout <= 1:
        raise ArgumentError(f"{location}: {column} is '{cells[column]}'; expected a number from 0 to 1.")
    return float(cells[column])  # pandas's parser is not exact in the last digit
