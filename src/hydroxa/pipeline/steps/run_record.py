"""Writes results/run.json: the versions, settings, parameters and inputs that produced the results."""

import json
import platform
import subprocess
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from hydroxa.core.parameters import PARAMETERS
from hydroxa.counting.catalog import get_recorded_sha256
from hydroxa.io.files import write_text
from hydroxa.project.config_types import Config
from hydroxa.results.run_record import InputRecord, RunRecord
from hydroxa.runtime.installation import VERSION, PathLike
lazy from hydroxa.io.frames import read_table
lazy from hydroxa.project.libraries import Source

RECORDED_PACKAGES = ("snakemake", "pysam", "numpy", "numba", "scipy", "pandas", "pyarrow", "formulaic", "cmdstanpy")


def write_run_record(
    *,
    design_table_path: PathLike | None,
    program_path: PathLike | None,
    config: Config,
    covariates: dict[str, dict[str, str]],
    sheet_checksums: dict[str, str],
    sources: Mapping[str, Sequence[Source]],
    record_path: PathLike,
) -> None:
    """The checksums of the input files were recorded when they were counted."""
    versions = {"hydroxa": VERSION, "python": platform.python_version()}
    versions |= {name: version(name) for name in RECORDED_PACKAGES}
    if program_path:
        versions["stan"] = _read_stan_version(program_path)
    reference_paths = filter(None, (config.get("reference"), config.get("control_reference")))
    record = RunRecord(
        versions=versions,
        config=config,
        parameters=PARAMETERS._asdict(),
        seed=config["seed"],
        covariates=covariates,
        design_matrix=read_table(design_table_path).to_dict("list") if design_table_path else None,
        sheets=sheet_checksums,
        references={path: get_recorded_sha256(path) for path in reference_paths},
        inputs={library: [*map(_describe_source, files)] for library, files in sources.items()},
    )
    write_text(record_path, json.dumps(record, indent=1, ensure_ascii=False) + "\n")


def _read_stan_version(program_path: PathLike) -> str:
    output = subprocess.run([Path(program_path).absolute(), "info"], capture_output=True, text=True, check=True).stdout
    return ".".join(line.split()[-1] for line in output.splitlines() if line.startswith("stan_version"))


def _describe_source(source: Source) -> InputRecord:
    sha256 = get_recorded_sha256(source["path"])
    return InputRecord(path=source["path"], format=source["format"], options=source["options"], sha256=sha256)
