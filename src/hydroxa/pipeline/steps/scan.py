"""Tests every site, or every window, of one chunk."""

from collections.abc import Iterator

from hydroxa.api.regions import scan_windows
from hydroxa.api.sites import scan_sites
from hydroxa.core.counts import SiteBlock
from hydroxa.pipeline.steps.chunks import read_chunk
from hydroxa.results.contrast_fit import CONTRAST_FIT_FORMAT
from hydroxa.results.work_files import CHUNK_FORMAT, SITE_SCAN_FORMAT, WINDOW_SCAN_FORMAT, NoMetadata, SiteScanMetadata
from hydroxa.runtime.installation import PathLike
from hydroxa.runtime.progress import report_progress


def write_site_scan(*, chunk_path: PathLike, fit_path: PathLike, scan_path: PathLike) -> None:
    fit = CONTRAST_FIT_FORMAT.read(fit_path)
    blocks = (
        {"key": block.keys, "strand": block.strands} | scan_sites(block.outcome_counts, fit.tester, fit.site_weights)
        for block in _read_with_progress(chunk_path, "scanning", 0)
    )
    metadata = SiteScanMetadata(is_mark_measured=fit.tester.model.coordinates.is_mark_measured.tolist())
    SITE_SCAN_FORMAT.write(scan_path, blocks, metadata)


def write_window_scan(*, chunk_path: PathLike, fit_path: PathLike, scan_path: PathLike) -> None:
    fit = CONTRAST_FIT_FORMAT.read(fit_path)
    blocks = _read_with_progress(chunk_path, "scanning windows of", fit.window_layout.overlap_site_count)
    WINDOW_SCAN_FORMAT.write(scan_path, (part for block in blocks for part in scan_windows(block, fit)), NoMetadata())


def _read_with_progress(chunk_path: PathLike, action: str, overlap_site_count: int) -> Iterator[SiteBlock]:
    metadata = CHUNK_FORMAT.open(chunk_path).metadata
    with report_progress(f"{action} {chunk_path}", metadata["core_site_count"]) as set_progress:
        for block in read_chunk(chunk_path, overlap_site_count):
            yield block
            set_progress(block.first_site_index + block.core_site_count - metadata["first_site_index"])
