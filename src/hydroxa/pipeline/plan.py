"""What the rules need to know of a project: file names, parameters and job counts."""

import json
import math
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from hydroxa.core.assays import STATE_COUNT
from hydroxa.core.libraries import LibraryMetadata
from hydroxa.io.checksums import compute_sha256
from hydroxa.io.paths import get_counts_path, to_file_name
from hydroxa.pipeline.count_plan import make_count_request
from hydroxa.pipeline.stan_request import check_cost, count_requested_sites, get_sites_per_job
from hydroxa.project.controls import list_control_intervals
from hydroxa.project.covariates import merge_spellings
from hydroxa.project.formats import ALIGNMENT_FORMATS
from hydroxa.project.libraries import Source
from hydroxa.project.project import Project
from hydroxa.runtime.installation import PathLike
lazy from hydroxa.counting.merging import SiteRules
lazy from hydroxa.results.work_files import SITE_INDEX_FORMAT

MIN_THREADED_BYTES = 10**9  # of a library's alignments


@cache
def _count_chunks(site_index_path: str, mtime: float) -> int:
    """`mtime` is only a part of the cache key."""
    return len(SITE_INDEX_FORMAT.open(site_index_path).metadata["chunk_offsets"]) - 1


class Plan:
    """Libraries, samples and contrasts are identified by their file names, which are the values of wildcards."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.config = project.config
        self.libraries = {to_file_name(name): library for name, library in project.libraries.items()}
        self.libraries_by_sample = {
            to_file_name(sample): [to_file_name(name) for name in names]
            for sample, names in project.libraries_by_sample.items()
        }
        self.contrasts = {to_file_name(name): contrast for name, contrast in self.config["contrasts"].items()}
        self.count_paths = [get_counts_path(name) for name in project.libraries]
        self.library_metadata = [library.metadata for library in self.libraries.values()]
        self.reference_paths = list(filter(None, (self.config.get("reference"), self.config.get("control_reference"))))
        self.site_rules: SiteRules = {
            "strands": self.config["strands"],
            "controls": list_control_intervals(project.controls),
            "check_variants": self.config["variants"]["check"],
        }

    @cached_property
    def needs_calibration_model(self) -> bool:
        has_unknown_readout = any(len(library.known_readouts) < STATE_COUNT for library in self.libraries.values())
        return bool(self.project.controls) and has_unknown_readout

    @cached_property
    def uses_stan(self) -> bool:
        return self.needs_calibration_model or (bool(self.contrasts) and self.config["stan"]["sites"] != 0)

    @cached_property
    def stan_job_site_count(self) -> int:
        return get_sites_per_job(self.config["stan"], len(self.libraries_by_sample))

    @cached_property
    def sources_by_library(self) -> dict[str, list[Source]]:
        """Keyed by id, not by file name."""
        return {name: library.sources for name, library in self.project.libraries.items()}

    @cached_property
    def sheet_checksums(self) -> dict[str, str]:
        config = self.config
        paths = (config["samples"], config["libraries"], config.get("controls"), config.get("design_matrix"))
        return {path: compute_sha256(path) for path in paths if path and Path(path).exists()}

    @cached_property
    def covariates(self) -> dict[str, dict[str, str]]:
        """Every column of the sample sheet, as text by sample id. Spellings of one level are merged."""
        sheet = self.project.sample_sheet
        samples = list(self.project.libraries_by_sample)
        covariates = {}
        for column in sheet.columns:
            texts = merge_spellings([sheet.rows[sample].cells.get(column, "") for sample in samples])
            covariates[column] = dict(zip(samples, texts, strict=True))
        return covariates

    def select_settings(self, section: Literal["regions", "stan"], *keys: str) -> dict[str, Any]:
        """Only the settings that a rule uses, so that a change to another does not rerun it."""
        settings: Mapping[str, Any] = self.config[section]
        return {key: settings[key] for key in keys}

    def list_source_paths(self, library: str) -> list[str]:
        return [source["path"] for source in self.libraries[library].sources]

    def serialize_count_request(self, library: str) -> str:
        metadata = self.libraries[library].metadata
        return json.dumps([make_count_request(self.project, metadata["library"]), metadata])

    def get_count_thread_count(self, library: str) -> int:
        byte_count = sum(path.stat().st_size for path in map(Path, self.list_source_paths(library)) if path.exists())
        is_alignment = self.libraries[library].sources[0]["format"] in ALIGNMENT_FORMATS
        return 2 if is_alignment and byte_count > MIN_THREADED_BYTES else 1

    def get_sample(self, library: str) -> str:
        return to_file_name(self.libraries[library].metadata["sample"])

    def list_sample_libraries(self, sample: str) -> list[LibraryMetadata]:
        return [self.libraries[library].metadata for library in self.libraries_by_sample[sample]]

    def list_sample_count_paths(self, sample: str) -> list[str]:
        return [get_counts_path(library["library"]) for library in self.list_sample_libraries(sample)]

    def list_chunks(self, site_index_path: PathLike) -> range:
        return range(_count_chunks(str(site_index_path), Path(site_index_path).stat().st_mtime))

    def list_stan_jobs(self, site_index_path: PathLike) -> range:
        """Raises InputError if the requested sites cost more than `stan.max_cpu_hours`."""
        site_count = count_requested_sites(self.config["stan"], site_index_path)
        check_cost(
            self.config["stan"],
            site_count=site_count,
            sample_count=len(self.libraries_by_sample),
            contrast_count=len(self.contrasts),
        )
        return range(max(math.ceil(site_count / self.stan_job_site_count), 1))
