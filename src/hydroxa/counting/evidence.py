"""Rejects a library whose counts contradict its reads' assigned strands, or its assay.

Retention is the fraction of calls at cytosines that show C.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from hydroxa.core.arrays import IntArray
from hydroxa.core.assays import STATES, get_measured_state
from hydroxa.core.errors import InputError
from hydroxa.core.tables import Columns
from hydroxa.counting.metadata import EvidenceTallies, SourceFileMetadata
from hydroxa.counting.reference import CG

MIN_WRONG_STRAND_READS = 10
MAX_WRONG_STRAND_FRACTION = 0.05
MIN_NON_CPG_CALLS = 100
CONVERTED_RETENTION = 0.2  # non-CpG retention below this indicates bisulfite-like chemistry
UNCONVERTED_RETENTION = 0.8  # non-CpG retention above this indicates TAPS-like chemistry, or none
MAX_PLAUSIBLE_RETENTION = 0.05  # reads with a wrong strand increase retention, so below this there are few
MAX_OPPOSITE_MISMATCH_RATE = 0.06  # above sequencing errors plus the variants of a divergent strain
MIN_STRAND_MISMATCH_RATIO = 0.2  # opposite strand / same strand, if a sixth of the reads have a wrong strand
MIN_UNCONVERTED_SITES = 20  # fewer could all be unmodified
MIN_CPG_CONVERSION = 0.002  # in excess of the opposite strand's mismatch rate
MAX_UNCONVERTED_READ_FRACTION = 0.02
WILSON_Z = 3

STRAND_REMEDY = (
    "Either the library is PBAT or non-directional and has none of the strand tags XG, YD, ZS, XO, XB, YZ, ZB and CV, "
    "or SEQ is not in the reference's orientation, as in abismal up to 3.3, or the reads were aligned to another "
    "reference. Realign with an aligner that writes such a tag, or list the aligner's count table."
)


def check_read_strands(path: str, evidence: EvidenceTallies, max_fraction: float = MAX_WRONG_STRAND_FRACTION) -> None:
    wrong_count = evidence["wrong_strand"]
    informative_count = evidence["strand_informative"]
    if wrong_count >= MIN_WRONG_STRAND_READS and wrong_count > max_fraction * informative_count:
        raise InputError(
            f"{path}: the bases of {wrong_count / informative_count:.0%} of its reads contradict the strand that "
            f"their tags or flags specify. {STRAND_REMEDY}"
        )


def get_unconverted_fraction(evidence: EvidenceTallies) -> float:
    return evidence["unconverted"] / max(evidence["conversion_informative"], 1)


def get_non_cpg_retention(non_cpg: Sequence[int]) -> float:
    """c / total of the non-CpG calls; NaN if there are fewer than MIN_NON_CPG_CALLS."""
    c, total = non_cpg
    return c / total if total >= MIN_NON_CPG_CALLS else math.nan


@dataclass
class MismatchTally:
    """Reads of one strand that differ from the reference at CpG cytosines."""

    mismatch_count: int = 0
    read_count: int = 0
    site_rate_sum: float = 0
    site_count: int = 0

    def add_sites(self, mismatch_counts: IntArray, read_counts: IntArray) -> None:
        is_covered = read_counts > 0
        self.mismatch_count += int(mismatch_counts.sum())
        self.read_count += int(read_counts.sum())
        self.site_rate_sum += float(np.sum(mismatch_counts[is_covered] / read_counts[is_covered]))
        self.site_count += int(is_covered.sum())

    @property
    def pooled_rate(self) -> float:
        return self.mismatch_count / max(self.read_count, 1)

    @property
    def pooled_variance(self) -> float:
        return self.pooled_rate * (1 - self.pooled_rate) / max(self.read_count, 1)

    @property
    def mean_site_rate(self) -> float:
        return self.site_rate_sum / max(self.site_count, 1)

    @property
    def site_rate_lower_bound(self) -> float:
        """Wilson's score bound, with sites as the trials, so that a few deeply covered variants cannot raise it."""
        rate = self.mean_site_rate
        trial_count = max(self.site_count, 1)
        center = rate + WILSON_Z**2 / (2 * trial_count)
        half_width = WILSON_Z * math.sqrt(rate * (1 - rate) / trial_count + WILSON_Z**2 / (4 * trial_count**2))
        return (center - half_width) / (1 + WILSON_Z**2 / trial_count)


def check_library(
    files: Sequence[SourceFileMetadata],
    *,
    non_cpg: Sequence[int],
    blocks: Iterable[Columns],
    assay: str | None = None,
    ideal_row: Sequence[int] | None = None,
) -> None:
    """`files` and `non_cpg` are as in a footer. `blocks` are a subsample of the counts, and are read only if needed.

    `ideal_row` is the assay's readout of each state. Without it, any chemistry that converts some cytosines passes.
    """
    lanes = [file for file in files if not file["controls_only"]]
    path = lanes[0]["path"]
    retention = get_non_cpg_retention(non_cpg)
    has_alignments = any("records" in lane for lane in lanes)

    # `check_read_strands` is conclusive where non-CpG cytosines are converted, but counting version 1 lacks `evidence`.
    max_verified_retention = UNCONVERTED_RETENTION if "evidence" in lanes[0] else MAX_PLAUSIBLE_RETENTION
    if has_alignments and (math.isnan(retention) or retention > max_verified_retention):
        same_strand, opposite_strand = _tally_cpg_mismatches(blocks)
        _check_opposite_mismatches(path, same_strand, opposite_strand)
        has_modification_tags = any("evidence" in lane and lane["evidence"]["modification_tagged"] for lane in lanes)
        # A failed or fully unmodified TAPS library is also unconverted. QC flags that.
        if retention > UNCONVERTED_RETENTION and (ideal_row is None or has_modification_tags):
            _require_cpg_conversion(path, same_strand, opposite_strand)
    if ideal_row is None:
        return

    remedy = (
        "Correct `assay`, or set `exclude`." if has_alignments else "Correct `assay` or `inverted`, or set `exclude`."
    )
    converts_unmodified = ideal_row[STATES.index("C")] == 0
    if converts_unmodified and retention > UNCONVERTED_RETENTION:
        raise InputError(
            f"{path}: {retention:.0%} of its non-CpG cytosines are read as C, but {assay} converts them to T. "
            f"It is unconverted DNA, or a TAPS-like library. {remedy}"
        )
    if not converts_unmodified and retention < CONVERTED_RETENTION:
        raise InputError(
            f"{path}: only {retention:.0%} of its non-CpG cytosines are read as C, but {assay} leaves them "
            f"unconverted. It looks like a bisulfite library. {remedy}"
        )
    for lane in lanes:
        if lane.get("modification") == "h" and STATES[get_measured_state(ideal_row)] != "5hmC":
            raise InputError(
                f"{lane['path']}: its rows have the modification code h (5hmC) in column 4, which is not what "
                f"{assay} measures. List the table of another code, or correct `assay`."
            )


def _tally_cpg_mismatches(blocks: Iterable[Columns]) -> tuple[MismatchTally, MismatchTally]:
    """The tallies of the cytosine's strand and of the opposite strand.

    No chemistry converts the base opposite a cytosine, so the second is the baseline.
    """
    same_strand = MismatchTally()
    opposite_strand = MismatchTally()
    for block in blocks:
        is_cpg = block["context"] == CG
        same_strand.add_sites((block["total"] - block["c"])[is_cpg], block["total"][is_cpg])
        opposite_strand.add_sites(block["opposite_variant"][is_cpg], block["opposite_total"][is_cpg])
    return same_strand, opposite_strand


def _check_opposite_mismatches(path: str, same_strand: MismatchTally, opposite_strand: MismatchTally) -> None:
    if (
        opposite_strand.site_rate_lower_bound > MAX_OPPOSITE_MISMATCH_RATE
        and opposite_strand.mean_site_rate > MIN_STRAND_MISMATCH_RATIO * same_strand.mean_site_rate
    ):
        raise InputError(
            f"{path}: {opposite_strand.mean_site_rate:.0%} of the bases opposite its CpG cytosines differ from the "
            f"reference, so reads were counted on the wrong strand. {STRAND_REMEDY} If the counts are from an "
            "earlier Hydroxa, restore the file, and it is counted again."
        )


def _require_cpg_conversion(path: str, same_strand: MismatchTally, opposite_strand: MismatchTally) -> None:
    """The difference of the two mismatch rates must be at least MIN_CPG_CONVERSION plus two standard errors."""
    conversion_rate = same_strand.pooled_rate - opposite_strand.pooled_rate
    standard_error = math.sqrt(same_strand.pooled_variance + opposite_strand.pooled_variance)
    if same_strand.site_count >= MIN_UNCONVERTED_SITES and conversion_rate < MIN_CPG_CONVERSION + 2 * standard_error:
        raise InputError(
            f"{path}: its reads are unconverted: {same_strand.pooled_rate:.1%} of CpG cytosines are read as T, "
            f"compared with {opposite_strand.pooled_rate:.1%} mismatches on the opposite strand. Untreated DNA, "
            "nanopore and PacBio reads cannot be counted. For a TAPS-like library of unmodified DNA, specify its assay."
        )
