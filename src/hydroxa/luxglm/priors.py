"""Estimates LuxGLM's priors from many sites, by maximum marginal likelihood."""

import numpy as np
from scipy.optimize import minimize

from hydroxa.core.arrays import FloatArray
from hydroxa.core.parameters import PARAMETERS
from hydroxa.luxglm.laplace import compute_alternative_evidence
from hydroxa.luxglm.model import Model, Observations, Priors

LOG_DECIMALS = 2  # rounding keeps the result from depending on the last bits of the likelihood


def estimate_priors(observations: Observations, model: Model) -> Priors:
    """Optimizes the shape of 1/σ²'s prior, its typical σ, and the variance of other covariates' effects, if any."""
    covariate_rank = model.basis.covariate_rank
    bounds = [PARAMETERS.precision_shape_bounds, PARAMETERS.sigma_bounds]
    if covariate_rank > 0:
        bounds.append(PARAMETERS.covariate_variance_bounds)

    def make_priors(log_values: FloatArray) -> Priors:
        shape, sigma, *covariate_variance = np.exp(log_values)
        variance = covariate_variance[0] / covariate_rank if covariate_variance else 1.0
        return Priors.from_variance(model.basis, variance, (shape, shape * sigma**2))

    def compute_loss(log_values: FloatArray) -> float:
        return -float(compute_alternative_evidence(observations, model._replace(priors=make_priors(log_values))).sum())

    steps = PARAMETERS.prior_search_step * np.eye(len(bounds) + 1, len(bounds))
    simplex = np.log(PARAMETERS.initial_prior_values[: len(bounds)]) + steps
    value_tolerance, loss_tolerance = PARAMETERS.prior_search_tolerances
    result = minimize(
        compute_loss,
        simplex[-1],
        method="Nelder-Mead",
        bounds=np.log(bounds),
        options={
            "initial_simplex": simplex,
            "xatol": value_tolerance,
            "fatol": loss_tolerance,
            "maxfev": PARAMETERS.max_prior_evaluation_count,
        },
    )
    return make_priors(result.x.round(LOG_DECIMALS))
