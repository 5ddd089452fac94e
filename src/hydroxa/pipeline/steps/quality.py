"""Writes qc.tsv, samples.tsv, and the libraries' metrics for the report."""

from collections.abc import Mapping, Sequence

from hydroxa.core.assays import MARKS
from hydroxa.counting.store import StoredCounts
from hydroxa.io.tsv import write_small_table
from hydroxa.levels.genome_wide import SampleSummary
from hydroxa.pipeline.steps.levels import SAMPLE_SUMMARY_FORMAT
from hydroxa.project.config_types import ContrastConfig
from hydroxa.project.design import DesignInputs
from hydroxa.qc.flags import Flag, list_flags
from hydroxa.qc.metrics import LIBRARY_METRICS_FORMAT, summarize_library
from hydroxa.results.cohort import CALIBRATION_FORMAT
from hydroxa.runtime.installation import PathLike


def write_quality_tables(
    *,
    count_paths: Sequence[PathLike],
    summary_paths: Sequence[PathLike],
    calibration_path: PathLike,
    design: DesignInputs | None,
    contrasts: Mapping[str, ContrastConfig],
    is_named_deduplicated: Sequence[bool],
    flag_table_path: PathLike,
    sample_table_path: PathLike,
    metrics_path: PathLike,
) -> None:
    calibration = CALIBRATION_FORMAT.read(calibration_path)
    metrics = [
        summarize_library(library, StoredCounts(path).metadata, is_named_deduplicated=is_named)
        for library, path, is_named in zip(calibration.libraries, count_paths, is_named_deduplicated, strict=True)
    ]
    summaries = [SAMPLE_SUMMARY_FORMAT.read(path) for path in summary_paths]
    flags = list_flags(metrics, calibration=calibration, summaries=summaries, design=design, contrasts=contrasts)
    write_small_table(flag_table_path, flags, Flag._fields)
    write_small_table(sample_table_path, [*map(_make_sample_row, summaries)])
    LIBRARY_METRICS_FORMAT.write(metrics_path, metrics)


def _make_sample_row(summary: SampleSummary) -> dict[str, object]:
    return {
        "sample": summary.sample,
        "sites": summary.site_count,
        **{f"level_{mark}": level for mark, level in zip(MARKS, summary.mark_levels, strict=True)},
        "sites_in_conflict": summary.conflicting_site_count,
    }
