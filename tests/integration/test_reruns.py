"""After an edit, a kill or a full disk, a rerun runs only the affected jobs and gives a fresh run's results."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from hashlib import sha256
from pathlib import Path

import pytest
from helpers import ROOT, count_jobs, edit_config, read_result_bytes, read_tsv, run_hydroxa, write_fasta

from hydroxa.simulation.counts import CONTRAST, Scenario, simulate_cohort
from hydroxa.simulation.project import write_project

CALLING_RULES = {"write_design", "fit_contrast", "scan_sites", "scan_windows", "call_sites", "call_regions"}
STAN_RULES = {"select_stan_sites", "fit_stan", "gather_stan"}
REPORT_RULES = {"check_quality", "record_run", "write_report", "all"}


@pytest.fixture(scope="module")
def finished_project(tmp_path_factory, programs):
    directory = tmp_path_factory.mktemp("finished")
    write_project(
        directory,
        simulate_cohort(Scenario(site_count=900, group_size=2, depth=60, run_length_range=(5, 20)), 1),
        stan={"sites": 4},
    )
    (directory / "promoters.bed").write_text(
        "".join(f"chr1\t{start}\t{start + 1500}\tp{start}\n" for start in range(0, 45_000, 1000))
    )
    edit_config(directory, regions={"bed": "promoters.bed"})
    run_hydroxa("run", "--cores", 2, cwd=directory)
    return directory


@pytest.fixture
def project(finished_project, tmp_path):
    return shutil.copytree(finished_project, tmp_path / "project")


@pytest.fixture
def fresh_project(finished_project, tmp_path):
    return shutil.copytree(
        finished_project, tmp_path / "fresh", ignore=shutil.ignore_patterns("results", "logs", ".snakemake")
    )


def rerun_workflow(project, *options):
    """Returns the number of jobs of each rule that ran."""
    return count_jobs(run_hydroxa("run", "--cores", 2, *options, cwd=project).stdout)


def replace_text(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_unchanged_project_runs_no_job(project):
    assert not rerun_workflow(project)


def test_changed_fdr_refits_nothing(project):
    edit_config(project, fdr=0.001)
    assert set(rerun_workflow(project)) == {"call_regions", "record_run", "write_report", "all"}
    assert read_tsv(project / "results/differential/treated/regions.tsv").q.max() <= 0.001


def test_changed_covariate_reruns_only_calling_and_reporting(project):
    before = read_tsv(project / "results/differential/treated/sites.tsv.gz")
    (project / "config/samples.tsv").write_text(
        "sample,group\ncontrol1,treated\ncontrol2,treated\ntreated1,control\ntreated2,control\n"
    )
    assert set(rerun_workflow(project)) == CALLING_RULES | STAN_RULES | REPORT_RULES | {"call_intervals"}
    after = read_tsv(project / "results/differential/treated/sites.tsv.gz")
    assert (after.delta_5mC + before.delta_5mC).abs().max() < 1e-3


def test_renamed_contrast_removes_stale_results_and_keeps_user_files(project):
    (project / "results/levels/user.tsv.gz").touch()
    edit_config(project, contrasts={"a b/c": dict(CONTRAST)}, stan={"sites": 0}, regions={})
    assert set(rerun_workflow(project)) == (CALLING_RULES | REPORT_RULES) - {"write_design"}
    assert [path.name for path in (project / "results/differential").iterdir()] == ["a b%2Fc"]
    assert (project / "results/levels/user.tsv.gz").exists()


def test_removed_sample_is_restored_without_recounting(project, finished_project):
    sheets = {path: path.read_text() for path in (project / "config").glob("*.tsv")}
    for path, text in sheets.items():
        path.write_text(re.sub(r"^treated2.*\n", "", text, flags=re.M))
    assert rerun_workflow(project)["count"] == 0
    assert not list((project / "results/levels").glob("treated2*"))
    assert not any(b"treated2" in table for table in read_result_bytes(project).values())
    for path, text in sheets.items():
        path.write_text(text)
    assert rerun_workflow(project)["count"] == 0
    assert read_result_bytes(project) == read_result_bytes(finished_project)


def test_archived_input_reruns_from_stored_counts_alone(fresh_project, finished_project):
    shutil.rmtree(fresh_project / "counts")
    shutil.copytree(finished_project / "results/counts", fresh_project / "results/counts")
    assert rerun_workflow(fresh_project)["count"] == 0
    assert read_result_bytes(fresh_project) == read_result_bytes(finished_project)
    inputs = json.loads((fresh_project / "results/run.json").read_text())["inputs"]
    assert (
        inputs["control1.BS"][0]["sha256"]
        == sha256((finished_project / "counts/control1.BS.cov.gz").read_bytes()).hexdigest()
    )
    replace_text(fresh_project / "config/libraries.tsv", "path\n", "path\tinverted\n")
    replace_text(fresh_project / "config/libraries.tsv", "control1.BS.cov.gz", "control1.BS.cov.gz\tyes")
    assert "were counted with other files, options" in run_hydroxa("run", cwd=fresh_project, check=False).stdout


def test_reinstall_recounts_nothing(project, tmp_path):
    copy = tmp_path / "copy"
    for name in ("workflow", "envs"):
        shutil.copytree(ROOT / name, copy / name, copy_function=shutil.copyfile)
    shutil.copyfile(ROOT / "Snakefile", copy / "Snakefile")
    output = run_hydroxa("run", "-n", "--snakefile", copy / "Snakefile", cwd=project).stdout
    assert "rule estimate_levels" in output and "rule count" not in output


def test_cores_chunks_and_stan_jobs_change_no_table(fresh_project, finished_project):
    edit_config(fresh_project, chunk_sites=250, stan={"sites": 4, "sites_per_job": 3})
    jobs = rerun_workflow(fresh_project, "--cores", 1)
    assert (jobs["scan_sites"], jobs["fit_stan"]) == (4, 2)
    assert read_result_bytes(fresh_project) == read_result_bytes(finished_project)
    assert len(read_tsv(fresh_project / "results/differential/treated/regions.tsv")) > 3


def test_ten_kills_change_no_table(fresh_project, finished_project):
    rng = random.Random(1)
    for _ in range(10):
        command = [Path(sys.executable).with_name("hydroxa"), "run", "--cores", "2"]
        with subprocess.Popen(
            command, cwd=fresh_project, stderr=subprocess.PIPE, text=True, start_new_session=True
        ) as process:
            next(line for line in process.stderr if line.startswith("Execute"))
            time.sleep(rng.uniform(0, 2))
            os.killpg(process.pid, signal.SIGKILL)
    assert rerun_workflow(fresh_project)
    assert read_result_bytes(fresh_project) == read_result_bytes(finished_project)
    assert not list(fresh_project.rglob("*.partial"))


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_full_disk_changes_no_table(fresh_project, finished_project):
    script = """
        mkdir results && mount -t tmpfs -o size=200k none results || exit 1
        "$0" run --cores 2 > ../full.log 2>&1 && exit 2
        mount -o remount,size=100m results && "$0" run --cores 2 && cp -r results ../results
    """
    subprocess.run(
        ["unshare", "-m", "sh", "-c", script, Path(sys.executable).with_name("hydroxa")], cwd=fresh_project, check=True
    )
    assert re.search("hydroxa: error: .*No space left", (fresh_project.parent / "full.log").read_text())
    assert read_result_bytes(fresh_project.parent) == read_result_bytes(finished_project)


def test_job_failure_cause_is_printed(project):
    path = project / "counts/control1.BS.cov.gz"
    path.write_bytes(path.read_bytes()[:-100])
    process = run_hydroxa("run", cwd=project, check=False)
    assert process.returncode and "Traceback" not in process.stdout
    assert process.stdout.count("hydroxa: error: counts/control1.BS.cov.gz: truncated") == 1


def test_only_changed_dependencies_cause_a_recount(working_directory, programs):
    """The one control leaves the other states' read-outs assumed, which the report must also plot."""
    write_fasta("genome.fa", {"chr1": "ACGT" * 20, "lambda": "ACGT" * 20})
    Path("config").mkdir()
    Path("config/config.yaml").write_text("reference: genome.fa\ncontrols: controls.csv\n")
    Path("controls.csv").write_text("chrom,start,end,state\nlambda,0,80,C\n")
    Path("config/samples.tsv").write_text("sample\na\n")
    Path("config/libraries.tsv").write_text("sample,assay,path\na,BS,a.cov\n")
    for name, counts in (("a", "75\t3\t1"), ("b", "25\t1\t3")):
        Path(f"{name}.cov").write_text(f"chr1\t2\t2\t{counts}\nlambda\t2\t2\t1\t1\t99\nlambda\t62\t62\t1\t1\t99\n")
    assert rerun_workflow(working_directory)["count"] == 1
    assert read_tsv("results/calibration.tsv").reads_C.tolist() == [200]

    replace_text(Path("controls.csv"), "80", "40")
    assert rerun_workflow(working_directory)["count"] == 1
    assert read_tsv("results/calibration.tsv").reads_C.tolist() == [100]
    assert read_tsv("results/levels/a.tsv.gz").chrom.tolist() == ["chr1", "lambda"]

    shutil.rmtree("results/work")
    replace_text(Path("config/samples.tsv"), "a\n", "a\nb\n")
    replace_text(Path("config/libraries.tsv"), "a.cov\n", "a.cov\nb,BS,b.cov\n")
    assert rerun_workflow(working_directory)["count"] == 1

    write_fasta("genome.fa", {"chr1": "ACGT" * 21, "lambda": "ACGT" * 20})
    assert rerun_workflow(working_directory)["count"] == 2
