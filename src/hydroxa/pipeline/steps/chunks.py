"""Lists the cohort's sites, and writes their counts in chunks, each of which is scanned by one job."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from hydroxa.core.counts import KEY_BEFORE_GENOME, SiteBlock, get_block_site_count, to_outcome_counts
from hydroxa.core.errors import InputError
from hydroxa.core.libraries import LibraryMetadata
from hydroxa.core.tables import Columns, concatenate_columns, iter_row_blocks, select_rows
from hydroxa.results.work_files import CHUNK_FORMAT, SITE_INDEX_FORMAT, ChunkMetadata, SiteIndexMetadata
from hydroxa.runtime.installation import PathLike
lazy from hydroxa.counting.merging import CountMerger, SiteRules
lazy from hydroxa.results.cohort import COHORT_FORMAT, CohortDefinition

MAX_CHUNK_CELL_COUNT = 100_000_000  # sites x libraries


def list_sites(
    *,
    count_paths: Sequence[PathLike],
    mask_path: PathLike | None,
    libraries: list[LibraryMetadata],
    site_rules: SiteRules,
    mask_source: str | None,
    max_chunk_site_count: int,
    site_index_path: PathLike,
    cohort_path: PathLike,
) -> None:
    """Writes every site that has reads, and how the sites are split into chunks of equal size."""
    merger = CountMerger.open_checked(count_paths, libraries=libraries, rules=site_rules, mask_path=mask_path)
    row_group_offsets = [0]

    def iter_blocks() -> Iterator[Columns]:
        for low, high in merger.list_key_ranges():
            keys, strands = merger.read_sites(low, high)
            row_group_offsets.append(row_group_offsets[-1] + len(keys))
            yield {"key": keys, "strand": strands}

    def make_metadata() -> SiteIndexMetadata:
        if not (site_count := row_group_offsets[-1]):
            raise InputError("No site has reads outside the control regions and the mask.")
        chunk_count = math.ceil(site_count / min(max_chunk_site_count, MAX_CHUNK_CELL_COUNT // len(libraries)))
        return SiteIndexMetadata(
            contigs=merger.contigs,
            lengths=merger.lengths,
            width=merger.width,
            is_stranded=merger.is_stranded,
            row_group_offsets=row_group_offsets,
            chunk_offsets=[site_count * chunk // chunk_count for chunk in range(chunk_count + 1)],
        )

    SITE_INDEX_FORMAT.write(site_index_path, iter_blocks(), make_metadata)
    COHORT_FORMAT.write(cohort_path, CohortDefinition(libraries=libraries, site_rules=site_rules, mask=mask_source))


def merge_chunk(
    *,
    site_index_path: PathLike,
    count_paths: Sequence[PathLike],
    mask_path: PathLike | None,
    samples: Sequence[str],
    site_rules: SiteRules,
    chunk_index: int,
    overlap_site_count: int,
    chunk_path: PathLike,
) -> None:
    """Writes the counts of a chunk's sites and of the next `overlap_site_count`. `samples` has each library's."""
    site_index = SITE_INDEX_FORMAT.open(site_index_path)
    first, stop = site_index.metadata["chunk_offsets"][chunk_index : chunk_index + 2]
    offsets = np.array(site_index.metadata["row_group_offsets"])
    previous_site = max(first - 1, 0)
    row_groups = np.flatnonzero((offsets[1:] > previous_site) & (offsets[:-1] < stop + overlap_site_count))
    sites = site_index.read(row_groups.tolist())
    first_listed = offsets[row_groups[0]]
    metadata = ChunkMetadata(
        first_site_index=first,
        core_site_count=stop - first,
        previous_key=int(sites["key"][previous_site - first_listed]) if first else KEY_BEFORE_GENOME,
    )
    columns = select_rows(sites, slice(first - first_listed, stop + overlap_site_count - first_listed))
    c, total = CountMerger(count_paths, samples=samples, rules=site_rules, mask_path=mask_path).read_counts_at(
        columns["key"]
    )
    blocks = (
        {
            "key": block["key"],
            "strand": block["strand"],
            "outcome_counts": to_outcome_counts(block["c"], block["total"]),
        }
        for block in iter_row_blocks(
            columns | {"c": c, "total": total}, get_block_site_count(len(samples), overlap_site_count)
        )
    )
    CHUNK_FORMAT.write(chunk_path, blocks, metadata)


def read_chunk(path: PathLike, overlap_site_count: int = 0) -> Iterator[SiteBlock]:
    """One block for each row group. `overlap_site_count` must be at most that of `merge_chunk`."""
    chunk = CHUNK_FORMAT.open(path)
    first_site_index = chunk.metadata["first_site_index"]
    stop_site_index = first_site_index + chunk.metadata["core_site_count"]
    previous_key = chunk.metadata["previous_key"]
    row_groups = chunk.iter_blocks()
    rows = next(row_groups, None)
    while rows is not None and first_site_index < stop_site_index:
        next_rows = next(row_groups, None)
        core_site_count = min(len(rows["key"]), stop_site_index - first_site_index)
        if next_rows and overlap_site_count:
            rows = concatenate_columns([rows, select_rows(next_rows, slice(overlap_site_count))])
        rows = select_rows(rows, slice(core_site_count + overlap_site_count))
        yield SiteBlock(
            rows["key"], rows["strand"], rows["outcome_counts"], core_site_count, first_site_index, previous_key
        )
        first_site_index += core_site_count
        previous_key = int(rows["key"][core_site_count - 1])
        rows = next_rows
