"""Maps the intervals of users' BED and VCF files to the genome's keys.

`contigs` and `lengths` are the genome's throughout; `lengths` is None without a reference.
"""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from hydroxa.core.coordinates import (
    KeyRanges,
    Keys,
    get_contig_indices,
    get_starts,
    is_contig_name,
    normalize_contig_name,
    to_keys,
)
from hydroxa.core.errors import InputError, format_truncated_list
from hydroxa.counting.interval_files import is_vcf, open_interval_file, parse_position, read_vcf
from hydroxa.io.parquet import ParquetFormat
from hydroxa.runtime.installation import PathLike

MAX_INTERVAL_CELL_COUNT = 40_000_000  # intervals x libraries
MAX_QUOTED_LINE_LENGTH = 80


class BedRecord(NamedTuple):
    chrom: str
    start: int
    end: int
    name: str


class Intervals(NamedTuple):
    """Half-open key ranges in the file's order, without those on contigs that the genome lacks."""

    low: Keys
    high: Keys
    names: list[str]


class MaskMetadata(TypedDict):
    path: str  # of the BED or VCF file
    record_counts: dict[str, int]  # by contig, in the order that the mask's keys refer to
    header_lengths: dict[str, int]  # by contig, from a VCF's header


MASK_FORMAT = ParquetFormat[MaskMetadata]("mask", version=1)


def read_bed(path: str) -> list[BedRecord]:
    """Columns are separated by tabs, or by spaces in a line that has no tab."""
    records: list[BedRecord] = []
    with open_interval_file(path) as stream:
        try:
            for line_number, line in enumerate(io.TextIOWrapper(stream, "utf-8-sig"), 1):
                delimiter = "\t" if "\t" in line else None
                cells = [cell.strip().removeprefix('"').removesuffix('"') for cell in line.split(delimiter)]
                if not any(cells) or cells[0].startswith("#") or cells[0].partition(" ")[0] in ("track", "browser"):
                    continue
                if record := _parse_bed_record(cells):
                    records.append(record)
                    continue
                is_header = not records and ("start" in line.lower() or cells[1:3] == ["V2", "V3"])
                if not is_header:
                    raise InputError(
                        f"{path}, line {line_number}: expected chrom, start and end, with start before end, but found "
                        f"'{' '.join(cells[:3])[:MAX_QUOTED_LINE_LENGTH]}'. Correct or delete the line. "
                        "From R, write no row names."
                    )
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"{path}: damaged, or not BED text ({error}).") from None
    return records


def _parse_bed_record(cells: Sequence[str]) -> BedRecord | None:
    if len(cells) < 3:
        return None
    start = parse_position(cells[1])
    end = parse_position(cells[2])
    if start is None or end is None or start > end or not is_contig_name(cells[0]):
        return None
    name = cells[3] if len(cells) > 3 else ""
    return BedRecord(cells[0], start, end, name or ".")


def _require_matching_contigs(
    path: str, *, record_counts: Mapping[str, int], contigs: Sequence[str], lengths: Sequence[int] | None
) -> None:
    """Raises InputError if the file has other contig names than the genome. `record_counts` is keyed by the file's."""
    length_by_contig = dict(zip(contigs, lengths or [1] * len(contigs), strict=True))
    file_only = [name for name in record_counts if name not in length_by_contig]
    if not file_only:
        return
    genome_only = [name for name in contigs if name not in record_counts]
    genome_name_by_normalized = {normalize_contig_name(name): name for name in genome_only}
    genome_name_by_alias = {
        name: genome_name_by_normalized[normalized]
        for name in file_only
        if (normalized := normalize_contig_name(name)) in genome_name_by_normalized
    }
    # A genome-wide file is valid for a small genome, and a small file for a large one.
    # It is an error only if over half of both the genome and the file are unmatched.
    is_genome_unmatched = 2 * sum(length_by_contig[name] for name in genome_only) > sum(length_by_contig.values())
    is_file_unmatched = 2 * sum(record_counts[name] for name in file_only) > sum(record_counts.values())
    if genome_name_by_alias or (is_genome_unmatched and is_file_unmatched):
        file_names = format_truncated_list(genome_name_by_alias.keys() or file_only, 4)
        genome_names = format_truncated_list(genome_name_by_alias.values() or genome_only, 4)
        raise InputError(
            f"{path}: names {file_names}, but the genome has {genome_names}. Rename its contigs as in the genome."
        )


def _require_within_contigs(path: str, low: Keys, lengths: Sequence[int] | None) -> None:
    if not lengths or len(low) == 0:
        return
    is_beyond_end = get_starts(low) >= np.array(lengths)[get_contig_indices(low)]
    if np.mean(is_beyond_end) > 0.5:
        raise InputError(f"{path}: most of its intervals lie beyond their contigs' ends. Is it from another assembly?")


def check_interval_count(path: str, interval_count: int, library_count: int) -> None:
    if interval_count * library_count > MAX_INTERVAL_CELL_COUNT:
        limit = MAX_INTERVAL_CELL_COUNT // library_count
        raise InputError(f"{path}: has {interval_count:,} intervals; {library_count} libraries allow {limit:,}.")


def read_intervals(path: str, contigs: Sequence[str], lengths: Sequence[int] | None = None) -> Intervals:
    return map_intervals(path, read_bed(path), contigs=contigs, lengths=lengths)


def map_intervals(
    path: str, records: Sequence[BedRecord], *, contigs: Sequence[str], lengths: Sequence[int] | None
) -> Intervals:
    """Converts the result of `read_bed(path)` to keys. Raises InputError if it does not match the genome."""
    _require_matching_contigs(
        path, record_counts=Counter(row.chrom for row in records), contigs=contigs, lengths=lengths
    )
    index_by_contig = {name: index for index, name in enumerate(contigs)}
    records = [row for row in records if row.chrom in index_by_contig]
    contig_indices = np.array([index_by_contig[row.chrom] for row in records], np.int64)
    low = to_keys(contig_indices, [row.start for row in records])
    high = to_keys(contig_indices, [row.end for row in records])
    _require_within_contigs(path, low, lengths)
    return Intervals(low, high, [row.name for row in records])


def read_mask(path: str) -> tuple[KeyRanges, MaskMetadata]:
    """The union of a BED or VCF file's intervals, with keys that refer to the file's contigs."""
    if is_vcf(path):
        contigs, low, high, header_lengths = read_vcf(path)
    else:
        records = read_bed(path)
        contigs = list(dict.fromkeys(record.chrom for record in records))
        low, high, _ = map_intervals(path, records, contigs=contigs, lengths=None)
        header_lengths = {}
    record_counts = np.bincount(get_contig_indices(low), minlength=len(contigs)).tolist()
    metadata = MaskMetadata(
        path=path, record_counts=dict(zip(contigs, record_counts, strict=True)), header_lengths=header_lengths
    )
    return KeyRanges.from_bounds(low, high), metadata


def map_mask(
    ranges: KeyRanges, metadata: MaskMetadata, *, contigs: Sequence[str], lengths: Sequence[int] | None
) -> KeyRanges:
    """Converts the result of `read_mask` to the genome's keys. Raises InputError if it does not match the genome."""
    path = metadata["path"]
    record_counts = metadata["record_counts"]
    _require_matching_contigs(path, record_counts=record_counts, contigs=contigs, lengths=lengths)
    for name, length in zip(contigs, lengths or (), strict=False):
        header_length = metadata["header_lengths"].get(name, length)
        if name in record_counts and header_length != length:
            raise InputError(
                f"{path}: is from another assembly: its header gives {name} {header_length:,} bases, "
                f"and the reference {length:,}."
            )
    index_by_contig = {name: index for index, name in enumerate(contigs)}
    file_contig_indices = get_contig_indices(ranges.low)
    is_in_genome = np.array([name in index_by_contig for name in record_counts], bool)[file_contig_indices]
    contig_indices = np.array([index_by_contig.get(name, 0) for name in record_counts], np.int64)[file_contig_indices]
    low = to_keys(contig_indices, get_starts(ranges.low))[is_in_genome]
    sizes = (ranges.high - ranges.low)[is_in_genome]
    _require_within_contigs(path, low, lengths)
    return KeyRanges.from_bounds(low, low + sizes)


def prepare_mask(path: str, output: PathLike) -> None:
    """Converts a BED or VCF file to Parquet, so that it is parsed once for all the jobs that apply it."""
    spans, metadata = read_mask(path)
    MASK_FORMAT.write(output, [{"key": spans.low, "size": spans.high - spans.low}], metadata)


def load_mask(prepared_path: PathLike, contigs: Sequence[str], lengths: Sequence[int] | None) -> KeyRanges:
    """Reads the output of `prepare_mask`, as the genome's keys."""
    reader = MASK_FORMAT.open(prepared_path)
    columns = reader.read()
    spans = KeyRanges(columns["key"], columns["key"] + columns["size"])
    return map_mask(spans, reader.metadata, contigs=contigs, lengths=lengths)
