"""The data of luxglm.stan for one site, with the Laplace approximations that standardize its parameters."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import gammaln

from hydroxa.core.arrays import FloatArray, IntArray, NumericArray
from hydroxa.core.readouts import ReadoutMatrix
from hydroxa.luxglm.algebra import UNPACKED_INDICES
from hydroxa.luxglm.laplace import allocate_workspace, find_mode, initialize_points, integrate_sigma
from hydroxa.luxglm.model import CoefficientPrior, Model, Observations

type StanData = dict[str, NumericArray | float]

ALTERNATIVE, NULL = 1, 2  # the values of `hypothesis`
# The prior SD of the null's unused contrast, a little narrower than the standardized posterior that it is compared to.
UNUSED_CONTRAST_SD = 0.9
MAX_SIGMA_FRACTION = 0.999


class Standardization(NamedTuple):
    """One hypothesis's data; see luxglm.stan. In a vector over coordinates and samples, the sample varies fastest."""

    X: FloatArray
    loading: FloatArray
    information: FloatArray
    linear_term: FloatArray
    log_sigma_fit: FloatArray
    beta_mode: FloatArray
    beta_cholesky: FloatArray
    sigma_fraction: FloatArray
    prior_sd: FloatArray


def build_stan_design(block_indices: IntArray, dense: FloatArray, block_count: int) -> FloatArray:
    """Design rows in Stan's column order: the contrast, the other dense columns, then an indicator for each block."""
    return np.column_stack([np.roll(dense, 1, axis=1), np.eye(block_count)[block_indices]])


def get_stan_precisions(prior: CoefficientPrior) -> FloatArray:
    """In the column order of `build_stan_design`."""
    return np.concatenate([np.roll(prior.dense_precisions, 1), prior.block_precisions])


def build_stan_data(outcome_counts: NumericArray, readouts: ReadoutMatrix, model: Model) -> StanData:
    """`outcome_counts` is one site's. The caller adds `hypothesis`."""
    observations = Observations.from_counts(outcome_counts, readouts)
    counts = observations.counts
    dimension_count = model.coordinates.dimension_count
    alternative = _standardize_parameters(observations, model, dropped_column_count=0)
    null = _add_unused_contrast(_standardize_parameters(observations, model, dropped_column_count=1), dimension_count)
    is_observed = counts != 0  # the other outcomes add nothing to the likelihood
    logit_offsets = model.coordinates.logit_offsets
    return {
        "N": len(readouts.samples),
        "D": dimension_count,
        "P": len(alternative.beta_mode),
        "K": int(is_observed.sum()),
        "sample_index": readouts.sample_indices[is_observed] + 1,
        "readout": model.outcomes.rows[is_observed].T,
        "counts": counts[is_observed],
        "sample_depth": np.add.reduceat(counts, readouts.sample_offsets[:-1]),
        "log_multinomial_coefficient": gammaln(readouts.compute_depths(counts) + 1).sum() - gammaln(counts + 1).sum(),
        "precision_shape": model.priors.precision_shape,
        "precision_rate": model.priors.precision_rate,
        "log_ratio_intercept": logit_offsets[1:] - logit_offsets[0],
        **{name: np.array([getattr(alternative, name), getattr(null, name)]) for name in Standardization._fields},
    }


def _standardize_parameters(observations: Observations, model: Model, *, dropped_column_count: int) -> Standardization:
    """The Laplace approximation of the model without its first `dropped_column_count` columns, in Stan's order."""
    counts, depths = observations
    basis = model.basis
    dimension_count = model.coordinates.dimension_count
    column_count = basis.dense.shape[1] - dropped_column_count
    workspace = allocate_workspace(model)
    initialize_points(counts, depths, model, workspace)
    evidence = integrate_sigma(counts, depths, model, column_count, workspace)
    find_mode(counts, depths, model, column_count, evidence.log_sigma_mode, workspace)

    # Indices: n is a sample, k a coordinate, j an eigenvector, p a design column and s a modified state.
    matrices = workspace.information[:, UNPACKED_INDICES][:, :dimension_count, :dimension_count]
    eigenvalues, eigenvectors = np.linalg.eigh(matrices)
    information = np.maximum(eigenvalues, 0).T.ravel()
    linear_term = np.einsum("nkj,nk->jn", eigenvectors, workspace.linear_terms[:, :dimension_count]).ravel()
    design = build_stan_design(basis.block_indices, basis.dense, basis.block_count)[:, dropped_column_count:]
    rotated_design = np.einsum("nkj,np->jnpk", eigenvectors, design).reshape(len(linear_term), -1)
    precisions = np.repeat(get_stan_precisions(model.priors.coefficients)[dropped_column_count:], dimension_count)

    def factor_beta_covariance(variance: float) -> FloatArray:
        weights = information / (1 + variance * information)
        return np.linalg.cholesky(np.linalg.inv(rotated_design.T * weights @ rotated_design + np.diag(precisions)))

    variance = np.exp(2 * evidence.log_sigma_mode)
    cholesky = factor_beta_covariance(variance)
    # If doubling σ² multiplies a coefficient's variance by 1 + f, then the fraction f of that variance is due to σ.
    sigma_fraction = (np.diag(factor_beta_covariance(2 * variance)) / np.diag(cholesky)) ** 2 - 1
    logit_basis = model.coordinates.logit_basis[:, :dimension_count]
    return Standardization(
        X=rotated_design,
        loading=np.einsum("sk,nkj->snj", logit_basis[1:] - logit_basis[0], eigenvectors),
        information=information,
        linear_term=linear_term,
        log_sigma_fit=np.array([evidence.log_sigma_mode, evidence.log_sigma_sd]),
        beta_mode=cholesky @ cholesky.T @ (linear_term / (1 + variance * information) @ rotated_design),
        beta_cholesky=cholesky,
        sigma_fraction=np.clip(sigma_fraction, 0, MAX_SIGMA_FRACTION),
        prior_sd=precisions**-0.5,
    )


def _add_unused_contrast(null: Standardization, dimension_count: int) -> Standardization:
    padding = (dimension_count, 0)
    return null._replace(
        X=np.pad(null.X, ((0, 0), padding)),
        beta_mode=np.pad(null.beta_mode, padding),
        beta_cholesky=block_diag(np.eye(dimension_count), null.beta_cholesky),
        sigma_fraction=np.pad(null.sigma_fraction, padding),
        prior_sd=np.pad(null.prior_sd, padding, constant_values=UNUSED_CONTRAST_SD),
    )
