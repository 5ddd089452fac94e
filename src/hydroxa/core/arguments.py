"""Checks of the arguments of the public API. Each error names its parameter."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from hydroxa.core.arrays import IntArray
from hydroxa.core.errors import InputError


class ArgumentError(InputError, ValueError):
    """An invalid argument of the public API."""


@contextmanager
def report_as_argument(parameter: str) -> Iterator[None]:
    """Raises an InputError from the block as an ArgumentError whose message starts with `parameter`."""
    try:
        yield
    except InputError as error:
        message = str(error)
        raise ArgumentError(message if message.startswith(parameter) else f"{parameter}: {message}") from None


def require_type(parameter: str, value: object, *, expected_type: type, description: str) -> None:
    if not isinstance(value, expected_type):
        raise ArgumentError(f"{parameter}: expected {description}; got {type(value).__name__}.")


def parse_integer_array(parameter: str, values: ArrayLike, *, dimension_count: int, maximum: int) -> IntArray:
    """`values` as int64. They may be floats, but must be whole numbers from 0 to `maximum`."""
    if np.ma.is_masked(values):
        raise ArgumentError(f"{parameter}: has masked values. Use a depth of 0 for a site with no reads.")
    try:
        array = np.asarray(values)
        if array.dtype == object:  # as pandas gives nullable integers
            array = np.where(pd.isna(array), np.nan, array).astype(float)
    except TypeError, ValueError:
        raise ArgumentError(f"{parameter}: expected a rectangular array of numbers.") from None
    if array.ndim != dimension_count:
        raise ArgumentError(f"{parameter}: expected {dimension_count} dimension(s); got the shape {array.shape}.")
    if array.dtype.kind not in "iuf":
        raise ArgumentError(f"{parameter}: expected integers; got the type {array.dtype}.")
    is_valid = (array >= 0) & (array <= maximum)
    if array.dtype.kind == "f":
        is_valid &= array == np.floor(array)
    if not is_valid.all():
        index = np.argwhere(~is_valid)[0].tolist()
        value = array[tuple(index)]
        advice = " A site without reads has counts of 0: use fillna(0)." if np.isnan(value) and array.ndim == 2 else ""
        raise ArgumentError(f"{parameter}{index} is {value}; expected a whole number from 0 to {maximum:,}.{advice}")
    return array.astype(np.int64, copy=False)


def parse_names(parameter: str, names: Iterable[object]) -> list[str]:
    if isinstance(names, str | Mapping) or not isinstance(names, Iterable):
        raise ArgumentError(f"{parameter}: expected a list of names; got {type(names).__name__}.")
    if not (texts := [format_cell(name) for name in names]):
        raise ArgumentError(f"{parameter}: expected at least one name.")
    return texts


def format_cell(value: object) -> str:
    """`value` as a sheet would have it: "" if it is missing, 3 for 3.0, and a date without the time 00:00."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value).strip()


def format_frame_cells(parameter: str, frame: pd.DataFrame) -> list[list[str]]:
    """The header and then each row as text."""
    require_type(parameter, frame, expected_type=pd.DataFrame, description="a pandas DataFrame")
    if "sample" in frame.index.names and "sample" not in frame.columns:
        frame = frame.reset_index()
    rows = [frame.columns, *frame.itertuples(index=False)]
    return [[format_cell(value) for value in row] for row in rows]
