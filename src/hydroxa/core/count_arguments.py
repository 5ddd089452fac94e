"""Parses the array arguments of `CountMatrix.from_arrays`."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy import pandas as pd

from hydroxa.core.arguments import ArgumentError, format_cell, parse_integer_array, parse_names
from hydroxa.core.arrays import AnyArray, IntArray
from hydroxa.core.coordinates import MAX_POSITION, Keys, sort_naturally, to_keys
from hydroxa.core.errors import format_truncated_list
from hydroxa.core.library_frame import LibraryFrame
from hydroxa.core.tables import STRAND_SYMBOLS

MAX_COUNT = np.iinfo(np.uint32).max


class ParsedSites(NamedTuple):
    """The arrays are in the caller's order, which `order` sorts."""

    contigs: list[str]
    keys: Keys
    strands: IntArray | None
    order: IntArray


def parse_sites(
    *, chrom: ArrayLike, start: ArrayLike, width: int, strand: ArrayLike | None, contigs: Sequence[str] | None
) -> ParsedSites:
    if isinstance(width, bool) or width not in (1, 2):
        raise ArgumentError(f"width is {width!r}; expected 1 for single cytosines or 2 for merged CpGs.")
    starts = parse_integer_array("start", start, dimension_count=1, maximum=MAX_POSITION - int(width))
    codes, names = _factorize_labels("chrom", chrom, len(starts))
    contig_names = sort_naturally(names) if contigs is None else parse_names("contigs", contigs)
    if len(set(contig_names)) < len(contig_names):
        raise ArgumentError("contigs: has a name more than once.")
    keys = to_keys(_index_labels("chrom", names, contig_names)[codes], starts)
    order = np.argsort(keys, kind="stable")
    if len(repeats := np.flatnonzero(np.diff(keys[order]) == 0)):
        first, second = order[repeats[0] : repeats[0] + 2]
        raise ArgumentError(
            f"chrom and start: rows {first} and {second} are both at {names[codes[first]]}, {starts[first]}."
        )
    strands = None
    if strand is not None:
        if width == 2:
            raise ArgumentError("strand: must not be given with width=2, as a merged CpG has both strands.")
        strand_codes, symbols = _factorize_labels("strand", strand, len(starts))
        strands = (_index_labels("strand", symbols, STRAND_SYMBOLS)[strand_codes] - 1).astype(np.int8)
    return ParsedSites(contig_names, keys, strands, order)


def parse_conversion_counts(
    *, c: ArrayLike, total: ArrayLike, site_count: int, frame: LibraryFrame
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """`c` and `total` as sites x `frame.libraries`, with each library's lanes summed."""
    arrays = {
        name: parse_integer_array(name, values, dimension_count=2, maximum=MAX_COUNT)
        for name, values in (("c", c), ("total", total))
    }
    expected_shape = (site_count, frame.row_count)
    for name, array in arrays.items():
        if array.shape != expected_shape:
            raise ArgumentError(
                f"{name} has the shape {array.shape}; expected {expected_shape}, with a row for each value of "
                "`start` and a column for each row of `libraries`."
            )
    if (is_excess := arrays["c"] > arrays["total"]).any():
        index = np.argwhere(is_excess)[0].tolist()
        c_value, total_value = (array[tuple(index)] for array in arrays.values())
        raise ArgumentError(f"c{index} is {c_value}, which is more than total{index}, {total_value}.")
    c_counts = np.zeros((site_count, len(frame.libraries)), np.uint32, order="F")
    total_counts = np.zeros_like(c_counts)
    for library, lanes in enumerate(frame.lanes):
        depths = sum(arrays["total"][:, lane.column] for lane in lanes)
        if np.max(depths, initial=0) > MAX_COUNT:
            raise ArgumentError(f"total: the lanes of '{frame.libraries[library]['library']}' exceed {MAX_COUNT:,}.")
        total_counts[:, library] = depths
        c_counts[:, library] = sum(
            arrays["total"][:, column] - arrays["c"][:, column] if is_inverted else arrays["c"][:, column]
            for column, is_inverted in lanes
        )
    return c_counts, total_counts


def require_label_order(arguments: Mapping[str, object], frame: LibraryFrame) -> None:
    """Raises ArgumentError if pandas arguments have the same labels in different orders, as they match by position."""
    labelled = {name: value for name, value in arguments.items() if isinstance(value, pd.Series | pd.DataFrame)}
    for (first_name, first), (name, value) in combinations(labelled.items(), 2):
        if _is_reordering(value.index, first.index):
            raise ArgumentError(
                f"{name}: has the index of `{first_name}` in another order, but rows are matched by position. "
                "Put both in one order, or pass NumPy arrays."
            )
    columns = {name: value.columns for name, value in labelled.items() if isinstance(value, pd.DataFrame)}
    for name, labels in columns.items():
        if isinstance(labels, pd.RangeIndex):
            continue
        texts = labels.map(format_cell)
        others = [("the rows of `libraries`", pd.Index(names)) for names in frame.row_labels]
        others += [(f"those of `{other}`", columns[other].map(format_cell)) for other in columns]
        for description, other_texts in others:
            if _is_reordering(texts, other_texts):
                raise ArgumentError(
                    f"{name}: its columns are {description} in another order, but they are matched by position. "
                    "Put both in one order, or pass a NumPy array."
                )


def _is_reordering(first: pd.Index, second: pd.Index) -> bool:
    return not first.equals(second) and bool(first.isin(second).all() and second.isin(first).all())


def _factorize_labels(parameter: str, values: ArrayLike, site_count: int) -> tuple[IntArray, list[str]]:
    """Each site's index into the distinct labels, and those labels. One label applies to all sites."""
    if isinstance(values, str | int | np.integer):
        return np.zeros(site_count, np.int64), [str(values)]
    array: AnyArray = np.asarray(values, object)
    if array.shape != (site_count,):
        raise ArgumentError(f"{parameter} has the shape {array.shape}; expected ({site_count},), like `start`.")
    codes, labels = pd.factorize(array)
    if (codes < 0).any():
        raise ArgumentError(f"{parameter}[{np.argmax(codes < 0)}] is missing.")
    names = [label.decode() if isinstance(label, bytes) else format_cell(label) for label in labels]
    if invalid := [name for name in names if name.split() != [name]]:
        raise ArgumentError(f"{parameter}: {invalid[0]!r} is empty or has white space.")
    return codes, names


def _index_labels(parameter: str, labels: Sequence[str], valid_labels: Sequence[str]) -> IntArray:
    indices = {label: index for index, label in enumerate(valid_labels)}
    if unknown := [label for label in labels if label not in indices]:
        raise ArgumentError(f"{parameter}: '{unknown[0]}' is not one of {format_truncated_list(valid_labels)}.")
    return np.array([indices[label] for label in labels], np.int64)
