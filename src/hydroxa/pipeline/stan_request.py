"""The number of sites that the config requests Stan to fit, and the estimated cost."""

import math
from collections.abc import Iterable, Sequence
from typing import ReadOnly, TypedDict

from hydroxa.core.errors import InputError
from hydroxa.project.config_types import StanConfig, StanMethod
from hydroxa.runtime.installation import PathLike
lazy from hydroxa.core.coordinates import KeyRanges, Keys
lazy from hydroxa.counting.masks import read_intervals
lazy from hydroxa.results.work_files import SITE_INDEX_FORMAT

SECONDS_PER_HOUR = 3600

# Seconds per site = BASELINE_SECONDS_PER_SITE[method] * (samples / BASELINE_SAMPLE_COUNT) ** SAMPLE_COUNT_EXPONENT,
# and never less than the baseline.
BASELINE_SECONDS_PER_SITE = frozendict({"hmc": 0.3, "advi": 0.15, "advi-elbo": 0.25})
BASELINE_SAMPLE_COUNT = 12
SAMPLE_COUNT_EXPONENT = 1.1

TARGET_JOB_COUNT = 50
MIN_JOB_SECONDS = 15


class SiteRequest(TypedDict):
    """The part of a StanConfig that selects sites."""

    sites: ReadOnly[int | str]  # a count, "all", or the path of a BED file


def get_site_bed(settings: SiteRequest) -> str | None:
    """`stan.sites` if it is the path of a BED file."""
    sites = settings["sites"]
    return None if isinstance(sites, int) or sites == "all" else sites


def count_requested_sites(settings: SiteRequest, site_index_path: PathLike) -> int:
    """The number of the cohort's sites that `stan.sites` selects."""
    site_index = SITE_INDEX_FORMAT.open(site_index_path)
    return count_requested_keys(
        settings,
        (block["key"] for block in site_index.iter_blocks(["key"])),
        contigs=site_index.metadata["contigs"],
        lengths=site_index.metadata["lengths"],
        width=site_index.metadata["width"],
        key_count=site_index.row_count,
    )


def count_requested_keys(
    settings: SiteRequest,
    key_blocks: Iterable[Keys],
    *,
    contigs: Sequence[str],
    lengths: Sequence[int] | None,
    width: int,
    key_count: int | None = None,
) -> int:
    """The number of sites in `key_blocks`, each of `width` bases, that `stan.sites` selects.

    If their total `key_count` is given, `key_blocks` is consumed only for a BED file.
    """
    if bed_path := get_site_bed(settings):
        intervals = read_intervals(bed_path, contigs, lengths)
        ranges = KeyRanges.from_bounds(intervals.low, intervals.high)
        return sum(int(ranges.overlaps(keys, width).sum()) for keys in key_blocks)
    if key_count is None:
        key_count = sum(map(len, key_blocks))
    return key_count if settings["sites"] == "all" else min(int(settings["sites"]), key_count)


def estimate_seconds_per_site(method: StanMethod, sample_count: int) -> float:
    relative_sample_count = max(sample_count, BASELINE_SAMPLE_COUNT) / BASELINE_SAMPLE_COUNT
    return BASELINE_SECONDS_PER_SITE[method] * math.pow(relative_sample_count, SAMPLE_COUNT_EXPONENT)


def get_sites_per_job(settings: StanConfig, sample_count: int) -> int:
    """At most `stan.sites_per_job`.

    A fixed site count is divided into up to TARGET_JOB_COUNT jobs, each of at least MIN_JOB_SECONDS.
    """
    if not isinstance(settings["sites"], int):
        return int(settings["sites_per_job"])
    min_site_count = MIN_JOB_SECONDS / estimate_seconds_per_site(settings["method"], sample_count)
    site_count = math.ceil(max(settings["sites"] / TARGET_JOB_COUNT, min_site_count))
    return min(int(settings["sites_per_job"]), site_count)


def check_cost(settings: StanConfig, *, site_count: int, sample_count: int, contrast_count: int) -> None:
    """Raise InputError if the estimated cost exceeds `stan.max_cpu_hours`."""
    seconds_per_site = estimate_seconds_per_site(settings["method"], sample_count)
    cpu_hours = site_count * contrast_count * seconds_per_site / SECONDS_PER_HOUR
    if cpu_hours > settings["max_cpu_hours"]:
        raise InputError(
            f"stan.sites: {site_count:,} sites in {contrast_count} contrast(s) would take about {cpu_hours:,.4g} "
            f"CPU hours, over the limit of {settings['max_cpu_hours']:g}. "
            "The scan already tests every site. Request fewer sites, or raise stan.max_cpu_hours."
        )
