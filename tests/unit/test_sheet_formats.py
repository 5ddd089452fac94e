"""A sheet has the same content in every format that spreadsheets, R and pandas save."""

import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from example_projects import (
    CONTRAST,
    GROUPS,
    LIBRARY_SHEET,
    SAMPLE_SHEET,
    compute_weights,
    load_checked_project,
    load_sheets,
    write_cohort,
)

from hydroxa.core.errors import InputError
from hydroxa.project.design import Design
from hydroxa.project.samples import parse_samples

pytestmark = pytest.mark.usefixtures("working_directory")


def quote_cells(text):
    return "".join(",".join(f'"{cell}"' for cell in line.split("\t")) + "\n" for line in text.splitlines())


def reverse_rows(text):
    header, *rows = text.splitlines()
    return "\n".join([header, *reversed(rows)])


TEXT_VARIANTS = {
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR line endings": lambda text: text.replace("\n", "\r"),
    "commas": lambda text: text.replace("\t", ","),
    "semicolons and decimal commas": lambda text: text.replace("\t", ";").replace("30.5", "30,5"),
    "quotes": quote_cells,
    "extra whitespace": lambda text: text.replace("\t", " \t\xa0"),
    "empty rows and columns": lambda text: "\t\t\n" + text.replace("\n", "\t\t\n\t\t\t\n"),
    "title line": lambda text: "Our cohort\n\n" + text,
    "letter case": lambda text: (
        text.replace("sample", "Sample")
        .replace("group", "GROUP")
        .replace("oxBS", "OXBS-seq")
        .replace("control\t41", "Control\t41")
    ),
    "reversed rows": reverse_rows,
}


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
def test_text_variant_loads_same_project(variant):
    transform = TEXT_VARIANTS[variant]
    expected = load_sheets()
    actual = load_sheets(transform(SAMPLE_SHEET), transform(LIBRARY_SHEET))
    assert list(actual.libraries.items()) == list(expected.libraries.items())
    assert sorted(actual.libraries_by_sample) == ["007", "1e5", "NA", "d"]
    design = Design.from_inputs(actual.design)
    assert np.array_equal(design.matrix, Design.from_inputs(expected.design).matrix)
    assert list(compute_weights(design, CONTRAST).values()) == [0, 0, 1]


SAMPLE_ROWS = [
    ("sample", "group", "age"),
    ("é1", "contrôle", 30.5),
    ("2", "contrôle", 41),
    ("3", "traité", 52),
    ("4", "traité", 38),
]


def format_rows(rows, delimiter="\t"):
    return "".join(delimiter.join(map(str, row)) + "\r\n" for row in rows)


def write_workbook(rows):
    """Write `rows` as the second worksheet of saved.xlsx, and return the file's bytes."""
    workbook = openpyxl.Workbook()
    workbook.active.append(["About this study"])
    worksheet = workbook.create_sheet()
    for row in rows:
        worksheet.append([int(cell) if str(cell).isdecimal() else cell for cell in row])
    workbook.save("saved.xlsx")
    return Path("saved.xlsx").read_bytes()


def add_row_names(rows, header_prefix):
    """Quote every cell and number the rows, as R does."""
    header, *data_rows = [[f'"{cell}"' for cell in row] for row in rows]
    return [[*header_prefix, *header], *([f'"{index + 1}"', *row] for index, row in enumerate(data_rows))]


def add_multiline_comments(rows):
    header, *data_rows = rows
    return [(*header, "Notes"), *((*row, '"see\nabove"') for row in data_rows)]


ENCODERS = {
    "TSV": lambda rows: format_rows(rows).encode(),
    "xlsx": write_workbook,
    "UTF-16": lambda rows: format_rows(rows).encode("utf-16"),
    "Windows-1252": lambda rows: format_rows(rows, ";").encode("cp1252"),
    "write.csv": lambda rows: format_rows(add_row_names(rows, ['""']), ",").encode(),
    "write.table": lambda rows: format_rows(add_row_names(rows, []), " ").encode(),
    "comment column": lambda rows: format_rows(add_multiline_comments(rows)).encode(),
}


@pytest.mark.parametrize("file_format", [name for name in ENCODERS if name != "TSV"])
def test_every_sheet_in_file_format_equals_tsv(file_format):
    data_rows = SAMPLE_ROWS[1:]
    sheets = {
        "samples": SAMPLE_ROWS,
        "libraries": [
            ("sample", "assay", "path"),
            *((sample, "BS", f"s{index}.cov") for index, (sample, _, _) in enumerate(data_rows)),
        ],
        "controls": [("chrom", "state", "purity"), ("lambda", "C", 0.99)],
        "design_matrix": [("sample", "one", "x"), *((sample, 1, age) for sample, _, age in data_rows)],
    }
    write_cohort({"x": range(4)}, {"variable": "x", "level": 50, "reference": 40}, **{key: key for key in sheets})

    def load_encoded_sheets(encode):
        for name, rows in sheets.items():
            Path(name).write_bytes(encode(rows))
        return load_checked_project()

    expected = load_encoded_sheets(ENCODERS["TSV"])
    actual = load_encoded_sheets(ENCODERS[file_format])
    assert actual.libraries == expected.libraries
    assert actual.controls == expected.controls
    assert actual.design == expected.design
    for project in (expected, actual):
        assert [row.cells["group"] for row in project.sample_sheet.rows.values()] == ["contrôle"] * 2 + ["traité"] * 2


def test_workbook_with_two_matching_worksheets_raises():
    write_cohort({"group": GROUPS[:4]}, samples="saved.xlsx")
    write_workbook(SAMPLE_ROWS)
    workbook = openpyxl.load_workbook("saved.xlsx")
    workbook.copy_worksheet(workbook.worksheets[1])
    workbook.save("saved.xlsx")
    with pytest.raises(InputError, match="2 worksheets have a column 'sample'"):
        load_checked_project()


def test_row_names_are_sample_ids_without_sample_column():
    write_cohort({"group": GROUPS[:4]})
    rows = "".join(f'"s{index}","{GROUPS[index]}"\n' for index in range(4))
    Path("config/samples.tsv").write_text('"","group"\n' + rows)
    assert load_checked_project().design["covariates"] == {"group": GROUPS[:4]}


def test_workbook_dates_are_factor_levels():
    days = [datetime.date(2024, 1, 5), datetime.date(2024, 3, 1)]
    write_cohort({"day": days * 2}, {"variable": "day", "level": days[1], "reference": days[0]}, samples="saved.xlsx")
    write_workbook([("sample", "day"), *((f"s{index}", days[index % 2]) for index in range(4))])
    assert load_checked_project().design["covariates"] == {"day": ["2024-01-05", "2024-03-01"] * 2}


def test_parse_samples_needs_no_file():
    sheet = parse_samples("label", [(1, ["Sample", "age"]), (2, ["NA", "NA"]), (5, ["b", "41"])])
    assert sheet.columns == ["age"]
    assert sheet.rows == {
        "NA": ("label, line 2", {"sample": "NA"}),
        "b": ("label, line 5", {"sample": "b", "age": "41"}),
    }
