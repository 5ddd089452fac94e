"""The published comparison of LuxGLM's three methods. It also writes docs/published.png.

Usage: python -m validation.published [SITE_COUNT]

The simulation has BS alone, two equal groups, Dirichlet replicates, and half of the sites changed by 0.1-0.3.
"""

import sys
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from benchmarks.measure import print_table
from hydroxa.core.assays import MARKS
from hydroxa.report.style import COLORS, add_legend, create_panels, use_style
from hydroxa.simulation.counts import BS, simulate_cohort
from validation import peers
from validation.cohorts import fit_cohort, make_count_matrix
from validation.scenarios import REFERENCE
from validation.stan import fit_sites, list_bayes_factors

SCENARIO = replace(
    REFERENCE, chemistry={"BS": BS}, changed_fraction=0.625, directions=["C-5mC"], effect_size_range=(0.1, 0.3)
)
DEPTHS = (6, 12, 24)
REPLICATE_COUNTS = (6, 10, 20)  # in both groups together
METHODS = {"HMC": "hmc", "ADVI": "advi", "ELBO": "advi-elbo"}
ADVI_SAMPLE_COUNTS = ((1, 10), (1, 100), (10, 1000), (30, 3000))  # for the gradient and for the ELBO
MOD = MARKS.index("mod")
FIGURE_PATH = Path(__file__).parents[1] / "docs/published.png"


def score_evidence(evidence, cohort, seconds):
    is_changed = cohort.delta[:, MOD] != 0
    evidence = np.nan_to_num(evidence)
    statistic = mannwhitneyu(evidence[is_changed], evidence[~is_changed]).statistic
    return {"AUROC": statistic / is_changed.sum() / (~is_changed).sum(), "seconds": seconds}


def evaluate_stan(cohort, **options):
    counts = make_count_matrix(cohort)
    tester = fit_cohort(cohort, counts, priors="luxglm").tester
    posteriors, seconds = fit_sites(counts.outcome_counts, tester, **options)
    return score_evidence(list_bayes_factors(posteriors), cohort, seconds)


def evaluate_scan(cohort):
    """Ranks sites by their local FDR, with the default priors. In a small panel, q has many ties."""
    counts = make_count_matrix(cohort)
    fit = fit_cohort(cohort, counts)
    start_time = time.process_time()
    local_fdr = fit.tester.test_marks(counts.outcome_counts, fit.site_weights).local_fdr[:, MOD]
    return score_evidence(-local_fdr, cohort, (time.process_time() - start_time) / len(counts))


def plot_comparison(table, advi_table):
    with use_style():
        figure, (panels,) = create_panels(1, len(DEPTHS) + 1, height=3.2, width=11)
        colors = dict(zip(table.method.unique(), COLORS, strict=False))
        for axes, (depth, depth_rows) in zip(panels, table.groupby("reads"), strict=False):
            for method, rows in depth_rows.groupby("method"):
                axes.plot(rows.replicates, rows.AUROC, "o-", color=colors[method], markersize=3, linewidth=1)
            axes.set(title=f"{depth} reads", xlabel="replicates", xticks=REPLICATE_COUNTS, ylim=(0.5, 1))
        panels[0].set_ylabel("AUROC")
        panels[-1].plot(advi_table.seconds, advi_table.AUROC, "o-", color=colors["ELBO"])
        panels[-1].set(title="ADVI's sample counts", xlabel="CPU seconds a site", ylim=(0.5, 1))
        add_legend(figure, colors, loc="outside right upper")
        figure.savefig(FIGURE_PATH)


def main():
    site_count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    cohorts = {
        (depth, count): simulate_cohort(
            replace(SCENARIO, site_count=site_count, depth=depth, group_size=count // 2), 4001
        )
        for depth, count in product(DEPTHS, REPLICATE_COUNTS)
    }
    peers.run_r_peers({f"published {site_count} {key}": cohort for key, cohort in cohorts.items()})
    rows = []
    for (depth, count), cohort in cohorts.items():
        scores = {name: evaluate_stan(cohort, method=method) for name, method in METHODS.items()}
        scores["scan"] = evaluate_scan(cohort)
        for (peer, _), result in peers.collect_results(f"published {site_count} {(depth, count)}", cohort).items():
            scores[peer] = score_evidence(-result.p_values, cohort, result.cpu_seconds / site_count)
        rows += [{"reads": depth, "replicates": count, "method": name, **score} for name, score in scores.items()]
    table = pd.DataFrame(rows)
    print_table(table.pivot_table("AUROC", ["reads", "replicates"], "method", sort=False).reset_index())
    print_table(table.pivot_table("seconds", "replicates", "method", sort=False).reset_index())
    advi_table = pd.DataFrame(
        {"gradient samples": grad_samples, "ELBO samples": elbo_samples}
        | evaluate_stan(cohorts[12, 10], method="advi-elbo", grad_samples=grad_samples, elbo_samples=elbo_samples)
        for grad_samples, elbo_samples in ADVI_SAMPLE_COUNTS
    )
    print_table(advi_table)
    plot_comparison(table, advi_table)


if __name__ == "__main__":
    main()
