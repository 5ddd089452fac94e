"""Reads a project's results into pandas, whole or by region."""

import gzip
import io
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import pandas as pd
import pysam

from hydroxa.core.arguments import ArgumentError
from hydroxa.core.coordinates import MAX_KEY, normalize_contig_name, to_keys
from hydroxa.core.errors import InputError, format_truncated_list, suggest_id
from hydroxa.io import paths
from hydroxa.io.frames import read_table, set_column_types
from hydroxa.results.regions import Region, parse_region
from hydroxa.runtime.installation import PathLike
lazy from hydroxa.core.counts import CountMatrix
lazy from hydroxa.counting.store import StoredCounts
lazy from hydroxa.results.cohort import open_cohort, read_count_matrix


class Results:
    """The results of the project in the directory `folder`. With a `region`, a method returns the overlapping rows."""

    def __init__(self, folder: PathLike = ".") -> None:
        self.project_directory = Path(folder)

    def samples(self) -> pd.DataFrame:
        """Each sample's genome-wide levels."""
        return self._read_table(paths.SAMPLE_TABLE)

    def calibration(self) -> pd.DataFrame:
        return self._read_table(paths.CALIBRATION_TABLE)

    def qc(self) -> pd.DataFrame:
        return self._read_table(paths.QC_TABLE)

    def design(self) -> pd.DataFrame:
        return self._read_table(paths.DESIGN_TABLE)

    def levels(self, sample: str, region: Region | None = None) -> pd.DataFrame:
        return self._read_genomic_table(paths.format_path(paths.LEVEL_TABLE, sample=sample), region)

    def sites(self, contrast: str, region: Region | None = None) -> pd.DataFrame:
        return self._read_genomic_table(paths.format_path(paths.SITE_TABLE, contrast=contrast), region)

    def regions(self, contrast: str, region: Region | None = None) -> pd.DataFrame:
        return self._read_genomic_table(paths.format_path(paths.REGION_TABLE, contrast=contrast), region)

    def intervals(self, contrast: str, region: Region | None = None) -> pd.DataFrame:
        return self._read_genomic_table(paths.format_path(paths.INTERVAL_TABLE, contrast=contrast), region)

    def global_shift(self, contrast: str) -> pd.DataFrame:
        return self._read_table(paths.format_path(paths.GLOBAL_SHIFT_TABLE, contrast=contrast))

    def stan(self, contrast: str, region: Region | None = None) -> pd.DataFrame:
        return self._read_genomic_table(paths.format_path(paths.STAN_TABLE, contrast=contrast), region)

    def stan_levels(self, contrast: str, region: Region | None = None) -> pd.DataFrame:
        return self._read_genomic_table(paths.format_path(paths.STAN_LEVEL_TABLE, contrast=contrast), region)

    def counts(self, region: Region | None = None) -> CountMatrix:
        """The counts that the workflow tested, with the calibrated readouts. Controls and variants are removed."""
        for path in (paths.COHORT, paths.CALIBRATION):
            if not (self.project_directory / path).exists():
                raise InputError(f"{self.project_directory / path}: not found. `hydroxa run` writes it.")
        merger, readouts = open_cohort(self.project_directory)
        if region is None:
            return read_count_matrix(merger, readouts, low=0, high=MAX_KEY)
        chrom, start, end = parse_region(region)
        _require_contig(chrom, merger.contigs)
        first_start = max(start - merger.width + 1, 0) if start < end else end
        low, high = to_keys(merger.contigs.index(chrom), [first_start, end]).tolist()
        return read_count_matrix(merger, readouts, low=low, high=high)

    def _read_genomic_table(self, relative_path: str, region: Region | None) -> pd.DataFrame:
        return set_column_types(self._read_table(relative_path, region))

    def _read_table(self, relative_path: str, region: Region | None = None) -> pd.DataFrame:
        path = self.project_directory / relative_path
        self._require_path(path)
        if region is None:
            return read_table(path)
        chrom, start, end = parse_region(region)
        if path.suffix != ".gz":
            table = read_table(path)
            if not (table.chrom == chrom).any():
                _require_contig(chrom, self._contigs)
            return table[(table.chrom == chrom) & (table.start < end) & (table.end > start)].reset_index(drop=True)
        with gzip.open(path, "rt") as file, pysam.TabixFile(str(path), encoding="utf-8") as index:
            if chrom not in index.contigs:
                _require_contig(chrom, self._contigs)
            lines = index.fetch(chrom, start, end) if chrom in index.contigs else ()
            return read_table(io.StringIO(file.readline() + "\n".join(lines)))

    def _require_path(self, path: Path) -> None:
        if path.exists():
            return
        missing = next(part for part in (path, *path.parents) if part.parent.exists())
        if missing == self.project_directory / paths.RESULTS_DIRECTORY:
            raise InputError(f"{missing}: not found. Has the project been run?")
        siblings = [sibling.name for sibling in missing.parent.iterdir() if sibling.suffix != ".tbi"]
        raise InputError(f"{missing}: not found. {suggest_id(missing.name, siblings)}")

    @cached_property
    def _contigs(self) -> list[str]:
        """The reference's contigs, or without a reference those on which any sample has a site."""
        count_paths = self.project_directory.glob(paths.COUNTS.format(library="*"))
        if newest_path := max(count_paths, key=lambda path: path.stat().st_mtime, default=None):
            metadata = StoredCounts(newest_path).metadata
            if metadata["lengths"]:
                return metadata["contigs"]
        contigs: dict[str, None] = {}
        for path in sorted(self.project_directory.glob(paths.LEVEL_TABLE_INDEX.format(sample="*"))):
            with pysam.TabixFile(str(path.with_suffix("")), encoding="utf-8") as index:
                contigs |= dict.fromkeys(index.contigs)
        return list(contigs)


def _require_contig(chrom: str, contigs: Sequence[str]) -> None:
    if contigs and chrom not in contigs:
        aliases = [name for name in contigs if normalize_contig_name(name) == normalize_contig_name(chrom)]
        advice = f"Did you mean '{aliases[0]}'?" if aliases else f"It has {format_truncated_list(contigs)}."
        raise ArgumentError(f"region: the project has no contig '{chrom}'. {advice}")
