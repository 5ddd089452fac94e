"""Runs every check, and lists the rows of qc.tsv."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from hydroxa.calibration.estimates import Calibration
from hydroxa.calibration.model import MAX_RHAT
from hydroxa.levels.genome_wide import SampleSummary
from hydroxa.project.config_types import ContrastConfig
from hydroxa.project.design import DesignInputs
from hydroxa.project.sheet_warnings import iter_sheet_warnings
from hydroxa.qc.cohort_checks import check_assay_order, check_chemistry_confounding
from hydroxa.qc.library_checks import Finding, check_chemistry, check_conversion, check_reads, is_conversion_verified
from hydroxa.qc.metrics import LibraryMetrics


class Flag(NamedTuple):
    library: str  # empty, like `sample`, for a flag of the whole cohort
    sample: str
    flag: str
    severity: str
    detail: str


def list_flags(
    metrics: Sequence[LibraryMetrics],
    *,
    calibration: Calibration,
    summaries: Sequence[SampleSummary],
    design: DesignInputs | None,
    contrasts: Mapping[str, ContrastConfig],
) -> list[Flag]:
    """Failures come first. `metrics` and `summaries` are in the order of `calibration.libraries`."""
    flags = []
    for index, library_metrics in enumerate(metrics):
        findings = [
            *check_chemistry(calibration, index),
            *check_conversion(library_metrics, is_verified=is_conversion_verified(calibration, index)),
            *check_reads(library_metrics),
        ]
        flags += [Flag(library_metrics["library"], library_metrics["sample"], *finding) for finding in findings]
    sample_groups = groupby(calibration.libraries, key=lambda library: library["sample"])
    for (sample, libraries), summary in zip(sample_groups, summaries, strict=True):
        for library, finding in check_assay_order(list(libraries), summary.pooled_counts):
            flags.append(Flag(library["library"], sample, *finding))

    cohort_findings = [
        Finding(flag, "warn", detail) for flag, detail in iter_sheet_warnings(calibration.libraries, design)
    ]
    if design:
        cohort_findings += check_chemistry_confounding(calibration, design, contrasts)
    if not calibration.max_rhat <= MAX_RHAT:  # also if it is NaN
        detail = f"The calibration model has R-hat {calibration.max_rhat:.2f}."
        cohort_findings.append(Finding("calibration_not_converged", "warn", detail))
    flags += [Flag("", "", *finding) for finding in cohort_findings]
    return sorted(flags, key=lambda flag: flag.severity)
