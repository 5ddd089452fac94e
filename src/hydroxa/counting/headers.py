"""Reads the header of an alignment file, and checks it against the reference."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pysam

from hydroxa.core.errors import InputError, format_truncated_list
from hydroxa.io.files import require_file
from hydroxa.project.formats import DEDUPLICATION_PATTERN
from hydroxa.runtime.installation import PathLike

# The container that ends a CRAM 3 file (CRAM specification, section 9).
CRAM_END_OF_FILE = bytes.fromhex("0f000000ffffffff0fe0454f4600000000010005bdd94f0001000606010001000100ee63014b")


class AlignmentHeader(NamedTuple):
    format: str  # detected from the content, not from the file name
    contigs: dict[str, int]  # lengths by name
    is_deduplicated: bool  # according to the @PG lines


def read_header(path: PathLike) -> AlignmentHeader:
    """Raises InputError if the header is invalid or has no contigs, or if the end-of-file marker is missing."""
    require_file(path)
    previous_verbosity = pysam.set_verbosity(0)
    try:
        with pysam.AlignmentFile(str(path), check_sq=False) as file:
            file_format = file.format.lower()
            major_version = file.version[0]
            contigs = dict(zip(file.references, file.lengths, strict=True))
            program_lines = "".join(re.findall("^@PG.*", str(file.header), re.MULTILINE))
    except (OSError, ValueError, NotImplementedError, IndexError) as error:
        raise InputError(f"{path}: truncated, corrupt, or not an alignment file ({error}).") from None
    finally:
        pysam.set_verbosity(previous_verbosity)
    if file_format == "cram" and major_version >= 3:
        _require_cram_end_of_file(path)
    if not contigs:
        raise InputError(f"{path}: its header names no contigs. Are the reads aligned?")
    return AlignmentHeader(file_format, contigs, is_deduplicated=bool(DEDUPLICATION_PATTERN.search(program_lines)))


def _require_cram_end_of_file(path: PathLike) -> None:
    with Path(path).open("rb") as file:
        file.seek(-len(CRAM_END_OF_FILE), os.SEEK_END)
        if file.read() != CRAM_END_OF_FILE:
            raise InputError(f"{path}: truncated or corrupt: it has no end-of-file marker.")


def check_contigs(
    path: PathLike, *, header_lengths: Mapping[str, int], reference_path: str, reference_lengths: Mapping[str, int]
) -> None:
    """Raises InputError unless each contig of the header is in the reference, with the same length."""
    if missing := [name for name in header_lengths if name not in reference_lengths]:
        raise InputError(
            f"{path} was not aligned to {reference_path}: the alignments have {format_truncated_list(missing, 4)}, "
            f"which the reference lacks. The reference has {format_truncated_list(reference_lengths, 4)}."
        )
    mismatches = [
        f"{name} has {length} bases in the alignments and {reference_lengths[name]} in the reference"
        for name, length in header_lengths.items()
        if length != reference_lengths[name]
    ]
    if mismatches:
        raise InputError(f"{path} was not aligned to {reference_path}: {format_truncated_list(mismatches, 3)}.")
