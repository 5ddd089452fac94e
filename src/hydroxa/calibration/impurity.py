"""Corrects the controls' rates for their impurity: rate = composition·row, solved for the row."""

import numpy as np
lazy from scipy.special import gammaincinv

from hydroxa.calibration.controls import PooledControls
from hydroxa.core.arrays import BoolArray, FloatArray
from hydroxa.core.assays import HYDROXYMETHYL, METHYL, STATE_COUNT, UNMODIFIED
from hydroxa.core.parameters import PARAMETERS

LOG_WEIGHT_DECIMALS = 2  # libraries whose weights agree to this precision share their quantiles
TIED_EQUATION = (0, 1, -1)  # the 5mC and 5hmC entries are equal


def draw_compositions(pooled: PooledControls, rates: FloatArray, *, is_tied: BoolArray, seed: int) -> FloatArray:
    """Each control's true composition, as draws x libraries x controls x states.

    `rates` (draws x libraries x controls) are the fractions read as C. One spike-in serves all libraries, so a draw
    uses the same quantiles in each.
    """
    weights = pooled.compositions.copy()
    for control in range(STATE_COUNT):
        has_reads = pooled.total[:, control] > 0
        typical = np.median(weights[has_reads, control], axis=0) if has_reads.any() else np.eye(STATE_COUNT)[control]
        weights[~has_reads, control] = typical
    quantiles = np.random.default_rng(seed).random((len(rates), 1, STATE_COUNT, STATE_COUNT))
    log_weights = np.round(np.log(weights + 1e-9), LOG_WEIGHT_DECIMALS).reshape(len(weights), -1)
    distinct_log_weights, distinct_indices = np.unique(log_weights, axis=0, return_inverse=True)
    # The Wilson-Hilferty approximation would be faster, but fails for the small weights of few cytosines.
    gamma_draws = gammaincinv(np.exp(distinct_log_weights).reshape(-1, STATE_COUNT, STATE_COUNT), quantiles)
    compositions: FloatArray = gamma_draws[:, distinct_indices] + 1e-300
    compositions /= compositions.sum(axis=3, keepdims=True)
    if (is_informative := is_tied & (pooled.total > 0).all(axis=1)).any():
        _update_hydroxymethyl_control(compositions, rates, is_informative)
    return compositions


def _update_hydroxymethyl_control(compositions: FloatArray, rates: FloatArray, is_informative: BoolArray) -> None:
    """A tied assay reads 5mC and 5hmC alike, so it measures the unmodified fraction of the 5hmC control.

    Its rate is linear in a control's unmodified fraction, with a slope given by the other two controls. The prior
    draws of that fraction are moved toward the measurement by an ensemble Kalman update.
    """
    tied_rates = rates[:, is_informative]
    tied_compositions = compositions[:, is_informative]
    modified_in_c_control = tied_compositions[:, :, UNMODIFIED, METHYL:].sum(axis=2)
    unmodified_in_methyl_control = tied_compositions[:, :, METHYL, UNMODIFIED]
    rate_range = tied_rates[..., METHYL] - tied_rates[..., UNMODIFIED]
    slopes = rate_range / (1 - modified_in_c_control - unmodified_in_methyl_control)
    estimates = unmodified_in_methyl_control + (tied_rates[..., METHYL] - tied_rates[..., HYDROXYMETHYL]) / slopes
    precisions = 1 / (estimates.var(axis=0) + 1e-12)
    measured = estimates @ precisions / precisions.sum()

    control = compositions[:, :, HYDROXYMETHYL]  # a view: draws x libraries x states
    prior = control[..., UNMODIFIED].mean(axis=1)
    gain = prior.var() / (prior.var() + measured.var())
    posterior = control[..., UNMODIFIED] + (gain * (measured - prior))[:, None]
    posterior = np.clip(posterior, 0, PARAMETERS.max_unmodified_in_5hmc_control)
    control *= ((1 - posterior) / (1 - control[..., UNMODIFIED]))[..., None]
    control[..., UNMODIFIED] = posterior


def solve_rows(
    rates: FloatArray,
    compositions: FloatArray,
    *,
    default_rows: FloatArray,
    is_modeled: BoolArray,
    is_unknown: BoolArray,
    is_tied: BoolArray,
) -> FloatArray:
    """Draws (draws x libraries x states) of the rows. An entry that is known, or has no control, keeps its default."""
    is_solved = is_modeled & is_unknown
    equations = np.where(is_solved[..., None], compositions, np.eye(STATE_COUNT))
    right_sides = np.where(is_solved, rates, default_rows)
    # In a tied assay one control sets both entries: that of 5mC, which is purer, if there is one.
    uses_hydroxymethyl = is_solved[:, HYDROXYMETHYL] & ~is_solved[:, METHYL]
    for state, is_copied in ((HYDROXYMETHYL, ~uses_hydroxymethyl), (METHYL, uses_hydroxymethyl)):
        libraries = is_tied & is_copied & is_unknown[:, state]
        equations[:, libraries, state] = TIED_EQUATION
        right_sides[:, libraries, state] = 0
    draws = np.clip(np.linalg.solve(equations, right_sides[..., None])[..., 0], 0, 1)
    is_tied_entry = is_tied[:, None] & (np.arange(STATE_COUNT) != UNMODIFIED)
    return np.where(is_unknown & (is_modeled | is_tied_entry), draws, default_rows)
