"""The fingerprint of each result, stored in results/fingerprints/.

A job's fingerprint is a digest of the package source, its parameters and its inputs' fingerprints. The fingerprint
of counts is their key, and that of a file that Hydroxa did not write is its content id.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from hydroxa.io.checksums import ChecksumCache, compute_source_digest
from hydroxa.io.files import write_text
from hydroxa.io.paths import FINGERPRINT_DIRECTORY, RESULTS_DIRECTORY
from hydroxa.pipeline.jobs import log_job
from hydroxa.runtime.installation import compute_digest

RESULT_PREFIX = f"{RESULTS_DIRECTORY}/"
UNKNOWN_FINGERPRINT = ""  # differs from every digest

_get_source_digest = cache(compute_source_digest)


def compute_fingerprint(params: Mapping[str, object], input_fingerprints: Iterable[str]) -> str:
    """Input fingerprints are deduplicated, so the result does not depend on the number of chunks."""
    distinct_input_fingerprints = list(dict.fromkeys(input_fingerprints))
    serialized = json.dumps([_get_source_digest(), sorted(params.items()), distinct_input_fingerprints])
    return compute_digest([serialized.encode()])


def to_fingerprint_tree(path: str) -> Path:
    """The counterpart of a result's path in FINGERPRINT_DIRECTORY, which mirrors the results directory."""
    return Path(FINGERPRINT_DIRECTORY, path.removeprefix(RESULT_PREFIX))


def get_fingerprint_path(path: str) -> Path:
    """The suffix excludes fingerprint files from searches for results by extension."""
    return to_fingerprint_tree(f"{path}.fingerprint")


def read_fingerprint(path: str) -> str:
    """The recorded fingerprint of `path`; UNKNOWN_FINGERPRINT if there is none, or if the file's size has changed."""
    try:
        record = get_fingerprint_path(path).read_text(errors="replace")
    except FileNotFoundError:
        return UNKNOWN_FINGERPRINT
    fingerprint, _, recorded_size = record.partition(" ")
    if recorded_size and recorded_size != str(Path(path).stat().st_size):
        return UNKNOWN_FINGERPRINT
    return fingerprint


def write_fingerprint(path: str, fingerprint: str, size: int | None = None) -> None:
    write_text(get_fingerprint_path(path), fingerprint if size is None else f"{fingerprint} {size}")


@contextmanager
def run_job(snakemake: Any) -> Iterator[None]:
    """Log a script's job, and record the fingerprint of its outputs only if it succeeds."""
    with log_job(snakemake.log[0]):
        output_paths = [path for path in snakemake.output if path.startswith(RESULT_PREFIX)]
        for path in output_paths:
            get_fingerprint_path(path).unlink(missing_ok=True)
        checksums = ChecksumCache()
        input_fingerprints = [
            read_fingerprint(path) if _is_generated(path) else checksums.get_content_id(path)
            for path in snakemake.input
        ]
        yield
        fingerprint = compute_fingerprint(dict(snakemake.params.items()), input_fingerprints)
        for path in output_paths:
            write_fingerprint(path, fingerprint, Path(path).stat().st_size)


def _is_generated(path: str) -> bool:
    """Whether Hydroxa wrote `path`. A user's input file may be under results/ too."""
    return path.startswith(RESULT_PREFIX) and get_fingerprint_path(path).exists()
