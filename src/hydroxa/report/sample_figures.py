"""Figures of the samples' levels. A function returns None if there is nothing to plot."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from hydroxa.core.arrays import NumericArray
from hydroxa.core.assays import MARKS
from hydroxa.core.readouts import ReadoutMatrix
from hydroxa.levels.em import fit_levels
from hydroxa.report.style import (
    FULL_WIDTH,
    MARK_COLORS,
    add_legend,
    assign_colors,
    create_panels,
    label_ticks,
    truncate_label,
)

PCA_SITE_COUNT = 5000
PCA_DEPTH_CAP = 10  # when ranking sites by coverage
MAX_PCA_PANEL_COUNT = 6
PCA_COLUMN_COUNT = 3


def plot_sample_levels(samples: pd.DataFrame) -> Figure | None:
    """`samples` is samples.tsv. mod is omitted if every sample has its parts."""
    marks = [mark for mark in MARKS if samples[f"level_{mark}"].notna().any()]
    if samples.level_5mC.notna().all():
        marks = marks[:2]
    if not marks:
        return None
    width = min(FULL_WIDTH, 3 + 0.6 * len(samples))
    figure, panels = create_panels(len(marks), 1, height=1.4 + 1.5 * len(marks), width=width, sharex=True)
    for mark, axes in zip(marks, panels.flat, strict=True):
        axes.bar(
            range(len(samples)), samples[f"level_{mark}"], 0.75 if len(samples) < 80 else 1, color=MARK_COLORS[mark]
        )
        axes.set_ylabel(mark)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    label_ticks(panels[-1, 0], list(samples["sample"]), "samples")
    return figure


def plot_principal_components(
    outcome_counts: NumericArray, readouts: ReadoutMatrix, covariates: Mapping[str, Mapping[str, str]]
) -> Figure | None:
    """Of all marks' levels at the best-covered sites, with a panel for each covariate. A missing level is the mean."""
    coverage = np.minimum(readouts.compute_depths(outcome_counts), PCA_DEPTH_CAP).sum(axis=1)
    outcome_counts = outcome_counts[np.argsort(-coverage, kind="stable")[:PCA_SITE_COUNT]]
    samples = readouts.samples
    if len(samples) < 3 or len(outcome_counts) < 2:
        return None
    level_rows = []
    for index in range(len(samples)):
        outcomes = readouts.get_sample_outcomes(index)
        level_rows.append(
            fit_levels(outcome_counts[:, outcomes], readouts.select_outcomes(outcomes)).mark_levels.ravel()
        )
    levels = pd.DataFrame(np.array(level_rows))
    centered = (levels - levels.mean()).fillna(0).to_numpy()
    eigenvalues, eigenvectors = np.linalg.eigh(centered @ centered.T)  # in increasing order
    x, y = (eigenvectors[:, -rank] * np.sqrt(max(eigenvalues[-rank], 0)) for rank in (1, 2))
    x_label, y_label = (f"PC{rank} ({eigenvalues[-rank] / (eigenvalues.sum() or 1):.0%})" for rank in (1, 2))

    names = list(covariates)[:MAX_PCA_PANEL_COUNT] or [""]
    column_count = min(len(names), PCA_COLUMN_COUNT)
    row_count = math.ceil(len(names) / column_count)
    figure, panels = create_panels(
        row_count, column_count, height=3.3 * row_count, width=min(FULL_WIDTH, 4.5 * column_count)
    )
    for name, axes in zip(names, panels.flat, strict=False):
        colors, legend = assign_colors([covariates.get(name, {}).get(sample, "") for sample in samples])
        axes.scatter(x, y, c=colors, s=32 if len(samples) < 60 else 12)
        axes.set(title=truncate_label(name), xlabel=x_label, ylabel=y_label, xticks=[], yticks=[])
        add_legend(axes, legend, loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=3, columnspacing=0.6)
    for axes in panels.flat[len(names) :]:
        axes.remove()
    return figure
