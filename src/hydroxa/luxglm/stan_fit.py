"""Fits LuxGLM in Stan at one site, by HMC or ADVI."""

import logging
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
from scipy.special import logsumexp, softmax

from hydroxa.core.arrays import FloatArray, IntArray, NumericArray
from hydroxa.core.readouts import ReadoutMatrix
from hydroxa.luxglm.model import Model
from hydroxa.luxglm.posterior import (
    Posterior,
    estimate_by_bridge_sampling,
    estimate_savage_dickey,
    transform_draws,
)
from hydroxa.luxglm.stan_data import ALTERNATIVE, NULL, StanData, build_stan_data
from hydroxa.luxglm.status import MAX_DIVERGENT_FRACTION, MAX_RHAT, MIN_ESS, FitStatus
from hydroxa.runtime.stan import StanProgram, StanRunError, compute_convergence, read_variational_draws, run_stan

CHAIN_COUNT = 4
# If the Savage-Dickey ratio's relative error is larger, the null is sampled too. The limit grows with log10_bf.
MAX_BAYES_FACTOR_ERROR = 0.07

# Tried in order. The parameters are already standardized, so the first attempts adapt only the step size.
HMC_ATTEMPTS = (
    {"metric": "unit_e", "iter_warmup": 60, "iter_sampling": 250, "adapt_delta": 0.8},
    {"metric": "unit_e", "iter_warmup": 80, "iter_sampling": 500, "adapt_delta": 0.9},
    {"metric": "diag_e", "iter_warmup": 300, "iter_sampling": 750, "adapt_delta": 0.95},
    {"metric": "diag_e", "iter_warmup": 1000, "iter_sampling": 2500, "adapt_delta": 0.995},
)
ADVI_ATTEMPTS = ({"eta": 0.1, "iter": 300, "eval_elbo": 100}, {"eta": 0.05, "iter": 3000, "eval_elbo": 300})
ADVI_DRAW_COUNT = 1000
# ADVI has converged if its last two ELBOs differ by less than this plus some Monte Carlo standard errors.
MAX_ELBO_DRIFT = 0.5
ELBO_ERROR_COUNT = 4
TEMPERING_POWERS = (1, 0.7, 0.5, 0.35, 0.25, 0.1, 0)
MIN_EFFECTIVE_DRAW_FRACTION = 0.25

log = logging.getLogger("hydroxa")


class StanOptions(TypedDict):
    method: Literal["hmc", "advi", "advi-elbo"]
    grad_samples: int
    elbo_samples: int


@dataclass(frozen=True, kw_only=True)
class _Attempt:
    program: StanProgram
    data: StanData
    arguments: Mapping[str, object]  # for cmdstanpy
    output_directory: Path

    def get_directory(self, hypothesis: int) -> Path:
        return self.output_directory / str(hypothesis)

    def run(self, method: str, hypothesis: int, **arguments: object) -> Any:
        data = self.data | {"hypothesis": hypothesis}
        directory = self.get_directory(hypothesis)
        return run_stan(getattr(self.program, method), data, output_dir=directory, **self.arguments, **arguments)


class _VariationalFit(NamedTuple):
    draws_path: str
    elbo: float
    has_converged: bool


def fit_site(
    outcome_counts: NumericArray,
    *,
    readouts: ReadoutMatrix,
    model: Model,
    program: StanProgram,
    options: StanOptions,
    seed: int,
) -> Posterior:
    """Retries with more conservative settings until the diagnostics pass. If none does, `status` names the failure."""
    data = build_stan_data(outcome_counts, readouts, model)
    is_hmc = options["method"] == "hmc"
    posterior = Posterior(status="failed")
    for arguments in HMC_ATTEMPTS if is_hmc else ADVI_ATTEMPTS:
        with tempfile.TemporaryDirectory(prefix="hydroxa-") as directory:
            attempt = _Attempt(
                program=program, data=data, arguments={"seed": seed, **arguments}, output_directory=Path(directory)
            )
            try:
                posterior = _fit_by_hmc(attempt, model) if is_hmc else _fit_by_advi(attempt, model, options)
            except StanRunError as error:
                log.warning("A Stan run failed: %s", error)
        if posterior.status == "ok":
            break
    return posterior


def _run_hmc(attempt: _Attempt, hypothesis: int, chain_count: int) -> Any:
    return attempt.run(
        "sample",
        hypothesis,
        chains=chain_count,
        parallel_chains=1,
        force_one_process_per_chain=False,
        inits=1,
        show_progress=False,
        sig_figs=6,
    )


def _fit_by_hmc(attempt: _Attempt, model: Model) -> Posterior:
    fit = _run_hmc(attempt, ALTERNATIVE, CHAIN_COUNT)
    stan_draws = fit.stan_variables()
    log_odds = stan_draws["log_odds_null"]
    log10_bf = estimate_savage_dickey(log_odds, np.zeros(len(log_odds)))
    relative_error = np.linalg.norm(softmax(log_odds))
    if relative_error > MAX_BAYES_FACTOR_ERROR * max(1, log10_bf / 2):
        log10_bf = estimate_by_bridge_sampling(log_odds, _run_hmc(attempt, NULL, 1).stan_variable("log_odds_null"))

    draws = transform_draws(stan_draws, model)
    reported_delta = draws.delta[:, model.coordinates.is_mark_measured]
    rhat, ess = compute_convergence(reported_delta.reshape(CHAIN_COUNT, -1, reported_delta.shape[1]))
    divergence_count = int(fit.divergences.sum())
    status: FitStatus = "ok"
    if divergence_count > MAX_DIVERGENT_FRACTION * len(log_odds):
        status = "divergent"
    elif not rhat <= MAX_RHAT:  # also if it is NaN
        status = "high_rhat"
    elif not ess >= MIN_ESS:
        status = "low_ess"
    return Posterior(status=status, draws=draws, log10_bf=log10_bf, rhat=rhat, ess=ess, divergences=divergence_count)


def _run_advi(attempt: _Attempt, hypothesis: int, *, options: StanOptions, draw_count: int) -> _VariationalFit:
    """Runs a fixed number of steps, because Stan's stopping rule is relative to an ELBO of arbitrary magnitude."""
    fit = attempt.run(
        "variational",
        hypothesis,
        inits=0,
        adapt_engaged=False,
        grad_samples=options["grad_samples"],
        elbo_samples=options["elbo_samples"],
        tol_rel_obj=1e-12,
        require_converged=False,
        save_diagnostics=True,
        draws=draw_count,
    )
    diagnostic_path = next(attempt.get_directory(hypothesis).glob("*diagnostic*.csv"))
    elbos = np.loadtxt(diagnostic_path, delimiter=",", usecols=2, ndmin=1)
    parameter_count = attempt.data["P"] + attempt.data["N"] * attempt.data["D"]
    max_difference = MAX_ELBO_DRIFT + ELBO_ERROR_COUNT * np.sqrt(parameter_count / options["elbo_samples"])
    return _VariationalFit(fit.csv_file, elbos[-1], len(elbos) < 2 or abs(elbos[-1] - elbos[-2]) < max_difference)


def _fit_by_advi(attempt: _Attempt, model: Model, options: StanOptions) -> Posterior:
    fit = _run_advi(attempt, ALTERNATIVE, options=options, draw_count=ADVI_DRAW_COUNT)
    stan_draws = read_variational_draws(fit.draws_path)
    # ADVI's tails are wider than the posterior's, and unweighted draws from there would dominate the Bayes factor.
    log_weights = stan_draws["log_p__"] - stan_draws["log_g__"]
    if not np.isfinite(logsumexp(log_weights)):
        raise StanRunError("ADVI's importance weights are not finite.")
    rows = _resample_draws(log_weights)
    draws = transform_draws({name: values[rows] for name, values in stan_draws.items()}, model)
    if options["method"] == "advi-elbo":
        null_fit = _run_advi(attempt, NULL, options=options, draw_count=1)
        log10_bf = (fit.elbo - null_fit.elbo) / np.log(10)
        has_converged = fit.has_converged and null_fit.has_converged
    else:
        log10_bf = estimate_savage_dickey(stan_draws["log_odds_null"], log_weights)
        has_converged = fit.has_converged
    return Posterior(status="ok" if has_converged else "not_converged", draws=draws, log10_bf=log10_bf)


def _resample_draws(log_weights: FloatArray) -> IntArray:
    """Systematic resampling, with the weights tempered until the effective sample size is large enough."""
    draw_count = len(log_weights)
    candidates = (softmax(power * log_weights) for power in TEMPERING_POWERS)
    weights = next(item for item in candidates if 1 / np.sum(item**2) >= MIN_EFFECTIVE_DRAW_FRACTION * draw_count)
    return np.searchsorted(np.cumsum(weights), (np.arange(draw_count) + 0.5) / draw_count)
