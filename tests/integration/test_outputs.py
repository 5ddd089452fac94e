"""A project with unusual ids: its tables, report, MultiQC section, plots and tracks."""

import csv
import json
import os
import shutil
import subprocess

import pytest
from helpers import format_cov, list_cpgs, make_genome, run_hydroxa, write_project_files

from hydroxa import Results
from hydroxa.pipeline.preflight import check_project
from hydroxa.project.config import read_config
from hydroxa.report.locus import Grouping, plot_locus

CPG_STARTS = list_cpgs(make_genome())
SAMPLE_IDS = ["a:b", "样" * 90, "7" * 30, "=1+1", "@SUM(A1)", "<b>bold</b>", "-Dox", "simple"]
GROUPS = "xyxyxyxy"
SEXES = "ffffmmmm"
CONTRAST = {"variable": "group", "level": "y", "reference": "x", "at": {"sex": "m"}, "versus": {"sex": "f"}}
# The workflow lists the contents of these directories.
LISTED_DIRECTORIES = (
    "results",
    "results/counts",
    "results/counts/store",
    "results/differential",
    "results/work/contrasts",
    "results/work/cytosines",
    "results/fingerprints/differential",
)


@pytest.fixture(scope="module")
def project(tmp_path_factory, programs):
    """Run with a space in TMPDIR, and with a .DS_Store file in each of LISTED_DIRECTORIES."""
    directory = tmp_path_factory.mktemp("ids")
    sample_rows = ["sample,group,sex"]
    library_rows = ["sample,assay,path,readout_C"]
    files = {"r.bed": 'chr1\t0\t900\t=HYPERLINK("x")\n'}
    for index, sample in enumerate(SAMPLE_IDS):
        sample_rows.append(f"{sample},{GROUPS[index]},{SEXES[index]}")
        library_rows.append(f"{sample},BS,{index}.cov,0.004")
        files[f"{index}.cov"] = format_cov(CPG_STARTS, index)
    files |= {f"{path}/.DS_Store": "Finder" for path in LISTED_DIRECTORIES}
    config = {
        "design": "~ group * sex",
        "contrasts": {"t": CONTRAST},
        "regions": {"bed": "r.bed"},
        "stan": {"sites": 1},
    }
    write_project_files(directory, library_rows, sample_rows, files=files, **config)
    temporary_directory = directory / "temporary files"
    temporary_directory.mkdir()
    run_hydroxa("run", "--cores", 2, cwd=directory, env=os.environ | {"TMPDIR": str(temporary_directory)})
    return directory


def test_results_preserve_every_id(project):
    results = Results(project)
    assert sorted(results.samples()["sample"]) == sorted(SAMPLE_IDS)
    assert sorted(results.calibration()["sample"]) == sorted(SAMPLE_IDS)
    assert all(len(results.levels(sample)) == len(CPG_STARTS) for sample in SAMPLE_IDS)
    assert results.stan("t").status.tolist() == ["ok"]
    assert (project / "results/levels/a%3Ab.tsv.gz").exists()


def test_tables_escape_spreadsheet_formulas(project):
    cells = set()
    for path in (project / "results").rglob("*.tsv"):
        with path.open(newline="") as file:
            cells.update(cell for row in csv.reader(file, delimiter="\t") for cell in row)
    assert cells >= {"'=1+1", "'@SUM(A1)", "'-Dox", '\'=HYPERLINK("x")'}
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+", "-D"))]


def test_escaped_design_table_is_valid_design_matrix(project, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(project, tmp_path / "copy"))
    contrast = {"variable": "group[T.y]", "level": 1, "reference": 0}
    config = read_config() | {"design": None, "design_matrix": "results/design.tsv", "contrasts": {"t": contrast}}
    loaded_project, _ = check_project(config)
    assert sorted(loaded_project.design["samples"]) == sorted(SAMPLE_IDS)


def test_multiqc_section_escapes_ids_and_keeps_four_decimals(project):
    section = json.loads((project / "results/hydroxa_mqc.json").read_text())
    assert {"&lt;b&gt;bold&lt;&#47;b&gt;.BS", "'=1+1.BS"} <= section["data"].keys()
    assert section["headers"]["readout_C"]["format"].format(section["data"]["simple.BS"]["readout_C"]) == "0.0040"


def test_report_describes_interaction_contrast_and_lists_intervals(project):
    page = (project / "results/report.html").read_text()
    assert "group y against x at sex = m, minus the same difference at sex = f" in page
    assert "Intervals of r.bed" in page
    assert "<td>=HYPERLINK(&#34;x&#34;)</td>" in page


@pytest.mark.parametrize("site_count", [1, 10])
@pytest.mark.parametrize("groups", [GROUPS, "12345123"])
def test_locus_plot_draws_group_means_named_in_legend(project, groups, site_count):
    results = Results(project)
    region = ("chr1", 0, CPG_STARTS[site_count - 1] + 1)
    group_by_sample = dict(zip(SAMPLE_IDS, groups, strict=True))
    figure = plot_locus(results, region, Grouping("by", group_by_sample))

    mean_lines = figure.axes[0].lines[len(SAMPLE_IDS) :]
    assert len(mean_lines) == len(set(groups))
    assert "means" in figure.legends[0].get_title().get_text()
    assert all(len(line.get_xdata()) > 1 or line.get_marker() == "_" for line in mean_lines)
    first_group_levels = [
        results.levels(sample, region).level_mod for sample, group in group_by_sample.items() if group == groups[0]
    ]
    expected_means = sum(first_group_levels) / len(first_group_levels)
    assert list(mean_lines[0].get_ydata()) == pytest.approx(list(expected_means))


@pytest.mark.skipif(not shutil.which("Rscript"), reason="requires R, with rtracklayer")
def test_rtracklayer_reads_empty_track(project):
    run_hydroxa("run", "results/tracks/simple.5hmC.bw", cwd=project)
    script = 'cat(length(rtracklayer::import("results/tracks/simple.5hmC.bw")))'
    assert subprocess.run(["Rscript", "-e", script], cwd=project, check=True, capture_output=True).stdout == b"0"
