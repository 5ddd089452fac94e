"""The Slurm profile, on a one-node cluster that each test starts."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, read_result_bytes, run_hydroxa, write_project_files

from hydroxa import Results

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("slurmctld"), reason="requires root and Slurm's daemons"
)


def run_on_slurm(*arguments, cwd=None):
    """Run `hydroxa` with `arguments`, and return the number of jobs that Slurm completed."""
    command = ["unshare", "-nm", "bash", ROOT / "tests/slurm_cluster.sh", Path(sys.executable).with_name("hydroxa")]
    command += [*arguments, "--profile", "slurm", "--slurm-status-command", "squeue", "--slurm-no-account"]
    command += ["--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2"]
    process = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert process.returncode == 0, process.stdout[-6000:]
    return int(re.search(r"Slurm completed (\d+) jobs", process.stdout)[1])


def test_demo_on_slurm_matches_local_run(demo, tmp_path):
    assert run_on_slurm("demo", tmp_path) > 30
    assert read_result_bytes(tmp_path) == read_result_bytes(demo)
    assert "Nothing to be done" in run_hydroxa("run", cwd=tmp_path).stdout


def test_slurm_does_not_expand_escaped_id_in_log_path(tmp_path):
    write_project_files(tmp_path, ["sample,assay,path", "a:b,BS,a.cov"], files={"a.cov": "c\t8\t8\t80\t8\t2\n"})
    assert run_on_slurm("run", "results/levels/a%3Ab.tsv.gz", "--retries", "0", cwd=tmp_path) == 3
    assert Results(tmp_path).levels("a:b").level_mod.tolist() == [0.8]
