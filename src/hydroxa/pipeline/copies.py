"""Detects, before counting, input files that have the same reads. `counting.sketches` detects the rest afterwards."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, islice
from typing import NamedTuple

lazy import pysam

from hydroxa.core.errors import format_truncated_list
from hydroxa.io.checksums import ChecksumCache, find_copies
from hydroxa.project.file_names import get_library_stem, is_lane
from hydroxa.project.formats import ALIGNMENT_FORMATS
from hydroxa.project.libraries import Source
from hydroxa.project.project import Project

# A file is a lane of another if over half of its first QUERY_READ_COUNT reads are in the other's SEARCHED_READ_COUNT.
QUERY_READ_COUNT = 50
SEARCHED_READ_COUNT = 3000
COMPARED_FORMATS = ("bam", "sam")
MAX_LISTED_LANES = 2
REMEDY = "List either the lanes or the merged file, so that no read is counted twice."


class _SampleAssay(NamedTuple):
    sample: str
    assay: str


class _ReadIdentity(NamedTuple):
    name: str | None
    start: int
    sequence: str | None


def iter_repeated_read_problems(
    project: Project, uncounted_libraries: Collection[str], checksums: ChecksumCache
) -> Iterator[str]:
    """A message for each copied file, and for each merged file listed with its lanes under one sample and assay."""
    sources_by_group: dict[_SampleAssay, list[Source]] = defaultdict(list)
    uncounted_groups = set()
    for name, library in project.libraries.items():
        group = _SampleAssay(library.metadata["sample"], library.metadata["assay"])
        sources_by_group[group] += [source for source in library.sources if not source["controls_only"]]
        if name in uncounted_libraries:
            uncounted_groups.add(group)

    input_paths = [source["path"] for sources in sources_by_group.values() for source in sources]
    original_by_copy = dict(find_copies(input_paths, checksums))
    for copy, original in original_by_copy.items():
        yield f"{copy} is a copy of {original}, so it is neither a replicate nor a lane. List only one of them."

    for group, sources in sources_by_group.items():
        distinct_sources = [source for source in sources if source["path"] not in original_by_copy]
        if group in uncounted_groups and len(distinct_sources) > 1:
            alignment_paths = [source["path"] for source in distinct_sources if source["format"] in COMPARED_FORMATS]
            if problem := _describe_shared_reads(alignment_paths):
                yield problem
        table_paths = [source["path"] for source in sources if source["format"] not in ALIGNMENT_FORMATS]
        yield from _describe_merged_tables(table_paths)


def _describe_shared_reads(paths: Sequence[str]) -> str | None:
    """A message for the first pair of files in which one's first reads are near the start of the other."""
    reads_by_path = {path: _read_first_reads(path) for path in paths}
    read_set_by_path = {path: set(reads) for path, reads in reads_by_path.items()}
    for first, second in combinations(paths, 2):
        for lane, merged in ((first, second), (second, first)):
            query_reads = reads_by_path[lane][:QUERY_READ_COUNT]
            shared_reads = [read for read in query_reads if read in read_set_by_path[merged]]
            if len(shared_reads) > QUERY_READ_COUNT / 2:
                return f"{lane} and {merged} hold the same reads, as a lane and its merged file do. {REMEDY}"
    return None


def _read_first_reads(path: str) -> list[_ReadIdentity]:
    previous_verbosity = pysam.set_verbosity(0)
    try:
        with pysam.AlignmentFile(path, check_sq=False) as file:
            reads = islice(file.fetch(until_eof=True), SEARCHED_READ_COUNT)
            return [_ReadIdentity(read.query_name, read.reference_start, read.query_sequence) for read in reads]
    except OSError, ValueError:  # the header check or the `count` job reports an unreadable file
        return []
    finally:
        pysam.set_verbosity(previous_verbosity)


def _describe_merged_tables(paths: Sequence[str]) -> Iterator[str]:
    """Count tables have no read names, so a merged table is recognized by its file name."""
    lane_paths = [path for path in paths if is_lane(path)]
    for path in paths:
        if path in lane_paths:
            continue
        lanes = [lane for lane in lane_paths if get_library_stem(lane) == get_library_stem(path)]
        if len(lanes) > 1:
            yield (
                f"{path} is named as the merge of {format_truncated_list(lanes, MAX_LISTED_LANES)}. "
                f"{REMEDY} If it is another lane, rename it."
            )
