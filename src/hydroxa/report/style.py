"""Colors, layout and saving, shared by all figures."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType

from hydroxa.core.coordinates import sort_naturally
from hydroxa.project.schema import parse_number

# Okabe and Ito's palette, which is distinguishable under every common color vision deficiency.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
GRAY = "#B5B5B5"
MARK_COLORS = frozendict({"5mC": COLORS[0], "5hmC": COLORS[1], "mod": COLORS[2]})
FULL_WIDTH = 10  # inches
MAX_TICK_LABEL_COUNT = 36
MAX_LABEL_LENGTH = 24
LABEL_SUFFIX_LENGTH = 8
MAX_DISCRETE_NUMBER_COUNT = 4  # a numeric covariate with more values gets a color map


def use_style() -> AbstractContextManager[None]:
    """Create and save figures inside this context. It restores Matplotlib's settings on exit."""
    return mpl.rc_context(
        {
            "text.parse_math": False,  # a $ in a sample's name is literal
            "font.size": 9,
            "axes.titlesize": 10,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "figure.constrained_layout.use": True,
            "savefig.dpi": 120,
        }
    )


def create_panels(
    row_count: int, column_count: int, *, height: float, width: float = FULL_WIDTH, **options: Any
) -> tuple[Figure, Any]:
    """The figure, and its Axes as a two-dimensional array."""
    figure = Figure((width, height))
    return figure, figure.subplots(row_count, column_count, squeeze=False, **options)


def truncate_label(text: str) -> str:
    if len(text) <= MAX_LABEL_LENGTH:
        return text
    return f"{text[: MAX_LABEL_LENGTH - LABEL_SUFFIX_LENGTH - 1]}…{text[-LABEL_SUFFIX_LENGTH:]}"


def label_ticks(axes: Axes, names: Sequence[str], plural_noun: str) -> None:
    """Labels the x axis with `names`, or with their number if there are too many to read."""
    if len(names) <= MAX_TICK_LABEL_COUNT:
        labels = [truncate_label(name) for name in names]
        axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor", fontsize=8)
    else:
        axes.set_xlabel(f"{len(names)} {plural_noun}, in order of name")
    axes.set_xlim(-0.7, len(names) - 0.3)


def assign_colors(values: Sequence[str]) -> tuple[list[ColorType], dict[str, ColorType]]:
    """A color for each of a covariate's `values`, and the entries of a legend. Too many levels are all gray."""
    levels = sort_naturally(filter(None, values))
    numbers = [number for level in levels if (number := parse_number(level)) is not None]
    colors: dict[str, ColorType] = {}
    if len(numbers) == len(levels) > MAX_DISCRETE_NUMBER_COUNT:
        for level, number in zip(levels, numbers, strict=True):
            colors[level] = mpl.colormaps["viridis"](0.9 * (number - min(numbers)) / (np.ptp(numbers) or 1))
        sorted_levels = [levels[index] for index in np.argsort(numbers)]
        legend_levels = [sorted_levels[round(quantile * (len(levels) - 1))] for quantile in (0, 0.5, 1)]
    else:
        if len(levels) <= len(COLORS):
            colors.update(zip(levels, COLORS, strict=False))
        legend_levels = list(colors)
    return [colors.get(value, GRAY) for value in values], {level: colors[level] for level in legend_levels}


def add_legend(parent: Figure | Axes, colors: Mapping[str, ColorType], **options: Any) -> None:
    if colors:
        handles = [Line2D([], [], color=color, marker="o", linestyle="") for color in colors.values()]
        parent.legend(handles, [truncate_label(label) for label in colors], handletextpad=0.1, **options)


def save_figure(figure: Figure, file: Path | io.BytesIO, image_format: str) -> None:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about a glyph that the font lacks
        figure.savefig(file, format=image_format)


def to_data_uri(figure: Figure) -> str:
    image = io.BytesIO()
    save_figure(figure, image, "png")
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
