"""The result files that a project has. Samples, libraries and contrasts are given by their file names."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from hydroxa.core.assays import MARKS, get_measured_state, list_determined_marks
from hydroxa.core.libraries import LibraryMetadata
from hydroxa.io import paths
from hydroxa.pipeline.plan import Plan
from hydroxa.project.config_types import Config


def list_targets(plan: Plan) -> list[str]:
    return [paths.REPORT, paths.COHORT, paths.CALIBRATION, *plan.count_paths, *list_tables(plan), *_list_exports(plan)]


def list_tables(plan: Plan) -> list[str]:
    tables = [paths.CALIBRATION_TABLE, paths.SAMPLE_TABLE, paths.QC_TABLE]
    if plan.contrasts:
        tables.append(paths.DESIGN_TABLE)
    for sample in plan.libraries_by_sample:
        tables += list_sample_tables(sample)
    for contrast in plan.contrasts:
        tables += list_contrast_tables(contrast, plan.config)
    return tables


def list_sample_tables(sample: str) -> list[str]:
    return [pattern.format(sample=sample) for pattern in (paths.LEVEL_TABLE, paths.LEVEL_TABLE_INDEX)]


def list_contrast_tables(contrast: str, config: Config | None = None) -> list[str]:
    """Those that `config` requests, or without it all that can exist."""
    patterns = [paths.SITE_TABLE, paths.SITE_TABLE_INDEX, paths.REGION_TABLE, paths.GLOBAL_SHIFT_TABLE]
    if config is None or config["stan"]["sites"] != 0:
        patterns += [paths.STAN_TABLE, paths.STAN_LEVEL_TABLE]
    if config is None or "bed" in config["regions"]:
        patterns.append(paths.INTERVAL_TABLE)
    return [pattern.format(contrast=contrast) for pattern in patterns]


def list_sample_tracks(sample: str, marks: Sequence[str] = MARKS) -> list[str]:
    return [paths.LEVEL_TRACK.format(sample=sample, mark=mark) for mark in marks]


def list_contrast_tracks(contrast: str, marks: Sequence[str] = MARKS) -> list[str]:
    return [paths.DELTA_TRACK.format(contrast=contrast, mark=mark) for mark in marks]


def list_contrast_beds(contrast: str) -> list[str]:
    return [pattern.format(contrast=contrast) for pattern in (paths.SITE_BED, paths.REGION_BED)]


def _list_exports(plan: Plan) -> list[str]:
    """Those that the config requests, and any that already exist, which must not become stale."""
    exports: dict[str, list[str]] = {
        "cov": [paths.COVERAGE_EXPORT.format(library=library) for library in plan.libraries],
        "bed": [path for contrast in plan.contrasts for path in list_contrast_beds(contrast)],
        "bigwig": [],
    }
    possible_paths = [*exports["cov"], *exports["bed"]]
    for sample in plan.libraries_by_sample:
        exports["bigwig"] += list_sample_tracks(sample, _list_library_marks(plan.list_sample_libraries(sample)))
        possible_paths += list_sample_tracks(sample)
    for contrast in plan.contrasts:
        exports["bigwig"] += list_contrast_tracks(contrast, _list_library_marks(plan.library_metadata))
        possible_paths += list_contrast_tracks(contrast)
    requested_paths = [path for name in plan.config["export"] for path in exports[name]]
    return list(dict.fromkeys([*requested_paths, *(path for path in possible_paths if Path(path).exists())]))


def _list_library_marks(libraries: Iterable[LibraryMetadata]) -> list[str]:
    return list_determined_marks(get_measured_state(library["ideal"]) for library in libraries)
