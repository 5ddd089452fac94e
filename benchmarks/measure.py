"""Measures whole processes, and prints tables."""

import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pandas as pd

HYDROXA = str(Path(sys.executable).with_name("hydroxa"))
SCRATCH_DIRECTORY = Path(os.environ.get("HYDROXA_BENCHMARKS", Path(tempfile.gettempdir(), "hydroxa-benchmarks")))


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_mb: float


def make_scratch_directory(name):
    """It persists between runs, so that simulated input is generated once."""
    (SCRATCH_DIRECTORY / name).mkdir(parents=True, exist_ok=True)
    return SCRATCH_DIRECTORY / name


def measure_command(*command, cwd=None):
    """The cost of a command and its children. GNU time starts it, so that it inherits none of this process's memory."""
    with tempfile.NamedTemporaryFile("r") as usage_file:
        start_time = time.perf_counter()
        timed_command = ["time", "-o", usage_file.name, "-f", "%U %S %M", *map(str, command)]
        process = subprocess.run(timed_command, cwd=cwd, capture_output=True, text=True)
        wall_seconds = time.perf_counter() - start_time
        if process.returncode:
            sys.exit(f"{command} failed:\n{process.stderr[-3000:]}")
        user_seconds, system_seconds, peak_kb = map(float, usage_file.read().split())
    return Cost(user_seconds + system_seconds, wall_seconds, peak_kb / 1024)


def has_peer(program):
    if not (path := shutil.which(program)):
        print(f"{program} is not on PATH, so it is skipped.", file=sys.stderr)
    return bool(path)


def print_table(rows):
    """Prints records as a Markdown table."""
    frame = pd.DataFrame(rows)
    for cells in (frame.columns, ["---"] * frame.shape[1], *frame.itertuples(index=False)):
        print("| " + " | ".join(map(_format_cell, cells)) + " |")
    print(flush=True)


def _format_cell(value):
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
