"""Measures each function of the Python API, in a new process for each size of cohort.

Usage: python benchmarks/api.py
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measure import make_scratch_directory, measure_command, print_table

import hydroxa
from hydroxa.simulation.counts import CONTRAST, Scenario, simulate_cohort

SITE_COUNTS = (1000, 100_000, 1_000_000)


def save_cohort(site_count):
    directory = make_scratch_directory(f"api-{site_count}")
    if not (directory / "counts.npz").exists():
        cohort = simulate_cohort(Scenario(site_count=site_count, run_length_range=(1, 12), changed_fraction=0.05), 6001)
        cohort.make_sample_sheet().to_csv(directory / "samples.csv", index=False)
        cohort.make_library_sheet(has_readouts=True).to_csv(directory / "libraries.csv", index=False)
        np.savez(directory / "counts.npz", start=cohort.starts, c=cohort.c, total=cohort.total)
    return directory


def run_analysis(directory):
    """Writes the CPU seconds of each call to seconds.json."""
    seconds = {}

    def time_call(function, *arguments, **keywords):
        start_time = time.process_time()
        result = function(*arguments, **keywords)
        seconds[function.__name__] = time.process_time() - start_time
        return result

    samples, libraries = (pd.read_csv(directory / f"{name}.csv") for name in ("samples", "libraries"))
    counts = time_call(
        hydroxa.CountMatrix.from_arrays, chrom="chr1", libraries=libraries, **np.load(directory / "counts.npz")
    )
    time_call(hydroxa.estimate_levels, counts)
    fit = time_call(hydroxa.fit_contrast, counts, samples=samples, contrast=CONTRAST)
    time_call(hydroxa.call_sites, counts, fit)
    time_call(hydroxa.call_regions, counts, fit)
    (directory / "seconds.json").write_text(json.dumps(seconds))


def measure_analysis(site_count):
    directory = save_cohort(site_count)
    cost = measure_command(sys.executable, __file__, directory)
    return {"sites": site_count, **json.loads((directory / "seconds.json").read_text()), **cost._asdict()}


if __name__ == "__main__":
    if len(sys.argv) > 1:
        run_analysis(Path(sys.argv[1]))
    else:
        measure_analysis(SITE_COUNTS[0])  # compiles the kernels
        print_table([measure_analysis(site_count) for site_count in SITE_COUNTS])
