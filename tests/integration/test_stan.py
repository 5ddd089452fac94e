"""LuxGLM in Stan against numerical integration, its own prior, and the scan."""

from dataclasses import replace
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import pytest
from example_counts import build_model, draw_outcome_counts, make_direct_counts
from scipy.special import softmax
from scipy.stats import kstest

from hydroxa.core.assays import MARK_WEIGHTS
from hydroxa.core.counts import to_outcome_counts
from hydroxa.luxglm import stan_fit
from hydroxa.luxglm.laplace import compute_log10_bayes_factors
from hydroxa.luxglm.model import Observations, Priors
from hydroxa.luxglm.posterior import compute_mean_change
from hydroxa.luxglm.stan_data import build_stan_design, get_stan_precisions
from hydroxa.runtime.stan import open_program
from hydroxa.simulation.counts import BS, Scenario, simulate_cohort
from validation.cohorts import make_count_matrix
from validation.quadrature import integrate_log10_bayes_factor

SMALL = Scenario(site_count=8, group_size=3, depth=40, changed_fraction=0.8, effect_size_range=(0.2, 0.5))
CASES = {
    "two assays": {},
    "BS alone": {"scenario": replace(SMALL, depth=25, chemistry={"BS": BS})},
    "published priors": {"make_priors": Priors.make_published},
    "three outcomes": {"make_counts": partial(make_direct_counts, depth=40)},
}


@pytest.fixture(scope="module")
def program(programs):
    return open_program(programs["luxglm"])


class Problem:
    def __init__(self, scenario=SMALL, make_counts=make_count_matrix, make_priors=Priors.make_weak):
        cohort = simulate_cohort(scenario, 11)
        counts = make_counts(cohort)
        self.sites = counts.outcome_counts
        self.readouts = counts.readouts
        self.model = build_model(cohort, counts.readouts, make_priors)

    def fit_site(self, program, outcome_counts, method="hmc", seed=1):
        options = {"method": method, "grad_samples": 10, "elbo_samples": 1000}
        return stan_fit.fit_site(
            outcome_counts, readouts=self.readouts, model=self.model, program=program, options=options, seed=seed
        )

    def scan_sites(self):
        return compute_log10_bayes_factors(Observations.from_counts(self.sites, self.readouts), self.model)


@cache
def integrate_case(name):
    problem = Problem(**CASES[name])
    return problem, [integrate_log10_bayes_factor(counts, problem.model) for counts in problem.sites]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("method", "tolerance"), [("hmc", 0.15), ("advi", 0.3), ("advi-elbo", 0.3), ("scan", 0.25)])
def test_bayes_factors_match_integration(program, case, method, tolerance):
    problem, expected = integrate_case(case)
    if method == "scan":
        actual = problem.scan_sites()
    else:
        actual = [problem.fit_site(program, counts, method).log10_bf for counts in problem.sites]
    assert np.ptp(expected) > 1
    np.testing.assert_allclose(actual, expected, atol=tolerance)


def test_very_large_bayes_factors_are_accurate(program):
    problem = Problem(replace(SMALL, group_size=8))
    sites = [
        to_outcome_counts(np.concatenate([np.tile((85, 70), 8), np.tile((85 - loss, 70 - loss), 8)]), np.full(32, 100))
        for loss in (20, 35, 50, 65)
    ]
    expected = [integrate_log10_bayes_factor(counts, problem.model) for counts in sites]
    actual = [problem.fit_site(program, counts).log10_bf for counts in sites]
    assert expected[0] > 2
    assert expected[-1] > 15
    np.testing.assert_allclose(actual, expected, rtol=0.03)


@pytest.mark.parametrize(("design", "tolerance"), [("batch", 0.1), ("paired", 0.15), ("numeric", 0.1)])
def test_stan_and_scan_agree_on_designs_with_covariates(program, design, tolerance):
    """With few pairs, missing libraries and weak priors, Laplace's method is at its least accurate."""
    problem = Problem(replace(SMALL, site_count=20, group_size=5, design=design, missing_library_fraction=0.2))
    posteriors = [problem.fit_site(program, counts) for counts in problem.sites]
    assert {posterior.status for posterior in posteriors} == {"ok"}
    assert np.median(np.abs([posterior.log10_bf for posterior in posteriors] - problem.scan_sites())) < tolerance


@pytest.mark.parametrize("make_counts", [make_count_matrix, partial(make_direct_counts, depth=40)])
def test_simulation_based_calibration(program, monkeypatch, make_counts):
    """With parameters drawn from the prior, the rank of the truth among the posterior draws is uniform."""
    monkeypatch.setattr(stan_fit, "HMC_ATTEMPTS", stan_fit.HMC_ATTEMPTS[:1])
    problem = Problem(replace(SMALL, design="batch"), make_counts)
    basis, coordinates, _, priors = model = problem.model
    prior_sd = get_stan_precisions(priors.coefficients) ** -0.5
    design = build_stan_design(basis.block_indices, basis.dense, basis.block_count)
    rng = np.random.default_rng(7)
    ranks = []
    for seed in range(120):
        beta = rng.normal(0, prior_sd[:, None], (len(prior_sd), 2))
        sigma = rng.gamma(priors.precision_shape, 1 / priors.precision_rate) ** -0.5
        levels = softmax((design @ beta + rng.normal(0, sigma, (6, 2))) @ coordinates.logit_basis.T, axis=1)
        (counts,) = draw_outcome_counts(levels[None], problem.readouts, depth=rng.choice([5, 30, 500]), seed=seed)
        draws = problem.fit_site(program, counts, seed=seed).draws
        truth = [
            *compute_mean_change(beta.reshape(1, -1), np.array([sigma]), model)[0],
            *(MARK_WEIGHTS @ levels[0]),
            sigma,
        ]
        ranks.append((np.column_stack([draws.delta, draws.levels[:, 0], draws.sigma]) < truth).mean(axis=0))
    assert min(kstest(column, "uniform").pvalue for column in np.transpose(ranks)) > 0.005


def test_mean_change_matches_monte_carlo():
    model = Problem().model
    contrast, intercept = beta = np.array([(1.0, -0.5), (0.8, -1.2)])
    noise = np.random.default_rng(1).normal(0, 0.8, (400_000, 2))
    treated, control = (
        softmax((intercept + x * contrast + noise) @ model.coordinates.logit_basis.T, axis=1).mean(axis=0)
        for x in (0.5, -0.5)
    )
    (actual,) = compute_mean_change(beta.reshape(1, -1), np.array([0.8]), model)
    np.testing.assert_allclose(actual, MARK_WEIGHTS @ (treated - control), atol=1e-3)


def test_advi_intervals_are_as_wide_as_those_of_hmc(program):
    problem = Problem(replace(SMALL, group_size=6, depth=2000))
    for counts in problem.sites[:4]:
        advi_widths, hmc_widths = (
            np.ptp(np.quantile(problem.fit_site(program, counts, method).draws.delta, [0.025, 0.975], axis=0), axis=0)
            for method in ("advi", "hmc")
        )
        np.testing.assert_allclose(advi_widths, hmc_widths, rtol=0.25)


def test_failed_diagnostics_are_retried_and_then_reported(program, monkeypatch):
    problem = Problem()
    short_attempt = {"iter_warmup": 30, "iter_sampling": 15, "metric": "unit_e"}
    monkeypatch.setattr(stan_fit, "HMC_ATTEMPTS", (short_attempt, stan_fit.HMC_ATTEMPTS[1]))
    assert problem.fit_site(program, problem.sites[0]).status == "ok"
    monkeypatch.setattr(stan_fit, "HMC_ATTEMPTS", (short_attempt, short_attempt))
    assert problem.fit_site(program, problem.sites[0]).status in ("high_rhat", "low_ess", "divergent")
    assert problem.fit_site(program, problem.sites[0] * np.tile((1.0, -0.01), 12)).status == "failed"


@pytest.mark.parametrize("method", ["hmc", "advi"])
def test_only_a_stan_failure_gives_the_status_failed(method):
    problem = Problem()

    def fit_with_error(error):
        def raise_error(*_, **__):
            raise error

        return problem.fit_site(SimpleNamespace(sample=raise_error, variational=raise_error), problem.sites[0], method)

    assert fit_with_error(RuntimeError("Error during sampling")).status == "failed"
    with pytest.raises(ValueError, match="an invalid argument"):
        fit_with_error(ValueError("an invalid argument"))
