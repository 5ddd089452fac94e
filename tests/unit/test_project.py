"""Validation of the config, the sheets and the input files that they list."""

import shutil
from pathlib import Path

import pytest
from example_projects import (
    CONTRAST,
    CPG_POSITIONS,
    GROUPS,
    LANE_ROWS,
    LIBRARY_SHEET,
    SAMPLE_SHEET,
    compute_project_weights,
    load_checked_project,
    load_cohort,
    load_sheets,
    write_cohort,
    write_lanes_and_merge,
)
from helpers import write_project_files

from hydroxa.core.errors import InputError
from hydroxa.counting import masks
from hydroxa.project.config import read_config

pytestmark = pytest.mark.usefixtures("working_directory")

INVALID_PROJECTS = [
    ({"samples": SAMPLE_SHEET + "e\ttreated\t1\n"}, "samples.tsv, line 6: sample 'e' has no row"),
    ({"samples": SAMPLE_SHEET + "d\ttreated\t1\n"}, "line 6: sample 'd' is already at .*line 5"),
    ({"samples": SAMPLE_SHEET.replace("\t41", "\t")}, "samples.tsv, line 3: sample '1e5' has no age"),
    ({"samples": SAMPLE_SHEET.replace("\t41", "\t4l")}, "line 3: age is numeric, but '4l'"),
    ({"samples": SAMPLE_SHEET.replace("\t41", "\t1,234")}, "comma in 1,234 is ambiguous"),
    ({"samples": SAMPLE_SHEET.replace("age", "group")}, "'group' appears 2 times"),
    ({"samples": SAMPLE_SHEET.replace("\t", " ")}, "samples.tsv: no header line has a column 'sample'"),
    ({"libraries": LIBRARY_SHEET.replace("007", "7")}, "libraries.tsv, line 2: sample '7' is not in .*'007'"),
    (
        {"libraries": LIBRARY_SHEET.replace("oxBS", "oxSB")},
        "libraries.tsv, line 6: unknown assay 'oxSB'. Did you mean 'oxBS'",
    ),
    ({"libraries": LIBRARY_SHEET.replace("e.cov", "./a.cov")}, "line 6: a.cov is already listed at .*line 2"),
    ({"libraries": LIBRARY_SHEET.replace("e.cov", "f.cov")}, "f.cov: no such file"),
    ({"libraries": LIBRARY_SHEET.replace("e.cov", "e.dat")}, "line 6: e.dat: cannot infer the format"),
    ({"libraries": LIBRARY_SHEET.replace("e.cov", "e.bam")}, "line 6: .*needs a `reference`"),
    (
        {"libraries": LIBRARY_SHEET.replace("path", "path\tmin_map")},
        "unknown column 'min_map'. Did you mean 'min_mapq'",
    ),
    (
        {"libraries": LIBRARY_SHEET.replace("path", "path\treadout_C").replace("a.cov", "a.cov\t0.99")},
        "Is 0.99 an efficiency",
    ),
    ({"libraries": LIBRARY_SHEET.replace("e.cov", "{e}.cov"), "files": {"{e}.cov": "c\t1\t1\t0\t0\t1\n"}}, "braces"),
    ({"fdrr": 0.1}, "config.yaml: unknown key 'fdrr'. Did you mean 'fdr'"),
    ({"stan": {"method": "hcm"}}, "stan.method: 'hcm' is not valid. Did you mean 'hmc'"),
    ({"stan": {"sites": 10**8}, "fdr": 5}, "fdr: 5 is greater"),
    ({"design": "~ age + gruop"}, "'gruop' is not a covariate .* Did you mean 'group'"),
    ({"design": "~ age +* group"}, "design '~ age"),
    ({"design": "~ age"}, "contrast 'treated': 'group' is not in the design"),
    ({"design": "~ 0 + age"}, "no intercept is spanned by the terms age"),
    ({"contrasts": {"t": CONTRAST | {"level": "treatd"}}}, "'treatd' is not a level of group. Did you mean 'treated'"),
    ({"contrasts": {"t": CONTRAST | {"level": "control"}}}, "makes this difference zero"),
    (
        {
            "samples": "sample\tgroup\tbatch\n007\tcontrol\t1\n1e5\tcontrol\t1\nNA\ttreated\t2\nd\ttreated\t2\n",
            "design": "~ batch + group",
        },
        "confounded.*'batch', 'group'",
    ),
    (
        {"controls": "k.tsv", "files": {"k.tsv": "chrom\tstate\nlambda\tC\nlambda\t5mC\n"}},
        "k.tsv, line 3: these cytosines are 5mC here and C at k.tsv, line 2",
    ),
]


@pytest.mark.parametrize(("overrides", "message"), INVALID_PROJECTS)
def test_error_names_location_and_cause(overrides, message):
    with pytest.raises(InputError, match=message):
        load_sheets(**overrides)


def test_errors_in_config_sheets_and_files_are_reported_together():
    libraries = LIBRARY_SHEET.replace("oxBS", "oxBZ").replace("a.cov", "missing.cov")
    with pytest.raises(InputError, match=r"(?s)unknown key 'fdrr'.*unknown assay 'oxBZ'.*missing\.cov: no such file"):
        load_sheets(libraries=libraries, fdrr=0.1)


def test_read_config_raises_on_duplicate_key():
    Path("c.yaml").write_text("contrasts:\n  a: {}\n  a: {}\n")
    with pytest.raises(InputError, match="line 3: not valid YAML: 'a' is given twice"):
        read_config("c.yaml")


def test_unknown_key_error_lists_every_valid_key():
    with pytest.raises(InputError, match=r"Choose from: samples, .*, export\.$"):
        load_cohort({"group": GROUPS[:4]}, zzzz=1)


@pytest.mark.parametrize(
    ("column", "suggestion"),
    [("exclued", "exclude"), ("mapq", "min_mapq"), ("skip", "exclude"), ("invert", "inverted")],
)
def test_column_similar_to_schema_column_raises(column, suggestion):
    write_project_files(".", [f"sample,assay,path,{column}", "s,BS,a.cov,1"])
    with pytest.raises(InputError, match=f"unknown column '{column}'. Did you mean '{suggestion}'"):
        load_checked_project()


@pytest.mark.parametrize(
    ("sample", "suggestion"),
    [
        ("donor13", "Choose from: donor12, donor_A."),
        ("donor_B", "Choose from"),
        ("Donor-012", "Did you mean 'donor12'"),
    ],
)
def test_unknown_sample_error_suggests_only_spelling_of_same_id(sample, suggestion):
    write_project_files(".", ["sample,assay,path", f"{sample},BS,a.cov"], ["sample", "donor12", "donor_A"])
    with pytest.raises(InputError, match=f"sample '{sample}' is not in config/samples.tsv. {suggestion}"):
        load_checked_project()


def test_library_sheet_with_lanes_exclusion_and_custom_assay():
    lines = [
        "sample\tassay\tpath\tlibrary\texclude\tinverted",
        "007\tBS\ta.cov\tL\t",
        "007\tBS\tb.cov\tL\t",
        "1e5\tBS\tmissing.cov\t\tyes",
        "NA\tcustom\tc.cov\t\t\tyes",
        "d\tBS\td.cov\t\t",
        "d\tBS\te.cov\t\t",
    ]
    project = load_sheets(libraries="\n".join(lines), assays={"custom": {"ideal": [1, 0, 1]}})
    assert project.libraries_by_sample == {"007": ["L"], "NA": ["NA.custom"], "d": ["d.BS", "d.BS.2"]}
    assert [source["path"] for source in project.libraries["L"].sources] == ["a.cov", "b.cov"]
    assert project.libraries["NA.custom"].metadata["ideal"] == [1, 0, 1]


@pytest.mark.parametrize(
    ("assays", "message"),
    [
        ({"custom": {"ideal": [0, 1, 0], "tied": True}}, "`ideal` reads them differently"),
        ({"bs-seq": {"ideal": [0, 1, 0]}}, "redefines the built-in assay BS"),
    ],
)
def test_inconsistent_custom_assay_raises(assays, message):
    with pytest.raises(InputError, match=message):
        load_cohort({"group": GROUPS[:4]}, assays=assays)


def test_control_can_refer_to_excluded_library():
    libraries = LIBRARY_SHEET.replace("path\n", "path\texclude\n").replace("e.cov", "e.cov\tyes")
    files = {"controls.tsv": "chrom\tstate\tlibrary\nlambda\tC\td.oxBS\n"}
    assert "d.oxBS" not in load_sheets(libraries=libraries, files=files, controls="controls.tsv").libraries


def test_check_project_raises_on_unknown_control_and_mask_contigs():
    files = {"g.fa": ">chr1\nACGT\n>lambda\nACGT\n", "c.tsv": "chrom\tstate\nlamda\tC\n", "m.bed": "1\t0\t1\n"}
    with pytest.raises(InputError, match=r"(?s)Did you mean 'lambda'.*m\.bed: names 1, but"):
        load_sheets(files=files, reference="g.fa", controls="c.tsv", variants={"mask": "m.bed"})


def test_check_project_raises_on_copied_file():
    write_cohort({"group": GROUPS[:4]})
    shutil.copyfile("s0.cov", "s2.cov")
    with pytest.raises(InputError, match=r"s2\.cov is a copy of s0\.cov"):
        load_checked_project()


def test_check_project_raises_on_lanes_listed_with_their_merge():
    reference = write_lanes_and_merge("one.bam", "two.bam", "all.bam")
    write_project_files(".", LANE_ROWS, reference=reference)
    assert len(load_checked_project().libraries["L"].sources) == 2
    write_project_files(".", [*LANE_ROWS, "s,BS,all.bam,L"], reference=reference)
    with pytest.raises(InputError, match=r"one\.bam and all\.bam hold the same reads"):
        load_checked_project()


def test_check_project_raises_above_max_interval_count(monkeypatch):
    monkeypatch.setattr(masks, "MAX_INTERVAL_CELL_COUNT", 10)
    Path("r.bed").write_text("chr1\t0\t500\n" * 3)
    with pytest.raises(InputError, match="has 3 intervals; 4 libraries allow 2"):
        load_cohort({"group": GROUPS[:4]}, regions={"bed": "r.bed"})


@pytest.mark.parametrize("sites", ["all", 10**8, "r.bed"])
def test_check_project_raises_above_max_cpu_hours(sites):
    Path("r.bed").write_text("chr1\t0\t2000\n")
    assert compute_project_weights(load_cohort({"group": GROUPS[:4]}, stan={"sites": sites, "max_cpu_hours": 0.02}))
    with pytest.raises(InputError, match=f"stan.sites: {len(CPG_POSITIONS)} sites .* over the limit of 0.005"):
        load_cohort({"group": GROUPS[:4]}, stan={"sites": sites, "max_cpu_hours": 0.005})
