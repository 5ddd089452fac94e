"""The paths of all results, relative to the project directory, and the file names for users' ids.

A name in braces is a Snakemake wildcard. It takes a file name, which `to_file_name` makes from an id.
"""

import re
from functools import cache

from hydroxa.runtime.installation import compute_digest

RESULTS_DIRECTORY = "results"
FINGERPRINT_DIRECTORY = "results/fingerprints"
CHECKSUM_CACHE_DIRECTORY = "results/fingerprints/.inputs"

COUNTS_DIRECTORY = "results/counts"
COUNT_STORE_DIRECTORY = "results/counts/store"
COUNTS = "results/counts/{library}.parquet"

COHORT = "results/cohort.json"
CALIBRATION = "results/calibration.json"
CALIBRATION_TABLE = "results/calibration.tsv"
DESIGN_TABLE = "results/design.tsv"
SAMPLE_TABLE = "results/samples.tsv"
QC_TABLE = "results/qc.tsv"
RUN_RECORD = "results/run.json"
REPORT = "results/report.html"
MULTIQC_SECTION = "results/hydroxa_mqc.json"

LEVEL_TABLE = "results/levels/{sample}.tsv.gz"
LEVEL_TABLE_INDEX = "results/levels/{sample}.tsv.gz.tbi"
LEVEL_TRACK = "results/tracks/{sample}.{mark}.bw"
COVERAGE_EXPORT = "results/export/{library}.cov.gz"

CONTRAST_DIRECTORY = "results/differential/{contrast}"
SITE_TABLE = "results/differential/{contrast}/sites.tsv.gz"
SITE_TABLE_INDEX = "results/differential/{contrast}/sites.tsv.gz.tbi"
REGION_TABLE = "results/differential/{contrast}/regions.tsv"
INTERVAL_TABLE = "results/differential/{contrast}/intervals.tsv"
GLOBAL_SHIFT_TABLE = "results/differential/{contrast}/global.tsv"
STAN_TABLE = "results/differential/{contrast}/stan.tsv"
STAN_LEVEL_TABLE = "results/differential/{contrast}/stan_levels.tsv"
DELTA_TRACK = "results/differential/{contrast}/delta_{mark}.bw"
SITE_BED = "results/differential/{contrast}/calls.bed"
REGION_BED = "results/differential/{contrast}/regions.bed"

# Intermediate files, which can be rebuilt from the counts.
CYTOSINE_INDEX_DIRECTORY = "results/work/cytosines"
NEW_COUNTS = "results/work/counts/{library}.parquet"
STAN_PROGRAM = "results/work/programs/{program}"
MASK = "results/work/mask.parquet"
SITE_INDEX = "results/work/sites.parquet"
CHUNK = "results/work/chunks/{chunk}.parquet"
TRAINING_SET = "results/work/training_set.parquet"
POOLED_INTERVALS = "results/work/intervals.parquet"
SAMPLE_SUMMARY = "results/work/levels/{sample}.json"
LIBRARY_METRICS = "results/work/libraries.json"
RUN_SUMMARY = "results/work/summary.txt"
CONTRAST_WORK_DIRECTORY = "results/work/contrasts/{contrast}"
CONTRAST_FIT = "results/work/contrasts/{contrast}/fit.json"
SITE_SCAN = "results/work/contrasts/{contrast}/sites/{chunk}.parquet"
WINDOW_SCAN = "results/work/contrasts/{contrast}/windows/{chunk}.parquet"
SITE_CALLS = "results/work/contrasts/{contrast}/calls.parquet"
STAN_SITES = "results/work/contrasts/{contrast}/stan_sites.parquet"
STAN_FITS = "results/work/contrasts/{contrast}/stan/{job}.parquet"

DEMO_REFERENCE = "simulated/hydroxa-demo.fa"  # a config with this reference has its cohort simulated
DEMO_TRUTH = "simulated/truth.tsv"
DEMO_ALIGNMENTS = [
    f"simulated/{group}{number}.{assay}.bam"
    for group in ("control", "treated")
    for number in (1, 2, 3)
    for assay in ("BS", "oxBS", "TAB")
]

MAX_FILE_NAME_BYTES = 200  # suffixes must fit in the rest of a file system's 255
SHORTENED_PREFIX_LENGTH = 16


@cache
def to_file_name(name: str) -> str:
    """The id, with %-escapes for characters that a path, a wildcard or a scheduler's command could misread.

    An id is replaced by a prefix and a digest if it is too long, or if it ends in 20 repeats, which Snakemake
    reports as an infinite recursion of rules.
    """
    escaped = _escape_characters(name)
    if len(escaped.encode()) > MAX_FILE_NAME_BYTES or re.search(r"(.+)\1{19}$", escaped):
        return f"{_escape_characters(name[:SHORTENED_PREFIX_LENGTH])[:40]}-{compute_digest([name.encode()])}"
    return escaped


def _escape_characters(name: str) -> str:
    return re.sub(r"^[-.]|[^\w.+@ -]", lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), name)


def format_path(pattern: str, **ids: object) -> str:
    """`pattern` with each wildcard replaced by the file name of the given id."""
    return pattern.format_map({wildcard: to_file_name(str(name)) for wildcard, name in ids.items()})


def get_counts_path(library: str) -> str:
    return format_path(COUNTS, library=library)
