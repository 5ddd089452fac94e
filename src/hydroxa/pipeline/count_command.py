"""The computation of `hydroxa count`: one alignment file to one count table."""

import logging
from collections.abc import Sequence
from itertools import tee
from typing import TYPE_CHECKING

from hydroxa.core.assays import ASSAYS
from hydroxa.core.tables import Columns, Table, make_coordinate_columns, select_rows
from hydroxa.counting.evidence import (
    MAX_UNCONVERTED_READ_FRACTION,
    UNCONVERTED_RETENTION,
    check_library,
    get_non_cpg_retention,
    get_unconverted_fraction,
)
from hydroxa.counting.headers import read_header
from hydroxa.counting.library import count_library
from hydroxa.counting.metadata import SourceFileMetadata
from hydroxa.counting.reference import index_reference
from hydroxa.io.tsv import write_tsv

if TYPE_CHECKING:
    from hydroxa.project.config_types import SourceOptions
    from hydroxa.project.libraries import Source

log = logging.getLogger("hydroxa")


def write_count_table(
    *,
    alignment_path: str,
    reference_path: str,
    output_path: str,
    options: SourceOptions,
    thread_count: int,
    assay: str | None,
) -> None:
    """Write one row for each CpG cytosine that has reads, and log the number of records with each filter status.

    If `assay` is set, raises InputError when the reads' conversion contradicts it.
    """
    file_format = read_header(alignment_path).format
    source: Source = {"path": alignment_path, "format": file_format, "options": options, "controls_only": False}
    counts = count_library([source], index_reference(reference_path), thread_count=thread_count)

    blocks_to_check, blocks_to_write = tee(counts.blocks)
    check_library(
        counts.files,
        non_cpg=counts.non_cpg,
        blocks=blocks_to_check,
        assay=assay,
        ideal_row=ASSAYS[assay].ideal if assay else None,
    )
    del blocks_to_check  # otherwise tee would buffer every block that is written
    write_tsv(output_path, (_make_count_table(block, counts.contigs) for block in blocks_to_write))
    _log_statistics(counts.files[0], get_non_cpg_retention(counts.non_cpg))


def _make_count_table(block: Columns, contigs: Sequence[str]) -> Table:
    rows = select_rows(block, block["total"] > 0)
    coordinates = make_coordinate_columns(contigs, rows["key"], width=1, strands=rows["strand"])
    return {**coordinates, "c": rows["c"], "total": rows["total"]}


def _log_statistics(file: SourceFileMetadata, non_cpg_retention: float) -> None:
    record_counts = [f"{filter_status} {count:,}" for filter_status, count in file["records"].items() if count]
    log.info("records: %s", ", ".join(record_counts))
    if file["unpaired_mates"]:
        log.info(
            "unpaired mates: %s reads were counted without their mate, so any overlap counts twice",
            f"{file['unpaired_mates']:,}",
        )
    unconverted_fraction = get_unconverted_fraction(file["evidence"])
    if non_cpg_retention <= UNCONVERTED_RETENTION and unconverted_fraction > MAX_UNCONVERTED_READ_FRACTION:
        log.warning(
            "Warning: %.1f%% of reads are unconverted. --min-conversion-efficiency 0.9 excludes them.",
            100 * unconverted_fraction,
        )
