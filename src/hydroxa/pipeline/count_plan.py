"""For each library: whether its counts are current, are stored under another name, or must be counted."""

import re
from functools import cached_property
from pathlib import Path

from hydroxa.core.errors import ProblemList
from hydroxa.counting.catalog import REFERENCE_KEYS, Catalog, CountRequest, CountsMatch, record_path_checksums
from hydroxa.io.checksums import ChecksumCache
from hydroxa.io.paths import DEMO_REFERENCE, get_counts_path, to_file_name
from hydroxa.pipeline.fingerprints import UNKNOWN_FINGERPRINT, read_fingerprint, write_fingerprint
from hydroxa.project.controls import list_control_intervals
from hydroxa.project.project import Project

NEVER_MATCHING_PATTERN = "(?!)"


def get_reference_paths(project: Project) -> dict[str, str]:
    """The configured FASTA files, by config key."""
    return {key: str(path) for key in REFERENCE_KEYS if (path := project.config.get(key)) is not None}


def is_demo(project: Project) -> bool:
    """Whether the workflow simulates the project's input files, which therefore need not exist."""
    return project.config.get("reference") == DEMO_REFERENCE


def make_count_request(project: Project, library: str) -> CountRequest:
    return CountRequest(
        sources=project.libraries[library].sources,
        references=get_reference_paths(project),
        controls=list_control_intervals(project.controls),
    )


class CountPlan:
    """The result of looking up each library in the store. Only `prepare_store` writes files."""

    def __init__(self, project: Project, problems: ProblemList) -> None:
        self.checksums = ChecksumCache()
        self.match_by_library: dict[str, CountsMatch] = {}
        self.uncounted_libraries: list[str] = []
        self._catalog = Catalog(self.checksums)
        self._library_by_file_name = {to_file_name(library): library for library in project.libraries}
        lookup_problems = ProblemList() if is_demo(project) else problems
        for library in project.libraries:
            with lookup_problems.collect_errors():
                if match := self._catalog.find_counts(make_count_request(project, library), get_counts_path(library)):
                    self.match_by_library[library] = match
                else:
                    self.uncounted_libraries.append(library)

    @cached_property
    def expected_key_by_path(self) -> dict[str, str]:
        """For each library's path, the key of the counts that it must have; UNKNOWN_FINGERPRINT if it is uncounted."""
        key_by_path = {}
        for library in self._library_by_file_name.values():
            match = self.match_by_library.get(library)
            key_by_path[get_counts_path(library)] = match.key if match else UNKNOWN_FINGERPRINT
        return key_by_path

    @cached_property
    def outdated_paths(self) -> set[str]:
        return {path for path, key in self.expected_key_by_path.items() if self._catalog.get_key(path) != key}

    def get_outdated_pattern(self) -> str:
        """A wildcard constraint for the libraries to link. No rule matches the others, so none can delete them."""
        file_names = [
            file_name
            for file_name, library in self._library_by_file_name.items()
            if get_counts_path(library) in self.outdated_paths
        ]
        return "|".join(map(re.escape, file_names)) or NEVER_MATCHING_PATTERN

    def get_match_path(self, library: str) -> Path:
        """The path of the stored counts of a library in `match_by_library`."""
        return self._catalog.get_path(self.match_by_library[library].key)

    def get_stored_path(self, file_name: str) -> str | None:
        """`get_match_path` for a value of the `library` wildcard; None if that library is uncounted."""
        library = self._library_by_file_name[file_name]
        return str(self.get_match_path(library)) if library in self.match_by_library else None

    def prepare_store(self) -> None:
        """Must run before any job, because a job may replace the only hard link to a library's counts."""
        self._catalog.add_unstored_counts()
        for library, match in self.match_by_library.items():
            record_path_checksums(match.sha256_by_path)
            if read_fingerprint(get_counts_path(library)) != match.key:
                write_fingerprint(get_counts_path(library), match.key)
