"""Simulated sequences, and read pairs as BAM records with Bismark's tags."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

A, C, G, T = b"ACGT"
BAM_BASE_CODES = np.zeros(256, np.uint8)
BAM_BASE_CODES[[A, C, G, T]] = 1, 2, 4, 8
QUALITIES = np.repeat(np.array([37, 25, 11, 2], np.uint8), [230, 17, 8, 1])  # binned, as NovaSeq's are
ERROR_RATE = 0.001
LOW_MAPQ_FRACTION = 0.03
DUPLICATE_FRACTION = 0.02
MAX_FRAGMENT_READ_LENGTHS = 4
PAIR_BATCH_SIZE = 50_000
NAME_SIZE = 32

FIRST_MATE_FLAG = 0x40
DUPLICATE_FLAG = 0x400
TOP_STRAND_FLAGS = (99, 147)  # of the left and the right mate
BOTTOM_STRAND_FLAGS = (163, 83)


class _Pairs(NamedTuple):
    """Arrays are pairs x mates x cycles, or a prefix of that, with the left mate first."""

    is_bottom_strand: NDArray[np.bool_]  # pairs x 1
    fragment_lengths: NDArray[np.int64]
    starts: NDArray[np.int64]
    bases: NDArray[np.uint8]
    calls: NDArray[np.uint8]  # the XM tag


def simulate_sequence(length: int, cpg_starts: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.uint8]:
    """Bases as ASCII codes, with a CpG at each of `cpg_starts` and nowhere else."""
    bases = np.frombuffer(b"AAACCGGTTT", np.uint8)[rng.integers(10, size=length, dtype=np.uint8)]
    bases[:-1][(bases[:-1] == C) & (bases[1:] == G)] = T
    bases[cpg_starts] = C
    bases[cpg_starts + 1] = G
    return bases


def simulate_pairs(
    contig_index: int,
    bases: NDArray[np.uint8],
    c_probabilities: NDArray[np.float64],
    *,
    pair_count: int,
    read_length: int,
    rng: np.random.Generator,
) -> Iterator[NDArray[np.void]]:
    """Batches of the records of a directional library, with mates adjacent. About half of the pairs overlap.

    `c_probabilities` is the probability, at each C and G, that a read of that cytosine's strand shows it unconverted.
    """
    max_length = min(MAX_FRAGMENT_READ_LENGTHS * read_length, len(bases))
    lengths = np.clip(rng.normal(2 * read_length, read_length / 2, pair_count), read_length, max_length).astype(
        np.int64
    )
    starts = (rng.random(pair_count) * (len(bases) - lengths + 1)).astype(np.int64)
    for first in range(0, pair_count, PAIR_BATCH_SIZE):
        rows = slice(first, first + PAIR_BATCH_SIZE)
        pairs = _sequence_fragments(
            bases, c_probabilities, starts=starts[rows], lengths=lengths[rows], read_length=read_length, rng=rng
        )
        yield _encode_records(pairs, contig_index=contig_index, first_pair_index=first, rng=rng)


def _sequence_fragments(
    reference: NDArray[np.uint8],
    c_probabilities: NDArray[np.float64],
    *,
    starts: NDArray[np.int64],
    lengths: NDArray[np.int64],
    read_length: int,
    rng: np.random.Generator,
) -> _Pairs:
    is_bottom_strand = rng.random((len(starts), 1)) < 0.5
    mate_starts = np.stack([starts, starts + lengths - read_length], axis=1)
    positions = mate_starts[..., None] + np.arange(read_length)
    bases = reference[positions]
    is_cytosine = bases == np.where(is_bottom_strand, G, C)[..., None]
    # Mates are one molecule, so where they overlap they share the random draw.
    fragment_draws = rng.random((len(starts), MAX_FRAGMENT_READ_LENGTHS * read_length), np.float32)
    draws = np.take_along_axis(fragment_draws[:, None], positions - starts[:, None, None], axis=2)
    is_converted = is_cytosine & (draws >= c_probabilities[positions])
    bases = np.where(is_converted, np.where(is_bottom_strand, np.uint8(A), np.uint8(T))[..., None], bases)
    error_indices = rng.integers(bases.size, size=rng.poisson(ERROR_RATE * bases.size))
    bases.ravel()[error_indices] = rng.choice([A, C, G, T], len(error_indices))
    no_call, unconverted_call, converted_call = np.frombuffer(b".Zh", np.uint8)
    calls = np.where(is_converted, converted_call, np.where(is_cytosine, unconverted_call, no_call))
    return _Pairs(is_bottom_strand, lengths, mate_starts, bases, calls)


def _make_record_type(read_length: int) -> np.dtype[np.void]:
    """A BAM record with one CIGAR operation and the tags XM, XR and XG. Field names are the SAM specification's."""
    return np.dtype(
        [
            *(("block_size", "i4"), ("refID", "i4"), ("pos", "i4"), ("l_read_name", "u1"), ("mapq", "u1")),
            *(("bin", "u2"), ("n_cigar_op", "u2"), ("flag", "u2"), ("l_seq", "i4")),
            *(
                ("next_refID", "i4"),
                ("next_pos", "i4"),
                ("tlen", "i4"),
                ("read_name", f"S{NAME_SIZE}"),
                ("cigar", "u4"),
            ),
            *(("seq", f"{read_length // 2}u1"), ("qual", f"{read_length}u1")),
            *(("xm_header", "S3"), ("xm", f"{read_length}u1"), ("xm_terminator", "u1"), ("xr", "S6"), ("xg", "S6")),
        ]
    )


def _encode_records(
    pairs: _Pairs, *, contig_index: int, first_pair_index: int, rng: np.random.Generator
) -> NDArray[np.void]:
    pair_count, _, read_length = pairs.bases.shape
    records = np.zeros(pairs.starts.shape, _make_record_type(read_length))
    records["block_size"] = records.itemsize - 4
    records["refID"] = contig_index
    records["next_refID"] = contig_index
    records["pos"] = pairs.starts
    records["next_pos"] = pairs.starts[:, ::-1]
    records["tlen"] = pairs.fragment_lengths[:, None] * (1, -1)
    records["mapq"] = np.where(rng.random((pair_count, 1)) < LOW_MAPQ_FRACTION, 3, 42)
    duplicate_flags = np.where(rng.random((pair_count, 1)) < DUPLICATE_FRACTION, DUPLICATE_FLAG, 0)
    records["flag"] = np.where(pairs.is_bottom_strand, BOTTOM_STRAND_FLAGS, TOP_STRAND_FLAGS) | duplicate_flags
    serial_numbers = np.strings.zfill((first_pair_index + np.arange(pair_count)).astype("S"), 10)
    records["l_read_name"] = NAME_SIZE
    records["read_name"] = np.strings.add(b"SIM:1:HYDROXA:%06d:" % contig_index, serial_numbers)[:, None]
    records["n_cigar_op"] = 1
    records["cigar"] = read_length << 4  # a match
    records["l_seq"] = read_length
    records["seq"] = BAM_BASE_CODES[pairs.bases[..., ::2]] << 4 | BAM_BASE_CODES[pairs.bases[..., 1::2]]
    records["qual"] = QUALITIES[rng.integers(len(QUALITIES), size=pairs.bases.shape, dtype=np.uint8)]
    records["xm_header"] = b"XMZ"
    records["xm"] = pairs.calls
    records["xr"] = np.where(records["flag"] & FIRST_MATE_FLAG, b"XRZCT", b"XRZGA")
    records["xg"] = np.where(pairs.is_bottom_strand, b"XGZGA", b"XGZCT")
    return records.ravel()
