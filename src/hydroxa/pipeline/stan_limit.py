"""Applies `stan.max_cpu_hours` before the run. One library's site count is a lower bound on the cohort's."""

import math
import tempfile
from pathlib import Path

from hydroxa.pipeline.count_plan import CountPlan, make_count_request
from hydroxa.pipeline.stan_request import SECONDS_PER_HOUR, check_cost, count_requested_keys, estimate_seconds_per_site
from hydroxa.project.controls import list_control_intervals
from hydroxa.project.project import Project
from hydroxa.runtime.installation import PathLike
lazy from hydroxa.counting.masks import prepare_mask
lazy from hydroxa.counting.merging import CountMerger, SiteRules
lazy from hydroxa.counting.store import store_counts
lazy from hydroxa.pipeline.count_job import count_sources

MAX_INPUT_BYTES = 200_000_000  # the check is skipped if it would have to parse more than this


def check_stan_cost(project: Project, count_plan: CountPlan) -> None:
    """Raise InputError if the requested sites of the largest library alone exceed the limit."""
    library = _select_library(project, count_plan)
    if library is None or _measure_input_bytes(project, count_plan, library) > MAX_INPUT_BYTES:
        return
    with tempfile.TemporaryDirectory(prefix="hydroxa-") as directory:
        merger = _open_library(project, count_plan, library, temporary_directory=Path(directory))
        site_count = count_requested_keys(
            project.config["stan"],
            (merger.read_sites(low, high)[0] for low, high in merger.list_key_ranges()),
            contigs=merger.contigs,
            lengths=merger.lengths,
            width=merger.width,
        )
    check_cost(
        project.config["stan"],
        site_count=site_count,
        sample_count=len(project.libraries_by_sample),
        contrast_count=len(project.config["contrasts"]),
    )


def describe_unknown_stan_cost(project: Project, count_plan: CountPlan) -> str | None:
    """A warning if the request may exceed the limit, but the input is too large for `check_stan_cost`."""
    library = _select_library(project, count_plan)
    if library is None or _measure_input_bytes(project, count_plan, library) <= MAX_INPUT_BYTES:
        return None
    return (
        f"stan.max_cpu_hours allows {_compute_max_site_count(project):,.0f} sites, and stan.sites may request more. "
        "If it does, the run fails once the libraries are counted."
    )


def _compute_max_site_count(project: Project) -> float:
    settings = project.config["stan"]
    contrast_count = len(project.config["contrasts"])
    if contrast_count == 0:
        return math.inf
    seconds_per_site = contrast_count * estimate_seconds_per_site(settings["method"], len(project.libraries_by_sample))
    return SECONDS_PER_HOUR * settings["max_cpu_hours"] / seconds_per_site


def _select_library(project: Project, count_plan: CountPlan) -> str | None:
    """The largest library, among the counted ones if there are any; None if it cannot exceed the limit."""
    max_site_count = _compute_max_site_count(project)
    requested_sites = project.config["stan"]["sites"]
    if isinstance(requested_sites, int) and requested_sites <= max_site_count:
        return None
    candidates = count_plan.match_by_library or project.libraries
    size_by_library = {library: _measure_library_bytes(project, count_plan, library) for library in candidates}
    largest_library = max(size_by_library, key=size_by_library.__getitem__)
    # No library has more sites than bytes.
    return largest_library if size_by_library[largest_library] > max_site_count else None


def _get_file_size(path: PathLike | None) -> int:
    """0 for a file that is not configured or does not exist."""
    return Path(path).stat().st_size if path and Path(path).exists() else 0


def _measure_library_bytes(project: Project, count_plan: CountPlan, library: str) -> int:
    """The size of the library's stored counts if it has any, and otherwise of its input files."""
    if library in count_plan.match_by_library:
        return _get_file_size(count_plan.get_match_path(library))
    return sum(_get_file_size(source["path"]) for source in project.libraries[library].sources)


def _measure_input_bytes(project: Project, count_plan: CountPlan, library: str) -> int:
    """The size of the files that `_open_library` has to parse."""
    byte_count = _get_file_size(project.config["variants"].get("mask"))
    if library not in count_plan.match_by_library:
        byte_count += _measure_library_bytes(project, count_plan, library)
        byte_count += _get_file_size(project.config.get("reference"))
    return byte_count


def _open_library(project: Project, count_plan: CountPlan, library: str, *, temporary_directory: Path) -> CountMerger:
    """A reader of the library's sites. An uncounted library is first counted into `temporary_directory`."""
    controls = list_control_intervals(project.controls)
    if library in count_plan.match_by_library:
        counts_path = count_plan.get_match_path(library)
    else:
        counts_path = temporary_directory / "counts.parquet"
        store_counts(counts_path, count_sources(make_count_request(project, library)), controls=controls)
    mask_path = None
    if "mask" in project.config["variants"]:
        mask_path = temporary_directory / "mask.parquet"
        prepare_mask(project.config["variants"]["mask"], mask_path)
    site_rules = SiteRules(strands=project.config["strands"], controls=controls, check_variants=False)
    return CountMerger([counts_path], samples=[library], rules=site_rules, mask_path=mask_path)
