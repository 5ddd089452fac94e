"""The Parquet files in results/work, which pass data between rules. Matrix columns have a row for each site."""

from typing import TypedDict

from hydroxa.core.tables import Column, Columns, make_coordinate_columns
from hydroxa.io.parquet import ParquetFormat


class NoMetadata(TypedDict):
    pass


class SiteIndexMetadata(TypedDict):
    contigs: list[str]
    lengths: list[int] | None  # of the contigs; None without a reference
    width: int
    is_stranded: bool
    row_group_offsets: list[int]  # row group i has the sites from offsets[i] up to offsets[i + 1]
    chunk_offsets: list[int]  # likewise


class ChunkMetadata(TypedDict):
    """As in SiteBlock."""

    first_site_index: int
    core_site_count: int
    previous_key: int


class TrainingSetMetadata(TypedDict):
    window_sizes: list[int]
    max_gap: int


class SiteScanMetadata(TypedDict):
    is_mark_measured: list[bool]


class PooledIntervalMetadata(TypedDict):
    contigs: list[str]
    names: list[str]  # indexed by the column `input_row`


# key, strand: every site of the cohort.
SITE_INDEX_FORMAT = ParquetFormat[SiteIndexMetadata]("site index", 1)
# key, strand, outcome_counts.
CHUNK_FORMAT = ParquetFormat[ChunkMetadata]("chunk", 1)
# outcome_counts: one row group for sites, and then one for each window size.
TRAINING_SET_FORMAT = ParquetFormat[TrainingSetMetadata]("training set", 1)
# key, strand, and the columns of api.sites.scan_sites.
SITE_SCAN_FORMAT = ParquetFormat[SiteScanMetadata]("site scan", 1)
# The columns of api.regions.scan_windows.
WINDOW_SCAN_FORMAT = ParquetFormat[NoMetadata]("window scan", 1)
# key, strand, delta, log10_bf, q.
SITE_CALLS_FORMAT = ParquetFormat[NoMetadata]("site calls", 1)
# The columns of api.intervals.pool_intervals.
POOLED_INTERVALS_FORMAT = ParquetFormat[PooledIntervalMetadata]("pooled intervals", 1)
# key, strand, outcome_counts, is_determined: one row group for each job.
STAN_SITES_FORMAT = ParquetFormat[NoMetadata]("Stan sites", 1)
# key, strand, status, the diagnostics, and the summaries delta and levels.
STAN_FITS_FORMAT = ParquetFormat[NoMetadata]("Stan fits", 1)


def make_site_columns(index: SiteIndexMetadata, rows: Columns) -> dict[str, Column]:
    """The coordinate columns of a result table, for `rows` that have `key` and `strand`."""
    strands = rows["strand"] if index["is_stranded"] else None
    return make_coordinate_columns(index["contigs"], rows["key"], width=index["width"], strands=strands)
