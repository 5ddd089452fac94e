"""Plots every sample's levels in one region."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from matplotlib.typing import ColorType

from hydroxa.core.assays import MARK_COUNT, MARKS
from hydroxa.core.coordinates import Interval, sort_naturally
from hydroxa.core.errors import InputError
from hydroxa.core.names import NameIndex
from hydroxa.io import paths
from hydroxa.io.files import write_atomically
from hydroxa.report.style import GRAY, add_legend, assign_colors, create_panels, save_figure, truncate_label, use_style
from hydroxa.results.reader import Results
from hydroxa.results.regions import parse_region
from hydroxa.results.run_record import RunRecord, read_run_record

MAX_REGION_LENGTH = 2_000_000
MAX_LINE_POINT_COUNT = 80  # a line through more sites is a running mean
MAX_MEAN_LINE_COUNT = 12
MAX_SPARSE_SAMPLE_COUNT = 30  # with more samples or sites, points are smaller and fainter
MAX_SPARSE_SITE_COUNT = 300
IMAGE_FORMATS = ("png", "pdf", "svg")


class Grouping(NamedTuple):
    covariate: str  # empty if each sample is its own group
    groups: dict[str, str]  # by sample


def find_grouping(record: RunRecord, samples: Sequence[str], covariate: str | None) -> Grouping:
    """The default `covariate` is the variable of the first contrast that is a column of the sample sheet."""
    columns = NameIndex(record["covariates"])
    if covariate:
        name = columns.find(covariate, f"'{covariate}' is not a column of the sample sheet.")
    else:
        variables = (columns.get(contrast["variable"]) for contrast in record["config"]["contrasts"].values())
        name = next(filter(None, variables), "")
    return Grouping(name, {sample: record["covariates"][name][sample] if name else sample for sample in samples})


def plot_locus(
    results: Results, region: Interval, grouping: Grouping, *, highlight: tuple[int, int] | None = None
) -> Figure:
    """A point for each sample and site, and a line for each group's mean. `highlight` is a range to shade."""
    chrom, start, end = region
    tables = [results.levels(sample, region).assign(group=group) for sample, group in grouping.groups.items()]
    if not any(map(len, tables)):
        raise InputError(
            f"No sample has a site in {chrom}:{start + 1:,}-{end:,}. Check the contig's name and the positions."
        )
    all_rows = pd.concat(table for table in tables if len(table))
    marks = [mark for mark in MARKS if all_rows[f"level_{mark}"].notna().any()]
    if len(marks) == MARK_COUNT:
        marks.remove("mod")
    groups = list(grouping.groups.values())
    colors, legend = assign_colors(groups)
    line_colors = {group: color for group, color in zip(groups, colors, strict=True) if color != GRAY}
    if len(line_colors) > MAX_MEAN_LINE_COUNT:
        line_colors = {}
    is_sparse = len(groups) <= MAX_SPARSE_SAMPLE_COUNT and all_rows.start.nunique() <= MAX_SPARSE_SITE_COUNT
    point_style = {"alpha": 0.5, "markersize": 6} if is_sparse else {"alpha": 0.15, "markersize": 3}

    figure, panels = create_panels(len(marks), 1, height=1 + 1.5 * len(marks), sharex=True)
    for mark, axes in zip(marks, panels.flat, strict=True):
        column = f"level_{mark}"
        for table, color in zip(tables, colors, strict=True):
            axes.plot(table.start + 1, table[column], ".", color=color, markeredgewidth=0, clip_on=False, **point_style)
        for group, color in line_colors.items():
            _plot_mean_line(axes, all_rows[all_rows.group == group].groupby("start")[column].mean().dropna(), color)
        if highlight:
            axes.axvspan(highlight[0], highlight[1] + 1, color="#EEEEEE", zorder=0)
        axes.set(ylabel=mark, ylim=(0, 1))
    panels[-1, 0].xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), major_locator=MaxNLocator(6, integer=True))
    panels[-1, 0].set_xlabel(chrom)
    title = truncate_label(grouping.covariate)
    if line_colors:
        legend = {group: line_colors[group] for group in sort_naturally(line_colors)}
        title += "\n(lines are means)"
    add_legend(figure, legend, loc="outside right upper", title=title)
    return figure


def _plot_mean_line(axes: Axes, means: pd.Series, color: ColorType) -> None:
    smoothed = means.rolling(len(means) // MAX_LINE_POINT_COUNT + 1, center=True, min_periods=1).mean()
    marker = "_" if len(means) == 1 else ""  # one site makes no line
    axes.plot(means.index + 1, smoothed, color=color, linewidth=1.8, marker=marker, markersize=24, markeredgewidth=1.8)


def save_locus_plot(region_text: str, *, covariate: str | None, output_path: str | None) -> str:
    """For the project in the current directory. Returns the path of the image."""
    results = Results()
    region = chrom, start, end = parse_region(region_text)
    samples = list(results.samples()["sample"])
    output_path = output_path or re.sub(r"[^\w.-]", "_", region_text.replace(",", "")) + ".png"
    if (image_format := Path(output_path).suffix[1:].lower()) not in IMAGE_FORMATS:
        raise InputError(f"{output_path}: expected a .png, .pdf or .svg file.")
    if end - start > MAX_REGION_LENGTH:
        raise InputError(
            f"region '{region_text}': give at most {MAX_REGION_LENGTH:,} bases, such as {chrom}:1,000-5,000."
        )
    grouping = find_grouping(read_run_record(paths.RUN_RECORD), samples, covariate)
    with use_style():
        figure = plot_locus(results, region, grouping)
        with write_atomically(output_path) as temporary_path:
            save_figure(figure, temporary_path, image_format)
    return output_path
