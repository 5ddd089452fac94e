"""LuxGLM's Bayes factor for two equal groups, integrated on a grid: the reference for the scan and for Stan."""

import numpy as np
from scipy.special import logsumexp, softmax, xlogy
from scipy.stats import gamma, multivariate_normal, norm

GRID = np.linspace(-9, 9, 181)
GRID_STEP = GRID[1] - GRID[0]
LOG_SIGMAS = np.linspace(-3.6, 2, 29)


def integrate_log10_bayes_factor(outcome_counts, model):
    """For one site, at depths of up to a few hundred reads; beyond that the grid is too coarse."""
    coordinates = model.coordinates
    is_planar = coordinates.dimension_count == 2
    y = np.stack(np.meshgrid(GRID, GRID if is_planar else [0.0], indexing="ij"), axis=-1)
    probabilities = softmax(y @ coordinates.logit_basis.T + coordinates.logit_offsets, axis=-1) @ model.outcomes.rows.T
    first_outcomes = model.outcomes.sample_offsets[:-1].astype(int)
    log_likelihoods = np.add.reduceat(xlogy(outcome_counts, probabilities), first_outcomes, axis=-1).transpose(2, 0, 1)
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max(axis=(1, 2), keepdims=True))  # samples x grid x grid

    # The joint prior of the two groups' means, intercept ± contrast / 2, which is the same in each coordinate.
    intercept_variance = 1 / model.priors.coefficients.block_precisions[0]
    half_contrast_variance = 0.25 / model.priors.coefficients.dense_precisions[-1]
    covariance = intercept_variance + half_contrast_variance * np.array([[1, -1], [-1, 1]])
    alternative_prior = (
        multivariate_normal(cov=covariance).pdf(np.stack(np.meshgrid(GRID, GRID), axis=-1)) * GRID_STEP**2
    )
    null_prior = np.diag(norm.pdf(GRID, scale=np.sqrt(intercept_variance)) * GRID_STEP)

    def apply_kernel(kernel, values):
        """Integrates over each coordinate."""
        return kernel @ values @ kernel.T if is_planar else kernel @ values

    is_first_group = model.basis.contrast_column > 0
    log_evidence = []
    for sigma in np.exp(LOG_SIGMAS):
        normalizer = norm.pdf(GRID_STEP * np.arange(-2000, 2001), scale=sigma).sum()
        given_mean = apply_kernel(norm.pdf(GRID[:, None] - GRID, scale=sigma) / normalizer, likelihoods)
        first_group = given_mean[is_first_group].prod(axis=0)
        second_group = given_mean[~is_first_group].prod(axis=0)
        log_prior = gamma.logpdf(sigma**-2, model.priors.precision_shape, scale=1 / model.priors.precision_rate)
        log_prior -= 2 * np.log(sigma)  # the Jacobian for log σ, up to a constant
        log_evidence.append(
            [
                log_prior + np.log(np.sum(first_group * apply_kernel(prior, second_group)) + 1e-300)
                for prior in (alternative_prior, null_prior)
            ]
        )
    alternative, null = logsumexp(log_evidence, axis=0)
    return (alternative - null) / np.log(10)
