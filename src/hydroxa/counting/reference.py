"""The index of the reference's cytosines that are counted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self, TypedDict

import numpy as np
import pysam
from numpy.typing import NDArray

from hydroxa.core.arrays import BoolArray, ByteArray, IntArray
from hydroxa.core.coordinates import MAX_POSITION, Interval, KeyRanges, Keys, get_starts, to_keys
from hydroxa.core.errors import InputError, format_truncated_list, suggest_value
from hydroxa.core.tables import iter_row_blocks
from hydroxa.counting.lookup import BUCKET_BITS, CytosineLookup, fill_lookup, find_sites, mark_c_or_g
from hydroxa.io.files import require_file, write_atomically
from hydroxa.io.parquet import ParquetFormat
from hydroxa.runtime.installation import PathLike
from hydroxa.runtime.jit import compile_entry_point

# A site's flags have its context in the low two bits.
CG, CHG, CHH, UNKNOWN_CONTEXT = range(4)
CONTEXT_MASK = 0b0011
MINUS_STRAND_FLAG = 0b0100
CONTROL_FLAG = 0b1000

MAX_SITE_COUNT = 2**31 - 1
ROW_GROUP_SIZE = 1 << 22
BITMAP_BYTES_PER_BUCKET = (1 << BUCKET_BITS) // 8
SCAN_BLOCK_LENGTH = 1 << 18  # in bases; fits in the CPU cache
FLANK_LENGTH = 2  # a cytosine's context depends on this many neighbors
LOWER_C, LOWER_G = b"cg"
LOWER_CASE_BIT = 0x20


class CytosineIndexMetadata(TypedDict):
    fasta_by_contig: dict[str, str]
    lengths: list[int]
    contig_first_sites: list[int]


CYTOSINE_INDEX_FORMAT = ParquetFormat[CytosineIndexMetadata]("cytosine index", version=1)


@dataclass(frozen=True)
class CytosineIndex:
    """The sites to count: the cytosines of CpGs, and all those of control regions. `gc_bitmap` locates the rest."""

    fasta_by_contig: dict[str, str]  # in the order of the contigs
    lengths: list[int]
    contig_first_sites: IntArray  # each contig's first site, and then the number of sites
    site_positions: NDArray[np.int32]
    site_flags: ByteArray  # each site's context, MINUS_STRAND_FLAG and CONTROL_FLAG
    gc_bitmap: ByteArray  # read-only; see CytosineLookup

    @property
    def contigs(self) -> list[str]:
        return list(self.fasta_by_contig)

    @cached_property
    def lookup(self) -> CytosineLookup:
        contig_lengths = np.array(self.lengths, np.int64)
        contig_first_buckets = np.concatenate([[0], np.cumsum((contig_lengths >> BUCKET_BITS) + 1)])
        lookup = CytosineLookup(
            site_positions=self.site_positions,
            site_flags=self.site_flags,
            contig_first_sites=self.contig_first_sites,
            contig_lengths=contig_lengths,
            contig_has_controls=np.zeros(len(contig_lengths), bool),
            contig_first_buckets=contig_first_buckets,
            bucket_first_sites=np.empty(contig_first_buckets[-1], np.int32),
            gc_bitmap=self.gc_bitmap,
        )
        fill_lookup(lookup, CONTROL_FLAG)
        return lookup

    def get_keys(self, sites: IntArray) -> Keys:
        contig_indices = np.searchsorted(self.contig_first_sites, sites, side="right") - 1
        return to_keys(contig_indices, self.site_positions[sites])

    def find_sites(self, keys: Keys) -> NDArray[np.int64]:
        """The site at each key, or NOT_FOUND (-1)."""
        sites = np.empty(len(keys), np.int64)
        find_sites(self.lookup, keys, sites)
        return sites

    def is_c_or_g(self, keys: Keys) -> BoolArray:
        result = np.empty(len(keys), bool)
        mark_c_or_g(self.lookup, keys, result)
        return result

    def clear_bitmap_regions(self, regions: Sequence[Interval]) -> Self:
        """A copy whose `gc_bitmap` is cleared in `regions`."""
        bitmap = self.gc_bitmap.copy()
        for contig, name in enumerate(self.contigs):
            for chrom, start, end in regions:
                if chrom == name:
                    first_bit = int(self.lookup.contig_first_buckets[contig]) << BUCKET_BITS
                    bits = first_bit + np.arange(start, min(end, self.lengths[contig]))
                    np.bitwise_and.at(bitmap, bits >> 3, ~(1 << (bits & 7)).astype(np.uint8))
        bitmap.flags.writeable = False
        return replace(self, gc_bitmap=bitmap)

    def save(self, path: PathLike) -> None:
        """Writes the bitmap to a sibling file first, so that it exists whenever `path` does."""
        with write_atomically(_get_bitmap_path(path)) as temporary_path:
            self.gc_bitmap.tofile(temporary_path)
        metadata = CytosineIndexMetadata(
            fasta_by_contig=self.fasta_by_contig,
            lengths=self.lengths,
            contig_first_sites=self.contig_first_sites.tolist(),
        )
        row_groups = iter_row_blocks({"start": self.site_positions, "flags": self.site_flags}, ROW_GROUP_SIZE)
        CYTOSINE_INDEX_FORMAT.write(path, row_groups, metadata)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        reader = CYTOSINE_INDEX_FORMAT.open(path)
        site_positions = np.empty(reader.row_count, np.int32)
        site_flags = np.empty(reader.row_count, np.uint8)
        start_row = 0
        for row_group in reader.iter_blocks():
            stop_row = start_row + len(row_group["start"])
            site_positions[start_row:stop_row] = row_group["start"]
            site_flags[start_row:stop_row] = row_group["flags"]
            start_row = stop_row
        return cls(
            fasta_by_contig=reader.metadata["fasta_by_contig"],
            lengths=reader.metadata["lengths"],
            contig_first_sites=np.array(reader.metadata["contig_first_sites"]),
            site_positions=site_positions,
            site_flags=site_flags,
            gc_bitmap=np.asarray(np.memmap(_get_bitmap_path(path), np.uint8, "r")),
        )


def _get_bitmap_path(index_path: PathLike) -> Path:
    return Path(index_path).with_suffix(".bitmap")


def read_fasta(path: PathLike) -> Iterator[tuple[str, str]]:
    """Each contig's name and sequence. Needs no FASTA index, and writes none."""
    require_file(path)
    try:
        with pysam.FastxFile(str(path), persist=False) as fasta:
            for record in fasta:
                yield str(record.name), record.sequence or ""
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: not a FASTA file, or damaged ({error}).") from None


def read_contig_lengths(path: PathLike) -> dict[str, int]:
    return {name: len(sequence) for name, sequence in read_fasta(path)}


def index_reference(
    reference: PathLike | None, controls: Sequence[Interval] = (), control_reference: PathLike | None = None
) -> CytosineIndex:
    """Contigs that are only in `control_reference` follow the others, with only their control cytosines."""
    builder = _IndexBuilder(controls)
    if reference:
        for name, sequence in _read_valid_contigs(reference):
            builder.add_contig(name, sequence, fasta=reference, includes_all_cpgs=True)
    if control_reference:
        for name, sequence in _read_valid_contigs(control_reference):
            if name not in builder.lengths:
                builder.add_contig(name, sequence, fasta=control_reference, includes_all_cpgs=False)
            elif len(sequence) != builder.lengths[name]:
                raise InputError(
                    f"{control_reference}: '{name}' has {len(sequence):,} bases, "
                    f"but {builder.lengths[name]:,} in {reference}."
                )
    if builder.site_count > MAX_SITE_COUNT:
        raise InputError(f"{reference}: has over {MAX_SITE_COUNT // 2:,} CpGs, the maximum that can be counted.")
    if reference:
        require_control_contigs(reference, controls, list(builder.lengths))
    return builder.build()


def require_control_contigs(reference: PathLike, controls: Sequence[Interval], contigs: Sequence[str]) -> None:
    if missing := sorted({chrom for chrom, _, _ in controls} - set(contigs)):
        raise InputError(
            f"{reference}: has no control contig {format_truncated_list(missing)}. {suggest_value(missing[0], contigs)}"
        )


def _read_valid_contigs(path: PathLike) -> Iterator[tuple[str, str]]:
    """As `read_fasta`, but raises InputError for a repeated name, an oversized contig or a file with no contigs."""
    names = set()
    for name, sequence in read_fasta(path):
        if name in names:
            raise InputError(f"{path}: two contigs are named '{name}'.")
        if len(sequence) > MAX_POSITION:
            raise InputError(f"{path}: '{name}' has over {MAX_POSITION:,} bases, the maximum that BAM allows.")
        names.add(name)
        yield name, sequence
    if not names:
        raise InputError(f"{path}: not a FASTA file.")


class _IndexBuilder:
    """Accumulates a CytosineIndex, one contig at a time."""

    def __init__(self, controls: Sequence[Interval]) -> None:
        self.lengths: dict[str, int] = {}
        self.site_count = 0
        self._controls = controls
        self._fasta_by_contig: dict[str, str] = {}
        self._contig_first_sites: list[int] = []
        self._position_blocks: list[NDArray[np.int32]] = [np.empty(0, np.int32)]
        self._flag_blocks: list[ByteArray] = [np.empty(0, np.uint8)]
        self._gc_bitmap = bytearray()

    def add_contig(self, name: str, sequence: str, *, fasta: PathLike, includes_all_cpgs: bool) -> None:
        self.lengths[name] = len(sequence)
        self._fasta_by_contig[name] = str(fasta)
        self._contig_first_sites.append(self.site_count)
        bucket_count = (len(sequence) >> BUCKET_BITS) + 1
        bitmap_end = len(self._gc_bitmap) + bucket_count * BITMAP_BYTES_PER_BUCKET
        controls = KeyRanges.from_intervals(self._controls, [name])
        for block in _scan_sequence(sequence, controls, includes_all_cpgs=includes_all_cpgs):
            self.site_count += len(block.site_positions)
            self._position_blocks.append(block.site_positions)
            self._flag_blocks.append(block.site_flags)
            self._gc_bitmap += block.gc_bitmap.data
        self._gc_bitmap += bytes(bitmap_end - len(self._gc_bitmap))

    def build(self) -> CytosineIndex:
        return CytosineIndex(
            fasta_by_contig=self._fasta_by_contig,
            lengths=list(self.lengths.values()),
            contig_first_sites=np.array([*self._contig_first_sites, self.site_count]),
            site_positions=np.concatenate(self._position_blocks),
            site_flags=np.concatenate(self._flag_blocks),
            gc_bitmap=np.frombuffer(memoryview(self._gc_bitmap).toreadonly(), np.uint8),
        )


class _ScannedBlock(NamedTuple):
    site_positions: NDArray[np.int32]
    site_flags: ByteArray
    gc_bitmap: ByteArray


def _scan_sequence(sequence: str, controls: KeyRanges, *, includes_all_cpgs: bool) -> Iterator[_ScannedBlock]:
    """The sites and the bitmap of each block of SCAN_BLOCK_LENGTH bases."""
    control_ranges = list(zip(get_starts(controls.low).tolist(), get_starts(controls.high).tolist(), strict=True))
    for start in range(0, len(sequence), SCAN_BLOCK_LENGTH):
        stop = min(start + SCAN_BLOCK_LENGTH, len(sequence))
        flanked_bases = _encode_with_flanks(sequence, start, stop)
        bases = flanked_bases[FLANK_LENGTH:-FLANK_LENGTH]
        is_gc = (bases == LOWER_C) | (bases == LOWER_G)
        if includes_all_cpgs:
            # Element i is for the dinucleotide that ends at bases[i], so there is one more than there are bases.
            is_cpg = (flanked_bases[1:-2] == LOWER_C) & (flanked_bases[2:-1] == LOWER_G)
            is_site = is_cpg[:-1] | is_cpg[1:]
        else:
            is_site = np.zeros(len(bases), bool)
        is_control = np.zeros(len(bases), bool)
        for control_start, control_stop in control_ranges:
            overlap = slice(max(control_start - start, 0), max(control_stop - start, 0))
            is_control[overlap] = True
            is_site[overlap] = is_gc[overlap]
        site_offsets = np.flatnonzero(is_site)
        site_flags = np.empty(len(site_offsets), np.uint8)
        _classify_sites(flanked_bases, is_control, site_offsets, site_flags)
        yield _ScannedBlock(site_offsets.astype(np.int32) + start, site_flags, np.packbits(is_gc, bitorder="little"))


def _encode_with_flanks(sequence: str, start: int, stop: int) -> ByteArray:
    """sequence[start:stop] in lower case, with FLANK_LENGTH more bases at each end. Those outside the contig are n."""
    left_flank = sequence[max(start - FLANK_LENGTH, 0) : start].rjust(FLANK_LENGTH, "N")
    text = left_flank + sequence[start : stop + FLANK_LENGTH].ljust(stop - start + FLANK_LENGTH, "N")
    return np.frombuffer(text.encode("ascii", "replace"), np.uint8) | np.uint8(LOWER_CASE_BIT)


@compile_entry_point
def _classify_sites(
    flanked_bases: ByteArray, is_control: BoolArray, site_offsets: IntArray, site_flags: ByteArray
) -> None:
    """Fills in the flags of the C or G at each offset into the block.

    The context is CG if the next base on the site's strand is G, CHG if the one after that is, and otherwise CHH.
    """
    for site in range(len(site_offsets)):
        index = site_offsets[site] + FLANK_LENGTH
        is_minus_strand = flanked_bases[index] == LOWER_G
        step = -1 if is_minus_strand else 1
        guanine = LOWER_C if is_minus_strand else LOWER_G  # as the plus strand shows it
        if flanked_bases[index + step] == guanine:
            flags = CG
        elif flanked_bases[index + 2 * step] == guanine:
            flags = CHG
        else:
            flags = CHH
        if is_minus_strand:
            flags |= MINUS_STRAND_FLAG
        if is_control[site_offsets[site]]:
            flags |= CONTROL_FLAG
        site_flags[site] = flags
