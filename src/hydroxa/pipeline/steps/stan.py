"""Selects the sites for Stan, fits one job's sites, and joins the jobs' results."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np

from hydroxa.core.arrays import BoolArray, FloatArray, NumericArray
from hydroxa.core.assays import MARK_COUNT, MARKS, list_determined_marks
from hydroxa.core.coordinates import KeyRanges, get_contig_indices, get_starts
from hydroxa.core.readouts import ReadoutMatrix
from hydroxa.core.tables import (
    CategoricalColumn,
    Column,
    Columns,
    NullableIntegerColumn,
    Table,
    concatenate_columns,
    iter_row_blocks,
    select_rows,
)
from hydroxa.io.escaping import format_text_cell
from hydroxa.results.work_files import (
    SITE_INDEX_FORMAT,
    STAN_FITS_FORMAT,
    STAN_SITES_FORMAT,
    NoMetadata,
    SiteIndexMetadata,
    make_site_columns,
)
from hydroxa.runtime.installation import PathLike
from hydroxa.runtime.progress import report_progress
lazy from hydroxa.counting.masks import read_intervals
lazy from hydroxa.io.tsv import write_tsv
lazy from hydroxa.luxglm.stan_fit import StanOptions, fit_site
lazy from hydroxa.pipeline.steps.calls import read_scan_column
lazy from hydroxa.pipeline.steps.chunks import read_chunk
lazy from hydroxa.results.contrast_fit import CONTRAST_FIT_FORMAT
lazy from hydroxa.runtime.stan import open_program

STATUSES = ("ok", "no_coverage", "divergent", "high_rhat", "low_ess", "not_converged", "failed")
SCALAR_FIELDS = ("log10_bf", "rhat", "ess", "divergences")  # of Posterior
SUMMARY_SIZE = 3 * MARK_COUNT  # the mean, low and high of each mark


def select_stan_sites(
    *,
    site_index_path: PathLike,
    chunk_paths: Sequence[PathLike],
    scan_paths: Sequence[PathLike],
    requested_sites: int | str,
    job_site_count: int,
    stan_sites_path: PathLike,
) -> None:
    """Writes the counts of the sites that `stan.sites` requests, in reference order."""
    index = SITE_INDEX_FORMAT.open(site_index_path).metadata
    is_selected = _flag_requested_sites(requested_sites, index, scan_paths)
    parts: list[Columns] = []
    for chunk_index, (chunk_path, scan_path) in enumerate(zip(chunk_paths, scan_paths, strict=True)):
        first, stop = index["chunk_offsets"][chunk_index : chunk_index + 2]
        if parts and not is_selected[first:stop].any():  # the first chunk gives an empty result its columns
            continue
        is_determined = (~np.isnan(read_scan_column([scan_path], "delta"))).astype(np.uint8)
        for block in read_chunk(chunk_path):
            rows = np.flatnonzero(is_selected[block.first_site_index : block.first_site_index + block.core_site_count])
            columns = select_rows(
                {"key": block.keys, "strand": block.strands, "outcome_counts": block.outcome_counts}, rows
            )
            parts.append(columns | {"is_determined": is_determined[block.first_site_index - first + rows]})
    STAN_SITES_FORMAT.write(stan_sites_path, iter_row_blocks(concatenate_columns(parts), job_site_count), NoMetadata())


def _flag_requested_sites(
    requested_sites: int | str, index: SiteIndexMetadata, scan_paths: Sequence[PathLike]
) -> BoolArray:
    if requested_sites == "all":
        return np.ones(index["chunk_offsets"][-1], bool)
    if isinstance(requested_sites, str):
        intervals = read_intervals(requested_sites, index["contigs"], index["lengths"])
        key_ranges = KeyRanges.from_bounds(intervals.low, intervals.high)
        return key_ranges.overlaps(read_scan_column(scan_paths, "key"), index["width"])
    log10_bf = read_scan_column(scan_paths, "log10_bf")
    strongest = np.argsort(-log10_bf, kind="stable")[:requested_sites]
    is_selected = np.zeros(len(log10_bf), bool)
    is_selected[strongest] = ~np.isnan(log10_bf[strongest])
    return is_selected


def fit_stan_sites(
    *,
    stan_sites_path: PathLike,
    site_index_path: PathLike,
    fit_path: PathLike,
    program_path: PathLike,
    job_index: int,
    options: StanOptions,
    seed: int,
    stan_fits_path: PathLike,
) -> None:
    """Each site's seed depends on its position, so that results do not depend on how sites are split among jobs."""
    reader = STAN_SITES_FORMAT.open(stan_sites_path)
    sites = reader.read([job_index] if job_index < reader.row_group_count else [])
    contigs = SITE_INDEX_FORMAT.open(site_index_path).metadata["contigs"]
    tester = CONTRAST_FIT_FORMAT.read(fit_path).tester
    program = open_program(program_path)
    site_count = len(sites["key"])
    results: Columns = {
        "key": sites["key"],
        "strand": sites["strand"],
        "status": np.full(site_count, STATUSES.index("no_coverage")),
        **{name: np.full(site_count, np.nan) for name in SCALAR_FIELDS},
        "delta": np.full((site_count, SUMMARY_SIZE), np.nan),
        "levels": np.full((site_count, len(tester.readouts.samples) * SUMMARY_SIZE), np.nan),
    }
    with report_progress(f"fitting {stan_fits_path}", site_count) as set_progress:
        for row in np.flatnonzero(sites["is_determined"].any(axis=1)).tolist():
            key = sites["key"][row]
            outcome_counts = sites["outcome_counts"][row]
            site_seed = zlib.crc32(f"{seed} {contigs[get_contig_indices(key)]} {get_starts(key)}".encode()) >> 1
            posterior = fit_site(
                outcome_counts,
                readouts=tester.readouts,
                model=tester.model,
                program=program,
                options=options,
                seed=site_seed,
            )
            results["status"][row] = STATUSES.index(posterior.status)
            for name in SCALAR_FIELDS:
                results[name][row] = getattr(posterior, name)
            if posterior.draws:
                results["delta"][row] = _summarize_draws(posterior.draws.delta, sites["is_determined"][row])
                is_level_determined = _flag_determined_levels(outcome_counts, tester.readouts)
                results["levels"][row] = _summarize_draws(posterior.draws.levels, is_level_determined)
            set_progress(row + 1)
    STAN_FITS_FORMAT.write(stan_fits_path, [results], NoMetadata())


def _flag_determined_levels(outcome_counts: NumericArray, readouts: ReadoutMatrix) -> BoolArray:
    """Samples x marks: whether the sample's libraries with reads at this site determine the mark."""
    has_reads = readouts.compute_depths(outcome_counts)[readouts.library_indices] > 0
    flags = []
    for sample_index in range(len(readouts.samples)):
        outcomes = readouts.get_sample_outcomes(sample_index)
        marks = list_determined_marks(readouts.measured_states[outcomes][has_reads[outcomes]].tolist())
        flags.append([mark in marks for mark in MARKS])
    return np.array(flags)


def _summarize_draws(draws: FloatArray, is_determined: BoolArray) -> FloatArray:
    """The mean and 95% interval of each quantity in turn, as a flat array; NaN for one that is not determined."""
    summaries = np.stack([draws.mean(axis=0), *np.quantile(draws, [0.025, 0.975], axis=0)], axis=-1)
    return np.where(is_determined[..., None], summaries, np.nan).ravel()


def write_stan_tables(
    *,
    site_index_path: PathLike,
    stan_fits_paths: Sequence[PathLike],
    method: str,
    samples: Sequence[str],
    table_path: PathLike,
    level_table_path: PathLike,
) -> None:
    index = SITE_INDEX_FORMAT.open(site_index_path).metadata
    sample_cells = [format_text_cell(sample) for sample in samples]

    def iter_results() -> Iterator[Columns]:
        return (STAN_FITS_FORMAT.open(path).read() for path in stan_fits_paths)

    def tabulate_sites(results: Columns) -> Table:
        return {
            **make_site_columns(index, results),
            "method": CategoricalColumn(np.zeros(len(results["key"]), int), [method]),
            "status": CategoricalColumn(results["status"], STATUSES),
            "log10_bf": results["log10_bf"],
            **_make_summary_columns("delta", results["delta"]),
            "rhat": results["rhat"],
            "ess": NullableIntegerColumn(np.floor(results["ess"])),
            "divergences": NullableIntegerColumn(results["divergences"]),
        }

    def tabulate_levels(results: Columns) -> Table:
        site_rows, sample_indices = np.divmod(np.arange(len(results["key"]) * len(samples)), len(samples))
        return {
            **make_site_columns(index, {name: results[name][site_rows] for name in ("key", "strand")}),
            "sample": CategoricalColumn(sample_indices, sample_cells),
            **_make_summary_columns("level", results["levels"]),
        }

    write_tsv(table_path, map(tabulate_sites, iter_results()))
    write_tsv(level_table_path, map(tabulate_levels, iter_results()))


def _make_summary_columns(estimate_name: str, summaries: FloatArray) -> dict[str, Column]:
    names = [f"{name}_{mark}" for mark in MARKS for name in (estimate_name, "low", "high")]
    return dict(zip(names, summaries.reshape(-1, SUMMARY_SIZE).T, strict=True))
