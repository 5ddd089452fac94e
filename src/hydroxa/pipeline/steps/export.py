"""Writes results in the formats that other tools read."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.csv

from hydroxa.core.arrays import FloatArray, IntArray
from hydroxa.core.assays import MARKS, UNMODIFIED
from hydroxa.core.coordinates import get_contig_indices, get_starts
from hydroxa.core.libraries import LibraryMetadata
from hydroxa.core.tables import STRAND_SYMBOLS, CategoricalColumn, Table, make_coordinate_columns
from hydroxa.counting.merging import CountMerger, SiteRules
from hydroxa.counting.store import StoredCounts
from hydroxa.io.bigwig import write_bigwig
from hydroxa.io.tsv import make_coverage_table, write_tsv
from hydroxa.results.work_files import SITE_CALLS_FORMAT, SITE_INDEX_FORMAT
from hydroxa.runtime.installation import PathLike
lazy from hydroxa.io.frames import read_table

BED_NAMES = tuple(f"{mark}_{direction}" for mark in MARKS for direction in ("loss", "gain"))
MIN_BED_Q = 1e-100  # gives the maximum score of 1000


def export_coverage(
    *,
    count_paths: Sequence[PathLike],
    mask_path: PathLike | None,
    libraries: Sequence[LibraryMetadata],
    site_rules: SiteRules,
    library_index: int,
    coverage_path: PathLike,
) -> None:
    """One of a sample's `libraries`. A merged CpG is at its C, and in a TAPS-like assay "methylated" counts T."""
    merger = CountMerger.open_checked(count_paths, libraries=libraries, rules=site_rules, mask_path=mask_path)
    reads_unmodified_as_c = libraries[library_index]["ideal"][UNMODIFIED] == 1

    def iter_tables() -> Iterator[Table]:
        for sites in merger.iter_blocks():
            c = sites.c[:, library_index]
            total = sites.total[:, library_index]
            chrom = CategoricalColumn(get_contig_indices(sites.key), merger.contigs)
            yield make_coverage_table(
                chrom, get_starts(sites.key), c=total - c if reads_unmodified_as_c else c, total=total
            )

    write_tsv(coverage_path, iter_tables(), header=False)


def export_track(*, table_path: PathLike, count_path: PathLike, column: str, track_path: PathLike) -> None:
    """One column of a table of sites, as bigWig. Without a reference, a contig ends at its last site."""
    types = {
        "chrom": pa.dictionary(pa.int32(), pa.string()),
        "start": pa.int32(),
        "end": pa.int32(),
        column: pa.float32(),
    }
    rows = pyarrow.csv.open_csv(
        str(table_path),
        pyarrow.csv.ReadOptions(use_threads=False),
        pyarrow.csv.ParseOptions(delimiter="\t"),
        pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=["NA"]),
    ).read_pandas()
    metadata = StoredCounts(count_path).metadata
    if metadata["lengths"]:
        contig_lengths = dict(zip(metadata["contigs"], metadata["lengths"], strict=True))
    else:
        contig_lengths = rows.groupby("chrom", sort=False, observed=True)["end"].max().to_dict()
    write_bigwig(track_path, rows, column=column, contig_lengths=contig_lengths)


def export_beds(
    *,
    site_index_path: PathLike,
    calls_path: PathLike,
    region_table_path: PathLike,
    fdr: float,
    site_bed_path: PathLike,
    region_bed_path: PathLike,
) -> None:
    index = SITE_INDEX_FORMAT.open(site_index_path).metadata

    def iter_site_tables() -> Iterator[Table]:
        for block in SITE_CALLS_FORMAT.open(calls_path).iter_blocks():
            rows, marks = np.nonzero(block["q"] <= fdr)
            yield _make_bed_table(
                make_coordinate_columns(index["contigs"], block["key"][rows], width=index["width"]),
                marks=marks,
                delta=block["delta"][rows, marks],
                q=block["q"][rows, marks],
                strands=block["strand"][rows] if index["is_stranded"] else np.zeros_like(rows),
            )

    write_tsv(site_bed_path, iter_site_tables(), header=False)
    regions = read_table(region_table_path)
    contig_indices, contigs = regions.chrom.factorize()
    region_table = _make_bed_table(
        {
            "chrom": CategoricalColumn(contig_indices, list(contigs)),
            "start": regions.start.to_numpy(int),
            "end": regions.end.to_numpy(int),
        },
        marks=np.array([MARKS.index(mark) for mark in regions.mark], int),
        delta=regions.delta.to_numpy(float),
        q=regions.q.to_numpy(float),
        strands=np.zeros(len(regions), int),
    )
    write_tsv(region_bed_path, [region_table], header=False)


def _make_bed_table(
    coordinates: Table, *, marks: IntArray, delta: FloatArray, q: FloatArray, strands: IntArray
) -> Table:
    """BED6. The name is the mark and its direction, and the score is −10·log10 q."""
    return {
        **coordinates,
        "name": CategoricalColumn(2 * marks + np.where(delta > 0, 1, 0), BED_NAMES),
        "score": np.rint(-10 * np.log10(np.maximum(q, MIN_BED_Q))).astype(int),
        "strand": CategoricalColumn(strands + 1, STRAND_SYMBOLS),
    }
