"""Regions, compared with tests of the true boundaries and with DSS's callDMR.

Usage: python -m validation.regions [--seed N] [--no-peers]
"""

import argparse
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

import hydroxa
from benchmarks.measure import make_scratch_directory, print_table
from hydroxa.core.assays import MARKS
from hydroxa.simulation.counts import simulate_cohort
from validation import peers
from validation.cohorts import fit_cohort, locate_regions, make_count_matrix
from validation.scenarios import REFERENCE
from validation.scoring import FDR

SCENARIO = replace(
    REFERENCE, site_count=60_000, depth=10, effect_size_range=(0.08, 0.2), run_length_range=(5, 30), shared_noise_sd=0.1
)
COHORT_COUNT = 5
MEAN_RUN_LENGTH = 17


def list_true_runs(cohort):
    """Ranges of site indices: each changed run, and between those, unchanged runs of the same mean length."""
    is_changed = cohort.delta.any(axis=1)
    runs = []
    for first, stop in pairwise([0, *(np.flatnonzero(np.diff(is_changed)) + 1), len(is_changed)]):
        step = stop - first if is_changed[first] else MEAN_RUN_LENGTH
        runs += [(start, min(start + step, stop)) for start in range(first, stop, step)]
    return np.array(runs)


def score_regions(ranges, is_changed, true_runs):
    """Recall is the fraction of truly changed runs that a region overlaps."""
    is_called = np.zeros(len(is_changed), bool)
    for first, stop in ranges:
        is_called[first:stop] = True
    return {
        "regions": len(ranges),
        "recall %": 100 * np.mean([is_called[first:stop].any() for first, stop in true_runs if is_changed[first]]),
        "false regions %": 100 * np.mean([not is_changed[first:stop].any() for first, stop in ranges] or [0]),
        "CpGs truly changed %": 100 * is_changed[is_called].sum() / max(is_called.sum(), 1),
    }


def compare_methods(seed, uses_peers):
    cohort = simulate_cohort(SCENARIO, seed)
    counts = make_count_matrix(cohort)
    fit = fit_cohort(cohort, counts)
    regions = hydroxa.call_regions(counts, fit, fdr=FDR)
    runs = list_true_runs(cohort)
    bounds = pd.DataFrame(
        {"chrom": "chr1", "start": cohort.starts[runs[:, 0]], "end": cohort.starts[runs[:, 1] - 1] + 1}
    )
    intervals = hydroxa.call_intervals(counts, fit, intervals=bounds)
    called_regions = {}
    for mark in MARKS:
        called_regions[mark, "Hydroxa"] = regions[regions.mark == mark]
        called_regions[mark, "known boundaries"] = intervals[intervals[f"q_{mark}"] <= FDR]
    if uses_peers:
        peers.run_r_peers({f"{seed} regions": cohort}, marks=(), calls_regions=True)
        if (path := make_scratch_directory(f"peers/{seed} regions") / "dmrs.tsv").exists():
            for p_value, table in pd.read_csv(path, sep="\t").dropna().groupby("p"):
                called_regions["mod", f"DSS, p < {p_value:g}"] = table.assign(end=table.end + 1)
    return [
        {"mark": mark, "method": method}
        | score_regions(locate_regions(cohort, table), cohort.delta[:, MARKS.index(mark)] != 0, runs)
        for (mark, method), table in called_regions.items()
    ]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=1001)
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    rows = [row for offset in range(COHORT_COUNT) for row in compare_methods(args.seed + offset, not args.no_peers)]
    groups = pd.DataFrame(rows).groupby(["mark", "method"], sort=False)
    print_table(groups.mean().assign(**{"most false %": groups["false regions %"].max()}).reset_index())
    null_cohort = simulate_cohort(replace(SCENARIO, changed_fraction=0, log_depth_sd=1.0), args.seed)
    counts = make_count_matrix(null_cohort)
    region_count = len(hydroxa.call_regions(counts, fit_cohort(null_cohort, counts), fdr=FDR))
    print(f"Regions with no true change and uneven coverage: {region_count}")


if __name__ == "__main__":
    main()
