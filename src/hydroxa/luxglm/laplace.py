"""LuxGLM's evidence by Laplace's method. luxglm.stan implements the same model, and each tests the other.

In compiled functions, `counts` and `depths` are one site's, by outcome. `column_count` is the number of dense columns
in the model: all under the alternative hypothesis, and all but the contrast under the null.
"""

import math
from typing import NamedTuple

import numpy as np

from hydroxa.core.arrays import FloatArray
from hydroxa.core.assays import STATE_COUNT
from hydroxa.core.parameters import PARAMETERS
from hydroxa.luxglm.algebra import (
    ZERO_VECTOR,
    add_scaled_triple,
    add_scaled_vector,
    compute_outer_product,
    compute_quadratic_form,
    dot,
    get_triple,
    get_vector,
    invert_matrix,
    multiply_vector,
    set_triple,
    set_vector,
    transform_matrix,
)
from hydroxa.luxglm.least_squares import (
    LinearSystem,
    allocate_system,
    compute_log_integral,
    compute_weighted_residual,
    integrate_noise,
    make_unit_terms,
    solve_system,
)
from hydroxa.luxglm.likelihood import (
    compute_derivatives,
    compute_level_derivative,
    compute_levels,
    compute_log_likelihood,
    compute_probability,
)
from hydroxa.luxglm.model import Model, Observations, Priors
from hydroxa.runtime.jit import compile_entry_point, compile_inline, compile_subroutine

INITIAL_RIDGE = 2e-3  # keeps the least-squares start finite at a site with few reads
TOLERANCE_SAMPLE_COUNT = 12  # PARAMETERS.mode_tolerance is for this many samples
MAX_SIGMA_STEP_COUNT = 12
MIN_SIGMA_CURVATURE = 0.05


class LaplaceWorkspace(NamedTuple):
    """Each sample's log likelihood, expanded about its point as constant + linear_term·y − y′·information·y / 2."""

    points: FloatArray  # samples x 2
    levels: FloatArray  # samples x states: θ at the point
    information: FloatArray  # samples x 3
    linear_terms: FloatArray  # samples x 2
    steps: FloatArray  # samples x 2: the last step of Fisher scoring
    system: LinearSystem


class Evidence(NamedTuple):
    log_evidence: float
    log_sigma_mode: float
    log_sigma_sd: float


def allocate_workspace(model: Model) -> LaplaceWorkspace:
    sample_count = len(model.basis.block_indices)
    return LaplaceWorkspace(
        points=np.zeros((sample_count, 2)),
        levels=np.zeros((sample_count, STATE_COUNT)),
        information=np.zeros((sample_count, 3)),
        linear_terms=np.zeros((sample_count, 2)),
        steps=np.zeros((sample_count, 2)),
        system=allocate_system(model.basis),
    )


def compute_alternative_evidence(observations: Observations, model: Model) -> FloatArray:
    """Each site's log evidence for the model that includes the contrast."""
    log_evidence = np.empty((len(observations.counts), 1))
    _fill_log_evidence(observations, model, allocate_workspace(model), log_evidence)
    return log_evidence[:, 0]


def compute_log10_bayes_factors(observations: Observations, model: Model) -> FloatArray:
    """Each site's evidence for any difference against none."""
    log_evidence = np.empty((len(observations.counts), 2))
    _fill_log_evidence(observations, model, allocate_workspace(model), log_evidence)
    return (log_evidence[:, 0] - log_evidence[:, 1]) / math.log(10)


@compile_entry_point
def _fill_log_evidence(
    observations: Observations, model: Model, workspace: LaplaceWorkspace, log_evidence: FloatArray
) -> None:
    """Column j of `log_evidence` is for the model without its last j dense columns."""
    for site in range(len(log_evidence)):
        counts = observations.counts[site]
        depths = observations.depths[site]
        initialize_points(counts, depths, model, workspace)
        for dropped_count in range(log_evidence.shape[1]):
            column_count = model.basis.dense.shape[1] - dropped_count
            evidence = integrate_sigma(counts, depths, model, column_count, workspace)
            log_evidence[site, dropped_count] = evidence.log_evidence


@compile_subroutine
def _expand_likelihood(counts: FloatArray, depths: FloatArray, model: Model, workspace: LaplaceWorkspace) -> None:
    """With J = ∂θ/∂y at the point: information = J′·(information in levels)·J, and likewise for the gradient."""
    for sample in range(len(workspace.points)):
        point = get_vector(workspace.points, sample)
        levels = compute_levels(model.coordinates, point)
        level_gradient, level_information = compute_derivatives(counts, depths, model.outcomes, sample, levels)
        jacobian_0 = compute_level_derivative(model.coordinates, levels, 0)
        jacobian_1 = compute_level_derivative(model.coordinates, levels, 1)
        gradient = (dot(jacobian_0, level_gradient), dot(jacobian_1, level_gradient))
        information = transform_matrix(level_information, jacobian_0, jacobian_1)
        set_triple(workspace.levels, sample, levels)
        set_triple(workspace.information, sample, information)
        set_vector(
            workspace.linear_terms, sample, add_scaled_vector(gradient, 1.0, multiply_vector(information, point))
        )


@compile_subroutine
def _compute_expansion_constant(counts: FloatArray, model: Model, workspace: LaplaceWorkspace) -> float:
    """The sum of the constants that make each expansion equal the log likelihood at its point."""
    constant = 0.0
    for sample in range(len(workspace.points)):
        point = get_vector(workspace.points, sample)
        constant += 0.5 * compute_quadratic_form(get_triple(workspace.information, sample), point)
        constant -= dot(get_vector(workspace.linear_terms, sample), point)
        constant += compute_log_likelihood(counts, model.outcomes, sample, get_triple(workspace.levels, sample))
    return constant


@compile_entry_point
def initialize_points(counts: FloatArray, depths: FloatArray, model: Model, workspace: LaplaceWorkspace) -> None:
    """Starts every sample at the site's pooled levels, so that no result depends on the previous site."""
    coordinates = model.coordinates
    # Least squares of the outcomes' fractions on the level coordinates, weighted by depth.
    origin_levels = compute_levels(coordinates, ZERO_VECTOR)
    normal_matrix = (INITIAL_RIDGE, 0.0, INITIAL_RIDGE)
    right_side = ZERO_VECTOR
    for outcome in range(len(counts)):
        slope = get_vector(model.outcomes.slopes, outcome)
        residual = counts[outcome] - depths[outcome] * compute_probability(model.outcomes, outcome, origin_levels)
        normal_matrix = add_scaled_triple(normal_matrix, depths[outcome], compute_outer_product(slope))
        right_side = add_scaled_vector(right_side, residual, slope)
    level_change = multiply_vector(invert_matrix(normal_matrix), right_side)

    point = ZERO_VECTOR
    for state in range(STATE_COUNT):
        level_ratio = 1 + dot(get_vector(coordinates.level_basis, state), level_change) / origin_levels[state]
        logit = math.log(max(level_ratio, PARAMETERS.min_initial_level_ratio))
        if coordinates.dimension_count == 1:  # two states move together, and count as one
            logit *= abs(coordinates.level_basis[state, 0])
        point = add_scaled_vector(point, logit, get_vector(coordinates.logit_basis, state))
    for sample in range(len(workspace.points)):
        set_vector(workspace.points, sample, point)
    _expand_likelihood(counts, depths, model, workspace)


@compile_inline
def _integrate_expansion(model: Model, column_count: int, variance: float, workspace: LaplaceWorkspace) -> float:
    """The log integral of the expansion, without its constant, over y and the coefficients. `variance` is σ²."""
    terms = make_unit_terms()
    for sample in range(len(workspace.points)):
        information = get_triple(workspace.information, sample)
        linear_term = get_vector(workspace.linear_terms, sample)
        terms = integrate_noise(information, linear_term, (variance, 0.0, variance), sample, workspace.system, terms)
    log_integral = solve_system(model.basis, model.priors.coefficients, column_count, workspace.system)
    return log_integral + compute_log_integral(terms)


@compile_inline
def _compute_steps(variance: float, workspace: LaplaceWorkspace) -> tuple[float, bool]:
    """Sets each step to reach the expansion's mode, μ + σ²·(score − weight·μ).

    Returns the steps' squared length, and whether they reverse more than half of the previous steps.
    """
    squared_length = 0.0
    product_with_previous = 0.0
    previous_squared_norm = 0.0
    for sample in range(len(workspace.points)):
        mean = get_vector(workspace.system.fitted, sample)
        mode = add_scaled_vector(mean, variance, compute_weighted_residual(workspace.system, sample))
        step = add_scaled_vector(mode, -1.0, get_vector(workspace.points, sample))
        previous_step = get_vector(workspace.steps, sample)
        squared_length += compute_quadratic_form(get_triple(workspace.information, sample), step) + dot(step, step)
        product_with_previous += dot(step, previous_step)
        previous_squared_norm += dot(previous_step, previous_step)
        set_vector(workspace.steps, sample, step)
    return squared_length, product_with_previous < -0.5 * previous_squared_norm


@compile_entry_point
def find_mode(
    counts: FloatArray,
    depths: FloatArray,
    model: Model,
    column_count: int,
    log_sigma: float,
    workspace: LaplaceWorkspace,
) -> float:
    """Fisher scoring at a fixed σ. Returns the log evidence under the last expansion, without its constant."""
    variance = math.exp(2 * log_sigma)
    tolerance = PARAMETERS.mode_tolerance * len(workspace.points) / TOLERANCE_SAMPLE_COUNT
    max_length = PARAMETERS.max_mode_step_length
    damping = 1.0
    log_evidence = 0.0
    for iteration in range(PARAMETERS.max_mode_step_count):
        log_evidence = _integrate_expansion(model, column_count, variance, workspace)
        squared_length, is_oscillating = _compute_steps(variance, workspace)
        if squared_length < tolerance or iteration == PARAMETERS.max_mode_step_count - 1:
            break
        if iteration > 0 and is_oscillating:
            damping /= 2
        for sample in range(len(workspace.points)):
            step = get_vector(workspace.steps, sample)
            scale = damping * max_length / max(abs(step[0]), abs(step[1]), max_length)
            set_vector(workspace.points, sample, add_scaled_vector(get_vector(workspace.points, sample), scale, step))
        _expand_likelihood(counts, depths, model, workspace)
    return log_evidence


@compile_inline
def compute_prior_log_sigma(priors: Priors) -> float:
    """The prior mode of log σ."""
    return 0.5 * math.log(priors.precision_rate / priors.precision_shape)


@compile_subroutine
def _compute_log_density(
    counts: FloatArray,
    depths: FloatArray,
    model: Model,
    column_count: int,
    log_sigma: float,
    workspace: LaplaceWorkspace,
) -> float:
    """The joint log density of the counts and log σ."""
    shape = model.priors.precision_shape
    scaled_precision = model.priors.precision_rate * math.exp(-2 * log_sigma)
    log_prior = math.log(2) + shape * math.log(scaled_precision) - scaled_precision - math.lgamma(shape)
    log_evidence = find_mode(counts, depths, model, column_count, log_sigma, workspace)
    return log_evidence + _compute_expansion_constant(counts, model, workspace) + log_prior


@compile_entry_point
def integrate_sigma(
    counts: FloatArray, depths: FloatArray, model: Model, column_count: int, workspace: LaplaceWorkspace
) -> Evidence:
    """Steps uphill until three values of t = log σ bracket the mode of the log density.

    It then fits A − 2a·t − b·exp(−2t) through them, with t measured from the middle one, and integrates that exactly.
    This is the true form both when the prior dominates and when coverage is deep.
    """
    log_sigma = compute_prior_log_sigma(model.priors)
    step = PARAMETERS.log_sigma_step
    previous = _compute_log_density(counts, depths, model, column_count, log_sigma, workspace)
    current = _compute_log_density(counts, depths, model, column_count, log_sigma + step, workspace)
    if current > previous:
        log_sigma += step
    else:
        previous, current = current, previous
        step = -step
    following = _compute_log_density(counts, depths, model, column_count, log_sigma + step, workspace)
    for _ in range(MAX_SIGMA_STEP_COUNT):
        if following <= current:
            break
        log_sigma += step
        previous = current
        current = following
        following = _compute_log_density(counts, depths, model, column_count, log_sigma + step, workspace)
    b = max((2 * current - previous - following) / (2 * math.cosh(2 * step) - 2), MIN_SIGMA_CURVATURE)
    a = max((previous - following + 2 * b * math.sinh(2 * step)) / (4 * step), MIN_SIGMA_CURVATURE)
    log_evidence = current + b + math.lgamma(a) - a * math.log(b) - math.log(2)
    return Evidence(log_evidence, log_sigma + 0.5 * math.log(b / a), 0.5 / math.sqrt(a))
