"""The report's section on one contrast."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hydroxa.core.assays import MARK_COUNT, MARKS
from hydroxa.core.coordinates import to_keys
from hydroxa.core.tables import concatenate_columns, select_rows
from hydroxa.io import paths
from hydroxa.project.config_types import ContrastConfig
from hydroxa.report.call_summary import summarize_calls, to_site_frame
from hydroxa.report.contrast_figures import plot_joint_changes, plot_stan_comparison, plot_volcano
from hydroxa.report.locus import find_grouping, plot_locus
from hydroxa.results.contrast_fit import CONTRAST_FIT_FORMAT
from hydroxa.results.reader import Results
from hydroxa.results.run_record import RunRecord

LISTED_SITE_COUNT = 200
LISTED_REGION_COUNT = 100
MAX_LOCUS_COUNT = 12  # in all contrasts together, though each gets at least one
MAX_CONTRAST_LOCUS_COUNT = 4
MAX_LOCUS_LENGTH = 50_000
FLANK_LENGTH_BOUNDS = (200, 5000)
MIN_REPORTED_SHIFT = 0.005


class MarkCounts(NamedTuple):
    mark: str
    tested: int
    gains: int
    losses: int
    regions: int


@dataclass(frozen=True, kw_only=True)
class ContrastSection:
    name: str
    description: str
    mark_counts: list[MarkCounts]  # of the marks that were tested
    global_shift: pd.DataFrame
    global_shift_text: str
    has_estimated_priors: bool
    sites: pd.DataFrame  # like `regions` and `intervals`, only the strongest
    regions: pd.DataFrame
    intervals: pd.DataFrame | None
    interval_text: str
    stan_status_counts: dict[str, int]
    volcano_figure: Figure | None
    joint_figure: Figure | None
    stan_figure: Figure | None
    locus_figures: list[tuple[str, Figure]]  # with captions

    @property
    def has_shift_test(self) -> bool:
        return not (self.global_shift.status == "too_few_sites").any()


def build_contrast_section(
    name: str, *, results: Results, record: RunRecord, samples: Sequence[str], contigs: Sequence[str]
) -> ContrastSection:
    config = record["config"]
    fdr = config["fdr"]
    stan = (
        results.stan(name) if config["stan"]["sites"] != 0 else pd.DataFrame({"chrom": [], "start": [], "status": []})
    )
    stan_keys = to_keys(pd.Index(contigs).get_indexer(stan.chrom), stan.start)
    calls_path = results.project_directory / paths.format_path(paths.SITE_CALLS, contrast=name)
    calls = summarize_calls(calls_path, fdr=fdr, requested_keys=stan_keys)
    regions = results.regions(name).sort_values("q", kind="stable")
    mark_counts = [
        MarkCounts(
            mark,
            tested=int(calls.tested_counts[index]),
            gains=int(calls.gain_counts[index]),
            losses=int(calls.loss_counts[index]),
            regions=int(np.count_nonzero(regions.mark == mark)),
        )
        for index, mark in enumerate(MARKS)
        if calls.tested_counts[index]
    ]
    marks = [counts.mark for counts in mark_counts]
    points = concatenate_columns([calls.spaced_rows, calls.strongest_rows])
    if len(stan):
        stan = stan.merge(
            to_site_frame(calls.requested_rows, contigs, marks), on=["chrom", "start"], suffixes=("", "_scan")
        )
    intervals = results.intervals(name) if "bed" in config["regions"] else None
    global_shift = results.global_shift(name)
    fit_path = results.project_directory / paths.format_path(paths.CONTRAST_FIT, contrast=name)
    sites = to_site_frame(select_rows(calls.strongest_rows, slice(LISTED_SITE_COUNT)), contigs, marks)
    return ContrastSection(
        name=name,
        description=describe_contrast(config["contrasts"][name]),
        mark_counts=mark_counts,
        global_shift=global_shift[global_shift.status != "not_measured"],
        global_shift_text=describe_global_shift(global_shift),
        has_estimated_priors=CONTRAST_FIT_FORMAT.read(fit_path).has_estimated_priors,
        sites=sites.dropna(subset="log10_bf"),
        regions=regions.head(LISTED_REGION_COUNT),
        intervals=None if intervals is None else _select_strongest_intervals(intervals, marks),
        interval_text="" if intervals is None else _describe_intervals(intervals, marks, fdr),
        stan_status_counts=stan.status.value_counts().to_dict(),
        volcano_figure=plot_volcano(points, marks, fdr) if marks else None,
        joint_figure=plot_joint_changes(points, fdr) if len(marks) == MARK_COUNT else None,
        stan_figure=plot_stan_comparison(stan, marks) if len(stan) else None,
        locus_figures=_plot_strongest_loci(
            regions, contrast_name=name, results=results, record=record, samples=samples
        ),
    )


def describe_contrast(contrast: ContrastConfig) -> str:
    def describe_setting(values: Mapping[str, object]) -> str:
        return " and ".join(f"{name} = {value}" for name, value in values.items())

    text = f"{contrast['variable']} {contrast['level']} against {contrast['reference']}"
    if contrast.get("at"):
        text += f" at {describe_setting(contrast['at'])}"
    if "versus" in contrast:
        text += f", minus the same difference at {describe_setting(contrast['versus']) or 'the average of the cohort'}"
    return text


def describe_global_shift(global_shift: pd.DataFrame) -> str:
    """A sentence for each mark whose genome-wide difference affects how the calls are read."""
    sentences = []
    for row in global_shift.itertuples():
        difference = f"{row.mark} differs genome-wide by {100 * row.delta:+.1f} points"
        if row.status == "kept":
            sentences.append(f"{difference} (p = {row.p:.1g}), and calls include that.")
        elif abs(row.removed) >= MIN_REPORTED_SHIFT:
            cause = "unmeasured chemistry" if row.status == "removed_chemistry" else "variation among samples"
            sentences.append(f"{difference}, which {cause} could explain, so calls are relative to it.")
    return " ".join(sentences)


def _select_strongest_intervals(intervals: pd.DataFrame, marks: Sequence[str]) -> pd.DataFrame:
    rows = intervals.filter(regex="^q_").min(axis=1).sort_values(kind="stable").index[:LISTED_REGION_COUNT]
    mark_columns = [f"{name}_{mark}" for mark in marks for name in ("delta", "q")]
    return intervals.loc[rows, ["name", "chrom", "start", "end", "sites", *mark_columns]]


def _describe_intervals(intervals: pd.DataFrame, marks: Sequence[str], fdr: float) -> str:
    calls = ", ".join(f"{mark} {(intervals[f'q_{mark}'] <= fdr).sum():,}" for mark in marks)
    return f"Intervals called, of {len(intervals):,}: {calls or 'none'}."


def _plot_strongest_loci(
    regions: pd.DataFrame, *, contrast_name: str, results: Results, record: RunRecord, samples: Sequence[str]
) -> list[tuple[str, Figure]]:
    """The first of `regions` that do not overlap, with flanks."""
    contrasts = record["config"]["contrasts"]
    variable = contrasts[contrast_name]["variable"]
    grouping = find_grouping(record, samples, variable if variable in record["covariates"] else None)
    max_count = max(min(MAX_LOCUS_COUNT // len(contrasts), MAX_CONTRAST_LOCUS_COUNT), 1)
    figures: list[tuple[str, Figure]] = []
    while len(regions) and len(figures) < max_count:
        row = next(regions.itertuples())
        end = min(row.end, row.start + MAX_LOCUS_LENGTH)
        flank = int(np.clip(row.end - row.start, *FLANK_LENGTH_BOUNDS))
        region = (row.chrom, max(row.start - flank, 0), end + flank)
        location = f"{row.chrom}:{row.start + 1:,}-{row.end:,}"
        caption = f"{location}, {row.mark} {row.delta:+.2f} over {row.sites} sites, q = {row.q:.1g}"
        figures.append((caption, plot_locus(results, region, grouping, highlight=(row.start, end))))
        regions = regions[
            (regions.chrom != row.chrom) | (regions.end < row.start - flank) | (regions.start > row.end + flank)
        ]
    return figures
