"""The commands and code in the documentation run."""

import os
import re
import subprocess
import sys
from pathlib import Path

from helpers import ROOT


def read_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def run_shell(script, directory):
    """Return the script's combined stdout and stderr."""
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    process = subprocess.run(
        ["bash", "-euc", script], cwd=directory, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert process.returncode == 0, process.stdout[-5000:]
    return process.stdout


def test_tutorial_code_blocks_run(tmp_path, programs):
    output = run_shell("\n".join(read_code_blocks("docs/tutorial.md", "sh")), tmp_path)
    assert re.search(r"5hmC: \d+ sites gain", output)
    assert (tmp_path / "study/results/report.html").exists()
    python_script = "\n".join(read_code_blocks("docs/tutorial.md", "python"))
    subprocess.run([sys.executable, "-c", python_script], cwd=tmp_path / "study", check=True)


def test_api_page_runs_and_prints_what_it_shows(demo, tmp_path):
    (tmp_path / "study").symlink_to(demo)
    script = "\n".join(read_code_blocks("docs/api.md", "python"))
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True
    )
    assert [process.stdout] == read_code_blocks("docs/api.md", "text")


def test_readme_code_blocks_run(demo, tmp_path):
    clone_script, project_script = read_code_blocks("README.md", "sh")
    # `make` gets a dry run, because it would run the tests recursively.
    assert "snakemake --cores" in run_shell(clone_script.replace("make ", "make -n "), ROOT)

    (tmp_path / "bams").mkdir()
    for bam_path in (demo / "simulated").glob("control1.*.bam"):
        (tmp_path / "bams" / bam_path.name).symlink_to(bam_path)
    (tmp_path / "genome.fa").symlink_to(demo / "simulated/hydroxa-demo.fa")
    script_without_pip = re.sub(r"^pip .*", "", project_script, flags=re.MULTILINE)
    assert "1 sample(s), 3 libraries" in run_shell(script_without_pip, tmp_path)
    assert (tmp_path / "study/results/report.html").exists()
