"""Counts are preserved and results stay current after changes to files, mtimes and Snakemake's metadata."""

import gzip
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest
from helpers import (
    ROOT,
    count_jobs,
    edit_config,
    format_cov,
    list_cpgs,
    make_genome,
    read_result_bytes,
    read_tsv,
    run_hydroxa,
    run_snakemake,
    write_fasta,
    write_project_files,
)

from hydroxa.io import checksums
from hydroxa.io.checksums import ChecksumCache

SEQUENCE = make_genome()
CPGS = list_cpgs(SEQUENCE)
LIBRARIES = ["sample,assay,path", "a,BS,0.cov.gz", "a,BS,1.cov.gz", "b,BS,2.cov.gz", "c,BS,3.cov.gz", "d,BS,4.cov.gz"]
SAMPLES = ["sample,group", "a,x", "b,x", "c,y", "d,y"]
CONTRAST = {"variable": "group", "level": "y", "reference": "x"}
CONFIG = {
    "reference": "g.fa",
    "variants": {"mask": "mask.bed"},
    "regions": {"bed": "r.bed"},
    "contrasts": {"t": CONTRAST},
    "stan": {"sites": 1, "method": "advi"},
}


@pytest.fixture(scope="module")
def completed_project(tmp_path_factory, programs):
    directory = tmp_path_factory.mktemp("project")
    files = {"mask.bed": "chr1\t100\t200\n", "r.bed": "chr1\t300\t600\n", "g.fa": f">chr1\n{SEQUENCE}\n"}
    write_project_files(directory, LIBRARIES, SAMPLES, files, **CONFIG)
    for index in range(5):
        (directory / f"{index}.cov.gz").write_bytes(gzip.compress(format_cov(CPGS, index).encode()))
    run_hydroxa("run", "--cores", 2, cwd=directory)
    return directory


@pytest.fixture
def project(completed_project, tmp_path, monkeypatch):
    """Changes the working directory to a copy of the completed project."""
    monkeypatch.chdir(shutil.copytree(completed_project, tmp_path / "project"))


def rerun_workflow(*options):
    """Returns the number of jobs of each rule."""
    return count_jobs(run_hydroxa("run", "--cores", 2, *options).stdout)


def archive_inputs():
    for path in (*Path().glob("*.cov.gz"), Path("g.fa")):
        path.unlink()


def read_bs_totals(sample, directory="."):
    return read_tsv(Path(directory, f"results/levels/{sample}.tsv.gz")).BS_total.tolist()


def test_failed_recount_preserves_counts(project, completed_project):
    archive_inputs()
    shutil.copyfile(completed_project / "g.fa", "g.fa")
    Path("2.cov.gz").write_bytes(gzip.compress(format_cov(CPGS).encode() * 200)[:-30])
    assert run_hydroxa("run", check=False).returncode
    assert (
        Path("results/counts/b.BS.parquet").read_bytes()
        == (completed_project / "results/counts/b.BS.parquet").read_bytes()
    )
    Path("2.cov.gz").unlink()
    assert not rerun_workflow()
    assert read_result_bytes(".") == read_result_bytes(completed_project)


def test_killed_recount_preserves_counts(project, completed_project):
    Path("2.cov.gz").write_bytes(gzip.compress(format_cov(CPGS, 9).encode()))
    command = [Path(sys.executable).with_name("hydroxa"), "run"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        next(line for line in process.stderr if "rule count:" in line)
        os.killpg(process.pid, signal.SIGKILL)
    archive_inputs()
    assert not rerun_workflow()
    assert read_result_bytes(".") == read_result_bytes(completed_project)


@pytest.mark.parametrize("option", ["--forceall", "--delete-all-output"])
def test_snakemake_cannot_delete_counts(project, completed_project, option):
    run_hydroxa("run", option)
    archive_inputs()
    assert not rerun_workflow()["count"]
    assert read_result_bytes(".") == read_result_bytes(completed_project)


def test_counts_depend_on_file_and_not_on_sheet_row(project, completed_project):
    archive_inputs()
    write_project_files(".", [LIBRARIES[0], *LIBRARIES[2:]], SAMPLES, **CONFIG)
    assert not rerun_workflow("results/levels/a.tsv.gz")["count"]
    rows = map(str.split, format_cov(CPGS, 1).splitlines())
    totals = {int(position) - 1: int(c) + int(t) for _, position, _, _, c, t in rows}
    assert read_bs_totals("a") == [totals[start] for start in read_tsv("results/levels/a.tsv.gz").start]
    write_project_files(".", [LIBRARIES[0], *LIBRARIES[:0:-1]], SAMPLES, **CONFIG)
    assert not rerun_workflow("results/levels/a.tsv.gz")["count"]
    assert read_bs_totals("a") == read_bs_totals("a", completed_project)


def test_renaming_and_swapping_archived_samples_reuses_counts(project, completed_project):
    archive_inputs()
    libraries = [*LIBRARIES[:3], "b,BS,3.cov.gz", "c,BS,2.cov.gz", "new,BS,4.cov.gz"]
    write_project_files(".", libraries, [*SAMPLES[:4], "new,y"], **CONFIG)
    assert not rerun_workflow()["count"]
    assert [*map(read_bs_totals, ("b", "c", "new"))] == [read_bs_totals(sample, completed_project) for sample in "cbd"]
    assert not Path("results/levels/d.tsv.gz").exists()


def test_current_counts_can_be_a_target(project):
    assert "Nothing to be done" in run_hydroxa("run", "results/counts/b.BS.parquet").stdout


def test_reversed_contrast_is_recomputed_without_snakemake_metadata(project, completed_project):
    shutil.rmtree(".snakemake")
    assert not rerun_workflow()
    edit_config(".", contrasts={"t": CONTRAST | {"level": "x", "reference": "y"}})
    jobs = rerun_workflow()
    assert jobs["call_sites"] == 1
    assert not jobs.keys() & {"count", "estimate_levels", "merge_chunk", "write_design"}
    before = read_tsv(completed_project / "results/differential/t/sites.tsv.gz")
    after = read_tsv("results/differential/t/sites.tsv.gz")
    assert (before.delta_mod + after.delta_mod).abs().max() < 1e-3 < before.delta_mod.abs().mean()


def replace_preserving_mtime(path, old, new):
    status = Path(path).stat()
    Path(path).write_text(Path(path).read_text().replace(old, new))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert Path(path).stat().st_size == status.st_size


def test_modified_input_with_equal_size_and_mtime_is_detected(project):
    replace_preserving_mtime("r.bed", "600", "900")
    assert set(rerun_workflow()) == {"pool_intervals", "call_intervals", "write_report", "all"}
    assert read_tsv("results/differential/t/intervals.tsv").end.tolist() == [900]
    replace_preserving_mtime("mask.bed", "200", "900")
    assert not rerun_workflow("results/levels/a.tsv.gz")["count"]
    assert not read_tsv("results/levels/a.tsv.gz").start.between(100, 899).any()
    replace_preserving_mtime("g.fa", SEQUENCE[: CPGS[0] + 2], SEQUENCE[: CPGS[0]] + "TG")
    assert rerun_workflow("results/levels/a.tsv.gz")["count"] == 2
    assert CPGS[0] not in read_tsv("results/levels/a.tsv.gz").start.tolist()


def test_content_id_does_not_read_large_alignment_file_in_full(working_directory, monkeypatch):
    with Path("large.bam").open("wb") as file:
        file.write(b"\x1f\x8b")
        file.truncate(100 * 10**9)  # sparse
    monkeypatch.setattr(checksums, "compute_sha256", lambda path: pytest.fail("read in full"))
    content_id = ChecksumCache().get_content_id("large.bam")
    Path("large.bam").touch()
    assert ChecksumCache().get_content_id("large.bam") == content_id
    with Path("large.bam").open("r+b") as file:
        file.seek(-100, 2)
        file.write(b"x")
    assert ChecksumCache().get_content_id("large.bam") != content_id


@pytest.mark.parametrize("as_module", [False, True])
def test_no_stale_file_remains_after_work_directory_is_deleted(project, completed_project, as_module):
    shutil.rmtree("results/work")
    config = CONFIG | {"contrasts": {"t": CONTRAST | {"level": "x", "reference": "y"}}}
    write_project_files(".", [LIBRARIES[0], *LIBRARIES[3:]], [SAMPLES[0], *SAMPLES[2:]], **config)
    Path("results/levels/.DS_Store").touch()
    if as_module:
        Path("Snakefile").write_text(
            "import hydroxa as package\n"
            'configfile: "config/config.yaml"\n'
            "module hydroxa:\n"
            "    snakefile: package.snakefile()\n"
            "    config: config\n"
            "use rule * from hydroxa as hydroxa_*\n"
        )
        run_snakemake("--cores", 2, "hydroxa_all")
    else:
        rerun_workflow()
    assert not list(Path("results/levels").glob("a.*"))
    assert Path("results/levels/.DS_Store").exists()
    assert set(read_tsv("results/differential/t/stan_levels.tsv")["sample"]) == set("bcd")
    assert "Nothing to be done" in run_hydroxa("run").stdout


def read_file_snapshot():
    paths = (path for path in Path().rglob("*") if path.is_file() and not path.is_relative_to(".snakemake/log"))
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in paths if "iocache" not in path.parts}


def create_stale_files():
    """Creates a Snakemake lock, and returns the paths of a partial file from this host and one from another."""
    Path(".snakemake/locks").mkdir(exist_ok=True)
    Path(".snakemake/locks/0.output.lock").write_text("results/report.html\n")
    paths = [Path(f"results/.x.{host}.1.partial") for host in (os.uname().nodename, "node7")]
    for path in paths:
        path.touch()
    return paths


@pytest.mark.parametrize("option", ["-n", "--dag", "--summary"])
def test_dry_run_modifies_no_file(project, option):
    create_stale_files()
    write_project_files(".", [*LIBRARIES[:5], "new,BS,4.cov.gz"], [*SAMPLES[:4], "new,y"], **CONFIG)
    before = read_file_snapshot()
    assert "link_counts" in run_hydroxa("run", option).stdout or option == "--summary"
    assert read_file_snapshot() == before


def test_run_removes_only_stale_files_of_local_host(project):
    local_file, remote_file = create_stale_files()
    lock = Path(".snakemake/hydroxa.lock")
    lock.write_text("node7")
    assert "Directory cannot be locked" in run_hydroxa("run", check=False).stdout
    assert local_file.exists()
    os.utime(lock, (time.time() - 600,) * 2)
    run_hydroxa("run")
    assert not local_file.exists()
    assert remote_file.exists()


def test_run_json_has_checksum_of_archived_reference(project, completed_project):
    archive_inputs()
    edit_config(".", fdr=0.1)
    rerun_workflow()
    expected = hashlib.sha256((completed_project / "g.fa").read_bytes()).hexdigest()
    assert json.loads(Path("results/run.json").read_text())["references"] == {"g.fa": expected}


@pytest.fixture
def version_0_1_project(tmp_path, monkeypatch):
    """A project that version 0.1 ran, with .snakemake/. Its inputs are in archive/; wrong.bam is untagged PBAT."""
    with tarfile.open(ROOT / "tests/data/project-787dc9e.tar.xz") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path / "project")


def test_version_0_1_project_reruns_with_archived_inputs(version_0_1_project):
    counts = {path: path.read_bytes() for path in Path("results/counts").glob("*.parquet")}
    levels = {name: table for name, table in read_result_bytes(".").items() if name.startswith("levels/")}
    before = read_file_snapshot()
    assert "rule count" not in run_hydroxa("run", "-n").stdout
    assert read_file_snapshot() == before
    jobs = rerun_workflow()
    assert jobs["write_report"]
    assert not jobs["count"]
    assert {name: read_result_bytes(".")[name] for name in levels} == levels
    assert len(levels) == 4
    assert {path: path.read_bytes() for path in counts} == counts
    assert not rerun_workflow()


def test_version_0_1_project_can_swap_and_remove_samples_in_first_rerun(version_0_1_project):
    expected = [read_bs_totals(sample) for sample in ("s2", "s1")]
    shutil.rmtree("results/work")
    libraries = ["sample,assay,path", "s1,BS,s2.bam", "s2,BS,s1.bam"]
    write_project_files(".", libraries, reference="g.fa")
    assert not rerun_workflow()["count"]
    assert [read_bs_totals(sample) for sample in ("s1", "s2")] == expected
    assert sorted(path.name for path in Path("results").glob("*/*.tsv.gz")) == ["s1.tsv.gz", "s2.tsv.gz"]
    assert not list(Path("results/differential").iterdir())


def test_version_0_1_counts_bind_only_to_reference_with_same_contigs(version_0_1_project):
    write_fasta("g.fa", {"chr1": SEQUENCE[:-1]})
    assert "counted with other files, options, reference" in run_hydroxa("run", check=False).stdout
    shutil.copyfile("archive/g.fa", "g.fa")
    assert not rerun_workflow("results/levels/s1.tsv.gz")["count"]
    write_fasta("g.fa", {"chr1": SEQUENCE[::-1]})
    assert "counted with other files, options, reference" in run_hydroxa("run", check=False).stdout


def test_version_0_1_counts_are_checked_and_recounted_if_possible(version_0_1_project):
    write_project_files(".", ["sample,assay,path", "s,BS,wrong.bam"], reference="g.fa")
    output = run_hydroxa("run", check=False).stdout
    assert "wrong.bam: " in output
    assert "on the wrong strand" in output
    for name in ("s1.bam", "g.fa"):
        shutil.copyfile(Path("archive", name), name)
    write_project_files(".", ["sample,assay,path", "s1,BS,s1.bam"], reference="g.fa")
    assert rerun_workflow()["count"] == 1
