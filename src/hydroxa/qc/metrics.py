"""A library's QC metrics: the tallies in the footer of its stored counts, summed over its lanes."""

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, cast

import numpy as np

from hydroxa.core.libraries import LibraryMetadata
from hydroxa.counting.library import describe_skipped_rows
from hydroxa.counting.metadata import CountPair, CountsMetadata, EvidenceTallies, Histogram, MbiasCounts
from hydroxa.io.records import RecordFormat


class LibraryMetrics(LibraryMetadata):
    """See CountsMetadata and AlignmentReport. The keys that are NotRequired exist only for alignments."""

    cpg: CountPair
    non_cpg: CountPair
    depths: list[int]
    skipped_row_messages: list[str]
    records: NotRequired[Histogram]
    bases: NotRequired[Histogram]
    strands: NotRequired[Histogram]
    evidence: NotRequired[EvidenceTallies]
    unpaired_mates: NotRequired[int]
    mbias: NotRequired[MbiasCounts]
    options: NotRequired[dict[str, Any]]  # the first lane's counting options
    is_deduplicated: NotRequired[bool]


LIBRARY_METRICS_FORMAT = RecordFormat("library metrics", 1, list[LibraryMetrics])


def summarize_library(
    library: LibraryMetadata, counts: CountsMetadata, *, is_named_deduplicated: bool
) -> LibraryMetrics:
    metrics = LibraryMetrics(
        library=library["library"],
        sample=library["sample"],
        assay=library["assay"],
        ideal=library["ideal"],
        tied=library["tied"],
        cpg=counts["cpg"],
        non_cpg=counts["non_cpg"],
        depths=counts["depths"],
        skipped_row_messages=list(filter(None, map(describe_skipped_rows, counts["files"]))),
    )
    lanes = [file for file in counts["files"] if "records" in file and not file["controls_only"]]
    if not lanes:
        return metrics
    metrics["records"] = _sum_histograms([lane["records"] for lane in lanes])
    metrics["bases"] = _sum_histograms([lane["bases"] for lane in lanes])
    metrics["strands"] = _sum_histograms([lane["strands"] for lane in lanes])
    if "evidence" in lanes[0]:
        metrics["evidence"] = cast(
            EvidenceTallies, _sum_histograms([cast(Histogram, lane["evidence"]) for lane in lanes])
        )
    metrics["unpaired_mates"] = sum(lane.get("unpaired_mates", 0) for lane in lanes)
    metrics["mbias"] = _sum_mbias([lane["mbias"] for lane in lanes])
    metrics["options"] = dict(lanes[0]["options"])
    metrics["is_deduplicated"] = is_named_deduplicated or all(lane["deduplicated"] for lane in lanes)
    return metrics


def _sum_histograms(histograms: Sequence[Mapping[str, int]]) -> Histogram:
    return {name: sum(histogram[name] for histogram in histograms) for name in histograms[0]}


def _sum_mbias(lane_counts: Sequence[MbiasCounts]) -> MbiasCounts:
    """Lanes may differ in their number of cycles."""
    arrays = [np.array(counts) for counts in lane_counts]
    total = np.zeros_like(max(arrays, key=lambda array: array.shape[2]))
    for array in arrays:
        total[:, :, : array.shape[2]] += array
    return cast(MbiasCounts, total.tolist())
