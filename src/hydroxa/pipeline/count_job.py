"""The `count` rule's job: python -m hydroxa.pipeline.count_job LOG OUTPUT THREADS LIBRARY_PATH < JSON.

The JSON is an array of a CountRequest and a LibraryMetadata. The rule runs a command because that starts faster
than a Snakemake script.
"""

import json
import shutil
import sys
from pathlib import Path

from hydroxa.core.errors import InputError
from hydroxa.counting.catalog import COUNTING_VERSION, CountRequest, add_to_store, read_summary, record_path_checksums
from hydroxa.io.checksums import ChecksumCache, get_file_status
from hydroxa.io.paths import CYTOSINE_INDEX_DIRECTORY
from hydroxa.pipeline.fingerprints import write_fingerprint
from hydroxa.pipeline.jobs import log_job
from hydroxa.runtime.installation import compute_digest
lazy from hydroxa.counting.consistency import check_stored_library
lazy from hydroxa.counting.library import LibraryCounts, count_library
lazy from hydroxa.counting.metadata import Provenance, ReferenceMetadata
lazy from hydroxa.counting.reference import CYTOSINE_INDEX_FORMAT, CytosineIndex, index_reference
lazy from hydroxa.counting.store import StoredCounts, store_counts


def count_sources(
    request: CountRequest, *, thread_count: int = 1, checksums: ChecksumCache | None = None
) -> LibraryCounts:
    """Count the request's files. With `checksums`, the cytosine index is cached; without, nothing is written."""
    if not request["references"]:
        cytosines = None
    elif checksums is None:
        cytosines = _build_cytosine_index(request)
    else:
        cytosines = _load_cached_cytosine_index(request, checksums)
    has_reference = "reference" in request["references"]
    return count_library(
        request["sources"],
        cytosines,
        controls=request["controls"],
        has_reference=has_reference,
        thread_count=thread_count,
    )


def _build_cytosine_index(request: CountRequest) -> CytosineIndex:
    references = request["references"]
    return index_reference(references.get("reference"), request["controls"], references.get("control_reference"))


def _load_cached_cytosine_index(request: CountRequest, checksums: ChecksumCache) -> CytosineIndex:
    """All `count` jobs share one cached index. On a cache miss, build it and delete the others."""
    references = request["references"]
    reference_sha256s = [checksums.get_sha256(path) for path in references.values()]
    cache_key = json.dumps(
        [COUNTING_VERSION, CYTOSINE_INDEX_FORMAT.version, references, reference_sha256s, request["controls"]]
    )
    index_path = Path(CYTOSINE_INDEX_DIRECTORY, compute_digest([cache_key.encode()]), "cytosines.parquet")
    if index_path.exists():
        return CytosineIndex.load(index_path)
    cytosines = _build_cytosine_index(request)
    for outdated_directory in set(Path(CYTOSINE_INDEX_DIRECTORY).glob("*/")) - {index_path.parent}:
        shutil.rmtree(outdated_directory, ignore_errors=True)
    cytosines.save(index_path)
    return cytosines


def _get_modification_status(path: str) -> list[int]:
    """The file's status without its ctime, which also changes with its permissions and hard links."""
    size, inode, mtime_ns, _ctime_ns = get_file_status(path)
    return [size, inode, mtime_ns]


def count_into_store(request: CountRequest, *, output_path: str, library_path: str, thread_count: int) -> None:
    """Write `output_path` and link it into the store. The rule `link_counts` later links it to `library_path`."""
    checksums = ChecksumCache()
    input_paths = [*(source["path"] for source in request["sources"]), *request["references"].values()]
    initial_status_by_path = {path: _get_modification_status(path) for path in input_paths}
    counts = count_sources(request, thread_count=thread_count, checksums=checksums)
    for path, initial_status in initial_status_by_path.items():
        if _get_modification_status(path) != initial_status:
            raise InputError(f"{path}: was modified while it was being counted. Run again when it is complete.")

    for file in counts.files:
        checksums.set_sha256(file["path"], file["sha256"])
        file["size"] = Path(file["path"]).stat().st_size
        file["content_id"] = checksums.get_content_id(file["path"])
    references = {
        key: ReferenceMetadata(path=path, sha256=checksums.get_sha256(path))
        for key, path in request["references"].items()
    }
    provenance = Provenance(counting_version=COUNTING_VERSION, references=references)
    store_counts(output_path, counts, controls=request["controls"], provenance=provenance)

    summary = read_summary(output_path)
    assert summary is not None
    add_to_store(output_path, summary["key"])
    sha256_by_path = {file["path"]: file["sha256"] for file in counts.files}
    sha256_by_path |= {reference["path"]: reference["sha256"] for reference in references.values()}
    record_path_checksums(sha256_by_path)
    write_fingerprint(library_path, summary["key"])
    checksums.save()


def main() -> None:
    log_path, output_path, thread_count, library_path = sys.argv[1:]
    with log_job(log_path):
        request, library_metadata = json.load(sys.stdin)
        request["controls"] = [tuple(interval) for interval in request["controls"]]  # JSON has no tuples
        count_into_store(request, output_path=output_path, library_path=library_path, thread_count=int(thread_count))
        check_stored_library(StoredCounts(output_path), library_metadata)


if __name__ == "__main__":
    main()
