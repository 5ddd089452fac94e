"""False calls, power and interval coverage at single sites, compared with the peers.

Usage: python -m validation.calls [power] [cases] [null] [--seed N] [--no-peers]

`cases` also writes docs/false_discovery.png.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import false_discovery_control

from benchmarks.measure import print_table
from hydroxa.core.assays import MARKS
from hydroxa.report.style import GRAY, MARK_COLORS, create_panels, use_style
from hydroxa.simulation.counts import simulate_cohort
from validation import peers
from validation.cohorts import call_cohort_sites
from validation.scenarios import CASES, NULL_CASE_NAMES, POWER_SCENARIOS
from validation.scoring import FDR, CallCounts, count_calls, count_calls_at_true_fdr, flag_covering_intervals

REPLICATE_COUNT = 3  # a case's false fraction is over this many cohorts, as one can have few calls
NULL_RUN_COUNT = 20
MAX_PEER_FALSE_FRACTION = 0.075
NOMINAL_RATES = np.linspace(0.01, 0.2, 20)
MIN_PLOTTED_CALL_COUNT = 100
FIGURE_PATH = Path(__file__).parents[1] / "docs/false_discovery.png"


def run_peers(cohorts, seed, uses_peers):
    """For each cohort's name, {(peer, mark): PeerResult}."""
    if not uses_peers:
        return {name: {} for name in cohorts}
    peers.run_r_peers({f"{seed} {name}": cohort for name, cohort in cohorts.items()})
    return {name: peers.collect_results(f"{seed} {name}", cohort) for name, cohort in cohorts.items()}


def score_method(ranks, q, is_changed):
    calls = count_calls(q, is_changed)
    return {
        "found at a true 5%": count_calls_at_true_fdr(ranks, is_changed),
        "true at q < 0.05": calls.true,
        "false %": 100 * calls.false_fraction,
    }


def evaluate_power(seed, uses_peers):
    cohorts = {name: simulate_cohort(scenario, seed) for name, scenario in POWER_SCENARIOS.items()}
    peer_results = run_peers(cohorts, seed, uses_peers)
    rows = []
    for name, cohort in cohorts.items():
        sites = call_cohort_sites(cohort)
        for mark in ("5hmC", "5mC") if "oxBS" in cohort.assays else ("mod",):
            true_delta = cohort.delta[:, MARKS.index(mark)]
            is_changed = true_delta != 0
            is_covered = flag_covering_intervals(sites, mark, true_delta)
            rows.append(
                {"scenario": name, "mark": mark, "method": "Hydroxa"}
                | score_method(sites[f"q_{mark}"], sites[f"q_{mark}"], is_changed)
                | {"covered %": 100 * is_covered.mean(), "of changed %": 100 * is_covered[is_changed].mean()}
            )
            rows += [
                {"scenario": name, "mark": mark, "method": peer}
                | score_method(result.p_values, false_discovery_control(result.p_values), is_changed)
                | {"CPU µs a site": 1e6 * result.cpu_seconds / len(true_delta)}
                for (peer, peer_mark), result in peer_results[name].items()
                if peer_mark == mark
            ]
    print_table(rows)


def describe_best_peer(results, mark, is_changed):
    """The peer with the most true calls, among those that nearly control their FDR."""
    calls_by_peer = {
        peer: count_calls(false_discovery_control(result.p_values), is_changed)
        for (peer, peer_mark), result in results.items()
        if peer_mark == mark
    }
    valid = [
        (calls.true, peer) for peer, calls in calls_by_peer.items() if calls.false_fraction <= MAX_PEER_FALSE_FRACTION
    ]
    if not valid:
        return "none holds" if calls_by_peer else ""
    return "{} {}".format(*max(valid))


def evaluate_cases(seed, uses_peers):
    first_cohorts = {name: simulate_cohort(case.scenario, seed) for name, case in CASES.items()}
    peer_results = run_peers(first_cohorts, seed, uses_peers)
    rows = []
    curves = {mark: [] for mark in MARKS}
    for name, case in CASES.items():
        cohorts = [simulate_cohort(case.scenario, seed + offset) for offset in range(REPLICATE_COUNT)]
        tables = [
            call_cohort_sites(cohort, case.control_read_count, seed + offset) for offset, cohort in enumerate(cohorts)
        ]
        row = {"case": name}
        for index, mark in enumerate(MARKS):
            q = np.array([table[f"q_{mark}"] for table in tables])
            is_changed = np.array([cohort.delta[:, index] != 0 for cohort in cohorts])
            calls = count_calls(q, is_changed)
            first_true_count = count_calls(q[0], is_changed[0]).true
            row[mark] = f"{first_true_count} ({calls.false_fraction:.1%})" if calls.true else f"0 ({calls.false} false)"
            row[f"best peer, {mark}"] = describe_best_peer(peer_results[name], mark, is_changed[0])
            curves[mark].append([count_calls(q, is_changed, rate) for rate in NOMINAL_RATES])
        rows.append(row)
    print_table(rows)
    plot_false_fractions(curves)


def plot_false_fractions(curves: dict[str, list[list[CallCounts]]]):
    with use_style():
        figure, panels = create_panels(1, len(MARKS), height=3.3, sharey=True)
        for mark, axes in zip(MARKS, panels.flat, strict=True):
            for curve in curves[mark]:
                fractions = [
                    calls.false_fraction if sum(calls) >= MIN_PLOTTED_CALL_COUNT else np.nan for calls in curve
                ]
                axes.plot(NOMINAL_RATES, fractions, color=MARK_COLORS[mark], linewidth=0.8, alpha=0.6)
            axes.axline((0, 0), slope=1, color=GRAY, zorder=0)
            axes.set(title=mark, xlabel="threshold on q")
        panels[0, 0].set_ylabel("false fraction of calls")
        figure.savefig(FIGURE_PATH)


def evaluate_null(seed, _uses_peers):
    rows = []
    for name in NULL_CASE_NAMES:
        scenario = replace(CASES[name].scenario, changed_fraction=0, site_count=4000)
        tables = (
            call_cohort_sites(simulate_cohort(scenario, seed + offset), CASES[name].control_read_count)
            for offset in range(NULL_RUN_COUNT)
        )
        call_counts = [np.count_nonzero(table.filter(like="q_").min(axis=1) < FDR) for table in tables]
        rows.append(
            {
                "no true change": name,
                "runs": NULL_RUN_COUNT,
                "with any call": np.count_nonzero(call_counts),
                "most calls": max(call_counts),
            }
        )
    print_table(rows)


if __name__ == "__main__":
    evaluations = {"power": evaluate_power, "cases": evaluate_cases, "null": evaluate_null}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(evaluations))
    parser.add_argument("--seed", type=int, default=1001)
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    for part in args.parts:
        evaluations[part](args.seed, not args.no_peers)
