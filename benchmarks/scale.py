"""Measures the whole workflow at scale, rule by rule.

Usage: python benchmarks/scale.py [SIZE ...] [--prepare]

SIZE is a key of SIZES. A project's counts repeat one simulated contig, which costs the same to process.
"""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from measure import HYDROXA, make_scratch_directory, measure_command, print_table

from hydroxa.core.tables import CategoricalColumn
from hydroxa.io.fasta import write_fasta
from hydroxa.io.tsv import make_coverage_table, write_tsv
from hydroxa.simulation.counts import BS, OXBS, TAB, Scenario, simulate_cohort
from hydroxa.simulation.project import write_sheets
from hydroxa.simulation.reads import simulate_sequence


class ProjectSize(NamedTuple):
    contig_scenario: Scenario
    contig_count: int


TWO_ASSAYS = Scenario(site_count=500_000, run_length_range=(1, 12), changed_fraction=0.05)
THREE_ASSAYS = replace(TWO_ASSAYS, site_count=10_000, chemistry={"BS": BS, "oxBS": OXBS, "TAB": TAB})
SIZES = {
    "genome": ProjectSize(TWO_ASSAYS, 58),
    "genome-tenth": ProjectSize(replace(TWO_ASSAYS, site_count=290_000), 10),
    "cohort": ProjectSize(replace(THREE_ASSAYS, group_size=250), 100),
    "cohort-tenth": ProjectSize(replace(THREE_ASSAYS, group_size=25), 100),
    "scaffolds": ProjectSize(replace(TWO_ASSAYS, site_count=10, group_size=3), 100_000),
    "scaffolds-tenth": ProjectSize(replace(TWO_ASSAYS, site_count=10, group_size=3), 10_000),
    "planning": ProjectSize(replace(TWO_ASSAYS, site_count=10, group_size=500), 1),
}
BLOCK_SITE_COUNT = 200_000


def prepare_project(name):
    scenario, contig_count = SIZES[name]
    directory = make_scratch_directory(f"scale-{name}")
    if (directory / "ready").exists():
        return directory
    cohort = simulate_cohort(scenario, 3001)
    contigs = [f"chr{index + 1}" for index in range(contig_count)]
    config = {"stan": {"sites": 10}} if name.startswith("cohort") else {}
    if name.startswith("scaffolds"):
        bases = simulate_sequence(cohort.starts[-1] + 50, cohort.starts, np.random.default_rng(1))
        write_fasta(directory / "genome.fa", dict.fromkeys(contigs, bases))
        config["reference"] = "genome.fa"
    block_count = min(contig_count, max(1, contig_count * scenario.site_count // BLOCK_SITE_COUNT))

    def write_library(library_index, path):
        blocks = (
            make_coverage_table(
                CategoricalColumn(np.repeat(contig_indices, scenario.site_count), contigs),
                np.tile(cohort.starts, len(contig_indices)),
                c=np.tile(cohort.c[:, library_index], len(contig_indices)),
                total=np.tile(cohort.total[:, library_index], len(contig_indices)),
            )
            for contig_indices in np.array_split(np.arange(contig_count), block_count)
        )
        write_tsv(path, blocks, header=False)

    paths = write_sheets(directory, cohort, has_readouts=True, config=config)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write_library, range(len(paths)), paths))
    (directory / "ready").touch()
    return directory


def measure_project(name):
    scenario, contig_count = SIZES[name]
    directory = prepare_project(name)
    for subdirectory in ("results", "logs", ".snakemake"):
        shutil.rmtree(directory / subdirectory, ignore_errors=True)
    option = "--dry-run" if name == "planning" else "--benchmark-extended"
    cost = measure_command(HYDROXA, "run", "--cores", 2, option, cwd=directory)
    site_count = scenario.site_count * contig_count
    print(
        f"{name}: {site_count:,} sites, {2 * scenario.group_size} samples; "
        f"{cost.wall_s:,.0f} s, {cost.cpu_s:,.0f} CPU s, at most {cost.peak_mb:,.0f} MB"
    )
    if tables := [pd.read_csv(path, sep="\t") for path in directory.glob("logs/benchmarks/**/*.tsv")]:
        print_table(
            {
                "rule": rule,
                "jobs": len(jobs),
                "seconds": jobs.s.sum(),
                "µs a site": 1e6 * jobs.s.sum() / site_count,
                "peak MB": jobs.max_rss.max(),
                "declared MB": jobs.resources.str.extract(r"'mem_mb': (\d+)")[0].astype(int).min(),
            }
            for rule, jobs in pd.concat(tables).groupby("rule_name")
        )


if __name__ == "__main__":
    for size_name in [argument for argument in sys.argv[1:] if argument in SIZES] or SIZES:
        (prepare_project if "--prepare" in sys.argv else measure_project)(size_name)
