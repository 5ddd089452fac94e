"""Removes obsolete files of earlier runs. Call these functions only if no other run is active."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hydroxa.io import paths
from hydroxa.pipeline import targets
from hydroxa.pipeline.fingerprints import get_fingerprint_path, to_fingerprint_tree
from hydroxa.pipeline.plan import Plan
from hydroxa.pipeline.snakemake_hooks import list_lock_files
lazy from hydroxa.io.frames import read_table

MAX_PARTIAL_FILE_AGE_SECONDS = 24 * 3600  # a cluster job can outlive the run that submitted it


@dataclass(frozen=True, kw_only=True)
class _ExistingResults:
    """The file names of the samples and contrasts for which Hydroxa is known to have written results."""

    samples: set[str]
    contrasts: set[str]


def remove_interrupted_run_files() -> None:
    """Remove the Snakemake locks and the temporary files of `write_atomically` that a killed run has left."""
    for lock_path in list_lock_files():
        lock_path.unlink()
    for path in Path(paths.RESULTS_DIRECTORY).rglob(".*.partial"):
        with suppress(FileNotFoundError):
            name_without_pid = path.name.rsplit(".", 2)[0]  # the name is .{digest}.{hostname}.{pid}.partial
            is_from_this_host = name_without_pid.endswith(f".{os.uname().nodename}")
            if is_from_this_host or time.time() - path.stat().st_mtime > MAX_PARTIAL_FILE_AGE_SECONDS:
                path.unlink()


def remove_obsolete_results(plan: Plan) -> None:
    """Remove the results of samples, libraries and contrasts that `plan` lacks. Counts and users' files are kept."""
    existing = _find_existing_results()
    for path in _iter_obsolete_files(plan, existing):
        Path(path).unlink(missing_ok=True)
        Path(f"{path}.csi").unlink(missing_ok=True)
        get_fingerprint_path(path).unlink(missing_ok=True)
    for contrast in existing.contrasts - set(plan.contrasts):
        work_directory = paths.CONTRAST_WORK_DIRECTORY.format(contrast=contrast)
        for directory in (Path(work_directory), to_fingerprint_tree(work_directory)):
            shutil.rmtree(directory, ignore_errors=True)
        output_directory = paths.CONTRAST_DIRECTORY.format(contrast=contrast)
        for directory in (Path(output_directory), to_fingerprint_tree(output_directory)):
            with suppress(OSError):  # not empty if the user keeps files there
                directory.rmdir()


def _find_existing_results() -> _ExistingResults:
    samples = _list_wildcard_values(get_fingerprint_path(paths.LEVEL_TABLE))
    samples |= _list_wildcard_values(Path(paths.SAMPLE_SUMMARY))
    contrasts = _list_subdirectories(to_fingerprint_tree(paths.CONTRAST_DIRECTORY).parent)
    contrasts |= _list_subdirectories(Path(paths.CONTRAST_WORK_DIRECTORY).parent)
    if not get_fingerprint_path(paths.RUN_RECORD).exists():  # a release without fingerprints may have written them
        with suppress(FileNotFoundError, ValueError, KeyError):
            run_record = json.loads(Path(paths.RUN_RECORD).read_bytes())
            contrasts.update(map(paths.to_file_name, run_record["config"]["contrasts"]))
            samples.update(map(paths.to_file_name, read_table(paths.SAMPLE_TABLE)["sample"]))
    return _ExistingResults(samples=samples, contrasts=contrasts)


def _list_wildcard_values(pattern: Path) -> set[str]:
    """The wildcard's value in each file that matches `pattern`, which has the form directory/{wildcard}suffix."""
    suffix = pattern.name.partition("}")[2]
    return {path.name.removesuffix(suffix) for path in pattern.parent.glob(f"*{suffix}")}


def _list_subdirectories(directory: Path) -> set[str]:
    return {path.name for path in directory.glob("*/")}


def _iter_obsolete_files(plan: Plan, existing: _ExistingResults) -> Iterator[str]:
    for sample in existing.samples - set(plan.libraries_by_sample):
        yield from targets.list_sample_tables(sample)
        yield from targets.list_sample_tracks(sample)
        yield paths.SAMPLE_SUMMARY.format(sample=sample)
    for library in _list_wildcard_values(Path(paths.COUNTS)) - set(plan.libraries):
        yield paths.COVERAGE_EXPORT.format(library=library)
    for contrast in existing.contrasts:
        possible_tables = targets.list_contrast_tables(contrast)
        if contrast in plan.contrasts:
            yield from set(possible_tables) - set(targets.list_contrast_tables(contrast, plan.config))
        else:
            yield from possible_tables
            yield from targets.list_contrast_tracks(contrast)
            yield from targets.list_contrast_beds(contrast)
    if existing.contrasts and not plan.contrasts:
        yield paths.DESIGN_TABLE
