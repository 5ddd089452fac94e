"""Estimates each library's readouts: from the sheet, else from controls, else by assumption."""

import logging
import tempfile
from collections.abc import Sequence

import numpy as np

from hydroxa.calibration.controls import PooledControls
from hydroxa.calibration.estimates import Calibration, ReadoutSource
from hydroxa.calibration.impurity import draw_compositions, solve_rows
from hydroxa.core.arrays import BoolArray, FloatArray, IntArray
from hydroxa.core.assays import METHYL, STATE_COUNT
from hydroxa.core.libraries import LibraryMetadata
from hydroxa.core.parameters import PARAMETERS
from hydroxa.core.readouts import copy_tied_readouts, get_assumed_sd
from hydroxa.runtime.installation import PathLike
lazy from hydroxa.runtime.stan import compute_convergence, open_program

CHAIN_COUNT = 2
WARMUP_COUNT = 250
DRAW_COUNT = 400  # in each chain
CHAIN_LENGTH_FACTORS = (1, 4)  # tried in order
MAX_RHAT = 1.05

log = logging.getLogger("hydroxa")


def calibrate_libraries(
    libraries: Sequence[LibraryMetadata],
    *,
    known_rows: FloatArray,
    controls: PooledControls,
    program_path: PathLike | None,
    seed: int,
) -> Calibration:
    """`known_rows` (libraries x states) is NaN where the sheet has no value.

    `program_path` is the compiled calibration.stan. It is needed only if controls inform an entry that is not known.
    """
    ideal_rows = np.array([library["ideal"] for library in libraries], float)
    is_tied = np.array([library["tied"] for library in libraries])
    _, assay_indices = np.unique([library["assay"] for library in libraries], return_inverse=True)
    known_rows = copy_tied_readouts(libraries, known_rows)
    is_unknown = np.isnan(known_rows)
    has_reads = controls.total > 0
    # A library without control reads gets the distribution of the other libraries of its assay.
    is_modeled = np.array([has_reads[assay_indices == index].any(axis=0) for index in np.unique(assay_indices)])
    is_modeled = is_modeled[assay_indices]

    default_rows = np.where(is_unknown, ideal_rows, known_rows)
    draws = default_rows[None]
    max_rhat = 1.0
    if (is_modeled & is_unknown).any() and program_path:
        rates, max_rhat = _sample_control_rates(
            controls,
            ideal_rows=ideal_rows,
            assay_indices=assay_indices,
            is_modeled=is_modeled,
            program_path=program_path,
            seed=seed,
        )
        compositions = draw_compositions(controls, rates, is_tied=is_tied, seed=seed)
        draws = solve_rows(
            rates,
            compositions,
            default_rows=default_rows,
            is_modeled=is_modeled,
            is_unknown=is_unknown,
            is_tied=is_tied,
        )

    measured_sources = np.where(_spread_tied_flags(has_reads, is_tied), ReadoutSource.CONTROLS, ReadoutSource.ASSUMED)
    is_uninformed = is_unknown & ~_spread_tied_flags(is_modeled, is_tied)
    low, high = np.where(is_uninformed, np.nan, np.quantile(draws, [0.025, 0.975], axis=0))
    return Calibration(
        libraries=list(libraries),
        c_rows=np.where(is_unknown, draws.mean(axis=0), known_rows),
        low=low,
        high=high,
        sd=np.where(is_uninformed, get_assumed_sd(libraries), draws.std(axis=0)),
        sources=np.where(is_unknown, measured_sources, ReadoutSource.SHEET),
        control_depths=controls.total.astype(np.int64),
        max_rhat=max_rhat,
    )


def _spread_tied_flags(flags: BoolArray, is_tied: BoolArray) -> BoolArray:
    """A copy of `flags` (libraries x states) in which a tied library has both modified states set if either is."""
    spread = flags.copy()
    spread[is_tied, METHYL:] = flags[is_tied, METHYL:].any(axis=1, keepdims=True)
    return spread


def _sample_control_rates(
    controls: PooledControls,
    *,
    ideal_rows: FloatArray,
    assay_indices: IntArray,
    is_modeled: BoolArray,
    program_path: PathLike,
    seed: int,
) -> tuple[FloatArray, float]:
    """Draws (draws x libraries x controls) of the fraction that is read as C, and the largest R-hat."""
    misread_counts = np.abs(ideal_rows * controls.total - controls.c)
    group_codes = STATE_COUNT * assay_indices[:, None] + np.arange(STATE_COUNT)
    groups, group_indices = np.unique(group_codes[is_modeled], return_inverse=True)
    data = {
        "G": len(groups),
        "J": len(group_indices),
        "group": group_indices + 1,
        "misread": (misread_counts / controls.dispersions)[is_modeled],
        "correct": ((controls.total - misread_counts) / controls.dispersions)[is_modeled],
        "mu_prior": list(PARAMETERS.misread_logit_prior),
        "sigma_prior": list(PARAMETERS.misread_spread_prior),
    }
    misread_rates = np.zeros((CHAIN_COUNT * DRAW_COUNT, *ideal_rows.shape))
    for length_factor in CHAIN_LENGTH_FACTORS:
        with tempfile.TemporaryDirectory(prefix="hydroxa-") as directory:
            fit = open_program(program_path).sample(
                data,
                chains=CHAIN_COUNT,
                parallel_chains=1,
                iter_warmup=WARMUP_COUNT * length_factor,
                iter_sampling=DRAW_COUNT * length_factor,
                thin=length_factor,
                adapt_delta=0.9,
                seed=seed,
                output_dir=directory,
                show_progress=False,
                sig_figs=6,
            )
            hyperparameters = np.hstack([fit.stan_variable("mu"), fit.stan_variable("sigma")])
            misread_rates[:, is_modeled] = fit.stan_variable("rate")
        max_rhat = compute_convergence(hyperparameters.reshape(CHAIN_COUNT, DRAW_COUNT, -1)).max_rhat
        if max_rhat <= MAX_RHAT:
            break
        log.warning("The calibration model has R-hat %.3f", max_rhat)
    return np.abs(ideal_rows - misread_rates), max_rhat
