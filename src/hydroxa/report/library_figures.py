"""Figures of the libraries' quality. A function returns None if there is nothing to plot."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from hydroxa.core.assays import STATES
from hydroxa.qc.metrics import LibraryMetrics
from hydroxa.report.style import COLORS, GRAY, add_legend, create_panels, label_ticks

MIN_CYCLE_DEPTH = 20


def _assign_assay_colors(assays: Iterable[str]) -> dict[str, str]:
    return {assay: COLORS[index % len(COLORS)] for index, assay in enumerate(dict.fromkeys(assays))}


def plot_misread_rates(calibration: pd.DataFrame) -> Figure | None:
    """`calibration` is calibration.tsv. Assumed entries are omitted."""
    if not (states := [state for state in STATES if (calibration[f"source_{state}"] != "assumed").any()]):
        return None
    figure, panels = create_panels(len(states), 1, height=1.1 + 1.7 * len(states), sharex=True)
    colors = _assign_assay_colors(calibration.assay)
    sample_indices = {name: index for index, name in enumerate(dict.fromkeys(calibration["sample"]))}
    for state, axes in zip(states, panels.flat, strict=True):
        for assay_index, (assay, color) in enumerate(colors.items()):
            rows = calibration[(calibration.assay == assay) & (calibration[f"source_{state}"] != "assumed")]
            x = rows["sample"].map(sample_indices).astype(float) + 0.5 * (assay_index + 0.5) / len(colors) - 0.25
            ideal = np.where(rows[f"readout_{state}"] > 0.5, 1, 0)
            rate, low, high = ((rows[f"{name}_{state}"] - ideal).abs() for name in ("readout", "low", "high"))
            axes.vlines(x, low, high, color=color, linewidth=1)
            axes.plot(x, rate, "o", color=color, markersize=4 if len(sample_indices) < 60 else 2)
        axes.set_ylim(bottom=0)
        axes.set_ylabel(f"{state} misread")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    label_ticks(panels[-1, 0], list(sample_indices), "samples")
    add_legend(figure, colors, loc="outside right upper")
    return figure


def plot_record_fractions(libraries: Sequence[LibraryMetrics]) -> Figure | None:
    """The records that each filter removed, and the strands of the rest."""
    if not (aligned := [library for library in libraries if "records" in library]):
        return None
    figure, panels = create_panels(2, 1, height=5, sharex=True)
    histograms = {
        "records lost": [library["records"] for library in aligned],
        "reads by strand": [library["strands"] for library in aligned],
    }
    for axes, (label, rows) in zip(panels.flat, histograms.items(), strict=True):
        table = pd.DataFrame(rows).fillna(0)
        fractions = table.div(table.sum(axis=1), axis=0).drop(columns="counted", errors="ignore")
        fractions = fractions.loc[:, fractions.any()]
        colors = dict(zip(fractions, (*COLORS, GRAY), strict=False))
        edges = np.arange(len(fractions) + 1) - 0.5
        baseline = np.zeros(len(fractions))
        for name, color in colors.items():
            top = baseline + fractions[name].to_numpy()
            axes.stairs(top, edges, baseline=baseline, fill=True, color=color)
            baseline = top
        axes.set_ylabel(label)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        add_legend(axes, colors, loc="upper left", bbox_to_anchor=(1, 1))
    label_ticks(panels[-1, 0], [library["library"] for library in aligned], "libraries")
    return figure


def plot_depths(libraries: Sequence[LibraryMetrics]) -> Figure:
    figure, ((mean_axes, survival_axes),) = create_panels(1, 2, height=3.2)
    colors = _assign_assay_colors(library["assay"] for library in libraries)
    for index, library in enumerate(libraries):
        color = colors[library["assay"]]
        survival_counts = np.cumsum(library["depths"][:0:-1])[::-1]  # the cytosines with depth at least 1, 2, ...
        covered_count = max(survival_counts[0], 1)
        _, total = library["cpg"]
        mean_axes.plot(covered_count, total / covered_count, "o", color=color, alpha=0.7, zorder=2 + index % 2)
        depths = np.arange(1, len(survival_counts) + 1)
        survival_axes.plot(depths, survival_counts / covered_count, color=color, alpha=0.6, linewidth=1)
    mean_axes.set(
        xlabel="cytosines with reads",
        ylabel="their mean depth",
        xlim=(0, 1.1 * mean_axes.get_xlim()[1]),
        ylim=(0, 1.1 * mean_axes.get_ylim()[1]),
    )
    survival_axes.set(xlabel="depth", ylabel="fraction at least this deep", xscale="log", ylim=(0, 1.03))
    survival_axes.set_xticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])
    add_legend(figure, colors, loc="outside right upper")
    return figure


def plot_mbias(libraries: Sequence[LibraryMetrics]) -> Figure | None:
    if not (aligned := [library for library in libraries if "mbias" in library]):
        return None
    is_paired = any(np.any(library["mbias"][1]) for library in aligned)
    figure, panels = create_panels(1, 2 if is_paired else 1, height=3.2, sharey=True)
    colors = _assign_assay_colors(library["assay"] for library in libraries)
    for mate, axes in enumerate(panels.flat):
        for library in aligned:
            c, total = np.array(library["mbias"][mate][0]).T
            cycles = np.flatnonzero(total >= MIN_CYCLE_DEPTH)
            axes.plot(cycles + 1, c[cycles] / total[cycles], color=colors[library["assay"]], alpha=0.5, linewidth=0.8)
        axes.set(title=f"read {mate + 1}", xlabel="cycle from the 5′ end", ylim=(0, 1))
    panels[0, 0].set_ylabel("CpGs read as C")
    add_legend(figure, colors, loc="outside right upper")
    return figure
