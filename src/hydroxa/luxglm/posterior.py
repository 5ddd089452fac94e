"""Turns the draws of luxglm.stan into posterior levels, changes in level and Bayes factors."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logsumexp, softmax

from hydroxa.core.arrays import FloatArray
from hydroxa.core.assays import MARK_WEIGHTS, STATE_COUNT
from hydroxa.luxglm.model import Model
from hydroxa.luxglm.stan_data import build_stan_design
from hydroxa.luxglm.status import FitStatus
from hydroxa.runtime.stan import StanRunError

type StanDraws = Mapping[str, FloatArray]  # by variable; the first axis is the draw

QUADRATURE_NODE_COUNT = 4  # in each coordinate
BRIDGE_SEARCH_MARGIN = 50  # in log odds


@dataclass(frozen=True, kw_only=True)
class PosteriorDraws:
    delta: FloatArray  # draws x marks
    levels: FloatArray  # draws x samples x marks
    sigma: FloatArray


@dataclass(frozen=True, kw_only=True)
class Posterior:
    """A diagnostic that the method does not have is NaN."""

    status: FitStatus
    draws: PosteriorDraws | None = None  # None if the status is "failed"
    log10_bf: float = np.nan
    rhat: float = np.nan
    ess: float = np.nan
    divergences: float = np.nan


def transform_draws(draws: StanDraws, model: Model) -> PosteriorDraws:
    logits = np.pad(draws["log_ratios"], ((0, 0), (1, 0), (0, 0)))  # draws x states x samples, with 0 for C
    return PosteriorDraws(
        delta=compute_mean_change(draws["beta"], draws["sigma"], model),
        levels=softmax(logits, axis=1).transpose(0, 2, 1) @ MARK_WEIGHTS.T,
        sigma=draws["sigma"],
    )


def compute_mean_change(beta: FloatArray, sigma: FloatArray, model: Model) -> FloatArray:
    """The contrast of mean levels (draws x marks), with the noise averaged out by Gauss-Hermite quadrature."""
    basis = model.basis
    dimension_count = model.coordinates.dimension_count
    logit_basis = model.coordinates.logit_basis[:, :dimension_count]
    settings = build_stan_design(basis.setting_block_indices, basis.setting_dense, basis.block_count)
    coefficients = beta.reshape(len(beta), -1, dimension_count)
    # Indices: r is a setting, p a design column, d a draw, k a coordinate and s a state.
    logits = np.einsum("rp,dpk,sk->srd", settings, coefficients, logit_basis, optimize=True)
    noiseless_levels = softmax(logits + model.coordinates.logit_offsets[:, None, None], axis=0)
    nodes, weights = np.polynomial.hermite_e.hermegauss(QUADRATURE_NODE_COUNT)
    change = np.zeros((STATE_COUNT, len(beta)))
    for node_indices in map(list, np.ndindex((len(nodes),) * dimension_count)):
        odds = noiseless_levels * np.exp(np.outer(logit_basis @ nodes[node_indices], sigma))[:, None]
        change += np.prod(weights[node_indices] / weights.sum()) * (basis.setting_weights @ (odds / odds.sum(axis=0)))
    return np.asarray(change.T @ MARK_WEIGHTS.T)


def estimate_savage_dickey(log_odds_null: FloatArray, log_weights: FloatArray) -> float:
    """log10 of the Bayes factor: the reciprocal of the weighted mean odds of the null, under the alternative."""
    return float((logsumexp(log_weights) - logsumexp(log_weights + log_odds_null)) / np.log(10))


def estimate_by_bridge_sampling(alternative_log_odds: FloatArray, null_log_odds: FloatArray) -> float:
    """log10 of the Bayes factor, from `log_odds_null` under each hypothesis (Meng and Wong's optimal bridge)."""
    log_odds = np.concatenate([alternative_log_odds, null_log_odds])
    if not np.isfinite(log_odds).all():
        raise StanRunError("The log odds of the null are not finite in some draws.")
    log_size_ratio = np.log(len(null_log_odds) / len(alternative_log_odds))

    def compute_excess(log_bayes_factor: float) -> float:
        """The expected number of draws that came from the null, minus the actual number."""
        return float(expit(log_odds + log_bayes_factor + log_size_ratio).sum() - len(null_log_odds))

    bracket = (-log_odds.max() - BRIDGE_SEARCH_MARGIN, -log_odds.min() + BRIDGE_SEARCH_MARGIN)
    return float(brentq(compute_excess, *bracket) / np.log(10))
