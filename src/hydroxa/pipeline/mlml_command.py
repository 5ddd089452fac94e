"""The work of `hydroxa mlml`: one sample's levels from count tables, with ideal readouts."""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from hydroxa.core.assays import ASSAYS
from hydroxa.core.errors import InputError
from hydroxa.core.libraries import LibraryMetadata, make_library_metadata
from hydroxa.core.readouts import ReadoutMatrix
from hydroxa.counting.library import count_library
from hydroxa.counting.merging import CountMerger, SiteRules
from hydroxa.counting.reference import index_reference
from hydroxa.counting.store import store_counts
from hydroxa.pipeline.steps.levels import write_level_table
from hydroxa.project.formats import ALIGNMENT_FORMATS
lazy from hydroxa.project.config_types import LevelConfig


class CountTable(NamedTuple):
    path: str
    format: str


def describe_libraries(assays: Iterable[str]) -> list[LibraryMetadata]:
    """One library of each built-in assay, all of one sample."""
    return [make_library_metadata(assay, sample="sample", assay=assay, assays=ASSAYS) for assay in assays]


def run_mlml(
    tables: Mapping[str, CountTable],
    *,
    output_path: str,
    reference_path: str | None,
    options: LevelConfig,
    alpha: float,
) -> None:
    """`tables` is keyed by assay."""
    cytosines = index_reference(reference_path) if reference_path else None
    with tempfile.TemporaryDirectory(prefix="hydroxa-") as directory:
        count_paths = [Path(directory, assay) for assay in tables]
        for table, count_path in zip(tables.values(), count_paths, strict=True):
            if table.format in ALIGNMENT_FORMATS:
                raise InputError(f"{table.path}: contains alignments. Make a count table with `hydroxa count`.")
            counts = count_library(
                [{"path": table.path, "format": table.format, "options": {"inverted": False}, "controls_only": False}],
                cytosines,
                has_reference=bool(reference_path),
            )
            store_counts(count_path, counts, controls=[])
        libraries = describe_libraries(tables)
        merger = CountMerger.open_checked(
            count_paths, libraries=libraries, rules=SiteRules(strands="merged", controls=[], check_variants=False)
        )
        readouts = ReadoutMatrix.from_conversion_libraries(libraries)
        write_level_table(output_path, merger=merger, readouts=readouts, options=options, alpha=alpha)
