"""Runs compiled Stan programs, and computes convergence diagnostics of their draws."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import cmdstanpy
import numpy as np
import stanio
from arviz_stats.base import array_stats
from numpy.typing import NDArray

from hydroxa.runtime.installation import PathLike

type StanProgram = cmdstanpy.CmdStanModel


class StanRunError(Exception):
    """Stan's algorithm failed on this data. Other settings may succeed."""


class Convergence(NamedTuple):
    max_rhat: float  # rank-normalized and split
    min_bulk_ess: float


def run_stan(method: Callable[..., Any], data: Mapping[str, Any], **arguments: Any) -> Any:
    """cmdstanpy raises RuntimeError when CmdStan fails, and ValueError for an invalid argument, which is not caught."""
    try:
        return method(data, **arguments)
    except RuntimeError as error:
        raise StanRunError(str(error)) from error


def open_program(executable: PathLike) -> StanProgram:
    """Never compiles."""
    cmdstanpy.utils.get_logger().setLevel(logging.ERROR)  # Hydroxa reports diagnostics in its tables
    try:
        return cmdstanpy.CmdStanModel(exe_file=str(executable))
    except RuntimeError, ValueError:
        raise OSError(f"{executable} does not run. If the cache was cleared, run `hydroxa setup`.") from None


def compute_convergence(draws: NDArray[np.floating[Any]]) -> Convergence:
    """`draws` is chains x draws x quantities."""
    rhat = array_stats.rhat(draws, chain_axis=0, draw_axis=1)
    ess = array_stats.ess(draws, chain_axis=0, draw_axis=1)
    return Convergence(float(np.max(rhat)), float(np.min(ess)))


def read_variational_draws(path: PathLike) -> dict[str, NDArray[np.floating[Any]]]:
    """By variable. cmdstanpy cannot read the output of a run whose step size was given rather than adapted."""
    header, _mean, *lines = (line for line in Path(path).read_text().splitlines() if not line.startswith("#"))
    draws = np.loadtxt(lines, delimiter=",", ndmin=2)
    return {name: variable.extract_reshape(draws) for name, variable in stanio.parse_header(header).items()}
