"""Compares `hydroxa mlml` with `dnmtools mlml`, and measures the speed of importing tables.

Usage: python benchmarks/levels.py
"""

import time

import numpy as np
from measure import HYDROXA, has_peer, make_scratch_directory, measure_command, print_table

from hydroxa.core.tables import CategoricalColumn
from hydroxa.counting.library import count_library
from hydroxa.counting.store import store_counts
from hydroxa.io.tsv import write_tsv

IDEAL_ROWS = {"bs": (0, 1, 1), "oxbs": (0, 1, 0), "tab": (0, 0, 1)}
DNMTOOLS_FLAGS = {"bs": "-u", "oxbs": "-m", "tab": "-h"}
DEPTH = 20


def simulate_tables(site_count, assays):
    """Writes a count file in dnmtools' format for each assay, and that of BS also as a gzipped Bismark .cov."""
    directory = make_scratch_directory(f"levels-{site_count}")
    if (directory / "bs.cov.gz").exists():
        return directory
    rng = np.random.default_rng(site_count)
    levels = rng.dirichlet((3, 10, 3), site_count)
    starts = np.cumsum(rng.integers(2, 100, site_count))
    chrom, strand, context = (CategoricalColumn(np.zeros(site_count, int), [text]) for text in ("chr1", "+", "CpG"))
    for assay in reversed(assays):  # BS is last, as its .cov file marks the directory as complete
        total = rng.poisson(DEPTH, site_count)
        c = rng.binomial(total, np.clip(levels @ IDEAL_ROWS[assay], 0, 1))
        fractions = c / np.maximum(total, 1)
        columns = [chrom, starts, strand, context, fractions, total]
        write_tsv(directory / f"{assay}.counts", [dict(enumerate(columns))], header=False)
    columns = [chrom, starts + 1, starts + 1, 100 * fractions, c, total - c]
    write_tsv(directory / "bs.cov.gz", [dict(enumerate(columns))], header=False)
    return directory


def compare_commands(site_count, assays):
    directory = simulate_tables(site_count, assays)
    arguments = [argument for assay in assays for argument in (f"--{assay}", f"{assay}.counts")]
    costs = {"hydroxa mlml": measure_command(HYDROXA, "mlml", *arguments, "-o", "hydroxa.tsv", cwd=directory)}
    if has_peer("dnmtools"):
        arguments = [argument for assay in assays for argument in (DNMTOOLS_FLAGS[assay], f"{assay}.counts")]
        costs["dnmtools mlml"] = measure_command("dnmtools", "mlml", *arguments, "-o", "dnmtools.tsv", cwd=directory)
    label = f"{site_count:,} sites, {len(assays)} assays"
    return [{"input": label, "command": command, **cost._asdict()} for command, cost in costs.items()]


def measure_import_rate(site_count, file_name, table_format):
    directory = make_scratch_directory(f"levels-{site_count}")
    start_time = time.process_time()
    path = str(directory / file_name)
    source = {"path": path, "format": table_format, "options": {"inverted": False}, "controls_only": False}
    store_counts(directory / "stored.parquet", count_library([source], None, has_reference=False), controls=[])
    return {"importing": file_name, "million rows a CPU second": site_count / 1e6 / (time.process_time() - start_time)}


if __name__ == "__main__":
    all_assays = list(IDEAL_ROWS)
    compare_commands(1000, all_assays)  # compiles the kernels
    sizes = [(10_000, all_assays), (1_000_000, all_assays), (10_000_000, ["bs", "oxbs"])]
    print_table([row for size in sizes for row in compare_commands(*size)])
    print_table(
        [measure_import_rate(10_000_000, *table) for table in (("bs.cov.gz", "cov"), ("bs.counts", "dnmtools"))]
    )
