"""Generalized least squares with two coordinates for each sample, in time linear in the number of samples.

Sample i has the mean μᵢ = (its block's effect) + Σⱼ dense[i, j]·βⱼ, where each effect and each βⱼ has 2 entries and
an independent normal prior. Its log likelihood is scoreᵢ·μᵢ − μᵢ′·weightᵢ·μᵢ / 2. A last axis of size 3 holds a
symmetric matrix.
"""

import math
from typing import NamedTuple

import numpy as np

from hydroxa.core.arrays import FloatArray, IntArray
from hydroxa.luxglm.algebra import (
    ZERO_MATRIX,
    ZERO_VECTOR,
    LongProduct,
    Symmetric,
    Vector,
    add_scaled_triple,
    add_scaled_vector,
    compute_determinant,
    compute_log_product,
    compute_quadratic_form,
    dot,
    get_triple,
    get_vector,
    invert_matrix,
    multiply_product,
    multiply_vector,
    set_triple,
    set_vector,
)
from hydroxa.luxglm.model import CoefficientPrior, DesignBasis
from hydroxa.runtime.jit import compile_inline, compile_subroutine


class LinearSystem(NamedTuple):
    """The caller sets `weights` and `scores`. `solve_system` sets the rest."""

    weights: FloatArray  # samples x 3: the precision of each sample's observation
    scores: FloatArray  # samples x 2: that precision times the observation
    fitted: FloatArray  # samples x 2: μ
    block_effects: FloatArray  # blocks x 2; holds the blocks' scores until they are solved
    coefficients: FloatArray  # 2 x columns, flat: β; holds the right-hand side until it is solved
    cholesky: FloatArray  # the lower Cholesky factor of β's precision; holds that precision until it is factored
    block_matrices: FloatArray  # blocks x 3: each effect's precision, and after elimination its inverse
    cross_terms: FloatArray  # blocks x columns x 3: the precision between an effect and each βⱼ


class MarginalTerms(NamedTuple):
    """A Gaussian integral, as exp(sum_of_squares / 2) / sqrt(determinant)."""

    determinant: LongProduct
    sum_of_squares: float


def allocate_system(basis: DesignBasis) -> LinearSystem:
    sample_count, column_count = basis.dense.shape
    return LinearSystem(
        weights=np.zeros((sample_count, 3)),
        scores=np.zeros((sample_count, 2)),
        fitted=np.zeros((sample_count, 2)),
        block_effects=np.zeros((basis.block_count, 2)),
        coefficients=np.zeros(2 * column_count),
        cholesky=np.zeros((2 * column_count, 2 * column_count)),
        block_matrices=np.zeros((basis.block_count, 3)),
        cross_terms=np.zeros((basis.block_count, column_count, 3)),
    )


@compile_inline
def make_unit_terms() -> MarginalTerms:
    return MarginalTerms(LongProduct(1.0, 0.0), 0.0)


@compile_inline
def _extend_terms(terms: MarginalTerms, determinant: float, sum_of_squares: float) -> MarginalTerms:
    return MarginalTerms(multiply_product(terms.determinant, determinant), terms.sum_of_squares + sum_of_squares)


@compile_inline
def compute_log_integral(terms: MarginalTerms) -> float:
    return 0.5 * (terms.sum_of_squares - compute_log_product(terms.determinant))


@compile_inline
def integrate_noise(
    information: Symmetric, gradient: Vector, noise: Symmetric, sample: int, system: LinearSystem, terms: MarginalTerms
) -> MarginalTerms:
    """Integrates a sample's deviation from μ, distributed as N(0, noise), out of exp(g·y − y′·W·y / 2).

    With W = `information`, g = `gradient` and M = I + W·noise, it sets the sample's weight to M⁻¹·W and its score to
    M⁻¹·g. Returns `terms` extended by det(M) and g′·noise·score.
    """
    product_column_0 = multiply_vector(information, (noise[0], noise[1]))
    product_column_1 = multiply_vector(information, (noise[1], noise[2]))
    m_00 = 1 + product_column_0[0]
    m_10 = product_column_0[1]
    m_01 = product_column_1[0]
    m_11 = 1 + product_column_1[1]
    determinant = m_00 * m_11 - m_01 * m_10
    scale = 1 / determinant
    score = ((m_11 * gradient[0] - m_01 * gradient[1]) * scale, (m_00 * gradient[1] - m_10 * gradient[0]) * scale)
    # adjugate(M)·W = W + det(W)·adjugate(noise)
    weight = add_scaled_triple(information, compute_determinant(information), (noise[2], -noise[1], noise[0]))
    set_triple(system.weights, sample, (weight[0] * scale, weight[1] * scale, weight[2] * scale))
    set_vector(system.scores, sample, score)
    return _extend_terms(terms, determinant, dot(gradient, multiply_vector(noise, score)))


@compile_inline
def get_coefficient(system: LinearSystem, column: int) -> Vector:
    return system.coefficients[2 * column], system.coefficients[2 * column + 1]


@compile_inline
def _add_to_precision(precision: FloatArray, row: int, column: int, upper: Vector, lower: Vector) -> None:
    """Adds the 2 x 2 matrix with the rows `upper` and `lower` to the precision between two dense columns."""
    precision[2 * row, 2 * column] += upper[0]
    precision[2 * row, 2 * column + 1] += upper[1]
    precision[2 * row + 1, 2 * column] += lower[0]
    precision[2 * row + 1, 2 * column + 1] += lower[1]


@compile_inline
def _reset_to_prior(prior: CoefficientPrior, column_count: int, system: LinearSystem) -> None:
    for block in range(len(prior.block_precisions)):
        precision = prior.block_precisions[block]
        set_triple(system.block_matrices, block, (precision, 0.0, precision))
        set_vector(system.block_effects, block, ZERO_VECTOR)
        for column in range(column_count):
            set_triple(system.cross_terms[block], column, ZERO_MATRIX)
    for row in range(len(system.coefficients)):
        system.coefficients[row] = 0
        for column in range(row):
            system.cholesky[row, column] = 0
        system.cholesky[row, row] = prior.dense_precisions[row // 2]


@compile_inline
def _add_samples(basis: DesignBasis, column_count: int, system: LinearSystem) -> None:
    """Adds X′·weights·X and X′·scores to the normal equations."""
    for sample in range(len(basis.block_indices)):
        block = basis.block_indices[sample]
        weight = get_triple(system.weights, sample)
        score = get_vector(system.scores, sample)
        for entry in range(3):
            system.block_matrices[block, entry] += weight[entry]
        system.block_effects[block, 0] += score[0]
        system.block_effects[block, 1] += score[1]
        for row in range(column_count):
            x = basis.dense[sample, row]
            for entry in range(3):
                system.cross_terms[block, row, entry] += x * weight[entry]
            system.coefficients[2 * row] += x * score[0]
            system.coefficients[2 * row + 1] += x * score[1]
            for column in range(row + 1):
                xx = x * basis.dense[sample, column]
                upper = (xx * weight[0], xx * weight[1])
                lower = (xx * weight[1], xx * weight[2])
                _add_to_precision(system.cholesky, row, column, upper, lower)


@compile_inline
def _eliminate_blocks(prior: CoefficientPrior, column_count: int, system: LinearSystem) -> MarginalTerms:
    """Replaces β's normal equations by their Schur complement. Returns the integral over the block effects."""
    terms = make_unit_terms()
    for block in range(len(prior.block_precisions)):
        precision = get_triple(system.block_matrices, block)
        score = get_vector(system.block_effects, block)
        covariance = invert_matrix(precision)
        set_triple(system.block_matrices, block, covariance)
        determinant_ratio = compute_determinant(precision) / prior.block_precisions[block] ** 2
        terms = _extend_terms(terms, determinant_ratio, compute_quadratic_form(covariance, score))
        for row in range(column_count):
            cross_term = get_triple(system.cross_terms[block], row)
            # The rows of −cross_term·covariance.
            upper = multiply_vector(covariance, (-cross_term[0], -cross_term[1]))
            lower = multiply_vector(covariance, (-cross_term[1], -cross_term[2]))
            system.coefficients[2 * row] += dot(upper, score)
            system.coefficients[2 * row + 1] += dot(lower, score)
            for column in range(row + 1):
                other_term = get_triple(system.cross_terms[block], column)
                _add_to_precision(
                    system.cholesky, row, column, multiply_vector(other_term, upper), multiply_vector(other_term, lower)
                )
    return terms


@compile_inline
def _solve_coefficients(
    prior: CoefficientPrior, column_count: int, system: LinearSystem, terms: MarginalTerms
) -> MarginalTerms:
    """Cholesky factorization with forward substitution, then back substitution. Extends `terms` by β's integral."""
    cholesky = system.cholesky
    coefficients = system.coefficients
    for row in range(2 * column_count):
        for column in range(row):
            entry = cholesky[row, column]
            for inner in range(column):
                entry -= cholesky[row, inner] * cholesky[column, inner]
            cholesky[row, column] = entry / cholesky[column, column]
            coefficients[row] -= cholesky[row, column] * coefficients[column]
        pivot = cholesky[row, row]
        for inner in range(row):
            pivot -= cholesky[row, inner] * cholesky[row, inner]
        prior_precision = prior.dense_precisions[row // 2]
        pivot = max(pivot, prior_precision)  # only rounding error could make it smaller
        cholesky[row, row] = math.sqrt(pivot)
        coefficients[row] /= cholesky[row, row]
        terms = _extend_terms(terms, pivot / prior_precision, coefficients[row] ** 2)
    for row in range(2 * column_count - 1, -1, -1):
        for later_row in range(row + 1, 2 * column_count):
            coefficients[row] -= cholesky[later_row, row] * coefficients[later_row]
        coefficients[row] /= cholesky[row, row]
    return terms


@compile_inline
def _solve_block_effects(column_count: int, system: LinearSystem) -> None:
    for block in range(len(system.block_effects)):
        score = get_vector(system.block_effects, block)
        for column in range(column_count):
            cross_term = get_triple(system.cross_terms[block], column)
            score = add_scaled_vector(score, -1.0, multiply_vector(cross_term, get_coefficient(system, column)))
        set_vector(system.block_effects, block, multiply_vector(get_triple(system.block_matrices, block), score))


@compile_subroutine
def solve_system(basis: DesignBasis, prior: CoefficientPrior, column_count: int, system: LinearSystem) -> float:
    """Fits the block effects and the first `column_count` dense columns. The other coefficients are 0.

    Returns the log marginal likelihood: log E[exp(Σᵢ scoreᵢ·μᵢ − μᵢ′·weightᵢ·μᵢ / 2)] under the prior.
    """
    _reset_to_prior(prior, column_count, system)
    _add_samples(basis, column_count, system)
    terms = _eliminate_blocks(prior, column_count, system)
    terms = _solve_coefficients(prior, column_count, system, terms)
    _solve_block_effects(column_count, system)
    for sample in range(len(basis.block_indices)):
        set_vector(system.fitted, sample, predict_mean(basis.block_indices, basis.dense, sample, system))
    return compute_log_integral(terms)


@compile_inline
def predict_mean(block_indices: IntArray, dense: FloatArray, row: int, system: LinearSystem) -> Vector:
    mean = get_vector(system.block_effects, block_indices[row])
    for column in range(dense.shape[1]):
        mean = add_scaled_vector(mean, dense[row, column], get_coefficient(system, column))
    return mean


@compile_inline
def compute_weighted_residual(system: LinearSystem, sample: int) -> Vector:
    """score − weight·μ."""
    explained = multiply_vector(get_triple(system.weights, sample), get_vector(system.fitted, sample))
    return add_scaled_vector(get_vector(system.scores, sample), -1.0, explained)


@compile_inline
def get_contrast(system: LinearSystem) -> Vector:
    """The coefficient of the last dense column."""
    return system.coefficients[-2], system.coefficients[-1]


@compile_inline
def compute_contrast_covariance(system: LinearSystem) -> Symmetric:
    """(L·L′)⁻¹, where L is the last 2 x 2 block of the Cholesky factor."""
    last = len(system.coefficients) - 1
    l_00 = system.cholesky[last - 1, last - 1]
    l_10 = system.cholesky[last, last - 1]
    l_11 = system.cholesky[last, last]
    return invert_matrix((l_00 * l_00, l_00 * l_10, l_10 * l_10 + l_11 * l_11))
