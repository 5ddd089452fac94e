"""Checks of one library's chemistry and reads."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from hydroxa.calibration.estimates import Calibration, ReadoutSource
from hydroxa.core.assays import HYDROXYMETHYL, STATES, UNMODIFIED
from hydroxa.core.libraries import LibraryMetadata
from hydroxa.counting.evidence import MAX_UNCONVERTED_READ_FRACTION, MIN_CPG_CONVERSION, get_unconverted_fraction
from hydroxa.qc.metrics import LibraryMetrics

MAX_READOUT_ERRORS = (0.05, 0.2, 0.4)  # by state; a library fails if a whole interval is further from the ideal
MAX_NON_CPG_LEVEL = 0.08  # above the true level in neurons and stem cells
MAX_VERIFIED_NON_CPG_LEVEL = 0.3  # above the true level in plants
MIN_NON_CPG_DEPTH = 200
MIN_CPG_DEPTH = 1000
MIN_COUNTED_FRACTION = 0.5
MAX_UNPAIRED_FRACTION = 0.25
MBIAS_CYCLE_COUNT = 15  # checked at each end
MAX_MBIAS = 0.05
MIN_CYCLE_DEPTH = 100


class Finding(NamedTuple):
    flag: str
    severity: Literal["fail", "warn"]
    detail: str


def list_distinct_states(library: LibraryMetadata) -> range:
    """In a tied assay, the readout of 5hmC is that of 5mC."""
    return range(HYDROXYMETHYL if library["tied"] else len(STATES))


def check_chemistry(calibration: Calibration, library_index: int) -> Iterator[Finding]:
    library = calibration.libraries[library_index]
    sources = calibration.sources[library_index]
    for state in list_distinct_states(library):
        min_error = min(_get_bound_errors(calibration, library_index, state))
        if sources[state] != ReadoutSource.ASSUMED and min_error > MAX_READOUT_ERRORS[state]:
            readout = calibration.c_rows[library_index, state]
            detail = (
                f"{STATES[state]} is read as C {readout:.1%} of the time; the ideal is {library['ideal'][state]:.0%}."
            )
            yield Finding("failed_chemistry", "fail", detail)
    is_uncontrolled = not calibration.control_depths[library_index].any() and ReadoutSource.ASSUMED in sources
    if is_uncontrolled and ReadoutSource.CONTROLS in calibration.sources:
        yield Finding(
            "no_control_reads", "warn", "It has no reads in the control regions, so its read-outs are assumed."
        )


def is_conversion_verified(calibration: Calibration, library_index: int) -> bool:
    """Whether controls, or the sheet, show that unmodified C is read correctly."""
    is_measured = calibration.sources[library_index, UNMODIFIED] != ReadoutSource.ASSUMED
    max_error = max(_get_bound_errors(calibration, library_index, UNMODIFIED))
    return bool(is_measured and max_error <= MAX_READOUT_ERRORS[UNMODIFIED])


def _get_bound_errors(calibration: Calibration, library_index: int, state: int) -> list[float]:
    """The distance of each end of a readout's interval from the ideal."""
    ideal = calibration.libraries[library_index]["ideal"][state]
    return [abs(bounds[library_index, state] - ideal) for bounds in (calibration.low, calibration.high)]


def check_conversion(metrics: LibraryMetrics, *, is_verified: bool) -> Iterator[Finding]:
    """`is_verified` is the result of `is_conversion_verified`."""
    ideal = metrics["ideal"][UNMODIFIED]
    c, total = metrics["non_cpg"]
    if total >= MIN_NON_CPG_DEPTH and (level := abs(ideal - c / total)) > MAX_NON_CPG_LEVEL + 1.5 / np.sqrt(total):
        detail = f"{level:.1%} of non-CpG cytosines look modified"
        if not is_verified:
            yield Finding("non_cpg_signal", "fail", f"{detail}, which suggests failed conversion.")
        elif level > MAX_VERIFIED_NON_CPG_LEVEL:
            yield Finding("non_cpg_signal", "warn", f"{detail}, though the library's controls are converted.")
    c, total = metrics["cpg"]
    if ideal == 1 and total >= MIN_CPG_DEPTH and c > (1 - MIN_CPG_CONVERSION) * total:
        detail = f"Only {1 - c / total:.2%} of CpG cytosines are read as T. Is it untreated DNA?"
        yield Finding("no_conversion", "fail", detail)
    unconverted_fraction = get_unconverted_fraction(metrics["evidence"]) if "evidence" in metrics else 0
    if ideal == 0 and unconverted_fraction > MAX_UNCONVERTED_READ_FRACTION:
        detail = f"{unconverted_fraction:.1%} of reads are wholly unconverted, which raises levels."
        yield Finding("unconverted_reads", "warn", f"{detail} Try min_conversion_efficiency: 0.9.")


def check_reads(metrics: LibraryMetrics) -> Iterator[Finding]:
    for message in metrics["skipped_row_messages"]:
        yield Finding("rows_left_out", "warn", message)
    if "records" not in metrics:
        return
    records = metrics["records"]
    if (counted_fraction := records["counted"] / sum(records.values())) < MIN_COUNTED_FRACTION:
        largest_filter = max((name for name in records if name != "counted"), key=lambda name: records[name])
        detail = f"Only {counted_fraction:.0%} of records were counted; {largest_filter} removed most."
        yield Finding("most_reads_lost", "warn", detail)
    if (unpaired_fraction := metrics["unpaired_mates"] / records["counted"]) > MAX_UNPAIRED_FRACTION:
        detail = f"{unpaired_fraction:.0%} of reads were counted without their mate, so overlaps may count twice."
        yield Finding("unpaired_mates", "warn", f"{detail} Mates must have the same name.")
    if metrics["options"]["protocol"] == "wgbs" and not records["duplicate"] and not metrics["is_deduplicated"]:
        detail = "No read is marked as a duplicate, and nothing in its name or header shows that they were removed."
        yield Finding("not_deduplicated", "warn", detail)
    yield from check_mbias(metrics)


def check_mbias(metrics: LibraryMetrics) -> Iterator[Finding]:
    """Flags an end of a read whose fraction of C differs from the median cycle's, beyond what is already trimmed."""
    for mate, counts_by_end in enumerate(np.array(metrics["mbias"], float), 1):
        for end, counts in zip((5, 3), counts_by_end, strict=True):
            c, total = counts.T
            if not (is_deep := total >= MIN_CYCLE_DEPTH).any():
                continue
            fractions = c / np.maximum(total, 1)
            biases = np.abs(fractions - np.median(fractions[is_deep]))
            biased_cycles = np.flatnonzero((biases > MAX_MBIAS + 2 / np.sqrt(total + 1e-9))[:MBIAS_CYCLE_COUNT])
            option = f"trim_r{mate}_{end}"
            if len(biased_cycles) and (trim_length := biased_cycles[-1] + 1) > metrics["options"][option]:
                detail = f"Read {mate} is biased by up to {biases[biased_cycles].max():.0%} at its {end}' end."
                yield Finding("m_bias", "warn", f"{detail} Try {option}: {trim_length}.")
