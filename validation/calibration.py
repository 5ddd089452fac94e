"""The error in 5hmC by depth and its split among assays, and the coverage and cost of calibration.

Usage: python -m validation.calibration
"""

import time

import numpy as np
import pandas as pd

import hydroxa
from benchmarks.measure import print_table
from hydroxa.simulation.counts import READOUT_COLUMNS
from validation.cohorts import calibrate_cohort, simulate_all_assays

C_ROWS = np.array([(0.006, 0.98, 0.98), (0.006, 0.97, 0.15), (0.006, 0.035, 0.9)])
UNCALIBRATED_LIBRARIES = pd.DataFrame({"sample": "s", "assay": ["BS", "oxBS", "TAB"]})
CALIBRATED_LIBRARIES = UNCALIBRATED_LIBRARIES.assign(**dict(zip(READOUT_COLUMNS, C_ROWS.T, strict=True)))
DEPTHS = (12, 30, 120, 1200)
DEPTH_SPLITS = ((1, 1, 0), (1, 2, 0), (1, 0, 1), (1, 0, 5), (1, 1, 1))
SITE_COUNT = 50_000


def estimate_hydroxymethyl(c, total, libraries):
    counts = hydroxa.CountMatrix.from_arrays(
        chrom="chr1", start=np.arange(len(c)), c=c, total=total, libraries=libraries
    )
    return hydroxa.estimate_levels(counts).level_5hmC.to_numpy()


def iter_error_rows(rng):
    levels = rng.dirichlet((3, 10, 3), SITE_COUNT)
    for depth in DEPTHS:
        row = {"reads in all": depth}
        for split in DEPTH_SPLITS:
            total = np.tile(np.array(split) * depth // sum(split), (SITE_COUNT, 1))
            c = rng.binomial(total, levels @ C_ROWS.T)
            bs, oxbs, tab = (c / np.maximum(total, 1)).T
            estimates = [
                tab if split[2] else bs - oxbs,
                estimate_hydroxymethyl(c, total, UNCALIBRATED_LIBRARIES),
                estimate_hydroxymethyl(c, total, CALIBRATED_LIBRARIES),
            ]
            errors = [100 * np.sqrt(np.mean((estimate - levels[:, 2]) ** 2)) for estimate in estimates]
            row[":".join(map(str, split))] = " / ".join(f"{error:.1f}" for error in errors)
        yield row


def measure_coverage(sample_count, control_read_count, seeds):
    coverage_flags = []
    start_time = time.perf_counter()
    for seed in seeds:
        cohort = simulate_all_assays(sample_count, seed)
        calibration = calibrate_cohort(cohort, control_read_count, seed)
        coverage_flags.append((calibration.low <= cohort.c_rows) & (cohort.c_rows <= calibration.high))
    return {
        "libraries": len(cohort.assays),
        "control reads": control_read_count,
        "cohorts": len(seeds),
        "covered %": 100 * np.mean(coverage_flags),
        "seconds": (time.perf_counter() - start_time) / len(seeds),
    }


if __name__ == "__main__":
    print("Root mean square error in 5hmC, in points: raw / MLML / calibrated, by the split BS:oxBS:TAB")
    print_table(iter_error_rows(np.random.default_rng(1)))
    seeds = range(5001, 5016)
    print_table(
        [measure_coverage(6, 50, seeds), measure_coverage(6, 50_000, seeds), measure_coverage(126, 5000, seeds[:1])]
    )
