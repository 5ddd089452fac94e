"""Writes a simulated cohort as a project of count tables."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import yaml

from hydroxa.simulation.counts import CONTRAST, Cohort


def write_sheets(directory: Path, cohort: Cohort, *, has_readouts: bool, config: Mapping[str, object]) -> list[Path]:
    """Writes config/. Returns the paths that the library sheet gives for the counts."""
    (directory / "config").mkdir(parents=True, exist_ok=True)
    (directory / "counts").mkdir(exist_ok=True)
    relative_paths = [f"counts/{name}.cov.gz" for name in cohort.library_names]
    libraries = cohort.make_library_sheet(has_readouts=has_readouts)
    libraries.insert(2, "path", relative_paths)
    libraries.to_csv(directory / "config/libraries.tsv", sep="\t", index=False)
    cohort.make_sample_sheet().to_csv(directory / "config/samples.tsv", sep="\t", index=False)
    settings = {"design": cohort.formula, "contrasts": {"treated": dict(CONTRAST)}, **config}
    (directory / "config/config.yaml").write_text(yaml.safe_dump(settings))
    return [directory / path for path in relative_paths]


def write_project(directory: Path, cohort: Cohort, *, has_readouts: bool = False, **config: object) -> None:
    """The counts are Bismark coverage files, on the contig chr1."""
    for library, path in enumerate(write_sheets(directory, cohort, has_readouts=has_readouts, config=config)):
        has_reads = cohort.total[:, library] > 0
        positions = cohort.starts[has_reads] + 1
        c = cohort.c[has_reads, library]
        total = cohort.total[has_reads, library]
        table = pd.DataFrame(
            {"chrom": "chr1", "start": positions, "end": positions, "percent": 100 * c / total, "c": c, "t": total - c}
        )
        table.to_csv(path, sep="\t", header=False, index=False, float_format="%.6g")
