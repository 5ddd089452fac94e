"""Slow, direct implementations of the formulas in docs/models.md, for libraries with any number of outcomes."""

from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag
from scipy.special import softmax
from scipy.stats import multivariate_normal

from hydroxa.core.parameters import PARAMETERS

LEVEL_BASIS = np.array([[-1.0, -1.0], [1.0, 0.0], [0.0, 1.0]])  # states x (5mC, 5hmC)
MARK_BASIS = np.array([[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]])


def run_reference_em(outcome_counts, rows, iteration_count=20_000):
    """θ (sites x states), by EM steps alone."""
    levels = np.full((len(outcome_counts), 3), 1 / 3)
    for _ in range(iteration_count):
        levels *= (outcome_counts / (levels @ rows.T)) @ rows / outcome_counts.sum(axis=1, keepdims=True)
    return levels


def pool_reference_counts(outcome_counts, readouts):
    """One run of sites, pooled."""
    pooled = []
    for label, (first, stop) in zip(readouts.libraries, pairwise(readouts.library_offsets), strict=True):
        assay_counts = sum(
            outcome_counts[:, other_first : other_first + len(label.outcomes)].astype(float)
            for other, other_first in zip(readouts.libraries, readouts.library_offsets, strict=False)
            if other.assay == label.assay
        )
        counts = outcome_counts[:, first:stop].astype(float)
        depths = counts.sum(axis=1, keepdims=True)
        site_fractions = assay_counts / np.maximum(assay_counts.sum(axis=1, keepdims=True), 1)
        run_fractions = assay_counts.sum(axis=0) / max(assay_counts.sum(), 1)
        values = np.maximum((counts - depths * site_fractions).sum(axis=0) + run_fractions * depths.sum(), 0)
        pooled += list(values * depths.sum() / (values.sum() or 1))
    return np.array(pooled)


def regress_reference_levels(counts, readouts, *, expected_levels, is_treated, phi):
    """One site's difference between two groups in (5mC, 5hmC), and its covariance, by generalized least squares.

    Each sample's levels are estimated by one scoring step from its `expected_levels`, and vary as a Dirichlet's.
    """
    estimates = []
    covariances = []
    for sample, levels in enumerate(expected_levels):
        gradient = np.zeros(2)
        information = np.zeros((2, 2))
        for outcome in np.flatnonzero(readouts.sample_indices == sample):
            depth = counts[readouts.library_indices == readouts.library_indices[outcome]].sum()
            slope = readouts.rows[outcome] @ LEVEL_BASIS
            probability = readouts.rows[outcome] @ levels
            gradient += counts[outcome] * slope / probability
            information += depth * np.outer(slope, slope) / probability
        estimates.append(levels[1:] + np.linalg.solve(information, gradient))
        covariances.append(np.linalg.inv(information) + phi * (np.diag(levels) - np.outer(levels, levels))[1:, 1:])
    design = np.kron(np.column_stack([np.ones(len(is_treated)), is_treated]), np.eye(2))
    weights = np.linalg.inv(block_diag(*covariances))
    covariance = np.linalg.inv(design.T @ weights @ design)
    return (covariance @ design.T @ weights @ np.ravel(estimates))[2:], covariance[2:, 2:]


def compute_reference_local_fdr(effects, site, *, mixture, weights):
    """By mark, for two-dimensional data."""

    def to_symmetric_matrix(entries):
        return np.array([[entries[0], entries[1]], [entries[1], entries[2]]])

    unmodified, methyl, hydroxymethyl = levels = effects.mean_levels[site]
    modified_bin = sum(1 - unmodified > edge for edge in PARAMETERS.modified_level_edges)
    stratum = 5 * modified_bin + sum(hydroxymethyl > edge for edge in PARAMETERS.hydroxymethyl_level_edges)
    features = [*levels, unmodified * methyl, unmodified * hydroxymethyl, methyl * hydroxymethyl]
    shift = mixture.systematic_error.shift_coefficients @ features
    noise_posterior = softmax(effects.log_likelihoods[site] + np.log(weights.noise_models[stratum]))
    covariances = [
        to_symmetric_matrix(entries + levels**2 @ mixture.systematic_error.level_covariances)
        for entries in effects.covariances[site]
    ]
    components = mixture.components
    posterior = weights.components[stratum].copy()
    for index in range(len(posterior)):
        mean = components.means[:, index] + components.shift_multipliers[index] * shift
        posterior[index] *= sum(
            probability
            * multivariate_normal.pdf(change, mean, covariance + to_symmetric_matrix(components.covariances[:, index]))
            for probability, change, covariance in zip(noise_posterior, effects.changes[site], covariances, strict=True)
        )
    errors = np.sqrt(np.diag(MARK_BASIS @ np.average(covariances, axis=0, weights=noise_posterior) @ MARK_BASIS.T))
    null_fractions = np.interp(components.mark_sizes / errors[:, None], (0.75, 1.25), (1, 0))
    null_mass = PARAMETERS.null_odds_inflation * (null_fractions @ posterior)
    return null_mass / (null_mass + (1 - null_fractions) @ posterior)
