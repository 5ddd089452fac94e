"""The fields of a BAM record (SAM specification, section 4.2), read from a byte buffer. Callers check bounds."""

from typing import NamedTuple

import numpy as np

from hydroxa.core.arrays import ByteArray
from hydroxa.runtime.jit import compile_inline

SIZE_FIELD_BYTES = 4  # a record starts with its size, which excludes this field

# Offsets of a record's fields from its start. The name is the first field of variable length.
CONTIG_OFFSET = 4
POSITION_OFFSET = 8
NAME_LENGTH_OFFSET = 12
MAPQ_OFFSET = 13
CIGAR_COUNT_OFFSET = 16
FLAG_OFFSET = 18
SEQUENCE_LENGTH_OFFSET = 20
MATE_POSITION_OFFSET = 28
NAME_OFFSET = 36

FLAG_PAIRED = 0x1
FLAG_PROPER_PAIR = 0x2
FLAG_UNMAPPED = 0x4
FLAG_MATE_UNMAPPED = 0x8
FLAG_REVERSE = 0x10
FLAG_READ_2 = 0x80
FLAG_SECONDARY = 0x100
FLAG_QC_FAILED = 0x200
FLAG_DUPLICATE = 0x400
FLAG_SUPPLEMENTARY = 0x800

CIGAR_OPERATION_BYTES = 4
CIGAR_CODES = "MIDNSHP=X"
SOFT_CLIP = CIGAR_CODES.index("S")
HARD_CLIP = CIGAR_CODES.index("H")
# Bit sets, indexed by an operation's code.
CONSUMES_READ = sum(1 << CIGAR_CODES.index(operation) for operation in "MIS=X")
CONSUMES_REFERENCE = sum(1 << CIGAR_CODES.index(operation) for operation in "MDN=X")

BASE_CODES = "=ACMGRSVTWYHKDBN"  # the 4-bit codes of SEQ; "=" is the reference's base
BASE_A, BASE_C, BASE_G, BASE_T = map(BASE_CODES.index, "ACGT")

# The strand whose cytosines a read reports.
TOP = 0  # SEQ shows C to T
BOTTOM = 1  # SEQ shows G to A

# The ends of a read as it was sequenced, as array indices.
FIVE_PRIME = 0
THREE_PRIME = 1

# Odd constants for multiplicative hashing.
HASH_MULTIPLIER_1 = 0x2545F4914F6CDD1D
HASH_MULTIPLIER_2 = 0x61C8864680B583EB


class Read(NamedTuple):
    """The fields of a valid, mapped record. Offsets are into the buffer."""

    contig: int  # the index in the reference, which may differ from that in the file's header
    start: int
    flag: int
    cigar_offset: int
    cigar_operation_count: int
    sequence_offset: int
    quality_offset: int
    length: int
    unmasked_start: int  # the aligner masks the bases of SEQ outside [unmasked_start, unmasked_stop)
    unmasked_stop: int


class CigarOperation(NamedTuple):
    code: int
    length: int
    read_length: int  # `length` if the operation consumes SEQ, otherwise 0
    reference_length: int  # `length` if it consumes the reference, otherwise 0


class CigarLengths(NamedTuple):
    read_length: int  # equals the length of SEQ in a valid record
    left_hard_clip: int
    right_hard_clip: int


@compile_inline
def read_u8(data: ByteArray, offset: int) -> int:
    return int(np.int64(data[np.uint64(offset)]))  # an unsigned index avoids Numba's check for a negative one


@compile_inline
def read_u16(data: ByteArray, offset: int) -> int:
    return read_u8(data, offset) | (read_u8(data, offset + 1) << 8)


@compile_inline
def read_u32(data: ByteArray, offset: int) -> int:
    return read_u16(data, offset) | (read_u16(data, offset + 2) << 16)


@compile_inline
def read_i64(data: ByteArray, offset: int) -> int:
    return read_u32(data, offset) | (read_u32(data, offset + 4) << 32)


@compile_inline
def read_base(data: ByteArray, read: Read, index: int) -> int:
    """The 4-bit code of SEQ[index]. A byte has two bases, with the even index in its high half."""
    shift = 4 * (~index & 1)  # branch-free, for speed
    return (read_u8(data, read.sequence_offset + (index >> 1)) >> shift) & 0xF


@compile_inline
def read_cigar_operation(data: ByteArray, cigar_offset: int, index: int) -> CigarOperation:
    word = read_u32(data, cigar_offset + CIGAR_OPERATION_BYTES * index)
    code = word & 0xF
    length = word >> 4
    read_length = length if (CONSUMES_READ >> code) & 1 else 0
    reference_length = length if (CONSUMES_REFERENCE >> code) & 1 else 0
    return CigarOperation(code, length, read_length, reference_length)


@compile_inline
def measure_cigar(data: ByteArray, read: Read) -> CigarLengths:
    read_length = left_hard_clip = right_hard_clip = 0
    for index in range(read.cigar_operation_count):
        operation = read_cigar_operation(data, read.cigar_offset, index)
        read_length += operation.read_length
        if operation.code == HARD_CLIP:
            if read_length == 0:
                left_hard_clip += operation.length
            else:
                right_hard_clip += operation.length
    return CigarLengths(read_length, left_hard_clip, right_hard_clip)


@compile_inline
def get_mate_index(flag: int) -> int:
    """1 for the second read of a pair; 0 for the first, and for a single-end read."""
    return 1 if flag & FLAG_PAIRED and flag & FLAG_READ_2 else 0


@compile_inline
def get_directional_strand(flag: int) -> int:
    """The read's strand if the library is directional: TOP for a forward read 1 or a reverse read 2."""
    is_reverse = (flag & FLAG_REVERSE) != 0
    is_read_2 = get_mate_index(flag) == 1
    return TOP if is_reverse == is_read_2 else BOTTOM


@compile_inline
def get_opposite_strand(strand: int) -> int:
    return BOTTOM if strand == TOP else TOP


@compile_inline
def hash_bytes(data: ByteArray, start: int, end: int, seed: int) -> int:
    """A 64-bit multiply-xorshift hash of data[start:end]. At least 8 bytes of the buffer must precede `end`.

    Integers are signed, so a mask after a right shift makes it a logical shift.
    """
    state = (seed + ((end - start) << 40)) * HASH_MULTIPLIER_1
    offset = start
    while offset < end:
        word = read_i64(data, min(offset, end - 8))
        if end - offset < 8:  # the last word was loaded from before `offset`: drop those bytes
            word >>= 8 * (8 - (end - offset))
        state = (state ^ word) * HASH_MULTIPLIER_1
        state = (state ^ ((state >> 29) & 0x7FFFFFFFF)) * HASH_MULTIPLIER_2
        state ^= (state >> 32) & 0xFFFFFFFF
        offset += 8
    return state
