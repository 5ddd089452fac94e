"""Reads stored counts as a CountMatrix. cohort.json and calibration.json say how."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hydroxa.calibration.estimates import Calibration
from hydroxa.core.counts import CountMatrix, to_outcome_counts
from hydroxa.core.errors import InputError
from hydroxa.core.libraries import LibraryMetadata
from hydroxa.core.readouts import ReadoutMatrix
from hydroxa.counting.merging import CountMerger, SiteCounts, SiteRules
from hydroxa.io import paths
from hydroxa.io.records import RecordFormat
lazy from hydroxa.counting.masks import prepare_mask

ROW_BATCH_SIZE = 1 << 15


@dataclass(frozen=True, kw_only=True)
class CohortDefinition:
    """The settings that turn the stored counts into the cohort's sites x libraries."""

    libraries: list[LibraryMetadata]
    site_rules: SiteRules
    mask: str | None  # the path of the user's BED or VCF file


COHORT_FORMAT = RecordFormat("cohort", 1, CohortDefinition)
CALIBRATION_FORMAT = RecordFormat("calibration", 1, Calibration)


def open_cohort(project_directory: Path) -> tuple[CountMerger, ReadoutMatrix]:
    cohort = COHORT_FORMAT.read(project_directory / paths.COHORT)
    calibration = CALIBRATION_FORMAT.read(project_directory / paths.CALIBRATION)
    if calibration.libraries != cohort.libraries:
        raise InputError(f"{paths.COHORT} and {paths.CALIBRATION} have different libraries. Run the project again.")
    count_paths = [project_directory / paths.get_counts_path(library["library"]) for library in cohort.libraries]
    samples = [library["sample"] for library in cohort.libraries]
    with tempfile.TemporaryDirectory(prefix="hydroxa-") as directory:
        mask_path = project_directory / paths.MASK
        if cohort.mask and not mask_path.exists():  # results/work may have been deleted
            mask_path = Path(directory, "mask.parquet")
            prepare_mask(str(project_directory / cohort.mask), mask_path)
        merger = CountMerger(
            count_paths, samples=samples, rules=cohort.site_rules, mask_path=mask_path if cohort.mask else None
        )
    return merger, calibration.build_readout_matrix()


def read_count_matrix(merger: CountMerger, readouts: ReadoutMatrix, *, low: int, high: int) -> CountMatrix:
    """The cohort's sites whose keys are in [low, high)."""
    key_ranges = [(max(first, low), min(stop, high)) for first, stop in merger.list_key_ranges()]
    site_blocks = [merger.read_sites(first, stop) for first, stop in key_ranges if first < stop]
    keys = np.concatenate([np.empty(0, np.int64), *(keys for keys, _ in site_blocks)])
    strands = np.concatenate([np.empty(0, np.int8), *(strands for _, strands in site_blocks)])
    outcome_counts = np.empty((len(keys), len(readouts.rows)), np.uint32)
    first_row = 0
    for block_keys, _ in site_blocks:
        if len(block_keys):
            outcome_counts[first_row : first_row + len(block_keys)] = to_outcome_counts(
                *merger.read_counts_at(block_keys)
            )
            first_row += len(block_keys)
    return CountMatrix(
        contigs=merger.contigs,
        keys=keys,
        width=merger.width,
        strands=strands if merger.is_stranded else None,
        outcome_counts=outcome_counts,
        readouts=readouts,
    )


def split_into_matrices(sites: SiteCounts, merger: CountMerger, readouts: ReadoutMatrix) -> Iterator[CountMatrix]:
    """One block of `merger.iter_blocks`, in at least one batch that is small enough for the processor's cache."""
    for start in range(0, max(len(sites.key), 1), ROW_BATCH_SIZE):
        rows = slice(start, start + ROW_BATCH_SIZE)
        yield CountMatrix(
            contigs=merger.contigs,
            keys=sites.key[rows],
            width=merger.width,
            strands=None if sites.strand is None else sites.strand[rows],
            outcome_counts=to_outcome_counts(sites.c[rows], sites.total[rows]),
            readouts=readouts,
        )
