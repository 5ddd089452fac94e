"""Pools the user's intervals once, and writes intervals.tsv for each contrast."""

from collections.abc import Sequence
from itertools import chain

from hydroxa.api.intervals import pool_intervals, tabulate_intervals
from hydroxa.core.libraries import LibraryMetadata
from hydroxa.core.readouts import ReadoutMatrix
from hydroxa.io.escaping import format_text_cell
from hydroxa.io.tsv import write_tsv
from hydroxa.pipeline.steps.chunks import read_chunk
from hydroxa.results.contrast_fit import CONTRAST_FIT_FORMAT
from hydroxa.results.work_files import POOLED_INTERVALS_FORMAT, SITE_INDEX_FORMAT, PooledIntervalMetadata
from hydroxa.runtime.installation import PathLike
lazy from hydroxa.counting.masks import check_interval_count, read_intervals


def write_pooled_intervals(
    *,
    bed_path: str,
    site_index_path: PathLike,
    chunk_paths: Sequence[PathLike],
    libraries: Sequence[LibraryMetadata],
    pooled_path: PathLike,
) -> None:
    index = SITE_INDEX_FORMAT.open(site_index_path).metadata
    intervals = read_intervals(bed_path, index["contigs"], index["lengths"])
    check_interval_count(bed_path, len(intervals.low), len(libraries))
    pooled = pool_intervals(
        chain.from_iterable(map(read_chunk, chunk_paths)),
        low=intervals.low,
        high=intervals.high,
        width=index["width"],
        readouts=ReadoutMatrix.from_conversion_libraries(libraries),  # pooling uses only their layout
    )
    metadata = PooledIntervalMetadata(contigs=index["contigs"], names=intervals.names)
    POOLED_INTERVALS_FORMAT.write(pooled_path, [pooled], metadata)


def write_interval_calls(*, pooled_path: PathLike, fit_path: PathLike, table_path: PathLike) -> None:
    pooled = POOLED_INTERVALS_FORMAT.open(pooled_path)
    names = [format_text_cell(name) for name in pooled.metadata["names"]]
    fit = CONTRAST_FIT_FORMAT.read(fit_path)
    write_tsv(table_path, [tabulate_intervals(pooled.read(), fit, contigs=pooled.metadata["contigs"], names=names)])
