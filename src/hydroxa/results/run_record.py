"""The content of results/run.json."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict, cast

from hydroxa.project.config_types import Config
from hydroxa.runtime.installation import PathLike


class InputRecord(TypedDict):
    path: str
    format: str
    options: Mapping[str, object]
    sha256: str | None


class RunRecord(TypedDict):
    versions: dict[str, str]
    config: Config
    parameters: dict[str, object]  # the fields of core.parameters.Parameters
    seed: int
    covariates: dict[str, dict[str, str]]  # each column of the sample sheet, by sample
    design_matrix: dict[str, list[str | float]] | None  # by column
    sheets: dict[str, str]  # SHA-256, by path
    references: dict[str, str | None]  # likewise
    inputs: dict[str, list[InputRecord]]  # by library


def read_run_record(path: PathLike) -> RunRecord:
    return cast(RunRecord, json.loads(Path(path).read_bytes()))
