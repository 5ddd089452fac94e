"""Joins the chunks' scans into sites.tsv.gz and regions.tsv."""

from collections.abc import Iterator, Sequence

import numpy as np

from hydroxa.api.regions import tabulate_regions
from hydroxa.api.sites import compute_mark_q_values, tabulate_tests
from hydroxa.calling.regions import SiteEffects
from hydroxa.core.arrays import AnyArray
from hydroxa.core.assays import MARK_COUNT
from hydroxa.core.tables import Columns, Table, concatenate_columns
from hydroxa.io.tsv import write_tsv
from hydroxa.results.work_files import (
    SITE_CALLS_FORMAT,
    SITE_INDEX_FORMAT,
    SITE_SCAN_FORMAT,
    WINDOW_SCAN_FORMAT,
    NoMetadata,
    make_site_columns,
)
from hydroxa.runtime.installation import PathLike
from hydroxa.runtime.progress import report_progress


def read_scan_column(scan_paths: Sequence[PathLike], name: str, mark: int | None = None) -> AnyArray:
    """One column of the site scans, or only one mark of it."""
    blocks = (block[name] for path in scan_paths for block in SITE_SCAN_FORMAT.open(path).iter_blocks([name]))
    return np.concatenate([values if mark is None else values[:, mark].copy() for values in blocks])


def write_site_calls(
    *, site_index_path: PathLike, scan_paths: Sequence[PathLike], table_path: PathLike, calls_path: PathLike
) -> None:
    """`calls_path` gets the columns that the report and the BED export read."""
    site_index = SITE_INDEX_FORMAT.open(site_index_path)
    local_fdr_by_mark = (read_scan_column(scan_paths, "local_fdr", mark) for mark in range(MARK_COUNT))
    q = compute_mark_q_values(local_fdr_by_mark, site_index.row_count)

    def iter_blocks_with_q(names: Sequence[str] | None = None) -> Iterator[Columns]:
        first_row = 0
        for path in scan_paths:
            for block in SITE_SCAN_FORMAT.open(path).iter_blocks(names):
                yield block | {"q": q[first_row : first_row + len(block["key"])]}
                first_row += len(block["key"])

    def iter_tables() -> Iterator[Table]:
        is_mark_measured = np.array(SITE_SCAN_FORMAT.open(scan_paths[0]).metadata["is_mark_measured"])
        written_count = 0
        with report_progress(f"writing {table_path}", site_index.row_count) as set_progress:
            for block in iter_blocks_with_q():
                yield make_site_columns(site_index.metadata, block) | tabulate_tests(
                    block, block["q"], is_mark_measured
                )
                written_count += len(block["key"])
                set_progress(written_count)

    write_tsv(table_path, iter_tables())
    SITE_CALLS_FORMAT.write(calls_path, iter_blocks_with_q(["key", "strand", "delta", "log10_bf"]), NoMetadata())


def write_region_calls(
    *,
    site_index_path: PathLike,
    scan_paths: Sequence[PathLike],
    window_scan_paths: Sequence[PathLike],
    max_gap: int,
    fdr: float,
    table_path: PathLike,
) -> None:
    index = SITE_INDEX_FORMAT.open(site_index_path).metadata
    effects_by_mark = (
        SiteEffects.from_tests(
            delta=read_scan_column(scan_paths, "delta", mark),
            removed_shift=read_scan_column(scan_paths, "removed_shift", mark),
            standard_error=read_scan_column(scan_paths, "standard_error", mark),
        )
        for mark in range(MARK_COUNT)
    )
    table = tabulate_regions(
        concatenate_columns([WINDOW_SCAN_FORMAT.open(path).read() for path in window_scan_paths]),
        effects_by_mark,
        contigs=index["contigs"],
        keys=read_scan_column(scan_paths, "key"),
        width=index["width"],
        max_gap=max_gap,
        fdr=fdr,
    )
    write_tsv(table_path, [table])
