"""The global shift: a genome-wide difference, of which there is one observation for each sample, not each site.

Each library's departure from the cohort is fitted as a function of a site's mean levels. The part that varies within
the groups is subtracted from the counts. The part that differs between them is tested with samples as the units. It is
kept, and so can be called at sites, only if it is significant and errors in the readouts cannot explain it.
"""

from typing import Literal, NamedTuple

import numpy as np
lazy from scipy.special import stdtrit

from hydroxa.calling.effects import Effects, estimate_effects
from hydroxa.calling.features import FEATURE_COUNT, compute_features
from hydroxa.calling.offsets import RANK_TOLERANCE, ShiftEstimate, fit_offsets, regress_offsets
from hydroxa.core.arrays import BoolArray, FloatArray
from hydroxa.core.assays import HYDROXYMETHYL, MARKS, METHYL
from hydroxa.core.parameters import PARAMETERS
from hydroxa.core.readouts import ReadoutMatrix
from hydroxa.luxglm.algebra import UNPACKED_INDICES
from hydroxa.luxglm.model import Model, Observations

type ShiftStatus = Literal["kept", "removed_noise", "removed_chemistry", "too_few_sites", "not_measured"]

MIN_SITE_WEIGHT = 1e-6


class SystematicError(NamedTuple):
    """Errors that all sites share, in level coordinates. Each covariance array is states x 3."""

    shift_coefficients: FloatArray  # 2 x features: the removed global shift
    # Times the squared level of each state: from readout errors that differ between groups, and an uncertain shift.
    level_covariances: FloatArray
    # Times the squared change of each state: from readout errors common to the groups, which mix the marks.
    change_covariances: FloatArray


class MarkShift(NamedTuple):
    """A row of global.tsv."""

    mark: str
    delta: float
    low: float
    high: float
    p: float
    status: ShiftStatus
    removed: float


class GlobalShift(NamedTuple):
    offsets: FloatArray  # outcomes x features, to subtract from the observed fractions
    systematic_error: SystematicError
    marks: list[MarkShift]
    is_panel: bool  # there were too few sites to estimate a shift


class _RobustFit(NamedTuple):
    offsets: FloatArray
    robust: ShiftEstimate
    overall: ShiftEstimate  # with all sites weighted equally


def estimate_global_shift(observations: Observations, readouts: ReadoutMatrix, model: Model) -> GlobalShift:
    """`observations` is a subsample of the genome's sites."""
    coordinates = model.coordinates
    zero_offsets = np.zeros((len(readouts.rows), FEATURE_COUNT))
    readout_covariances = _compute_readout_covariances(readouts, model)
    effects = estimate_effects(observations, model, zero_offsets)
    is_tested = effects.is_determined.any(axis=1)
    if is_tested.sum() < PARAMETERS.min_shift_site_count:
        rows = [
            _make_untested_row(mark, "too_few_sites" if is_measured else "not_measured")
            for mark, is_measured in zip(MARKS, coordinates.is_mark_measured, strict=True)
        ]
        systematic_error = SystematicError(np.zeros((2, FEATURE_COUNT)), readout_covariances, readout_covariances)
        return GlobalShift(zero_offsets, systematic_error, rows, is_panel=True)

    effects = effects.select_determined_sites()
    observations = Observations(observations.counts[is_tested], observations.depths[is_tested])
    features = compute_features(effects.mean_levels)
    genome_levels = effects.mean_levels.mean(axis=0)
    fit = _fit_robustly(observations, effects=effects, features=features, readouts=readouts, model=model)
    shift = _to_level_coordinates(fit.robust, model)
    # The between-group part stays in the counts, so that `delta` is the absolute change.
    contrast_values = model.basis.contrast_column[readouts.sample_indices, None]
    within_group_offsets = fit.offsets - contrast_values * (model.outcomes.slopes @ shift)

    readout_covariance = (genome_levels**2 @ readout_covariances)[UNPACKED_INDICES]
    readout_variances = np.einsum("mi,ij,mj->m", coordinates.mark_basis, readout_covariance, coordinates.mark_basis)
    statuses = _classify_marks(fit, readout_variances)
    is_kept = np.array([status == "kept" for status in statuses])
    z = np.abs(fit.robust.delta) / np.sqrt(readout_variances + fit.robust.standard_error**2 + 1e-300)
    removal = _build_removal_projection(model, is_kept, np.nan_to_num(z))

    level_covariances = _compute_level_covariances(
        fit.robust, removal=removal, readout_covariances=readout_covariances, genome_levels=genome_levels, model=model
    )
    removed_amounts = coordinates.mark_basis @ removal @ shift @ features.mean(axis=0)
    rows = [
        _make_tested_row(fit.overall, mark_index=index, status=statuses[index], removed=removed_amounts[index])
        if coordinates.is_mark_measured[index]
        else _make_untested_row(mark, "not_measured")
        for index, mark in enumerate(MARKS)
    ]
    systematic_error = SystematicError(removal @ shift, level_covariances, readout_covariances)
    return GlobalShift(within_group_offsets, systematic_error, rows, is_panel=False)


def _compute_readout_covariances(readouts: ReadoutMatrix, model: Model) -> FloatArray:
    """The covariance (states x 3) of the estimated levels, for each unit of a state's squared level.

    It is due to an error of SD `row_sd` that all libraries of an assay share. The errors of an assay's K outcomes sum
    to zero, which is modelled by a correlation of −1 / (K − 1).
    """
    type_masks = [readouts.outcome_types == index for index in range(readouts.outcome_types.max() + 1)]
    slopes = np.array([model.outcomes.slopes[mask].mean(axis=0) for mask in type_masks])
    row_sd = np.sqrt([np.mean(readouts.row_sd[mask] ** 2, axis=0) for mask in type_masks])
    assays = np.array([readouts.assay_indices[mask][0] for mask in type_masks])
    outcome_counts = np.bincount(assays)[assays]
    correlation = np.where(assays[:, None] == assays, -1 / (outcome_counts - 1), 0.0)
    np.fill_diagonal(correlation, 1)
    sensitivity = np.linalg.pinv(slopes, rtol=RANK_TOLERANCE)  # of the level coordinates to each outcome's probability
    covariances = [sensitivity @ (np.outer(sd, sd) * correlation) @ sensitivity.T for sd in row_sd.T]
    return np.array([covariance[np.triu_indices(2)] for covariance in covariances])


def _to_level_coordinates(estimate: ShiftEstimate, model: Model) -> FloatArray:
    """The shift's coefficients, as 2 x features."""
    return np.asarray(np.linalg.pinv(model.coordinates.mark_basis) @ np.nan_to_num(estimate.coefficients))


def _fit_robustly(
    observations: Observations, *, effects: Effects, features: FloatArray, readouts: ReadoutMatrix, model: Model
) -> _RobustFit:
    """Iteratively downweights the sites whose change is far from the shift, so that true effects do not set it."""
    site_indices = np.arange(len(features))
    best_noise_models = effects.log_likelihoods.argmax(axis=1)
    changes = effects.changes[site_indices, best_noise_models]
    xx, xy, yy = effects.covariances[site_indices, best_noise_models].T

    def fit_with_weights(site_weights: FloatArray) -> tuple[FloatArray, ShiftEstimate]:
        offsets = fit_offsets(
            observations, readouts=readouts, model=model, features=features, site_weights=site_weights
        )
        return offsets, regress_offsets(offsets, readouts=readouts, model=model, mean_features=features.mean(axis=0))

    offsets, overall = fit_with_weights(np.ones(len(features)))
    robust = overall
    for _ in range(PARAMETERS.shift_iteration_count):
        x, y = (changes - features @ _to_level_coordinates(robust, model).T).T
        squared_distances = (yy * x * x - 2 * xy * x * y + xx * y * y) / (xx * yy - xy * xy)
        offsets, robust = fit_with_weights(
            np.exp(-squared_distances / PARAMETERS.shift_outlier_scale) + MIN_SITE_WEIGHT
        )
    return _RobustFit(offsets, robust, overall)


def _classify_marks(fit: _RobustFit, readout_variances: FloatArray) -> list[ShiftStatus]:
    is_significant = (fit.robust.p_values < PARAMETERS.shift_p_value) | (
        (fit.overall.p_values < PARAMETERS.shift_p_value) & (fit.robust.p_values < PARAMETERS.robust_shift_p_value)
    )
    is_within_error = np.abs(fit.robust.delta) < PARAMETERS.shift_chemistry_sd_count * np.sqrt(readout_variances)
    statuses: list[ShiftStatus] = []
    for index in range(len(MARKS)):
        if not is_significant[index]:
            statuses.append("removed_noise")
        else:
            statuses.append("removed_chemistry" if is_within_error[index] else "kept")
    return statuses


def _build_removal_projection(model: Model, is_kept: BoolArray, z: FloatArray) -> FloatArray:
    """The 2 x 2 projection onto the part of the shift to remove.

    If some marks are kept and some are not, it removes all of the weakest mark's shift, and none of the strongest's.
    """
    is_removed = model.coordinates.is_mark_measured & ~is_kept
    if not is_kept.any():
        return np.eye(2)
    if not is_removed.any():
        return np.zeros((2, 2))
    kept_mark = model.coordinates.mark_basis[np.argmax(np.where(is_kept, z, -np.inf))]
    removed_mark = model.coordinates.mark_basis[np.argmin(np.where(is_removed, z, np.inf))]
    direction = np.array([-kept_mark[1], kept_mark[0]])  # along which the kept mark is constant
    return np.asarray(np.outer(direction, removed_mark) / (removed_mark @ direction))


def _compute_level_covariances(
    estimate: ShiftEstimate,
    *,
    removal: FloatArray,
    readout_covariances: FloatArray,
    genome_levels: FloatArray,
    model: Model,
) -> FloatArray:
    """The kept part of the shift is known only as well as the readouts and the samples' variation allow.

    The sampling error is taken to scale with the modified levels, and to equal the estimate's at `genome_levels`.
    """
    retention = np.eye(2) - removal
    to_coordinates = np.linalg.pinv(model.coordinates.mark_basis)
    mark_variances = PARAMETERS.shift_variance_inflation * np.nan_to_num(estimate.standard_error) ** 2
    sampling_covariance = to_coordinates @ np.diag(mark_variances) @ to_coordinates.T
    squared_modified_level = genome_levels[METHYL] ** 2 + genome_levels[HYDROXYMETHYL] ** 2
    state_scales = np.array([0, 1, 1]) / max(squared_modified_level, PARAMETERS.min_squared_modified_level)
    covariances = [
        retention @ (readout_covariance[UNPACKED_INDICES] + scale * sampling_covariance) @ retention.T
        for readout_covariance, scale in zip(readout_covariances, state_scales, strict=True)
    ]
    return np.array([covariance[np.triu_indices(2)] for covariance in covariances])


def _make_tested_row(estimate: ShiftEstimate, *, mark_index: int, status: ShiftStatus, removed: float) -> MarkShift:
    delta = float(estimate.delta[mark_index])
    half_width = float(stdtrit(estimate.degrees_of_freedom[mark_index], 0.975) * estimate.standard_error[mark_index])
    p_value = float(estimate.p_values[mark_index])
    return MarkShift(MARKS[mark_index], delta, delta - half_width, delta + half_width, p_value, status, float(removed))


def _make_untested_row(mark: str, status: ShiftStatus) -> MarkShift:
    return MarkShift(mark, delta=np.nan, low=np.nan, high=np.nan, p=np.nan, status=status, removed=np.nan)
