"""Counts one alignment file in one pass."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from io import RawIOBase
from typing import TYPE_CHECKING, cast

import numpy as np

from hydroxa.core.arrays import IntArray
from hydroxa.core.errors import InputError
from hydroxa.counting.conversion import EVIDENCE_FIELDS
from hydroxa.counting.evidence import check_read_strands
from hydroxa.counting.fragments import FragmentCounter
from hydroxa.counting.headers import AlignmentHeader, check_contigs, read_header
from hydroxa.counting.metadata import AlignmentReport, EvidenceTallies, Histogram, MbiasCounts
from hydroxa.counting.observations import SiteCounts
from hydroxa.counting.read_filters import BASE_STATUSES, COUNTED, RECORD_STATUSES, make_read_filters
from hydroxa.counting.record_stream import count_stream
from hydroxa.counting.reference import CytosineIndex
from hydroxa.counting.tallies import LIBRARY_STRANDS, Tallies, make_tallies
from hydroxa.counting.transcode import transcode_to_bam
from hydroxa.io.bgzf import CorruptStreamError, inflate_blocks
from hydroxa.io.files import HashingReader
from hydroxa.runtime.progress import report_progress

if TYPE_CHECKING:
    from hydroxa.project.libraries import Source

EARLY_CHECK_READ_COUNT = 1 << 14
MAX_EARLY_WRONG_STRAND_FRACTION = 0.25  # lenient, because the first reads of a sorted file may all be in one repeat


def count_alignments(
    source: Source, *, cytosines: CytosineIndex, counts: SiteCounts, thread_count: int = 1
) -> AlignmentReport:
    """Adds the file's reads to `counts`. Returns its checksum and QC tallies."""
    path = source["path"]
    header = read_header(path)
    fasta_names = " or ".join(dict.fromkeys(cytosines.fasta_by_contig.values()))
    check_contigs(
        path,
        header_lengths=header.contigs,
        reference_path=fasta_names,
        reference_lengths=dict(zip(cytosines.contigs, cytosines.lengths, strict=True)),
    )
    index_by_contig = {name: index for index, name in enumerate(cytosines.contigs)}
    if exempt_regions := source["options"].get("conversion_exempt_regions"):
        cytosines = cytosines.clear_bitmap_regions([(chrom, start, end) for chrom, start, end in exempt_regions])
    tallies = make_tallies()
    fragment_counter = FragmentCounter(counts)

    with HashingReader(path) as file, report_progress(f"counting {path}", file.size) as update_progress:

        def monitor_blocks(blocks: Iterable[bytearray]) -> Iterator[bytearray]:
            """Reports progress, and checks the strands early, so that a large file fails before it is fully read."""
            has_checked_strands = False
            for block in blocks:
                if not has_checked_strands and tallies.records[COUNTED] >= EARLY_CHECK_READ_COUNT:
                    check_read_strands(path, _get_evidence(tallies), MAX_EARLY_WRONG_STRAND_FRACTION)
                    has_checked_strands = True
                update_progress(file.bytes_read)
                yield block

        try:
            with _open_as_bam(file, header=header, cytosines=cytosines, threads=thread_count) as stream:
                count_stream(
                    monitor_blocks(inflate_blocks(stream, thread_count=thread_count if header.format == "bam" else 1)),
                    contig_indices=np.array([index_by_contig[name] for name in header.contigs], np.int64),
                    lookup=cytosines.lookup,
                    filters=make_read_filters(source),
                    fragment_counter=fragment_counter,
                    tallies=tallies,
                )
        except CorruptStreamError as error:
            raise InputError(f"{path}: truncated or corrupt: {error}.") from None

    report = AlignmentReport(
        sha256=file.get_sha256(),
        deduplicated=header.is_deduplicated,
        records=_make_histogram(RECORD_STATUSES, tallies.records),
        bases=_make_histogram(BASE_STATUSES, tallies.bases),
        strands=_make_histogram(LIBRARY_STRANDS, tallies.strands),
        evidence=_get_evidence(tallies),
        sketch=tallies.sketch.tolist(),
        unpaired_mates=fragment_counter.unpaired_count,
        mbias=_trim_mbias(tallies.mbias),
    )
    check_read_strands(path, report["evidence"])
    if not source["controls_only"]:
        _require_any_counted(path, "records", report["records"])
        if tallies.bases.any():
            _require_any_counted(path, "bases at CpGs", report["bases"])
    return report


def _open_as_bam(
    file: RawIOBase, *, header: AlignmentHeader, cytosines: CytosineIndex, threads: int
) -> AbstractContextManager[RawIOBase]:
    if header.format == "bam":
        return nullcontext(file)
    if header.format == "cram":
        fastas = list(dict.fromkeys(cytosines.fasta_by_contig[name] for name in header.contigs))
        return transcode_to_bam(file, fastas, threads)
    return transcode_to_bam(file, [], threads)


def _make_histogram(categories: Sequence[str], tally: IntArray) -> Histogram:
    return dict(zip(categories, tally.tolist(), strict=True))


def _get_evidence(tallies: Tallies) -> EvidenceTallies:
    return cast(EvidenceTallies, _make_histogram(EVIDENCE_FIELDS, tallies.evidence))


def _trim_mbias(mbias: IntArray) -> MbiasCounts:
    """Drops the cycles after the last that has a call, but keeps the first."""
    _, _, cycles, _ = np.nonzero(mbias)
    return cast(MbiasCounts, mbias[:, :, : max(cycles, default=0) + 1].tolist())


def _require_any_counted(path: str, item_name: str, counts_by_status: Histogram) -> None:
    if not any(counts_by_status.values()):
        raise InputError(f"{path}: has no {item_name}.")
    if not counts_by_status["counted"]:
        removals = ", ".join(f"{status} removed {count:,}" for status, count in counts_by_status.items() if count)
        raise InputError(f"{path}: none of its {item_name} passed the filters: {removals}.")
