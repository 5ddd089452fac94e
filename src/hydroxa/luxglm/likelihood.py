"""One sample's multinomial likelihood, log L = Σₖ nₖ·log pₖ with pₖ = rowₖ·θ, and its derivatives.

`counts` (n) and `depths` (N, the total of each outcome's library) are one site's, by outcome.
"""

import math

from hydroxa.core.arrays import FloatArray
from hydroxa.core.assays import HYDROXYMETHYL, METHYL, UNMODIFIED, Levels
from hydroxa.luxglm.algebra import (
    ZERO_MATRIX,
    ZERO_VECTOR,
    Symmetric,
    Triple,
    Vector,
    add_scaled_triple,
    add_scaled_vector,
    compute_outer_product,
    dot,
    get_vector,
)
from hydroxa.luxglm.model import Coordinates, OutcomeArrays
from hydroxa.runtime.jit import compile_inline

MAX_LOG_RATIO = 100.0  # prevents overflow


@compile_inline
def compute_levels(coordinates: Coordinates, y: Vector) -> Levels:
    """θ = softmax(logit_offsets + logit_basis·y)."""
    basis = coordinates.logit_basis
    offsets = coordinates.logit_offsets
    unmodified_logit = offsets[UNMODIFIED] + dot(get_vector(basis, UNMODIFIED), y)
    methyl_logit = offsets[METHYL] + dot(get_vector(basis, METHYL), y)
    hydroxymethyl_logit = offsets[HYDROXYMETHYL] + dot(get_vector(basis, HYDROXYMETHYL), y)
    methyl_ratio = math.exp(min(methyl_logit - unmodified_logit, MAX_LOG_RATIO))
    hydroxymethyl_ratio = math.exp(min(hydroxymethyl_logit - unmodified_logit, MAX_LOG_RATIO))
    unmodified = 1 / (1 + methyl_ratio + hydroxymethyl_ratio)
    return unmodified, methyl_ratio * unmodified, hydroxymethyl_ratio * unmodified


@compile_inline
def to_level_coordinates(coordinates: Coordinates, change: Triple) -> Vector:
    """`change` is a change in θ."""
    if coordinates.dimension_count == 2:
        return change[METHYL], change[HYDROXYMETHYL]
    return change[coordinates.first_state], 0.0


@compile_inline
def compute_level_derivative(coordinates: Coordinates, levels: Levels, axis: int) -> Vector:
    """∂θ/∂y[axis] in level coordinates. With b the basis column, ∂θₛ/∂y = θₛ·(bₛ − b·θ)."""
    basis = coordinates.logit_basis
    mean = levels[0] * basis[0, axis] + levels[1] * basis[1, axis] + levels[2] * basis[2, axis]
    change = (
        levels[0] * (basis[0, axis] - mean),
        levels[1] * (basis[1, axis] - mean),
        levels[2] * (basis[2, axis] - mean),
    )
    return to_level_coordinates(coordinates, change)


@compile_inline
def compute_probability(outcomes: OutcomeArrays, outcome: int, levels: Levels) -> float:
    rows = outcomes.rows
    return float(rows[outcome, 0] * levels[0] + rows[outcome, 1] * levels[1] + rows[outcome, 2] * levels[2])


@compile_inline
def compute_log_likelihood(counts: FloatArray, outcomes: OutcomeArrays, sample: int, levels: Levels) -> float:
    """Without the multinomial coefficients, which cancel in a Bayes factor."""
    log_likelihood = 0.0
    for outcome in range(outcomes.sample_offsets[sample], outcomes.sample_offsets[sample + 1]):
        log_likelihood += counts[outcome] * math.log(compute_probability(outcomes, outcome, levels))
    return log_likelihood


@compile_inline
def compute_derivatives(
    counts: FloatArray, depths: FloatArray, outcomes: OutcomeArrays, sample: int, levels: Levels
) -> tuple[Vector, Symmetric]:
    """The gradient Σₖ nₖ·dₖ/pₖ and the Fisher information Σₖ N·dₖ·dₖ′/pₖ in level coordinates; d is the slope."""
    gradient = ZERO_VECTOR
    information = ZERO_MATRIX
    for outcome in range(outcomes.sample_offsets[sample], outcomes.sample_offsets[sample + 1]):
        slope = get_vector(outcomes.slopes, outcome)
        inverse_probability = 1 / compute_probability(outcomes, outcome, levels)
        gradient = add_scaled_vector(gradient, counts[outcome] * inverse_probability, slope)
        information = add_scaled_triple(
            information, depths[outcome] * inverse_probability, compute_outer_product(slope)
        )
    return gradient, information
