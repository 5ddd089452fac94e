"""Functions for a rule's `resources`: memory and runtime that scale with the input and double on each retry."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

lazy from hydroxa.io.parquet import ParquetReader

type ResourceFunction = Callable[..., int]
type SizeFunction = Callable[[Any], float]  # called with a job's `input`

GZIP_COMPRESSION_RATIO = 4


def make_resource_function(
    base: float, per_unit: float = 0, measure_input: SizeFunction | None = None
) -> ResourceFunction:
    """`base + per_unit * measure_input(input)`, doubled for each attempt after the first."""

    def compute_resource(wildcards: Any, input: Any, attempt: int) -> int:  # Snakemake passes these by name
        input_size = measure_input(input) if measure_input else 0
        return int((base + per_unit * input_size) * 2 ** (attempt - 1)) + 1

    return compute_resource


def measure_gigabytes(input_name: str, max_gigabytes: float = math.inf) -> SizeFunction:
    """The estimated uncompressed size of the files in `input.<input_name>`, capped at `max_gigabytes` gigabytes."""

    def measure_input(job_input: Any) -> float:
        byte_count = sum(map(_estimate_uncompressed_bytes, _list_existing_inputs(job_input, input_name)))
        return min(byte_count / 1e9, max_gigabytes)

    return measure_input


def measure_million_rows(input_name: str) -> SizeFunction:
    """The row count, in millions, of the largest Parquet file in `input.<input_name>`."""

    def measure_input(job_input: Any) -> float:
        input_paths = _list_existing_inputs(job_input, input_name)
        if not input_paths:
            return 0
        largest_path = max(input_paths, key=lambda path: path.stat().st_size)
        return ParquetReader(largest_path).row_count / 1e6

    return measure_input


def _list_existing_inputs(job_input: Any, input_name: str) -> list[Path]:
    value = getattr(job_input, input_name)
    input_paths = [value] if isinstance(value, str) else value
    return [path for path in map(Path, input_paths) if path.exists()]


def _estimate_uncompressed_bytes(path: Path) -> int:
    size = path.stat().st_size
    return size * GZIP_COMPRESSION_RATIO if path.suffix == ".gz" else size
