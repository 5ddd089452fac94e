"""Compiles the Stan programs into the user's cache, which concurrent runs may share."""

import logging
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from hydroxa.core.errors import InputError
from hydroxa.io.files import write_atomically
from hydroxa.pipeline.cmdstan import ensure_cmdstan, get_cmdstan_directory
from hydroxa.runtime.installation import PACKAGE_DIRECTORY, PathLike, compute_digest, get_cache_directory

PROGRAMS = ("calibration", "luxglm")
# The programs' data blocks bound their indices, and checking the range again at each use costs a tenth of the time.
OPTIMIZATION_FLAGS = "-DSTAN_NO_RANGE_CHECKS -DNDEBUG -fno-math-errno"
MAX_REPORTED_STDERR_LENGTH = 2000

logger = logging.getLogger("hydroxa")


def get_source_path(program: str) -> Path:
    return PACKAGE_DIRECTORY / program / f"{program}.stan"


def ensure_programs(job_count: int = 1) -> dict[str, Path]:
    """Each program's executable. On a cache miss, install CmdStan and compile with `make -j{jobs}`."""
    cmdstan_directory = get_cmdstan_directory()
    sources = [get_source_path(program).read_bytes() for program in PROGRAMS]
    output_directory = get_cache_directory() / "programs" / compute_digest([bytes(cmdstan_directory), *sources])
    executable_by_program = {program: output_directory / program for program in PROGRAMS}

    def is_compiled() -> bool:
        return all(path.exists() for path in executable_by_program.values())

    if cmdstan_directory.is_dir() and is_compiled():
        return executable_by_program
    output_directory.mkdir(parents=True, exist_ok=True)
    with FileLock(get_cache_directory() / "stan.lock"):
        ensure_cmdstan()
        if not is_compiled():
            _compile_programs(cmdstan_directory, executable_by_program, job_count)
    return executable_by_program


def copy_programs(destinations: Mapping[str, PathLike], job_count: int) -> None:
    """Give a project private copies of the executables, so that Snakemake never deletes one that another run uses."""
    for program, executable in ensure_programs(job_count).items():
        _copy_atomically(executable, destinations[program])


def select_build_directory() -> str:
    """A temporary directory whose path `make` accepts in a target: one without spaces or special characters."""
    candidates = (tempfile.gettempdir(), str(get_cache_directory()), "/tmp")
    return next(path for path in candidates if re.fullmatch(r"[\w/.+@-]+", path))


def _compile_programs(cmdstan_directory: Path, executable_by_program: Mapping[str, Path], job_count: int) -> None:
    logger.info("Compiling the Stan programs, which is done once")
    with tempfile.TemporaryDirectory(prefix="hydroxa-", dir=select_build_directory()) as build_directory:
        for program in executable_by_program:
            shutil.copy(get_source_path(program), build_directory)
        targets = [str(Path(build_directory, program)) for program in executable_by_program]
        process = subprocess.run(
            ["make", f"-j{job_count}", "STANCFLAGS=--O1", *targets],
            cwd=cmdstan_directory,
            env=_get_build_environment(cmdstan_directory),
            capture_output=True,
            text=True,
        )
        if process.returncode != 0:
            stderr_tail = process.stderr[-MAX_REPORTED_STDERR_LENGTH:]
            raise InputError(f"Could not compile the Stan programs with {cmdstan_directory}:\n{stderr_tail}")
        for program, executable in executable_by_program.items():
            _copy_atomically(Path(build_directory, program), executable)


def _get_build_environment(cmdstan_directory: Path) -> dict[str, str]:
    """A CmdStan from conda must be built with its environment's compiler, whether or not that is activated."""
    bin_directory = cmdstan_directory.parent
    conda_compilers = [*bin_directory.glob("*-conda-*-c++"), *bin_directory.glob("*-apple-*-clang++")]
    if not conda_compilers:
        return dict(os.environ)
    return os.environ | {
        "CXX": str(min(conda_compilers)),
        "CXXFLAGS_OPTIM": OPTIMIZATION_FLAGS,
        "PATH": f"{bin_directory}{os.pathsep}{os.environ['PATH']}",
    }


def _copy_atomically(source: PathLike, destination: PathLike) -> None:
    with write_atomically(destination) as partial_path:
        shutil.copy(source, partial_path)
