"""Local false discovery rates, from a mixture over noise models and effect components.

Sites are stratified by the cohort's mean levels, which limit the effects and noise that they can have. Each stratum
has its own mixture weights.
"""

import math
from typing import NamedTuple

import numpy as np

from hydroxa.calling.components import Components
from hydroxa.calling.effects import Effects
from hydroxa.calling.features import evaluate_quadratic
from hydroxa.calling.noise import NOISE_MODEL_COUNT
from hydroxa.calling.shift import SystematicError
from hydroxa.core.arrays import FloatArray, IntArray
from hydroxa.core.assays import HYDROXYMETHYL, MARK_COUNT, STATE_COUNT, UNMODIFIED
from hydroxa.core.parameters import PARAMETERS
from hydroxa.luxglm.algebra import (
    ZERO_MATRIX,
    ZERO_VECTOR,
    Symmetric,
    Vector,
    add_scaled_triple,
    add_scaled_vector,
    compute_quadratic_form,
    dot,
    get_triple,
    get_vector,
)
from hydroxa.luxglm.model import Coordinates
from hydroxa.runtime.jit import compile_entry_point, compile_inline, compile_subroutine

HYDROXYMETHYL_STRATUM_COUNT = len(PARAMETERS.hydroxymethyl_level_edges) + 1
STRATUM_COUNT = (len(PARAMETERS.modified_level_edges) + 1) * HYDROXYMETHYL_STRATUM_COUNT
MIN_RELATIVE_LIKELIHOOD = 1e-15


class Mixture(NamedTuple):
    """All of the mixture but its weights."""

    coordinates: Coordinates
    systematic_error: SystematicError
    components: Components


class MixtureWeights(NamedTuple):
    noise_models: FloatArray  # strata x noise models
    components: FloatArray  # strata x components


class MarkTests(NamedTuple):
    """Each array is sites x marks, with NaN where the mark is not determined."""

    delta: FloatArray
    standard_error: FloatArray
    removed_shift: FloatArray  # the part of `delta` that is attributed to the global shift
    local_fdr: FloatArray


def make_fixed_weights(components: Components, site_count: int) -> MixtureWeights:
    """A panel's few sites were selected because they might change, so the fewer they are, the likelier a change."""
    expected_fraction = PARAMETERS.expected_changed_site_count / max(site_count, 1)
    changed_fraction = np.clip(expected_fraction, *PARAMETERS.changed_fraction_bounds)
    weights = components.prior_weights * np.where(components.is_null, 1 - changed_fraction, changed_fraction)
    return MixtureWeights(
        noise_models=np.full((STRATUM_COUNT, NOISE_MODEL_COUNT), 1 / NOISE_MODEL_COUNT),
        components=np.tile(weights, (STRATUM_COUNT, 1)),
    )


def estimate_weights(effects: Effects, mixture: Mixture, *, is_panel: bool) -> MixtureWeights:
    """Estimates the noise models' weights from the residuals alone, and then the components' weights.

    A panel keeps the fixed component weights: a chance difference shared by its few sites would be fitted as many
    true changes.
    """
    effects = effects.select_determined_sites()
    strata = assign_strata(effects.mean_levels)
    weights = make_fixed_weights(mixture.components, len(strata))
    likelihoods = np.exp(effects.log_likelihoods - effects.log_likelihoods.max(axis=1, keepdims=True))
    noise_weights = run_em(likelihoods, strata, initial_weights=weights.noise_models[0], pseudocounts=0.0)
    weights = weights._replace(noise_models=noise_weights)
    if is_panel or len(strata) < PARAMETERS.min_training_site_count:
        return weights
    _, likelihoods = _evaluate_mixture(effects, mixture, weights)
    pseudocounts = np.where(mixture.components.is_null, PARAMETERS.null_pseudocount, 0.0)
    component_weights = run_em(likelihoods, strata, initial_weights=weights.components[0], pseudocounts=pseudocounts)
    return weights._replace(components=component_weights)


def compute_mark_tests(effects: Effects, mixture: Mixture, weights: MixtureWeights) -> MarkTests:
    tests, _ = _evaluate_mixture(effects, mixture, weights)
    return tests


def assign_strata(mean_levels: FloatArray) -> IntArray:
    modified_index = np.searchsorted(PARAMETERS.modified_level_edges, 1 - mean_levels[:, UNMODIFIED])
    hydroxymethyl_index = np.searchsorted(PARAMETERS.hydroxymethyl_level_edges, mean_levels[:, HYDROXYMETHYL])
    return np.asarray(modified_index * HYDROXYMETHYL_STRATUM_COUNT + hydroxymethyl_index)


def run_em(
    likelihoods: FloatArray, strata: IntArray, *, initial_weights: FloatArray, pseudocounts: FloatArray | float
) -> FloatArray:
    """Penalized maximum-likelihood mixture weights (strata x columns), from `likelihoods` (sites x columns).

    Each stratum is shrunk toward the weights of all sites together, and those toward `initial_weights`.
    """
    relative = (likelihoods / likelihoods.max(axis=1, keepdims=True) + MIN_RELATIVE_LIKELIHOOD).astype(np.float32)
    likelihoods_by_stratum = [relative[strata == stratum] for stratum in range(STRATUM_COUNT)]
    weights = np.tile(initial_weights, (STRATUM_COUNT, 1))
    expected_counts = np.empty(weights.shape)
    for _ in range(PARAMETERS.mixture_iteration_count):
        for stratum, stratum_weights in enumerate(weights.astype(np.float32)):
            rows = likelihoods_by_stratum[stratum]
            expected_counts[stratum] = stratum_weights * ((1 / (rows @ stratum_weights)) @ rows)
        pooled_counts = expected_counts.sum(axis=0) + PARAMETERS.pooled_pseudocount * initial_weights + pseudocounts
        weights = expected_counts + PARAMETERS.stratum_pseudocount * pooled_counts / pooled_counts.sum() + pseudocounts
        weights /= weights.sum(axis=1, keepdims=True)
    return weights


def _evaluate_mixture(effects: Effects, mixture: Mixture, weights: MixtureWeights) -> tuple[MarkTests, FloatArray]:
    """Also returns each component's likelihood (sites x components), averaged over the noise models."""
    site_count = len(effects.mean_levels)
    tests = MarkTests._make(np.full((site_count, MARK_COUNT), np.nan) for _ in MarkTests._fields)
    likelihoods = np.zeros((site_count, len(mixture.components.prior_weights)))
    strata = assign_strata(effects.mean_levels)
    _fill_tests(effects, strata, mixture, weights, np.empty(NOISE_MODEL_COUNT), likelihoods, tests)
    return tests, likelihoods


@compile_entry_point
def _fill_tests(
    effects: Effects,
    strata: IntArray,
    mixture: Mixture,
    weights: MixtureWeights,
    noise_posterior: FloatArray,
    likelihoods: FloatArray,
    tests: MarkTests,
) -> None:
    """`noise_posterior` is scratch space, and `likelihoods` must be zero."""
    systematic_error = mixture.systematic_error
    for site in range(len(strata)):
        mean_levels = get_triple(effects.mean_levels, site)
        shift = (
            evaluate_quadratic(systematic_error.shift_coefficients, 0, mean_levels),
            evaluate_quadratic(systematic_error.shift_coefficients, 1, mean_levels),
        )
        _fill_noise_posterior(effects.log_likelihoods[site], weights.noise_models[strata[site]], noise_posterior)
        mean_change = ZERO_VECTOR
        mean_covariance = ZERO_MATRIX
        for noise_model in range(NOISE_MODEL_COUNT):
            probability = noise_posterior[noise_model]
            change = get_vector(effects.changes[site], noise_model)
            covariance = get_triple(effects.covariances[site], noise_model)
            for state in range(STATE_COUNT):
                level_covariance = get_triple(systematic_error.level_covariances, state)
                covariance = add_scaled_triple(covariance, mean_levels[state] ** 2, level_covariance)
            mean_change = add_scaled_vector(mean_change, probability, change)
            mean_covariance = add_scaled_triple(mean_covariance, probability, covariance)
            if probability > PARAMETERS.min_noise_model_probability:
                _add_likelihoods(change, covariance, shift, probability, mixture.components, likelihoods[site])

        # The components include this error, so it enters the reported standard error and not the local FDR's.
        readout_covariance = ZERO_MATRIX
        for state in range(STATE_COUNT):
            state_change = dot(get_vector(mixture.coordinates.level_basis, state), mean_change)
            change_covariance = get_triple(systematic_error.change_covariances, state)
            readout_covariance = add_scaled_triple(readout_covariance, min(state_change**2, 1.0), change_covariance)
        for mark in range(MARK_COUNT):
            if not effects.is_determined[site, mark]:
                continue
            mark_vector = get_vector(mixture.coordinates.mark_basis, mark)
            variance = compute_quadratic_form(mean_covariance, mark_vector)
            readout_variance = compute_quadratic_form(readout_covariance, mark_vector)
            tests.delta[site, mark] = dot(mark_vector, mean_change)
            tests.removed_shift[site, mark] = dot(mark_vector, shift)
            tests.standard_error[site, mark] = math.sqrt(variance + readout_variance)
            tests.local_fdr[site, mark] = _compute_local_fdr(
                mixture.components.mark_sizes[mark],
                math.sqrt(variance),
                weights.components[strata[site]],
                likelihoods[site],
            )


@compile_inline
def _fill_noise_posterior(log_likelihoods: FloatArray, prior: FloatArray, posterior: FloatArray) -> None:
    max_log_likelihood = -math.inf
    for index in range(NOISE_MODEL_COUNT):
        max_log_likelihood = max(max_log_likelihood, log_likelihoods[index])
    total = 0.0
    for index in range(NOISE_MODEL_COUNT):
        posterior[index] = prior[index] * math.exp(log_likelihoods[index] - max_log_likelihood)
        total += posterior[index]
    for index in range(NOISE_MODEL_COUNT):
        posterior[index] /= total


@compile_inline
def _approximate_exp_negative(x: float) -> float:
    """exp(−x) as 1 / exp(x / 1024)¹⁰²⁴ by a Taylor series, to 1e-6 for x up to 30. Unlike math.exp, it vectorizes."""
    scaled = min(x, 620.0) / 1024  # the limit prevents overflow
    value = 1 + scaled * (1 + scaled * (1 / 2 + scaled * (1 / 6 + scaled / 24)))
    for _ in range(10):
        value *= value
    return 1 / value


@compile_subroutine
def _add_likelihoods(
    change: Vector, covariance: Symmetric, shift: Vector, weight: float, components: Components, likelihoods: FloatArray
) -> None:
    """Adds weight * N(change; component mean + shift, covariance + component covariance), without the factor 1/2π."""
    for index in range(len(likelihoods)):
        x = change[0] - components.means[0, index] - components.shift_multipliers[index] * shift[0]
        y = change[1] - components.means[1, index] - components.shift_multipliers[index] * shift[1]
        xx = covariance[0] + components.covariances[0, index]
        xy = covariance[1] + components.covariances[1, index]
        yy = covariance[2] + components.covariances[2, index]
        inverse_determinant = 1 / (xx * yy - xy * xy)
        exponent = 0.5 * inverse_determinant * (yy * x * x - 2 * xy * x * y + xx * y * y)
        likelihoods[index] += weight * np.sqrt(inverse_determinant) * _approximate_exp_negative(exponent)


@compile_inline
def _compute_local_fdr(sizes: FloatArray, standard_error: float, weights: FloatArray, likelihoods: FloatArray) -> float:
    """The posterior probability that the mark's change is negligible, with its odds times `null_odds_inflation`.

    A component counts as negligible with a weight that falls linearly from 1 to 0 as its z passes `min_effect_z`.
    """
    inverse_error = 1 / standard_error
    null_mass = 0.0
    total_mass = 0.0
    for index in range(len(likelihoods)):
        z = sizes[index] * inverse_error
        null_fraction = min(max((PARAMETERS.min_effect_z - z) / PARAMETERS.effect_z_ramp_width + 0.5, 0.0), 1.0)
        null_mass += weights[index] * likelihoods[index] * null_fraction
        total_mass += weights[index] * likelihoods[index]
    inflation = PARAMETERS.null_odds_inflation
    return inflation * null_mass / (total_mass + (inflation - 1) * null_mass)
