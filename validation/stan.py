"""Stan's methods and the scan, compared with numerical integration and with each other.

Usage: python -m validation.stan [SITE_COUNT]
"""

import os
import sys
from dataclasses import replace

import numpy as np
from scipy.stats import spearmanr

from benchmarks.measure import print_table
from hydroxa.luxglm.stan_fit import fit_site
from hydroxa.pipeline.stan_toolchain import ensure_programs
from hydroxa.runtime.stan import open_program
from hydroxa.simulation.counts import BS, OXBS, TAB, simulate_cohort
from validation.cohorts import fit_cohort, make_count_matrix
from validation.quadrature import integrate_log10_bayes_factor
from validation.scenarios import BASE

SCENARIOS = {
    "6 + 6, BS + oxBS, 20x": BASE,
    "6 + 6, three assays, 100x": replace(BASE, depth=100, chemistry={"BS": BS, "oxBS": OXBS, "TAB": TAB}),
    "3 + 3, BS, 10x": replace(BASE, group_size=3, depth=10, chemistry={"BS": BS}),
}
METHODS = ("hmc", "advi", "advi-elbo")


def fit_sites(outcome_counts, tester, *, method, grad_samples=10, elbo_samples=1000):
    """The posteriors, and the CPU seconds for each site, of Stan and Python together."""
    program = open_program(ensure_programs()["luxglm"])
    options = {"method": method, "grad_samples": grad_samples, "elbo_samples": elbo_samples}
    start_seconds = sum(os.times()[:4])
    posteriors = [
        fit_site(counts, readouts=tester.readouts, model=tester.model, program=program, options=options, seed=seed)
        for seed, counts in enumerate(outcome_counts)
    ]
    return posteriors, (sum(os.times()[:4]) - start_seconds) / len(posteriors)


def list_bayes_factors(posteriors):
    return np.array([posterior.log10_bf for posterior in posteriors])


def summarize_errors(estimates, reference):
    errors = np.abs(estimates - reference)
    is_weak = np.abs(reference) < 2
    return {
        "median error": np.median(errors),
        "worst within 2": errors[is_weak].max(),
        "worst beyond, %": 100 * np.max(errors[~is_weak] / np.abs(reference[~is_weak]), initial=0),
        "rank correlation": spearmanr(estimates, reference).statistic,
    }


def measure_interval_widths(posteriors, is_mark_measured):
    quantiles = [
        np.quantile(posterior.draws.delta[:, is_mark_measured], [0.025, 0.975], axis=0) for posterior in posteriors
    ]
    return np.ptp(quantiles, axis=1)


def prepare_sites(scenario, site_count):
    """The counts of the first sites of a cohort, and the SiteTester that was fitted to all of it."""
    cohort = simulate_cohort(replace(scenario, site_count=2000, changed_fraction=0.5), 2001)
    counts = make_count_matrix(cohort)
    return counts.outcome_counts[:site_count], fit_cohort(cohort, counts).tester


def compare_methods(name, scenario, site_count):
    outcome_counts, tester = prepare_sites(scenario, site_count)
    is_mark_measured = tester.model.coordinates.is_mark_measured
    exact = np.array([integrate_log10_bayes_factor(counts, tester.model) for counts in outcome_counts])
    fit_sites(outcome_counts[:1], tester, method="hmc")  # imports the libraries
    runs = {method: fit_sites(outcome_counts, tester, method=method) for method in METHODS}
    hmc_posteriors, _ = runs["hmc"]
    rows = []
    for method, (posteriors, seconds) in runs.items():
        ratios = measure_interval_widths(posteriors, is_mark_measured) / measure_interval_widths(
            hmc_posteriors, is_mark_measured
        )
        rows.append(
            {
                "cohort": name,
                "method": method,
                **summarize_errors(list_bayes_factors(posteriors), exact),
                "CPU s a site": seconds,
                "not ok": sum(posterior.status != "ok" for posterior in posteriors),
                "minimum ESS": min(posterior.ess for posterior in posteriors),
                "width / HMC's": "{:.2f} ({:.2f}-{:.2f})".format(*np.quantile(ratios, [0.5, 0, 1])),
            }
        )
    scan = tester.compute_log10_bayes_factors(outcome_counts)
    for method, reference in (("scan", exact), ("scan against hmc", list_bayes_factors(hmc_posteriors))):
        rows.append({"cohort": name, "method": method, **summarize_errors(scan, reference)})
    return rows


def compare_paired_design(site_count):
    """Numerical integration needs two groups with no other covariate, so the only reference is HMC."""
    outcome_counts, tester = prepare_sites(replace(BASE, design="paired"), site_count)
    posteriors, _ = fit_sites(outcome_counts, tester, method="hmc")
    errors = summarize_errors(tester.compute_log10_bayes_factors(outcome_counts), list_bayes_factors(posteriors))
    return {"cohort": "6 pairs, BS + oxBS, 20x", "method": "scan against hmc", **errors}


def main():
    site_count = int(sys.argv[1]) if len(sys.argv) > 1 else 60
    rows = [row for name, scenario in SCENARIOS.items() for row in compare_methods(name, scenario, site_count)]
    print_table([*rows, compare_paired_design(site_count)])


if __name__ == "__main__":
    main()
