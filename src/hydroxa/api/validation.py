"""Checks of the arguments that several API functions take."""

from collections.abc import Mapping
from typing import Any

import numpy as np
lazy import pandas as pd

from hydroxa.calling.fit import ContrastFit
from hydroxa.core.arguments import ArgumentError, require_type
from hydroxa.core.counts import CountMatrix
from hydroxa.core.errors import format_truncated_list
from hydroxa.project.schema import apply_schema, list_violations, load_schema


def parse_setting(parameter: str, value: object, *config_keys: str) -> Any:
    """`value`, read and checked by the schema of a config setting. A key of "*" stands for any name."""
    schema = load_schema("config")
    for key in config_keys:
        schema = schema["additionalProperties"] if key == "*" else schema["properties"][key]
    parsed = apply_schema(_to_builtins(value), schema)
    if parsed != parsed:  # NaN passes every comparison of a schema
        raise ArgumentError(f"{parameter}: expected a number; got NaN.")
    if violations := list_violations(parsed, schema):
        raise ArgumentError("\n".join(f"{parameter}: {violation}" for violation in violations))
    return parsed


def _to_builtins(value: object) -> object:
    """With the types that YAML would give."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping | pd.Series):
        return {key: _to_builtins(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_to_builtins(item) for item in value]
    return value


def require_fitted_libraries(counts: CountMatrix, fit: ContrastFit) -> None:
    """`counts` may have other sites than those of the fit, but must have the same libraries and readouts."""
    require_type("counts", counts, expected_type=CountMatrix, description="a CountMatrix")
    require_type("fit", fit, expected_type=ContrastFit, description="the result of fit_contrast")
    fitted_readouts = fit.tester.readouts
    if counts.readouts.libraries != fitted_readouts.libraries:
        differing = sorted({label.library for label in set(counts.readouts.libraries) ^ set(fitted_readouts.libraries)})
        raise ArgumentError(
            f"counts: has other libraries than `fit` was fitted to ({format_truncated_list(differing) or 'in order'}). "
            "Call fit_contrast on counts of these libraries."
        )
    if not np.array_equal(counts.readouts.rows, fitted_readouts.rows):
        raise ArgumentError(
            "counts: has other readouts than `fit` was fitted with. `CountMatrix.select_sites` makes a subset that "
            "keeps them."
        )
