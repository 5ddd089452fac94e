"""Writes one sample's table of levels."""

from collections.abc import Iterator, Sequence

import numpy as np

from hydroxa.api.levels import tabulate_levels
from hydroxa.core.libraries import LibraryMetadata
from hydroxa.core.readouts import ReadoutMatrix
from hydroxa.core.tables import Table
from hydroxa.counting.merging import CountMerger, SiteRules
from hydroxa.io.records import RecordFormat
from hydroxa.io.tsv import write_tsv
from hydroxa.levels.genome_wide import CountPool, SampleSummary
from hydroxa.results.cohort import CALIBRATION_FORMAT, split_into_matrices
from hydroxa.runtime.installation import PathLike
from hydroxa.runtime.progress import report_progress
lazy from hydroxa.project.config_types import LevelConfig

SAMPLE_SUMMARY_FORMAT = RecordFormat("sample summary", 1, SampleSummary)


def write_sample_levels(
    *,
    count_paths: Sequence[PathLike],
    mask_path: PathLike | None,
    calibration_path: PathLike,
    libraries: Sequence[LibraryMetadata],
    site_rules: SiteRules,
    options: LevelConfig,
    mitochondrial_contigs: Sequence[str],
    table_path: PathLike,
    summary_path: PathLike,
) -> None:
    merger = CountMerger.open_checked(count_paths, libraries=libraries, rules=site_rules, mask_path=mask_path)
    calibration = CALIBRATION_FORMAT.read(calibration_path)
    readouts = calibration.build_readout_matrix([library["library"] for library in libraries])
    pool = CountPool(readouts, merger.contigs, mitochondrial_contigs)
    write_level_table(table_path, merger=merger, readouts=readouts, options=options, pool=pool)
    SAMPLE_SUMMARY_FORMAT.write(summary_path, pool.summarize())


def write_level_table(
    path: PathLike,
    *,
    merger: CountMerger,
    readouts: ReadoutMatrix,
    options: LevelConfig,
    alpha: float = 0.05,
    pool: CountPool | None = None,
) -> None:
    """Also adds each site to `pool`, if there is one."""

    def iter_tables() -> Iterator[Table]:
        with report_progress(f"levels {path}", len(merger.list_key_ranges())) as set_progress:
            for block_count, sites in enumerate(merger.iter_blocks(), 1):
                for counts in split_into_matrices(sites, merger, readouts):
                    table = tabulate_levels(counts, **options, alpha=alpha)
                    if pool:
                        pool.add_sites(counts, int(np.count_nonzero(np.asarray(table["conflicts"]))))
                    yield table
                set_progress(block_count)

    write_tsv(path, iter_tables())
