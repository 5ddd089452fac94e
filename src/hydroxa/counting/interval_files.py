"""Parses the reference intervals of VCF records, and the text conventions that VCF and BED files share."""

import io
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hydroxa.core.arrays import IntArray
from hydroxa.core.coordinates import MAX_POSITION, Keys, to_keys
from hydroxa.core.errors import InputError
from hydroxa.io.arrow import from_arrow
from hydroxa.io.files import require_file
from hydroxa.project.schema import parse_number

VCF_BLOCK_BYTES = 1 << 24
# The names that Arrow generates for these VCF columns.
CHROM_COLUMN = "f0"
POS_COLUMN = "f1"
REF_COLUMN = "f3"
ALT_COLUMN = "f4"
INFO_COLUMN = "f7"

REFERENCE_ALLELES = ("<NON_REF>", "<*>")  # as the only ALT, these mark a gVCF's non-variant sites
SPANNING_ALLELE_PATTERN = re.compile(r"<(DEL|DUP|INV|CNV|CN\d)")
BREAKEND_ALLELE_PATTERN = re.compile(r"[][]|<(BND|TRA)")
CONTIG_HEADER_PATTERN = re.compile(rb"##contig=<ID=([^,>]+),(?:.*,)?length=(\d+)")


class VcfIntervals(NamedTuple):
    """One half-open key range [low, high) for each variant record, whatever its filter status or genotypes."""

    contigs: list[str]  # those that the keys refer to, in order of first occurrence
    low: Keys
    high: Keys
    header_lengths: dict[str, int]  # from the ##contig lines


def open_interval_file(path: str) -> io.BufferedReader:
    require_file(path)
    return io.BufferedReader(pa.input_stream(path, compression="gzip" if path.lower().endswith("gz") else None))


def parse_position(text: str) -> int | None:
    """A non-negative integer, capped at MAX_POSITION; None if `text` is not one.

    R writes 100000 as 1e+05. In 1.000 or 1,000 the separator could group thousands, so those are rejected.
    """
    value = parse_number(text) if re.fullmatch(r"\d+(\.0)?|\d(\.\d+)?[eE]\+?\d+", text) else None
    return min(int(value), MAX_POSITION) if value is not None and value.is_integer() else None


def is_vcf(path: str) -> bool:
    return path.lower().removesuffix(".gz").removesuffix(".bgz").endswith(".vcf")


def read_vcf(path: str) -> VcfIntervals:
    index_by_contig: dict[str, int] = {}
    low_blocks = [np.empty(0, np.int64)]
    high_blocks = [np.empty(0, np.int64)]
    try:
        with open_interval_file(path) as stream:
            header_lengths = _read_header_lengths(stream)
            for batch in _iter_record_batches(stream):
                if batch[REF_COLUMN].null_count:
                    raise InputError(f"{path}: not VCF text: its records have no REF column.")
                chrom = batch[CHROM_COLUMN]
                contig_indices = np.array(
                    [index_by_contig.setdefault(name, len(index_by_contig)) for name in chrom.dictionary.to_pylist()]
                )
                starts = np.clip(from_arrow(batch[POS_COLUMN]) - 1, 0, MAX_POSITION)
                lengths = _compute_record_lengths(batch)
                is_variant = lengths > 0
                low = to_keys(contig_indices[from_arrow(chrom.indices)], starts)[is_variant]
                low_blocks.append(low)
                high_blocks.append(low + lengths[is_variant])
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path}: damaged, or not VCF text ({error}).") from None
    return VcfIntervals(list(index_by_contig), np.concatenate(low_blocks), np.concatenate(high_blocks), header_lengths)


def _read_header_lengths(stream: io.BufferedReader) -> dict[str, int]:
    """Consumes all header lines."""
    lengths = {}
    while stream.peek(1).startswith(b"#"):
        if match := CONTIG_HEADER_PATTERN.match(stream.readline()):
            lengths[match[1].decode(errors="replace")] = int(match[2])
    return lengths


def _iter_record_batches(stream: io.BufferedReader) -> Iterable[pa.RecordBatch]:
    """A column that the file lacks is null."""
    if not stream.peek(1):
        return
    types = {
        CHROM_COLUMN: pa.dictionary(pa.int32(), pa.string()),
        POS_COLUMN: pa.int64(),
        REF_COLUMN: pa.string(),
        ALT_COLUMN: pa.string(),
        INFO_COLUMN: pa.string(),
    }
    yield from pyarrow.csv.open_csv(
        stream,
        pyarrow.csv.ReadOptions(use_threads=False, block_size=VCF_BLOCK_BYTES, autogenerate_column_names=True),
        pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
        pyarrow.csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            include_missing_columns=True,
            null_values=[],
            check_utf8=False,
        ),
    )


def _compute_record_lengths(batch: pa.RecordBatch) -> IntArray:
    """The number of reference bases that each record affects; 0 for a non-variant record."""
    lengths = from_arrow(pc.utf8_length(batch[REF_COLUMN])).astype(np.int64)
    is_reference_call = pc.is_in(batch[ALT_COLUMN], pa.array(REFERENCE_ALLELES))
    lengths[from_arrow(pc.indices_nonzero(is_reference_call))] = 0
    structural_rows = pc.indices_nonzero(pc.match_substring_regex(batch[INFO_COLUMN], "(^|;)(END|SVLEN)="))
    for row, record in zip(structural_rows.to_pylist(), batch.take(structural_rows).to_pylist(), strict=True):
        lengths[row] = _compute_structural_length(
            position=record[POS_COLUMN], ref_length=int(lengths[row]), alt=record[ALT_COLUMN], info=record[INFO_COLUMN]
        )
    return lengths


def _compute_structural_length(*, position: int, ref_length: int, alt: str, info: str) -> int:
    """The number of reference bases that a record with END or SVLEN affects (VCF specification 4.4, section 3)."""
    fields = {key: value for key, _, value in (field.partition("=") for field in info.split(";"))}
    end = parse_position(fields.get("END", ""))
    if alt in REFERENCE_ALLELES or (end is not None and alt == "."):
        return 0  # a gVCF block of non-variant sites
    lengths = [ref_length]
    is_breakend = fields.get("SVTYPE") in ("BND", "TRA") or BREAKEND_ALLELE_PATTERN.search(alt)
    if end is not None and not is_breakend:  # a breakend's END may be on another contig
        lengths.append(end - position + 1)
    for allele, svlen in zip(alt.split(","), fields.get("SVLEN", "").split(","), strict=False):
        if SPANNING_ALLELE_PATTERN.match(allele) and (length := parse_position(svlen.lstrip("-"))) is not None:
            lengths.append(length + 1)  # POS is the base before the variant
    return max(lengths)
