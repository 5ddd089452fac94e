"""The unshrunk change in levels at each site, and its covariance, under each noise model.

A softmax coefficient is not a level: when 5mC replaces C, log(5hmC / C) changes though 5hmC does not. So the LuxGLM
fit only supplies each sample's expected levels. The residuals of the observed fractions are then regressed on the
design in level coordinates, and their contrast is added to the fit's. That estimate is linear in the fractions, so
a mark that does not change has mean zero however much the others change.

In compiled functions, `counts` and `depths` are one site's, by outcome. A last axis of size 3 holds a symmetric matrix.
"""

import math
from typing import NamedTuple

import numpy as np

from hydroxa.calling.features import evaluate_quadratic
from hydroxa.calling.noise import (
    NOISE_MODEL_COUNT,
    NOISE_MODELS,
    NOISE_SHAPE_COUNT,
    compute_dirichlet_shape,
    compute_noise_shapes,
)
from hydroxa.core.arrays import BoolArray, FloatArray
from hydroxa.core.assays import MARK_COUNT, STATE_COUNT, Levels
from hydroxa.core.parameters import PARAMETERS
from hydroxa.luxglm.algebra import (
    ZERO_MATRIX,
    Symmetric,
    Vector,
    add_scaled_triple,
    add_scaled_vector,
    compute_determinant,
    compute_outer_product,
    compute_quadratic_form,
    dot,
    get_triple,
    get_vector,
    invert_matrix,
    multiply_both_sides,
    multiply_vector,
    set_triple,
    set_vector,
)
from hydroxa.luxglm.laplace import (
    LaplaceWorkspace,
    allocate_workspace,
    compute_prior_log_sigma,
    find_mode,
    initialize_points,
)
from hydroxa.luxglm.least_squares import (
    compute_contrast_covariance,
    compute_log_integral,
    compute_weighted_residual,
    get_contrast,
    integrate_noise,
    make_unit_terms,
    predict_mean,
    solve_system,
)
from hydroxa.luxglm.likelihood import compute_derivatives, compute_levels, to_level_coordinates
from hydroxa.luxglm.model import CoefficientPrior, DesignBasis, Model, Observations
from hydroxa.runtime.jit import compile_entry_point, compile_inline, compile_subroutine

# A mark is determined if, under a prior of negligible precision, the data remove nearly all of its prior variance.
NEGLIGIBLE_PRECISION = 1e-8
MAX_REMAINING_VARIANCE_FRACTION = 1e-5
JACOBIAN_RIDGE = (1e-6, 0.0, 1e-6)
MIN_SAMPLE_WEIGHT = 1e-12


class Effects(NamedTuple):
    """Changes are in level coordinates."""

    changes: FloatArray  # sites x noise models x 2
    covariances: FloatArray  # sites x noise models x 3
    log_likelihoods: FloatArray  # sites x noise models, with the coefficients integrated out
    mean_levels: FloatArray  # sites x states, over the cohort
    is_determined: BoolArray  # sites x marks

    def select_determined_sites(self) -> Effects:
        """The sites at which any mark is determined."""
        rows = self.is_determined.any(axis=1)
        return Effects._make(array[rows] for array in self)


class _Regression(NamedTuple):
    """The regression on levels: its constants, and its arrays for one site."""

    flat_prior: CoefficientPrior
    negligible_prior: CoefficientPrior
    effective_sample_fraction: float
    adjusted_counts: FloatArray  # by outcome, without the genome-wide offsets
    gradients: FloatArray  # samples x 2
    information: FloatArray  # samples x 3
    noise_shapes: FloatArray  # samples x shapes x 3
    jacobians: FloatArray  # samples x 3
    residuals: FloatArray  # samples x 2
    influences: FloatArray  # samples x 2


def estimate_effects(observations: Observations, model: Model, offsets: FloatArray) -> Effects:
    """`offsets` (outcomes x features) predict each outcome's genome-wide excess frequency, which is subtracted."""
    site_count = len(observations.counts)
    effects = Effects(
        changes=np.zeros((site_count, NOISE_MODEL_COUNT, 2)),
        covariances=np.zeros((site_count, NOISE_MODEL_COUNT, 3)),
        log_likelihoods=np.zeros((site_count, NOISE_MODEL_COUNT)),
        mean_levels=np.zeros((site_count, STATE_COUNT)),
        is_determined=np.zeros((site_count, MARK_COUNT), bool),
    )
    regression = _allocate_regression(model)
    _fill_effects(observations, _shrink_contrast(model), offsets, allocate_workspace(model), regression, effects)
    return effects


def _shrink_contrast(model: Model) -> Model:
    """At freely fitted levels, variances would be too small at exactly the shallow sites that differ by chance."""
    prior = model.priors.coefficients
    contrast_precision = np.mean(model.basis.contrast_column**2) / PARAMETERS.working_contrast_variance
    prior = prior._replace(dense_precisions=np.append(prior.dense_precisions[:-1], contrast_precision))
    return model._replace(priors=model.priors._replace(coefficients=prior))


def _allocate_regression(model: Model) -> _Regression:
    sample_count, column_count = model.basis.dense.shape
    contrast_column = model.basis.contrast_column
    column_scales = np.append(np.ones(column_count - 1), np.mean(contrast_column**2))

    def make_prior(precision: float) -> CoefficientPrior:
        return CoefficientPrior(np.full(model.basis.block_count, precision), precision * column_scales)

    return _Regression(
        flat_prior=make_prior(PARAMETERS.flat_prior_precision),
        negligible_prior=make_prior(NEGLIGIBLE_PRECISION),
        # Satterthwaite: when a small group is compared with a large one, the small one sets the degrees of freedom.
        effective_sample_fraction=float(np.sum(contrast_column**2) ** 2 / np.sum(contrast_column**4) / sample_count),
        adjusted_counts=np.zeros(len(model.outcomes.rows)),
        gradients=np.zeros((sample_count, 2)),
        information=np.zeros((sample_count, 3)),
        noise_shapes=np.zeros((sample_count, NOISE_SHAPE_COUNT, 3)),
        jacobians=np.zeros((sample_count, 3)),
        residuals=np.zeros((sample_count, 2)),
        influences=np.zeros((sample_count, 2)),
    )


@compile_entry_point
def _fill_effects(
    observations: Observations,
    model: Model,
    offsets: FloatArray,
    workspace: LaplaceWorkspace,
    regression: _Regression,
    effects: Effects,
) -> None:
    for site in range(len(effects.changes)):
        counts = observations.counts[site]
        depths = observations.depths[site]
        covered_count = _flag_determined_marks(depths, model, workspace, regression, effects.is_determined[site])
        fitted_change = _fit_expected_levels(counts, depths, model, workspace)
        mean_levels = _average_levels(counts, model, workspace)
        set_triple(effects.mean_levels, site, mean_levels)
        for outcome in range(len(counts)):
            offset = evaluate_quadratic(offsets, outcome, mean_levels)
            regression.adjusted_counts[outcome] = counts[outcome] - depths[outcome] * offset
        _linearize_likelihood(depths, model, workspace, regression)
        if model.basis.rank > 2:
            _rescale_by_jacobians(model, workspace, regression)

        best_noise_model = 0
        max_log_likelihood = -math.inf
        for noise_model in range(NOISE_MODEL_COUNT):
            log_likelihood = _regress_residuals(model.basis, noise_model, workspace, regression)
            effects.log_likelihoods[site, noise_model] = log_likelihood
            change = add_scaled_vector(fitted_change, 1.0, get_contrast(workspace.system))
            set_vector(effects.changes[site], noise_model, change)
            set_triple(effects.covariances[site], noise_model, compute_contrast_covariance(workspace.system))
            if log_likelihood > max_log_likelihood:
                best_noise_model = noise_model
                max_log_likelihood = log_likelihood
        _apply_sandwich(model.basis, best_noise_model, covered_count, workspace, regression, effects.covariances[site])


@compile_subroutine
def _flag_determined_marks(
    depths: FloatArray, model: Model, workspace: LaplaceWorkspace, regression: _Regression, is_determined: BoolArray
) -> int:
    """Flags the marks whose contrast is estimable from the ideal rows of the libraries that have reads.

    Returns the number of samples that have reads.
    """
    coordinates = model.coordinates
    outcomes = model.outcomes
    system = workspace.system
    covered_count = 0
    is_complete = True  # every sample determines every coordinate
    for sample in range(len(system.weights)):
        weight = ZERO_MATRIX
        for outcome in range(outcomes.sample_offsets[sample], outcomes.sample_offsets[sample + 1]):
            if depths[outcome] > 0:
                ideal_slope = get_vector(coordinates.level_basis, outcomes.measured_states[outcome])
                weight = add_scaled_triple(weight, 1.0, compute_outer_product(ideal_slope))
        set_triple(system.weights, sample, weight)
        if weight[0] + weight[2] > 0:
            covered_count += 1
        if (compute_determinant(weight) if coordinates.dimension_count == 2 else weight[0]) <= 0:
            is_complete = False
    prior = regression.negligible_prior
    covariance = ZERO_MATRIX
    if not is_complete:
        solve_system(model.basis, prior, len(prior.dense_precisions), system)
        covariance = compute_contrast_covariance(system)
    for mark in range(MARK_COUNT):
        mark_vector = get_vector(coordinates.mark_basis, mark)
        remaining_fraction = compute_quadratic_form(covariance, mark_vector) * prior.dense_precisions[-1]
        is_determined[mark] = dot(mark_vector, mark_vector) > 0 and remaining_fraction < MAX_REMAINING_VARIANCE_FRACTION
    return covered_count


@compile_subroutine
def _fit_expected_levels(counts: FloatArray, depths: FloatArray, model: Model, workspace: LaplaceWorkspace) -> Vector:
    """Fits LuxGLM at the prior's σ, and sets `workspace.levels` to the levels at μ. Returns the contrast in levels."""
    basis = model.basis
    initialize_points(counts, depths, model, workspace)
    find_mode(counts, depths, model, basis.dense.shape[1], compute_prior_log_sigma(model.priors), workspace)
    for sample in range(len(workspace.levels)):
        mean = get_vector(workspace.system.fitted, sample)
        set_triple(workspace.levels, sample, compute_levels(model.coordinates, mean))
    change = (0.0, 0.0, 0.0)
    for setting in range(len(basis.setting_weights)):
        mean = predict_mean(basis.setting_block_indices, basis.setting_dense, setting, workspace.system)
        change = add_scaled_triple(change, basis.setting_weights[setting], compute_levels(model.coordinates, mean))
    return to_level_coordinates(model.coordinates, change)


@compile_inline
def _average_levels(counts: FloatArray, model: Model, workspace: LaplaceWorkspace) -> Levels:
    """Weights approximate each sample's precision, which makes the mean nearly independent of the contrast."""
    sample_offsets = model.outcomes.sample_offsets
    weighted_sum = (0.0, 0.0, 0.0)
    for sample in range(len(workspace.levels)):
        depth = 0.0
        for outcome in range(sample_offsets[sample], sample_offsets[sample + 1]):
            depth += counts[outcome]
        weight = depth / (depth + PARAMETERS.mean_level_half_depth) + MIN_SAMPLE_WEIGHT
        weighted_sum = add_scaled_triple(weighted_sum, weight, get_triple(workspace.levels, sample))
    total = weighted_sum[0] + weighted_sum[1] + weighted_sum[2]
    return weighted_sum[0] / total, weighted_sum[1] / total, weighted_sum[2] / total


@compile_subroutine
def _linearize_likelihood(
    depths: FloatArray, model: Model, workspace: LaplaceWorkspace, regression: _Regression
) -> None:
    """Sets each sample's gradient, information and noise shapes, at its expected levels."""
    for sample in range(len(workspace.levels)):
        levels = get_triple(workspace.levels, sample)
        gradient, information = compute_derivatives(regression.adjusted_counts, depths, model.outcomes, sample, levels)
        set_vector(regression.gradients, sample, gradient)
        set_triple(regression.information, sample, information)
        for index, shape in enumerate(compute_noise_shapes(model.coordinates, levels)):
            set_triple(regression.noise_shapes[sample], index, shape)


@compile_subroutine
def _rescale_by_jacobians(model: Model, workspace: LaplaceWorkspace, regression: _Regression) -> None:
    """With other covariates, makes a coefficient δ change sample i's levels by Aᵢ·δ, with Aᵢ = Jᵢ·mean(J)⁻¹.

    Jᵢ is the Jacobian of the softmax without the contrast, so a sample near 0 or 1 hardly changes, as in LuxGLM, and
    δ is the mean change of the samples that carry the contrast. Otherwise a few saturated samples, which have little
    noise, would determine δ. The gradient becomes A′·g, the information A′·W·A and each noise shape A⁻¹·S·A⁻¹′.
    """
    dense = model.basis.dense
    sum_of_squares = 0.0
    for sample in range(len(dense)):
        sum_of_squares += dense[sample, -1] ** 2
    mean_jacobian = JACOBIAN_RIDGE
    for sample in range(len(dense)):
        x = dense[sample, -1]
        mean = add_scaled_vector(get_vector(workspace.system.fitted, sample), -x, get_contrast(workspace.system))
        jacobian = compute_dirichlet_shape(model.coordinates, compute_levels(model.coordinates, mean))
        set_triple(regression.jacobians, sample, jacobian)
        mean_jacobian = add_scaled_triple(mean_jacobian, x * x / sum_of_squares, jacobian)
    inverse_mean = invert_matrix(mean_jacobian)
    mean_fraction = PARAMETERS.min_jacobian_fraction
    for sample in range(len(dense)):
        jacobian = add_scaled_triple(JACOBIAN_RIDGE, 1 - mean_fraction, get_triple(regression.jacobians, sample))
        jacobian = add_scaled_triple(jacobian, mean_fraction, mean_jacobian)
        gradient = multiply_vector(jacobian, get_vector(regression.gradients, sample))
        set_vector(regression.gradients, sample, multiply_vector(inverse_mean, gradient))
        information = multiply_both_sides(jacobian, get_triple(regression.information, sample))
        set_triple(regression.information, sample, multiply_both_sides(inverse_mean, information))
        shapes = regression.noise_shapes[sample]
        for index in range(NOISE_SHAPE_COUNT):
            shape = multiply_both_sides(invert_matrix(jacobian), get_triple(shapes, index))
            set_triple(shapes, index, multiply_both_sides(mean_jacobian, shape))


@compile_subroutine
def _regress_residuals(
    basis: DesignBasis, noise_model: int, workspace: LaplaceWorkspace, regression: _Regression
) -> float:
    """Solves `workspace.system` under one noise model. Returns the log marginal likelihood."""
    terms = make_unit_terms()
    for sample in range(len(regression.gradients)):
        noise = ZERO_MATRIX
        for index in range(NOISE_SHAPE_COUNT):
            shape = get_triple(regression.noise_shapes[sample], index)
            noise = add_scaled_triple(noise, NOISE_MODELS[noise_model, index], shape)
        information = get_triple(regression.information, sample)
        gradient = get_vector(regression.gradients, sample)
        terms = integrate_noise(information, gradient, noise, sample, workspace.system, terms)
    log_integral = solve_system(basis, regression.flat_prior, basis.dense.shape[1], workspace.system)
    return log_integral + compute_log_integral(terms)


@compile_subroutine
def _compute_sandwich(
    basis: DesignBasis, noise_model: int, workspace: LaplaceWorkspace, regression: _Regression
) -> Symmetric:
    """The contrast's covariance from the residuals, which is valid for any shape of noise: Σᵢ V·uᵢ·uᵢ′·V.

    V is the model-based covariance. uᵢ is sample i's weighted residual times the contrast's column, after the other
    columns have been regressed out of that.
    """
    system = workspace.system
    dense = basis.dense
    _regress_residuals(basis, noise_model, workspace, regression)
    model_covariance = compute_contrast_covariance(system)
    for sample in range(len(dense)):
        set_vector(regression.residuals, sample, compute_weighted_residual(system, sample))
    for axis in range(2):
        for sample in range(len(dense)):  # each sample observes the contrast's column, on this axis
            observation = (dense[sample, -1], 0.0) if axis == 0 else (0.0, dense[sample, -1])
            set_vector(system.scores, sample, multiply_vector(get_triple(system.weights, sample), observation))
        solve_system(basis, regression.flat_prior, dense.shape[1] - 1, system)
        for sample in range(len(dense)):
            residual = get_vector(regression.residuals, sample)
            explained = dot(get_vector(system.fitted, sample), residual)
            regression.influences[sample, axis] = dense[sample, -1] * residual[axis] - explained
    covariance = ZERO_MATRIX
    for sample in range(len(dense)):
        influence = multiply_vector(model_covariance, get_vector(regression.influences, sample))
        covariance = add_scaled_triple(covariance, 1.0, compute_outer_product(influence))
    return covariance


@compile_inline
def _apply_sandwich(
    basis: DesignBasis,
    noise_model: int,
    covered_count: int,
    workspace: LaplaceWorkspace,
    regression: _Regression,
    covariances: FloatArray,
) -> None:
    """Moves one site's `covariances` toward the sandwich estimate by the fraction (ν − ν₀) / (ν + ν₀).

    ν is the effective residual degrees of freedom, and ν₀ is `sandwich_degrees_of_freedom`.
    """
    residual_count = covered_count - basis.rank
    degrees_of_freedom = regression.effective_sample_fraction * residual_count
    threshold = PARAMETERS.sandwich_degrees_of_freedom
    if degrees_of_freedom <= threshold + 0.5:
        return
    sandwich = _compute_sandwich(basis, noise_model, workspace, regression)
    fraction = (degrees_of_freedom - threshold) / (degrees_of_freedom + threshold)
    for row in range(len(covariances)):
        for entry in range(3):
            unbiased = sandwich[entry] * covered_count / residual_count
            covariances[row, entry] += fraction * (unbiased - covariances[row, entry])
