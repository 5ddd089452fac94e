"""Validation and drafting of projects through `hydroxa check`, `run` and `init`."""

import re
import shutil
from pathlib import Path

import pysam
import pytest
from example_projects import (
    AGES,
    GROUPS,
    LANE_ROWS,
    LIBRARY_SHEET,
    SAMPLE_SHEET,
    compute_project_weights,
    load_checked_project,
    load_sheets,
    write_cohort,
    write_lanes_and_merge,
    write_sheets,
)
from helpers import run_hydroxa, write_project_files

from hydroxa.core.errors import InputError
from hydroxa.project.design import Design

pytestmark = pytest.mark.usefixtures("working_directory")


def read_library_rows():
    _, *lines = Path("config/libraries.tsv").read_text().splitlines()
    return [line.split("\t") for line in lines]


@pytest.mark.parametrize("command", ["check", "run"])
def test_command_reports_every_error_once_and_starts_no_job(command):
    with pytest.raises(InputError):
        load_sheets(SAMPLE_SHEET.replace("\t41", "\t"), LIBRARY_SHEET.replace("oxBS", "ox").replace("007", "7"))
    process = run_hydroxa(command, check=False)
    assert process.returncode == 1
    assert "Traceback" not in process.stdout
    assert not Path("results").exists()
    for message in ("has no age", "unknown assay", "sample '7'"):
        assert process.stdout.count(message) == 1


def test_check_prints_level_counts_and_sheet_warnings():
    write_sheets(SAMPLE_SHEET + "e\ttretaed\t60\n", LIBRARY_SHEET.replace("d\toxBS", "e\toxBS"))
    output = run_hydroxa("check").stdout
    assert "Samples by group: control 2, treated 2, tretaed 1." in output
    assert "Only one sample has group 'tretaed'" in output
    assert "No sample has two assays" in output
    write_sheets()
    assert "Warning" not in run_hydroxa("check").stdout


def test_check_prints_variable_types():
    write_cohort({"group": GROUPS, "age": AGES, "dose": [0, 5, 50] * 4}, design="~ age + C(dose) + group")
    output = run_hydroxa("check").stdout
    assert "age is numeric, from 28 to 74." in output
    assert "group is a factor." in output
    assert "dose is a factor. Samples by dose: 0 4, 5 4, 50 4." in output


@pytest.mark.parametrize(
    ("sheet_levels", "reference", "level"),
    [
        (["wild", "null"], "wild", "null"),
        (["2024-01-05", "2024-03-01"], "2024-01-05", "2024-03-01"),
        (["+/+", "−/−"], "+/+", "-/-"),
        (["−1.5", "−0.5"], "-1.5", "−0.5"),
    ],
)
def test_run_accepts_unquoted_null_date_and_minus_levels(sheet_levels, reference, level):
    write_cohort({"x": sheet_levels * 2})
    contrast = f"{{variable: x, level: {level}, reference: {reference}}}"
    Path("config/config.yaml").write_text(f"contrasts:\n  x: {contrast}\nstan: {{sites: 0}}\n")
    project = load_checked_project()
    matrix = Design.from_inputs(project.design).matrix
    assert compute_project_weights(project) == (matrix.loc["s1"] - matrix.loc["s0"]).to_dict()
    assert "rule fit_contrast" in run_hydroxa("run", "-n").stdout


def test_run_fails_on_reordered_copy_of_count_table():
    write_cohort({"group": GROUPS[:4]})
    Path("s2.cov").write_text("".join(reversed(Path("s0.cov").read_text().splitlines(keepends=True))))
    assert "s2.cov and s0.cov have identical counts" in run_hydroxa("run", check=False).stdout


@pytest.mark.parametrize("library", ["L", "M"])
def test_run_fails_on_lane_listed_with_name_sorted_cram_of_its_merge(library):
    reference = write_lanes_and_merge("one.bam", "two.bam", "all.bam")
    pysam.sort("-n", "--reference", reference, "-o", "all.cram", "all.bam")
    write_project_files(".", [*LANE_ROWS[:2], f"s,BS,all.cram,{library}"], reference=reference)
    assert "one.bam and all.cram hold the same reads" in run_hydroxa("run", check=False).stdout
    write_project_files(".", LANE_ROWS, reference=reference)
    run_hydroxa("run", "results/levels/s.tsv.gz")


@pytest.mark.parametrize(
    ("stems", "expected"),
    [
        (["WT_1_BS_S1_L001_R1_001", "WT_1_oxBS_S2_L001_R1_001"], [["WT_1", "BS"], ["WT_1", "oxBS"]]),
        (["liver_BS_S1", "liver_BS_S2"], [["liver_S1", "BS"], ["liver_S2", "BS"]]),
        (["Liver3BS", "Liver3oxBS", "Liver4-OX"], [["Liver3", "BS"], ["Liver3", "oxBS"], ["Liver4", "oxBS"]]),
    ],
)
def test_init_infers_sample_and_assay_from_file_name(stems, expected):
    for stem in stems:
        Path(f"{stem}.bam").touch()
    assert "Set `reference`" in run_hydroxa("init", "--from", ".").stdout
    assert [row[:2] for row in read_library_rows()] == expected


@pytest.mark.parametrize(
    "merged", ["A_BS.deduplicated.bam", "A_BS_merged.bam", "A_BS_S1_L001.multiple.deduplicated.bam"]
)
def test_init_skips_and_reports_redundant_files(merged):
    write_lanes_and_merge("in/A_BS_S1_L001.bam", "in/A_BS_S1_L002.bam", f"in/{merged}")
    shutil.copyfile(f"in/{merged}", "in/Z_BS.bam")
    output = run_hydroxa("init", "--from", "in").stdout
    assert read_library_rows() == [["A", "BS", f"in/{merged}", ""]]
    assert re.findall(r"Skipped in/(\S+):", output) == ["A_BS_S1_L001.bam", "A_BS_S1_L002.bam", "Z_BS.bam"]
