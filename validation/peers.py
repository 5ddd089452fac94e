"""Runs the peers that are on PATH on simulated cohorts. They are slow, so their results are cached."""

import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.measure import has_peer, make_scratch_directory, measure_command

HYDI_POSITION_COLUMN = 1
HYDI_P_VALUE_COLUMN = 18
RADMETH_P_VALUE_COLUMN = 4


class PeerResult(NamedTuple):
    cpu_seconds: float
    p_values: np.ndarray  # 1 where the peer gives none


def _tabulate_libraries(cohort):
    return (
        pd.DataFrame(cohort.covariates).iloc[cohort.sample_indices].assign(assay=cohort.assays).reset_index(drop=True)
    )


def run_r_peers(cohorts, *, marks=("5mC", "5hmC"), calls_regions=False):
    """Runs DSS and edgeR on {name: cohort}, in one R process because they are slow to load."""
    pending_directories = []
    for name, cohort in cohorts.items():
        directory = make_scratch_directory(f"peers/{name}")
        if (directory / "r.tsv").exists():
            continue
        tables = {
            "c": cohort.c,
            "total": cohort.total,
            "start": cohort.starts,
            "libraries": _tabulate_libraries(cohort),
        }
        for table_name, values in tables.items():
            pd.DataFrame(values).to_csv(directory / f"{table_name}.tsv", sep="\t", index=False)
        (directory / "formula.txt").write_text(cohort.formula + "\n")
        tested_marks = marks if "oxBS" in cohort.assays else ["mod"]
        (directory / "marks.txt").write_text("".join(f"{mark}\n" for mark in tested_marks))
        if calls_regions:
            (directory / "regions.txt").touch()
        pending_directories.append(directory)
    if pending_directories and has_peer("Rscript"):
        command = ["Rscript", Path(__file__).with_suffix(".R"), *pending_directories]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def _run_hydi(directory, cohort):
    libraries = _tabulate_libraries(cohort)
    index = pd.MultiIndex.from_product([["chr1"], cohort.starts, ["+"]], names=["chrom", "pos", "strand"])
    for group in ("control", "treated"):
        counts = np.stack([cohort.total, cohort.c], axis=2)[:, libraries.group == group].reshape(len(cohort.c), -1)
        pd.DataFrame(counts, index).to_csv(directory / f"{group}.txt.gz", sep="\t")
    cost = measure_command("hydi.x", "-a", "treated.txt.gz", "-b", "control.txt.gz", "-o", "hydi.txt", cwd=directory)
    table = pd.read_csv(directory / "hydi.txt", sep="\t", header=None, comment="#", dtype=str)
    table = table[table[HYDI_POSITION_COLUMN].str.isdecimal()].astype(
        {HYDI_POSITION_COLUMN: int, HYDI_P_VALUE_COLUMN: float}
    )
    return cost.cpu_s, table.set_index(HYDI_POSITION_COLUMN)[HYDI_P_VALUE_COLUMN].reindex(cohort.starts)


def _run_radmeth(directory, cohort):
    names = [f"l{index}" for index in range(len(cohort.assays))]
    indicators = (_tabulate_libraries(cohort).group == "treated").astype(int)
    design_rows = [f"{name}\t1\t{indicator}\n" for name, indicator in zip(names, indicators, strict=True)]
    (directory / "design.txt").write_text("base\tcase\n" + "".join(design_rows))
    counts = pd.DataFrame(
        np.stack([cohort.total, cohort.c], axis=2).reshape(len(cohort.c), -1),
        [f"chr1:{start}:+:CpG" for start in cohort.starts],
    )
    (directory / "table.txt").write_text("\t".join(names) + "\n" + counts.to_csv(sep="\t", header=False))
    cost = measure_command(
        "dnmtools", "radmeth", "-f", "case", "-o", "radmeth.txt", "design.txt", "table.txt", cwd=directory
    )
    table = pd.read_csv(directory / "radmeth.txt", sep="\t", header=None)
    p_values = pd.to_numeric(table[RADMETH_P_VALUE_COLUMN], errors="coerce")
    return cost.cpu_s, p_values.where(p_values >= 0)


def collect_results(name, cohort):
    """{(peer, mark): PeerResult}. Call `run_r_peers` first. A cached result is the seconds, then the p-values."""
    directory = make_scratch_directory(f"peers/{name}")
    cached = dict(pd.read_csv(directory / "r.tsv", sep="\t").items()) if (directory / "r.tsv").exists() else {}
    commands = {}
    if cohort.formula == "~ group" and cohort.assays == ["BS", "oxBS"] * len(cohort.samples):
        commands["hydi 5hmC"] = ("hydi.x", _run_hydi)
    if cohort.formula == "~ group" and set(cohort.assays) == {"BS"}:
        commands["RADMeth mod"] = ("dnmtools", _run_radmeth)
    for label, (program, run_peer) in commands.items():
        cache_path = directory / f"{label}.npy"
        if not cache_path.exists() and has_peer(program):
            np.save(cache_path, np.append(*run_peer(directory, cohort)))
        if cache_path.exists():
            cached[label] = np.load(cache_path)
    return {
        tuple(label.split()): PeerResult(values[0], np.nan_to_num(np.asarray(values)[1:], nan=1))
        for label, values in cached.items()
    }
