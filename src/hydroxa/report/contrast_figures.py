"""Figures of one contrast. `points` has `delta` and `q`, as sites x marks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hydroxa.core.assays import MARKS
from hydroxa.core.tables import Columns
from hydroxa.luxglm.status import MAX_RHAT, MIN_ESS
from hydroxa.report.style import COLORS, GRAY, MARK_COLORS, add_legend, create_panels

MIN_PLOTTED_Q = 1e-30
PANEL_SIZE = 3.33  # inches


def _get_marker_size(point_count: int) -> float:
    return 30 if point_count < 200 else 7


def plot_volcano(points: Columns, marks: Sequence[str], fdr: float) -> Figure:
    figure, panels = create_panels(
        1, len(marks), height=3.3, width=max(4.5, PANEL_SIZE * len(marks)), sharey=True, sharex=True
    )
    for mark, axes in zip(marks, panels.flat, strict=True):
        delta = np.clip(points["delta"][:, MARKS.index(mark)], -1, 1)
        q = points["q"][:, MARKS.index(mark)]
        evidence = -np.log10(np.maximum(q, MIN_PLOTTED_Q))
        for rows, color in ((q > fdr, GRAY), (q <= fdr, MARK_COLORS[mark])):
            axes.scatter(delta[rows], evidence[rows], s=_get_marker_size(len(q)), color=color, linewidths=0)
        axes.axhline(-np.log10(fdr), color="black", linewidth=0.6, linestyle=":")
        axes.set(title=mark, xlabel="change in level")
    panels[0, 0].set_ylabel("−log10 q")
    return figure


def plot_joint_changes(points: Columns, fdr: float) -> Figure:
    """The change in 5hmC against that in 5mC."""
    figure, ((axes,),) = create_panels(1, 1, height=4, width=5.6)
    is_methyl_called, is_hydroxymethyl_called, _ = (points["q"] <= fdr).T
    categories = {
        "neither": (~is_methyl_called & ~is_hydroxymethyl_called, GRAY),
        "5mC": (is_methyl_called & ~is_hydroxymethyl_called, MARK_COLORS["5mC"]),
        "5hmC": (~is_methyl_called & is_hydroxymethyl_called, MARK_COLORS["5hmC"]),
        "both": (is_methyl_called & is_hydroxymethyl_called, "black"),
    }
    x, y, _ = np.clip(points["delta"], -1, 1).T
    for rows, color in categories.values():
        axes.scatter(x[rows], y[rows], s=_get_marker_size(len(x)), color=color, linewidths=0)
    axes.axhline(0, color="black", linewidth=0.5)
    axes.axvline(0, color="black", linewidth=0.5)
    axes.set(xlabel="change in 5mC", ylabel="change in 5hmC")
    add_legend(
        figure, {name: color for name, (_, color) in categories.items()}, loc="outside right upper", title="called"
    )
    return figure


def plot_stan_comparison(stan: pd.DataFrame, marks: Sequence[str]) -> Figure:
    """`stan` has the columns of stan.tsv, and the scan's with the suffix _scan."""
    has_diagnostics = bool(stan.rhat.notna().any())
    panel_count = 3 if has_diagnostics else 2
    figure, (panels,) = create_panels(1, panel_count, height=3.3, width=PANEL_SIZE * panel_count)
    status_colors = np.where(stan.status == "ok", "black", COLORS[1])
    panels[0].scatter(stan.log10_bf_scan, stan.log10_bf, s=16, c=status_colors)
    mark_colors = {mark: MARK_COLORS[mark] for mark in marks[:2]}
    for mark, color in mark_colors.items():
        panels[1].scatter(stan[f"delta_{mark}_scan"], stan[f"delta_{mark}"], s=16, color=color)
    add_legend(panels[1], mark_colors)
    for axes, title in zip(panels, ("log10 Bayes factor", "change in level"), strict=False):
        center = np.mean(axes.get_xlim())
        axes.axline((center, center), slope=1, color=GRAY, linewidth=0.8, zorder=0)
        axes.set(title=title, xlabel="scan", ylabel="Stan")
    if has_diagnostics:
        panels[2].scatter(stan.ess, stan.rhat, s=16, c=status_colors)
        panels[2].axhline(MAX_RHAT, color=GRAY, linestyle=":")
        panels[2].axvline(MIN_ESS, color=GRAY, linestyle=":")
        panels[2].set(title="diagnostics", xlabel="bulk ESS", ylabel="R-hat")
    return figure
