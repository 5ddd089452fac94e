"""The content-addressed store of counts, and the lookup of a library's counts in it.

`results/counts/store/{key}.parquet` holds all counts that the project has ever made. No rule has it as an output,
so Snakemake never deletes it. `results/counts/{library}.parquet` is a hard link to one of them.
"""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from hydroxa.core.errors import InputError, format_truncated_list
from hydroxa.io.checksums import ChecksumCache, read_json_record, write_json_record
from hydroxa.io.files import write_atomically
from hydroxa.io.paths import COUNT_STORE_DIRECTORY, COUNTS_DIRECTORY
from hydroxa.runtime.installation import PathLike, compute_digest
lazy from hydroxa.core.coordinates import Interval
lazy from hydroxa.counting.metadata import CountsMetadata, ReferenceMetadata, SourceFileMetadata
lazy from hydroxa.counting.reference import read_contig_lengths
lazy from hydroxa.counting.store import COUNTS_FORMAT, require_readable_format
lazy from hydroxa.io.parquet import ParquetReader

if TYPE_CHECKING:
    from hydroxa.project.libraries import Source

# For each input path, the SHA-256 of the content that was last used. It identifies the file once that is archived.
PATH_RECORD_DIRECTORY = Path(COUNT_STORE_DIRECTORY, "paths")
REFERENCE_KEYS = ("reference", "control_reference")

# Increment when the same inputs would give other counts. Older counts are then used only if an input is archived.
COUNTING_VERSION = 2


class CountRequest(TypedDict):
    """All that a library's counts depend on."""

    sources: list[Source]
    references: dict[str, str]  # the path for each of REFERENCE_KEYS that is configured
    controls: Sequence[Interval]


class CountsSummary(TypedDict):
    """The part of `CountsMetadata` that identifies counts. The checksum cache saves it as JSON."""

    key: str  # a digest of the inputs, the counting version and the total counts
    format_version: int
    counting_version: int
    files: list[SourceFileMetadata]  # without their tallies
    references: dict[str, ReferenceMetadata]
    controls: Sequence[Interval]
    depends_on_controls: bool


@dataclass(frozen=True)
class CountsMatch:
    """Stored counts that satisfy a request, and the SHA-256 of each of its input paths, where known."""

    key: str
    sha256_by_path: dict[str, str]


def read_summary(path: PathLike) -> CountsSummary | None:
    """None if the file's footer is corrupt. Raises InputError if it has another format version."""
    try:
        metadata = ParquetReader[CountsMetadata](path).metadata
    except InputError, OSError, ValueError:
        return None
    require_readable_format(path, metadata.get("format_version"))
    counting_version = metadata.get("counting_version", 1)
    files = metadata["files"]
    references = _get_references(metadata)
    reference_ids = {name: reference.get("sha256", reference["path"]) for name, reference in references.items()}
    identity = [counting_version, _serialize_files(files), reference_ids, metadata["controls"], metadata["cpg"]]
    return CountsSummary(
        key=compute_digest([json.dumps(identity, sort_keys=True).encode()]),
        format_version=metadata["format_version"],
        counting_version=counting_version,
        files=[_drop_tallies(file) for file in files],
        references=references,
        controls=metadata["controls"],
        depends_on_controls="control_reference" in references or any(map(_has_control_dependence, files)),
    )


def _get_references(metadata: CountsMetadata) -> dict[str, ReferenceMetadata]:
    """Counting version 1 recorded only the path of the genome."""
    if "references" in metadata:
        return metadata["references"]
    return {"reference": {"path": metadata["reference"]}} if metadata["reference"] else {}


def _drop_tallies(file: SourceFileMetadata) -> SourceFileMetadata:
    identity = _make_file_identity(file, file["sha256"])
    if "size" in file:
        identity["size"] = file["size"]
    if "content_id" in file:
        identity["content_id"] = file["content_id"]
    return identity


def _make_file_identity(source: Source | SourceFileMetadata, sha256: str) -> SourceFileMetadata:
    return {
        "path": source["path"],
        "format": source["format"],
        "options": source["options"],
        "controls_only": source["controls_only"],
        "sha256": sha256,
    }


def _serialize_files(files: Iterable[SourceFileMetadata]) -> str:
    """Independent of paths and order. Options that are off are omitted, so that a new option invalidates nothing."""
    entries = []
    for file in files:
        options = sorted((name, value) for name, value in file["options"].items() if value)
        entries.append(json.dumps([file["sha256"], file["format"], options, file["controls_only"]]))
    return "\n".join(sorted(entries))


def _has_control_dependence(file: SourceFileMetadata) -> bool:
    """Whether the file's counts inside a control region would differ if that region were not a control."""
    return bool(
        file["controls_only"]
        or file.get("records", {}).get("duplicate")
        or file["options"].get("min_conversion_efficiency")
    )


def link_file(source: PathLike, destination: PathLike) -> None:
    """Atomically makes `destination` a hard link to `source`, or a copy on a file system without hard links."""
    with write_atomically(destination) as temporary_path:
        try:
            temporary_path.hardlink_to(Path(source).resolve())
        except OSError:
            shutil.copyfile(source, temporary_path)


def add_to_store(path: PathLike, key: str) -> Path:
    """Links `path` into the store under an unused file name, so that nothing there is ever overwritten."""
    destination = Path(COUNT_STORE_DIRECTORY, f"{key}.parquet")
    collision_count = 0
    while destination.exists():
        collision_count += 1
        destination = destination.with_name(f"{key}.{collision_count}.parquet")
    link_file(path, destination)
    return destination


def record_path_checksums(sha256_by_path: Mapping[str, str]) -> None:
    for path, sha256 in sha256_by_path.items():
        write_json_record(PATH_RECORD_DIRECTORY, path, {"path": path, "sha256": sha256})


def get_recorded_sha256(path: str) -> str | None:
    return read_json_record(PATH_RECORD_DIRECTORY, path).get("sha256")


class Catalog:
    """An index of the footers of all stored counts. Only `add_unstored_counts` writes."""

    def __init__(self, checksums: ChecksumCache) -> None:
        self._checksums = checksums
        self._key_by_path: dict[Path, str] = {}
        self._path_by_key: dict[str, Path] = {}
        self._summaries_by_files: dict[str, list[CountsSummary]] = defaultdict(list)
        self._sha256_by_size_and_content_id: dict[int, dict[str, str]] = defaultdict(dict)
        self._sha256_by_input_path_and_key: dict[str, dict[str, str]] = defaultdict(dict)
        for directory in (COUNT_STORE_DIRECTORY, COUNTS_DIRECTORY):  # a key maps to the first path that has it
            for path in sorted(Path(directory).glob("*.parquet")):
                if path.is_file() and (summary := checksums.get_value(path, "summary", read_summary)):
                    self._add_summary(path, summary)

    def _add_summary(self, path: Path, summary: CountsSummary) -> None:
        require_readable_format(path, summary["format_version"])  # another Hydroxa may have cached the summary
        key = summary["key"]
        self._key_by_path[path] = key
        if key in self._path_by_key:
            return
        self._path_by_key[key] = path
        self._summaries_by_files[_serialize_files(summary["files"])].append(summary)
        for file in summary["files"]:
            self._sha256_by_input_path_and_key[file["path"]][key] = file["sha256"]
            if "content_id" in file:
                self._sha256_by_size_and_content_id[file["size"]][file["content_id"]] = file["sha256"]
        for reference in summary["references"].values():
            if "sha256" in reference:
                self._sha256_by_input_path_and_key[reference["path"]][key] = reference["sha256"]

    def get_key(self, path: PathLike) -> str | None:
        """The key of the counts at `path`; None if that file is absent or corrupt."""
        return self._key_by_path.get(Path(path))

    def get_path(self, key: str) -> Path:
        return self._path_by_key[key]

    def add_unstored_counts(self) -> None:
        """Links into the store the counts that exist only under a library's name, which a job may replace."""
        for key, path in self._path_by_key.items():
            if path.parent != Path(COUNT_STORE_DIRECTORY):
                self._path_by_key[key] = add_to_store(path, key)

    def find_counts(self, request: CountRequest, library_path: PathLike) -> CountsMatch | None:
        """The counts that satisfy `request`, or None if it must be counted.

        The counts at `library_path` identify an archived input whose path has had several contents.
        Raises InputError if an input is archived and its stored counts do not satisfy `request`.
        """
        source_paths = [source["path"] for source in request["sources"]]
        reference_paths = request["references"].values()
        missing_paths = [path for path in (*source_paths, *reference_paths) if not Path(path).exists()]
        can_recount = not missing_paths
        library_key = self.get_key(library_path)

        sha256_by_path = {
            path: sha256
            for path in source_paths
            if (sha256 := self._identify_source(path, library_key, can_recount=can_recount))
        }
        candidates = self._list_candidates(request["sources"], sha256_by_path)
        if candidates:  # hashing a reference is slow
            for path in reference_paths:
                if sha256 := self._identify_reference(path, library_key):
                    sha256_by_path[path] = sha256

        def is_usable(summary: CountsSummary) -> bool:
            is_acceptable = _is_exact_match(summary, request) or (
                not can_recount and _has_compatible_controls(summary, request["controls"])
            )
            return is_acceptable and self._has_same_references(summary, request, sha256_by_path)

        def get_priority(summary: CountsSummary) -> tuple[bool, int, str]:
            return _is_exact_match(summary, request), summary["counting_version"], summary["key"]

        if best := max(filter(is_usable, candidates), key=get_priority, default=None):
            genome_path = request["references"].get("reference")
            if best["counting_version"] == 1 and genome_path in sha256_by_path:
                sha256_by_path[_get_reference_record_name(best)] = sha256_by_path[genome_path]
            return CountsMatch(best["key"], sha256_by_path)
        if not can_recount and any(map(self._is_known_input, source_paths)):
            raise InputError(
                f"{format_truncated_list(missing_paths)}: no such file, and the stored counts were counted with other "
                "files, options, reference or control regions, or are damaged. Restore the file, or undo the change."
            )
        return None

    def _list_candidates(self, sources: Sequence[Source], sha256_by_path: Mapping[str, str]) -> list[CountsSummary]:
        """The counts that were made from the content of `sources`, with their formats and options."""
        if any(source["path"] not in sha256_by_path for source in sources):
            return []
        files = [_make_file_identity(source, sha256_by_path[source["path"]]) for source in sources]
        return self._summaries_by_files.get(_serialize_files(files), [])

    def _is_known_input(self, path: str) -> bool:
        return path in self._sha256_by_input_path_and_key or bool(get_recorded_sha256(path))

    def _has_same_references(
        self, summary: CountsSummary, request: CountRequest, sha256_by_path: Mapping[str, str]
    ) -> bool:
        requested = {name: sha256_by_path.get(path) for name, path in request["references"].items()}
        if summary["counting_version"] > 1:
            return requested == {name: reference["sha256"] for name, reference in summary["references"].items()}

        # Counting version 1 has no checksum of the genome. Use the one recorded at first use, if there is one.
        recorded_sha256 = get_recorded_sha256(_get_reference_record_name(summary))
        if recorded_sha256 and requested.get("reference"):
            return recorded_sha256 == requested["reference"]
        # Otherwise compare the paths, and the contigs if the file exists.
        genome_path = request["references"].get("reference")
        stored_genome = summary["references"].get("reference")
        if genome_path != (stored_genome["path"] if stored_genome else None):
            return False
        if genome_path is None or not Path(genome_path).exists():
            return True
        lengths = self._checksums.get_value(genome_path, "lengths", read_contig_lengths)
        metadata = COUNTS_FORMAT.open(self.get_path(summary["key"])).metadata
        assert metadata["lengths"] is not None
        stored_lengths = dict(zip(metadata["contigs"], metadata["lengths"], strict=True))
        return bool(lengths.items() <= stored_lengths.items())

    def _identify_source(self, path: str, library_key: str | None, *, can_recount: bool) -> str | None:
        """The file's SHA-256 if stored counts were made from its content. A large file is not read in full."""
        if not Path(path).is_file():
            return self._identify_archived_file(path, library_key)
        sha256_by_content_id = self._sha256_by_size_and_content_id.get(Path(path).stat().st_size)
        if sha256_by_content_id and (sha256 := sha256_by_content_id.get(self._checksums.get_content_id(path))):
            return sha256
        # Counting version 1 stored no content id, and its counts are used only if a recount is impossible.
        if not can_recount and path in self._sha256_by_input_path_and_key:
            return self._checksums.get_sha256(path)
        return None

    def _identify_reference(self, path: str, library_key: str | None) -> str | None:
        if Path(path).exists():
            return self._checksums.get_sha256(path)
        return self._identify_archived_file(path, library_key)

    def _identify_archived_file(self, path: str, library_key: str | None) -> str | None:
        """The SHA-256 that was last used, or else that in the library's footer, or else that in all footers."""
        if recorded_sha256 := get_recorded_sha256(path):
            return recorded_sha256
        sha256_by_key = self._sha256_by_input_path_and_key.get(path, {})
        if library_key in sha256_by_key:
            return sha256_by_key[library_key]
        distinct_checksums = set(sha256_by_key.values())
        return distinct_checksums.pop() if len(distinct_checksums) == 1 else None


def _get_reference_record_name(summary: CountsSummary) -> str:
    """Counts of counting version 1 are bound to the reference content that they are first used with."""
    return f"reference of {summary['key']}"


def _has_same_controls(summary: CountsSummary, controls: Sequence[Interval]) -> bool:
    """An interval that was read from JSON is a list, which never equals a tuple."""
    return list(map(tuple, summary["controls"])) == list(map(tuple, controls))


def _is_exact_match(summary: CountsSummary, request: CountRequest) -> bool:
    return summary["counting_version"] == COUNTING_VERSION and _has_same_controls(summary, request["controls"])


def _has_compatible_controls(summary: CountsSummary, controls: Sequence[Interval]) -> bool:
    """Whether counts made with the summary's control regions give the same tables as counts made with `controls`."""
    if _has_same_controls(summary, controls):
        return True
    return not summary["depends_on_controls"] and all(
        any(_contains_interval(stored, requested) for stored in summary["controls"]) for requested in controls
    )


def _contains_interval(outer: Interval, inner: Interval) -> bool:
    outer_chrom, outer_start, outer_end = outer
    inner_chrom, inner_start, inner_end = inner
    return inner_chrom == outer_chrom and outer_start <= inner_start and inner_end <= outer_end
