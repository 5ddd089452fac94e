"""Conversion of a value in a contrast's config to a number or a level of its covariate."""

import numpy as np
lazy import pandas as pd

from hydroxa.core.errors import InputError, suggest_value
from hydroxa.core.names import BOOLEAN_BY_TEXT, NameIndex
from hydroxa.project.config_types import CovariateValue
from hydroxa.project.schema import parse_number

MAX_EXTRAPOLATION = 0.5  # beyond a numeric covariate's range, as a fraction of that range
MAX_OCTAL_DIGIT = 7


def resolve_contrast_value(covariate: pd.Series, value: CovariateValue, location: str) -> str | float:
    """`covariate` has one float or category for each sample. `location` prefixes error messages."""
    if covariate.dtype == float:
        return _resolve_number(covariate, value, location)
    return _resolve_level(covariate, value, location)


def _to_number(value: CovariateValue) -> float | None:
    return float(value) if isinstance(value, int | float) else parse_number(str(value))


def _resolve_number(covariate: pd.Series, value: CovariateValue, location: str) -> float:
    number = _to_number(value)
    if number is None:
        raise InputError(f"{location}: {covariate.name} is numeric, but '{value}' is not a number.")
    minimum, maximum = covariate.min(), covariate.max()
    if abs(number - np.clip(number, minimum, maximum)) > MAX_EXTRAPOLATION * (maximum - minimum):
        raise InputError(
            f"{location}: {covariate.name} = {value} is far outside the samples' values, {minimum:g} to {maximum:g}, "
            "so the estimate would be an extrapolation. Choose a value within that range."
        )
    return number


def _resolve_level(covariate: pd.Series, value: CovariateValue, location: str) -> str:
    """Levels are text, but YAML parses an unquoted `no` as False, `01` as 1 and `010` as 8."""
    levels: list[str] = list(covariate.cat.categories)
    if isinstance(value, str):
        level = NameIndex(levels).get(value.strip())
        matches = [level] if level else []
    elif isinstance(value, bool):
        matches = [level for level in levels if BOOLEAN_BY_TEXT.get(level.casefold()) is value]
    else:
        number = _to_number(value)
        has_leading_zero = any(len(level) > 1 and level.startswith("0") for level in levels)
        if has_leading_zero and number is not None and number > MAX_OCTAL_DIGIT:
            raise InputError(f"{location}: put levels of {covariate.name} in quotes, as YAML reads 010 as 8.")
        matches = [level for level in levels if parse_number(level) == number]
    if len(matches) != 1:
        raise InputError(f"{location}: '{value}' is not a level of {covariate.name}. {suggest_value(value, levels)}")
    return matches[0]
