"""False discovery rates, power and coverage of the public API, on cohorts with known truth."""

from dataclasses import replace

import numpy as np
import pytest
from example_counts import make_direct_counts

import hydroxa
from hydroxa.core.assays import MARKS
from hydroxa.simulation.counts import BS, OXBS, TAB, Scenario, simulate_cohort
from validation.cohorts import KNOWN, call_cohort_sites, fit_cohort, locate_regions, make_count_matrix
from validation.scoring import count_calls, flag_covering_intervals

SEED = 21
BASE = Scenario(site_count=5000)
UNEVEN_OXIDATION = replace(BASE, treated_chemistry={"BS": (0.03, 0.98, 0.98), "oxBS": (0.006, 0.97, (0.2, 0.3))})


def assert_fdr_and_power(sites, cohort, min_power):
    for mark, true_delta in zip(MARKS, cohort.delta.T, strict=True):
        calls = count_calls(sites[f"q_{mark}"], true_delta != 0)
        assert calls.false <= 0.075 * sum(calls) + 3
        assert calls.true >= min_power * np.count_nonzero(true_delta)


def assert_interval_coverage(sites, cohort):
    for mark, true_delta in zip(MARKS, cohort.delta.T, strict=True):
        is_covered = flag_covering_intervals(sites, mark, true_delta)
        assert 0.92 < is_covered.mean() < 0.98
        assert 0.92 < is_covered[true_delta != 0].mean() < 0.98


@pytest.mark.parametrize(
    ("scenario", "control_read_count", "min_power"),
    [
        (BASE, KNOWN, 0.15),
        (replace(BASE, group_size=20, depth=200), KNOWN, 0.85),
        (replace(BASE, design="paired", depth=60), KNOWN, 0.3),
        (replace(BASE, design="batch", depth=60, missing_library_fraction=0.15), KNOWN, 0.25),
        (replace(BASE, design="numeric", depth=60), KNOWN, 0.25),
        (replace(BASE, hydroxymethyl_noise_sd=0.6, depth=100), KNOWN, 0.1),
        (replace(BASE, hydroxymethyl_loss_fraction=0.75, depth=60), KNOWN, 0.3),
        (replace(BASE, chemistry={"BS": BS, "oxBS": OXBS, "TAB": TAB}), KNOWN, 0.4),
        (replace(UNEVEN_OXIDATION, depth=200), 0, 0.4),
    ],
)
def test_call_sites_controls_fdr_and_has_power(scenario, control_read_count, min_power):
    cohort = simulate_cohort(scenario, SEED)
    assert_fdr_and_power(call_cohort_sites(cohort, control_read_count), cohort, min_power)


@pytest.mark.parametrize("assays", [["direct"], ["direct", "BS"]])
def test_three_outcome_libraries_give_valid_calls_and_intervals(assays):
    cohort = simulate_cohort(replace(BASE, changed_fraction=0.4, design="batch"), SEED)
    counts = make_direct_counts(cohort, depth=30, assays=assays)
    sites = hydroxa.call_sites(counts, fit_cohort(cohort, counts))
    assert_fdr_and_power(sites, cohort, min_power=0.4)
    assert_interval_coverage(sites, cohort)


def test_miscalls_of_5mc_as_5hmc_are_not_called_as_5hmc():
    cohort = simulate_cohort(replace(BASE, directions=["C-5mC"], run_length_range=(5, 30)), SEED)
    counts = make_direct_counts(cohort, depth=200)
    fit = fit_cohort(cohort, counts)
    sites = hydroxa.call_sites(counts, fit)
    region_counts = hydroxa.call_regions(counts, fit).mark.value_counts()
    assert (sites.q_5hmC < 0.05).sum() <= 2 < 300 < (sites.q_5mC < 0.05).sum()
    assert region_counts.get("5hmC", 0) <= 1 < 20 < region_counts["5mC"]


@pytest.mark.parametrize(
    "scenario",
    [
        BASE,
        replace(UNEVEN_OXIDATION, depth=200),
        replace(BASE, group_size=3, hydroxymethyl_scale_sd=0.5),
        replace(BASE, site_count=60),
    ],
)
def test_null_cohort_has_no_calls(scenario):
    sites = call_cohort_sites(simulate_cohort(replace(scenario, changed_fraction=0), SEED), control_read_count=0)
    assert sites.filter(like="q_").min(axis=None) > 0.05


@pytest.mark.parametrize(("direction", "fixed_mark"), [("C-5mC", "5hmC"), ("C-5hmC", "5mC"), ("5mC-5hmC", "mod")])
def test_change_in_one_mark_is_not_called_in_another(direction, fixed_mark):
    sites = call_cohort_sites(
        simulate_cohort(replace(BASE, directions=[direction], depth=200), SEED), control_read_count=0
    )
    call_counts = {mark: (sites[f"q_{mark}"] < 0.05).sum() for mark in MARKS}
    assert call_counts.pop(fixed_mark) <= 2
    assert min(call_counts.values()) > 300


def test_small_panel_finds_large_changes_with_few_false_calls():
    panel = replace(BASE, site_count=100, group_size=3, depth=200, changed_fraction=0.3, effect_size_range=(0.25, 0.5))
    cohorts = [simulate_cohort(panel, seed) for seed in range(10)]
    is_changed = np.array([cohort.delta[:, 0] != 0 for cohort in cohorts])
    calls = count_calls([call_cohort_sites(cohort).q_5mC for cohort in cohorts], is_changed)
    assert calls.true > 0.6 * is_changed.sum()
    assert calls.false <= 0.05 * calls.true


def test_intervals_cover_the_true_change():
    cohort = simulate_cohort(replace(BASE, changed_fraction=0.4), SEED)
    assert_interval_coverage(call_cohort_sites(cohort), cohort)


@pytest.mark.parametrize(
    ("scenario", "control_read_count", "expected_status"),
    [
        (replace(BASE, hydroxymethyl_loss_fraction=0.9), KNOWN, "kept"),
        (UNEVEN_OXIDATION, 0, "removed_chemistry"),
        (replace(BASE, changed_fraction=0, hydroxymethyl_scale_sd=0.4), KNOWN, "removed_noise"),
        (replace(BASE, site_count=100), KNOWN, "too_few_sites"),
    ],
)
def test_global_shift_status(scenario, control_read_count, expected_status):
    cohort = simulate_cohort(scenario, SEED)
    row = fit_cohort(cohort, make_count_matrix(cohort, control_read_count)).global_shift.set_index("mark").loc["5hmC"]
    assert row.status == expected_status
    if expected_status == "kept":
        assert row.delta == pytest.approx(cohort.delta[:, 1].mean(), abs=0.004)


def test_regions_find_runs_that_single_sites_miss():
    scenario = replace(
        BASE, site_count=20_000, depth=10, effect_size_range=(0.08, 0.2), run_length_range=(5, 30), shared_noise_sd=0.1
    )
    cohort = simulate_cohort(scenario, SEED)
    counts = make_count_matrix(cohort)
    fit = fit_cohort(cohort, counts)
    sites = hydroxa.call_sites(counts, fit)
    regions = hydroxa.call_regions(counts, fit, fdr=0.05)
    for mark, is_changed in zip(MARKS, cohort.delta.T != 0, strict=True):
        region_truths = [
            is_changed[first:stop] for first, stop in locate_regions(cohort, regions[regions.mark == mark])
        ]
        site_truths = np.concatenate(region_truths)
        assert np.mean([not truths.any() for truths in region_truths]) <= 0.1
        assert site_truths.mean() > 0.7
        assert site_truths.sum() > max(0.3 * is_changed.sum(), 3 * count_calls(sites[f"q_{mark}"], is_changed).true)


def test_uneven_coverage_gives_no_region():
    cohort = simulate_cohort(replace(BASE, site_count=20_000, changed_fraction=0, log_depth_sd=1.0), SEED)
    counts = make_count_matrix(cohort)
    assert hydroxa.call_regions(counts, fit_cohort(cohort, counts)).empty
