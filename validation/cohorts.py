"""Passes simulated cohorts to Hydroxa's API, with their readouts known, assumed, or estimated from controls."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

import hydroxa
from hydroxa.calibration.controls import ControlCounts, ControlGroup, pool_controls
from hydroxa.calibration.model import calibrate_libraries
from hydroxa.core.assays import ASSAYS, STATES
from hydroxa.core.libraries import make_library_metadata
from hydroxa.pipeline.stan_toolchain import ensure_programs
from hydroxa.project.controls import DEFAULT_PURITY
from hydroxa.simulation.counts import CONTRAST, Scenario, simulate_cohort
from hydroxa.simulation.demo import SPIKE_IN_WEIGHTS

KNOWN = None  # as a number of control reads: the true readouts are given
CONTROL_CYTOSINE_COUNT = 30  # of each state


def describe_libraries(cohort):
    return [
        make_library_metadata(name, sample=cohort.samples[sample_index], assay=assay, assays=ASSAYS)
        for name, sample_index, assay in zip(cohort.library_names, cohort.sample_indices, cohort.assays, strict=True)
    ]


def simulate_all_assays(sample_count, seed):
    """A cohort with one site and a library of every assay in each sample. Errors vary by assay and by library."""
    rng = np.random.default_rng(seed)
    chemistry = {name: assay.ideal for name, assay in ASSAYS.items()}
    cohort = simulate_cohort(Scenario(site_count=1, group_size=sample_count // 2, chemistry=chemistry), seed)
    assay_logits = rng.normal((-4.8, -3.5, -2.3), 0.5, (len(ASSAYS), len(STATES)))
    errors = expit(np.tile(assay_logits, (sample_count, 1)) + rng.normal(0, 0.4, cohort.c_rows.shape))
    is_tied = [ASSAYS[assay].tied for assay in cohort.assays]
    errors[is_tied, 2] = errors[is_tied, 1]
    return replace(cohort, c_rows=np.abs(cohort.c_rows - errors))


def calibrate_cohort(cohort, control_read_count, seed=1):
    """From that many simulated control reads in each library. Each control cytosine has its own purity."""
    rng = np.random.default_rng(seed)
    compositions = np.array([rng.dirichlet(weights, CONTROL_CYTOSINE_COUNT) for weights in SPIKE_IN_WEIGHTS.values()])
    shape = (len(STATES), CONTROL_CYTOSINE_COUNT, len(cohort.assays))
    total = rng.poisson((control_read_count or 0) / (len(STATES) * CONTROL_CYTOSINE_COUNT), shape)
    c = rng.binomial(total, compositions @ cohort.c_rows.T)
    groups = []
    for state, state_name in enumerate(STATES):
        for assay in dict.fromkeys(cohort.assays):
            libraries = [
                ControlCounts(index, covered, c[state, covered, index], total[state, covered, index])
                for index in np.flatnonzero(np.array(cohort.assays) == assay)
                if len(covered := np.flatnonzero(total[state, :, index]))
            ]
            if libraries:
                groups.append(ControlGroup(state, DEFAULT_PURITY[state_name], libraries))
    return calibrate_libraries(
        describe_libraries(cohort),
        known_rows=cohort.c_rows if control_read_count is KNOWN else np.full(cohort.c_rows.shape, np.nan),
        controls=pool_controls(groups, len(cohort.assays)),
        program_path=ensure_programs()["calibration"] if control_read_count else None,
        seed=seed,
    )


def make_count_matrix(cohort, control_read_count=KNOWN, seed=1):
    libraries = cohort.make_library_sheet(has_readouts=control_read_count is KNOWN)
    counts = hydroxa.CountMatrix.from_arrays(
        chrom="chr1", start=cohort.starts, c=cohort.c, total=cohort.total, libraries=libraries
    )
    if not control_read_count:
        return counts
    calibration = calibrate_cohort(cohort, control_read_count, seed)
    return replace(counts, readouts=calibration.build_readout_matrix(list(counts.libraries.library)))


def fit_cohort(cohort, counts, **options):
    return hydroxa.fit_contrast(
        counts, samples=cohort.make_sample_sheet(), design=cohort.formula, contrast=CONTRAST, **options
    )


def call_cohort_sites(cohort, control_read_count=KNOWN, seed=1):
    """The result of `call_sites`, with a row for each of the cohort's sites, even one that has no reads."""
    counts = make_count_matrix(cohort, control_read_count, seed)
    sites = hydroxa.call_sites(counts, fit_cohort(cohort, counts))
    return sites.set_index("start").reindex(cohort.starts).reset_index()


def locate_regions(cohort, regions):
    """Each row of a table of regions as a half-open range of the cohort's site indices."""
    return np.searchsorted(cohort.starts, regions[["start", "end"]].to_numpy())
