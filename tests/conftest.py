import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import shutil

import pytest
from filelock import FileLock
from helpers import ROOT, run_snakemake
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def programs():
    from hydroxa.pipeline.stan_toolchain import ensure_programs

    return ensure_programs()


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """An empty directory that is the current one during the test."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def demo(tmp_path_factory, programs):
    """The shipped cohort, run by Snakemake directly. Parallel test processes share one run."""
    directory = tmp_path_factory.getbasetemp()
    directory = (directory.parent if "PYTEST_XDIST_WORKER" in os.environ else directory) / "demo"
    with FileLock(f"{directory}.lock"):
        if not (directory / "finished").exists():
            shutil.copytree(ROOT / "config", directory / "config", dirs_exist_ok=True)
            run_snakemake("--cores", 2, "--snakefile", ROOT / "Snakefile", cwd=directory)
            (directory / "finished").touch()
    return directory
