"""Hydroxa as an installed wheel, as a Snakemake module and as a command."""

import os
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from helpers import ROOT, read_result_bytes, read_tsv, run_hydroxa, run_program, run_snakemake


def test_wheel_runs_demo_without_writing_to_install(demo, tmp_path):
    run_program("uv", "build", "--quiet", "--system-certs", "--wheel", "--out-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    site_directory = tmp_path / "site"
    zipfile.ZipFile(wheel).extractall(site_directory)
    installed_paths = sorted(site_directory.rglob("*"))
    env = os.environ | {"PYTHONPATH": str(site_directory), "PYTHONDONTWRITEBYTECODE": "1"}
    output = run_hydroxa("demo", tmp_path / "demo", "--cores", 2, "--verbose", env=env).stdout
    assert str(site_directory / "hydroxa/bundle") in output
    assert "Start with results/report.html" in output
    assert sorted(site_directory.rglob("*")) == installed_paths
    assert read_result_bytes(tmp_path / "demo") == read_result_bytes(demo)


def test_workflow_runs_as_snakemake_module(working_directory):
    Path("a.cov").write_text("chr1\t5\t5\t75\t3\t1\n")
    Path("samples.csv").write_text("sample\na\n")
    Path("libraries.csv").write_text("sample,assay,path\na,BS,a.cov\n")
    Path("Snakefile").write_text(
        "import hydroxa as package\n"
        "module hydroxa:\n"
        "    snakefile: package.snakefile()\n"
        '    config: {"samples": "samples.csv", "libraries": "libraries.csv"}\n'
        "use rule * from hydroxa as hydroxa_*\n"
    )
    run_snakemake("--cores", 2, "hydroxa_all")
    assert read_tsv("results/levels/a.tsv.gz").level_mod.tolist() == [0.75]
    assert "1 sample(s)" in Path("results/report.html").read_text()


@pytest.mark.parametrize("arguments", [["--help"], ["count", "--help"], ["mlml", "--help"]])
def test_help_does_not_import_numpy(arguments):
    command = [sys.executable, "-X", "importtime", Path(sysconfig.get_path("scripts"), "hydroxa"), *arguments]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "usage: hydroxa" in process.stdout
    assert "numpy" not in process.stderr
