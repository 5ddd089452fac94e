"""Each library's genome-wide departure from the cohort, and a test of those departures with samples as the units."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
lazy from scipy.special import stdtr

from hydroxa.calling.features import FEATURE_COUNT
from hydroxa.core.arrays import FloatArray
from hydroxa.core.assays import MARK_COUNT, STATE_COUNT
from hydroxa.core.parameters import PARAMETERS
from hydroxa.core.readouts import ReadoutMatrix
from hydroxa.luxglm.model import Model, Observations

RELATIVE_RIDGE = 1e-6  # of the total weight
RANK_TOLERANCE = 1e-9


class ShiftEstimate(NamedTuple):
    """The contrast of the samples' offsets, by mark. NaN where it is not estimable."""

    coefficients: FloatArray  # marks x features
    delta: FloatArray  # at the mean features
    standard_error: FloatArray
    degrees_of_freedom: FloatArray

    @property
    def p_values(self) -> FloatArray:
        t = np.abs(self.delta) / (self.standard_error + 1e-300)
        return np.asarray(2 * stdtr(self.degrees_of_freedom, -t))


def fit_offsets(
    observations: Observations, *, readouts: ReadoutMatrix, model: Model, features: FloatArray, site_weights: FloatArray
) -> FloatArray:
    """Regresses each outcome's observed minus expected fraction on `features` (sites x features).

    Returns the coefficients, as outcomes x features. Those of a library's outcomes sum to 0.
    """
    mean_levels = features[:, :STATE_COUNT]
    offsets = np.empty((len(readouts.rows), FEATURE_COUNT))
    for first, stop in pairwise(readouts.library_offsets):
        depths = observations.depths[:, first].copy()
        depth_weights = site_weights * depths / (depths + PARAMETERS.offset_half_depth)
        for outcome in range(first, stop - 1):
            probabilities = mean_levels @ model.outcomes.rows[outcome]
            weights = depth_weights / (probabilities * (1 - probabilities) + PARAMETERS.offset_variance_floor)
            residuals = observations.counts[:, outcome] / np.maximum(depths, 1) - probabilities
            weighted_features = features.T * weights
            ridge = (RELATIVE_RIDGE * weights.sum() + PARAMETERS.offset_ridge) * np.eye(FEATURE_COUNT)
            offsets[outcome] = np.linalg.solve(weighted_features @ features + ridge, weighted_features @ residuals)
        offsets[stop - 1] = -offsets[first : stop - 1].sum(axis=0)
    return offsets


def regress_offsets(
    offsets: FloatArray, *, readouts: ReadoutMatrix, model: Model, mean_features: FloatArray
) -> ShiftEstimate:
    """For each mark, ordinary least squares of the samples' offsets on the design."""
    basis = model.basis
    design = np.column_stack([np.eye(basis.block_count)[basis.block_indices], basis.dense])
    estimate = ShiftEstimate(
        coefficients=np.full((MARK_COUNT, FEATURE_COUNT), np.nan),
        delta=np.full(MARK_COUNT, np.nan),
        standard_error=np.full(MARK_COUNT, np.nan),
        degrees_of_freedom=np.full(MARK_COUNT, np.nan),
    )
    mark_offsets = _convert_to_marks(offsets, readouts, model)
    for mark in np.flatnonzero(model.coordinates.is_mark_measured):
        has_offset = ~np.isnan(mark_offsets[mark, :, 0])
        sample_offsets = mark_offsets[mark, has_offset]
        pseudoinverse = np.linalg.pinv(design[has_offset], rtol=RANK_TOLERANCE)
        projection = pseudoinverse @ design[has_offset]
        if projection[-1, -1] <= 1 - 1e-6:  # the contrast is not estimable from these samples
            continue
        contrast_weights = pseudoinverse[-1]
        mean_offsets = sample_offsets @ mean_features
        estimate.coefficients[mark] = contrast_weights @ sample_offsets
        estimate.delta[mark] = contrast_weights @ mean_offsets
        if degrees_of_freedom := round(has_offset.sum() - np.trace(projection)):
            residuals = mean_offsets - design[has_offset] @ (pseudoinverse @ mean_offsets)
            residual_sd = np.sqrt(np.sum(residuals**2) / degrees_of_freedom)
            estimate.standard_error[mark] = residual_sd * np.linalg.norm(contrast_weights)
            estimate.degrees_of_freedom[mark] = degrees_of_freedom
    return estimate


def _convert_to_marks(offsets: FloatArray, readouts: ReadoutMatrix, model: Model) -> FloatArray:
    """Each sample's offset in each mark (marks x samples x features); NaN if its assays do not determine the mark."""
    mark_basis = model.coordinates.mark_basis
    mark_offsets = np.full((MARK_COUNT, len(readouts.samples), FEATURE_COUNT), np.nan)
    for sample in range(len(readouts.samples)):
        outcomes = readouts.get_sample_outcomes(sample)
        ideal_slopes = model.coordinates.level_basis[readouts.measured_states[outcomes]]
        projection = np.linalg.pinv(ideal_slopes, rtol=RANK_TOLERANCE) @ ideal_slopes  # onto what the assays measure
        is_determined = np.isclose(mark_basis @ projection, mark_basis).all(axis=1)
        inverse_slopes = np.linalg.pinv(model.outcomes.slopes[outcomes] @ projection, rtol=RANK_TOLERANCE)
        mark_offsets[is_determined, sample] = (mark_basis @ inverse_slopes @ offsets[outcomes])[is_determined]
    return mark_offsets
