"""The sample sheet."""

from dataclasses import dataclass

from hydroxa.core.errors import ProblemList
from hydroxa.project.schema import load_schema
from hydroxa.project.sheet_files import Line
from hydroxa.project.sheet_header import read_sheet_lines
from hydroxa.project.sheets import SheetRow, parse_sheet

MAX_SAMPLE_COUNT = 10_000


@dataclass(frozen=True)
class SampleSheet:
    path: str
    columns: list[str]  # without `sample`
    rows: dict[str, SheetRow]  # by sample id


def read_samples(path: str) -> SampleSheet:
    return parse_samples(path, read_sheet_lines(path, load_schema("samples")))


def parse_samples(path: str, lines: list[Line]) -> SampleSheet:
    """Validate `lines`, which have stripped text cells and start with the header. `path` only labels messages."""
    problems = ProblemList()
    columns, rows = parse_sheet(path, lines, schema=load_schema("samples"), problems=problems)
    row_by_sample: dict[str, SheetRow] = {}
    for row in rows:
        sample = row.cells["sample"]
        if sample in row_by_sample:
            problems.append(f"{row.location}: sample '{sample}' is already at {row_by_sample[sample].location}.")
        else:
            row_by_sample[sample] = row
    if not problems and not 0 < len(rows) <= MAX_SAMPLE_COUNT:
        problems.append(f"{path}: has {len(rows):,} samples; expected 1 to {MAX_SAMPLE_COUNT:,}.")
    problems.raise_if_any()
    return SampleSheet(path, [column for column in columns if column != "sample"], row_by_sample)
