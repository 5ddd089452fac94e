"""The tags of a BAM record (SAM specification, section 4.2.4), with each aligner's convention for the strand.

A tag is a name of two characters, a type character and a value. The value of an array is its element type, a 32-bit
element count and the elements.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hydroxa.core.arrays import ByteArray
from hydroxa.counting.bam_fields import (
    BOTTOM,
    CIGAR_OPERATION_BYTES,
    TOP,
    hash_bytes,
    read_i64,
    read_u8,
    read_u16,
    read_u32,
)
from hydroxa.runtime.jit import compile_inline


def _encode_pairs(text: bytes) -> list[int]:
    """Each space-separated pair of characters as the integer that `read_u16` returns for it."""
    return [int.from_bytes(pair, "little") for pair in text.split()]


def _make_type_table(values: dict[bytes, int]) -> NDArray[np.int8]:
    """A table indexed by type character. Each key of `values` lists characters; the others map to 0."""
    table = np.zeros(256, np.int8)
    for characters, value in values.items():
        table[list(characters)] = value
    return table


TAG_XG, TAG_YD, TAG_ZS, TAG_XO, TAG_XB, TAG_YZ, TAG_ZB, TAG_CV = _encode_pairs(b"XG YD ZS XO XB YZ ZB CV")
TAG_NH, TAG_RG, TAG_CG, TAG_MK, TAG_MM, TAG_LEGACY_MM = _encode_pairs(b"NH RG CG mk MM Mm")
C_TO_T, G_TO_A = _encode_pairs(b"CT GA")
PLUS, MINUS, LOWER_F, LOWER_R, UPPER_A, UPPER_C, UPPER_F, UPPER_G, UPPER_T = b"+-frACFGT"

TYPE_CHARACTER, TYPE_STRING, TYPE_HEX, TYPE_ARRAY = b"AZHB"
TAG_HEADER_BYTES = 3
ARRAY_HEADER_BYTES = 5
SCALAR_BYTES = _make_type_table({b"AcC": 1, b"sS": 2, b"iIf": 4, b"d": 8})
IS_INTEGER = _make_type_table({b"cCsSiI": True})
IS_SIGNED = _make_type_table({b"csi": True})

LOW_BIT_OF_EACH_BYTE = 0x0101010101010101
HIGH_BIT_OF_EACH_BYTE = 0x8080808080808080 - (1 << 64)  # as a signed integer

UNKNOWN_STRAND = 2  # distinct from TOP and BOTTOM

# If a record has several strand tags, the one with the lowest rank is used.
XG_RANK, YD_RANK, ZS_RANK, OTHER_RANK, CV_RANK, NO_RANK = range(6)


class StrandTag(NamedTuple):
    strand: int  # TOP, BOTTOM or UNKNOWN_STRAND
    rank: int


class Tags(NamedTuple):
    is_well_formed: bool
    strand: int  # TOP, BOTTOM or UNKNOWN_STRAND
    strand_rank: int
    is_multimapped: bool  # NH > 1
    has_modifications: bool  # MM, which nanopore and PacBio reads have
    read_group_hash: int
    has_long_cigar: bool  # CG, which stores a CIGAR of more than 65,535 operations
    long_cigar_offset: int
    long_cigar_operation_count: int
    masked_5_prime: int  # the number of bases at the read's 5' end that Bismark's `mk` excludes
    masked_3_prime: int


@compile_inline
def _has_zero_byte(word: int) -> bool:
    """Subtracting 1 from each byte turns on a clear high bit if and only if some byte is 0."""
    return ((word - LOW_BIT_OF_EACH_BYTE) & ~word & HIGH_BIT_OF_EACH_BYTE) != 0


@compile_inline
def _skip_string(data: ByteArray, offset: int, end: int) -> int:
    """The offset after the next zero byte, which exceeds `end` if there is none. Tests eight bytes at a time."""
    while offset + 8 <= end and not _has_zero_byte(read_i64(data, offset)):
        offset += 8
    while offset < end and read_u8(data, offset) != 0:
        offset += 1
    return offset + 1


@compile_inline
def _read_unsigned(data: ByteArray, offset: int, byte_count: int) -> int:
    value = 0
    for index in range(byte_count):
        value |= read_u8(data, offset + index) << (8 * index)
    return value


@compile_inline
def _match_strand(value: int, top_value: int, bottom_value: int) -> int:
    if value == top_value:
        return TOP
    return BOTTOM if value == bottom_value else UNKNOWN_STRAND


@compile_inline
def _parse_strand_tag(data: ByteArray, name: int, offset: int, length: int) -> StrandTag:
    """Parses the text data[offset : offset + length]. Other programs reuse these names, so the length must match."""
    first_character = read_u8(data, offset)
    if length == 1:
        if name == TAG_YD:  # bwa-meth, BISCUIT
            return StrandTag(_match_strand(first_character, LOWER_F, LOWER_R), YD_RANK)
        if name == TAG_XB:  # GEM3, in gemBS
            return StrandTag(_match_strand(first_character, UPPER_C, UPPER_G), OTHER_RANK)
        if name == TAG_YZ:  # HISAT-3N
            return StrandTag(_match_strand(first_character, PLUS, MINUS), OTHER_RANK)
        if name == TAG_CV:  # abismal: T-rich or A-rich
            return StrandTag(_match_strand(first_character, UPPER_T, UPPER_A), CV_RANK)
    elif length == 2:
        if name == TAG_XG:  # Bismark, DRAGEN
            return StrandTag(_match_strand(read_u16(data, offset), C_TO_T, G_TO_A), XG_RANK)
        if name == TAG_ZS:  # BSMAP: ++, +-, -+ or --
            return StrandTag(_match_strand(first_character, PLUS, MINUS), ZS_RANK)
        if name == TAG_ZB:  # Novoalign
            return StrandTag(_match_strand(read_u16(data, offset), C_TO_T, G_TO_A), OTHER_RANK)
    elif length == 3 and name == TAG_XO:  # BS-Seeker2: +FW, -RC, +FR and so on
        return StrandTag(_match_strand(first_character, PLUS, MINUS), OTHER_RANK)
    elif length == 5 and name == TAG_XB and first_character == UPPER_F:  # segemehl: F1/CT, F2/GA and so on
        return StrandTag(_match_strand(read_u16(data, offset + 3), C_TO_T, G_TO_A), OTHER_RANK)
    return StrandTag(UNKNOWN_STRAND, NO_RANK)


@compile_inline
def read_tags(data: ByteArray, offset: int, end: int) -> Tags:
    """Parses the tags in data[offset:end], checking every length against `end`."""
    strand = UNKNOWN_STRAND
    strand_rank = NO_RANK
    is_multimapped = has_modifications = has_long_cigar = False
    read_group_hash = 0
    long_cigar_offset = long_cigar_operation_count = 0
    masked_5_prime = masked_3_prime = 0
    while offset + TAG_HEADER_BYTES < end:
        name = read_u16(data, offset)
        value_type = read_u8(data, offset + 2)
        value_offset = offset + TAG_HEADER_BYTES
        elements_offset = value_offset + ARRAY_HEADER_BYTES

        # Advance `offset` to the end of the value.
        if value_type == TYPE_STRING or value_type == TYPE_HEX:  # noqa: SIM109
            offset = _skip_string(data, value_offset, end)
        elif value_type == TYPE_ARRAY and elements_offset <= end and SCALAR_BYTES[read_u8(data, value_offset)]:
            offset = elements_offset + SCALAR_BYTES[read_u8(data, value_offset)] * read_u32(data, value_offset + 1)
        elif SCALAR_BYTES[value_type]:
            offset = value_offset + SCALAR_BYTES[value_type]
        else:
            break
        if offset > end:
            break

        if IS_INTEGER[value_type]:
            if name == TAG_NH:
                is_negative = IS_SIGNED[value_type] != 0 and read_u8(data, offset - 1) >= 0x80
                if not is_negative and _read_unsigned(data, value_offset, offset - value_offset) > 1:
                    is_multimapped = True
        elif value_type == TYPE_ARRAY:
            element_type = read_u8(data, value_offset)
            element_count = read_u32(data, value_offset + 1)
            element_bytes = int(SCALAR_BYTES[element_type])
            if name == TAG_CG and element_bytes == CIGAR_OPERATION_BYTES:
                has_long_cigar = True
                long_cigar_offset = elements_offset
                long_cigar_operation_count = element_count
            elif name == TAG_MK and IS_INTEGER[element_type] and element_count == 2:
                masked_5_prime |= _read_unsigned(data, elements_offset, element_bytes)
                masked_3_prime |= _read_unsigned(data, elements_offset + element_bytes, element_bytes)
        elif name == TAG_RG:
            read_group_hash = hash_bytes(data, value_offset, offset, 0)
        elif name == TAG_MM or name == TAG_LEGACY_MM:  # noqa: SIM109
            has_modifications = True
        elif value_type == TYPE_STRING or value_type == TYPE_CHARACTER:  # noqa: SIM109
            text_length = offset - value_offset - 1 if value_type == TYPE_STRING else 1
            strand_tag = _parse_strand_tag(data, name, value_offset, text_length)
            if strand_tag.strand != UNKNOWN_STRAND and strand_tag.rank < strand_rank:
                strand = strand_tag.strand
                strand_rank = strand_tag.rank
    return Tags(
        is_well_formed=offset == end,
        strand=strand,
        strand_rank=strand_rank,
        is_multimapped=is_multimapped,
        has_modifications=has_modifications,
        read_group_hash=read_group_hash,
        has_long_cigar=has_long_cigar,
        long_cigar_offset=long_cigar_offset,
        long_cigar_operation_count=long_cigar_operation_count,
        masked_5_prime=masked_5_prime,
        masked_3_prime=masked_3_prime,
    )
