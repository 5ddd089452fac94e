"""Compiled formatting of table rows as text, for tables with a row for every site of a genome.

Each `_write_*` function writes ASCII to `output` from `offset`, and returns the offset after its text.
"""

from collections.abc import Sequence

import numpy as np

from hydroxa.core.arrays import AnyArray, ByteArray, FloatArray, IntArray
from hydroxa.core.tables import CategoricalColumn, Column, NullableIntegerColumn
from hydroxa.runtime.jit import compile_entry_point, compile_inline

CATEGORICAL_COLUMN, INTEGER_COLUMN, FLOAT_COLUMN = range(3)
MAX_NUMBER_BYTES = 21  # a sign, the 19 digits of an int64, and a tab
SIGNIFICANT_DIGIT_COUNT = 6
MIN_MAGNITUDE = 1e-300  # a smaller value is written as 0
MAX_MAGNITUDE = 1e300  # a larger value is written as NA
MIN_EXPONENT = -300
POWERS_OF_TEN = 10.0 ** np.arange(MIN_EXPONENT, 309)
TAB, NEWLINE, MINUS, PLUS, POINT, ZERO, LETTER_E, LETTER_N, LETTER_A = b"\t\n-+.0eNA"


def format_rows(columns: Sequence[Column]) -> memoryview:
    """Format equally long columns as tab-separated lines. Floats have six significant digits, and NaN is NA."""
    column_types = []
    column_values: list[AnyArray] = []
    labels: list[bytes] = []  # of all categorical columns, whose values become indices of this list
    max_row_bytes = 0
    for column in columns:
        if isinstance(column, CategoricalColumn):
            # A genome can have many contigs, so encode only the range of labels that these rows use.
            min_code = int(column.codes.min()) if len(column.codes) else 0
            max_code = int(column.codes.max(initial=0))
            column_labels = [text.encode() for text in column.values[min_code : max_code + 1]]
            column_types.append(CATEGORICAL_COLUMN)
            column_values.append(np.add(column.codes, len(labels) - min_code, dtype=np.float64))
            labels += column_labels
            max_row_bytes += max(map(len, column_labels), default=0) + 1
        elif isinstance(column, NullableIntegerColumn):
            column_types.append(INTEGER_COLUMN)
            column_values.append(column.numbers)
            max_row_bytes += MAX_NUMBER_BYTES
        else:
            column_types.append(FLOAT_COLUMN if column.dtype.kind == "f" else INTEGER_COLUMN)
            column_values.append(column)
            max_row_bytes += MAX_NUMBER_BYTES

    values = np.array(column_values, np.float64)
    label_bytes = np.frombuffer(b"".join(labels), np.uint8)
    label_offsets = np.cumsum([0, *map(len, labels)])
    output = np.empty(values.shape[1] * max_row_bytes, np.uint8)
    byte_count = _write_rows(values, np.array(column_types), label_bytes, label_offsets, output)
    return output[:byte_count].data


@compile_inline
def _get_power_of_ten(exponent: int) -> float:
    return float(POWERS_OF_TEN[exponent - MIN_EXPONENT])


@compile_inline
def _compute_decimal_exponent(value: float) -> int:
    """floor(log10(value)) for a positive value, from the bits of its binary exponent."""
    binary_exponent = (np.float64(value).view(np.int64) >> 52) - 1023
    exponent = int(binary_exponent * 78913 >> 18)  # log10(2) = 78913 / 2**18; the result is exact or too small by 1
    return exponent + 1 if value >= _get_power_of_ten(exponent + 1) else exponent


@compile_inline
def _write_digits(output: ByteArray, offset: int, value: int, digit_count: int) -> int:
    """Write the last `digit_count` decimal digits of `value`, padded with zeros."""
    quotient = np.uint64(value)  # unsigned division and indexing need no sign checks
    for index in range(offset + digit_count - 1, offset - 1, -1):
        output[np.uint64(index)] = quotient % np.uint64(10) + np.uint64(ZERO)
        quotient //= np.uint64(10)
    return offset + digit_count


@compile_inline
def _write_integer(output: ByteArray, offset: int, value: int) -> int:
    """Write a non-negative integer."""
    if value < 100:
        # Most counts. The units overwrite a tens digit of 0, which avoids a branch that is hard to predict.
        output[offset] = ZERO + value // 10
        units_offset = offset + 1 if value >= 10 else offset
        output[units_offset] = ZERO + value % 10
        return units_offset + 1
    digit_count = 3
    limit = 1000
    while value >= limit:
        digit_count += 1
        limit *= 10
    return _write_digits(output, offset, value, digit_count)


@compile_inline
def _write_float(output: ByteArray, offset: int, value: float) -> int:
    """Write a value in [MIN_MAGNITUDE, MAX_MAGNITUDE] as C's %.6g does."""
    # value = significand * 10**(exponent − 5), rounded to a significand of six digits.
    exponent = _compute_decimal_exponent(value)
    significand = int(np.rint(value * _get_power_of_ten(SIGNIFICANT_DIGIT_COUNT - 1 - exponent)))
    if significand == 1_000_000:  # rounding carried into a seventh digit
        significand = 100_000
        exponent += 1
    is_scientific = exponent < -4 or exponent >= SIGNIFICANT_DIGIT_COUNT
    fraction_digit_count = SIGNIFICANT_DIGIT_COUNT - 1 if is_scientific else SIGNIFICANT_DIGIT_COUNT - 1 - exponent

    if fraction_digit_count >= SIGNIFICANT_DIGIT_COUNT:
        # In [0.0001, 1): write "0.000", and then the significand over the zeros that are not needed.
        for index in range(5):
            output[offset + index] = POINT if index == 1 else ZERO
        leading_zero_count = fraction_digit_count - SIGNIFICANT_DIGIT_COUNT
        offset = _write_digits(output, offset + 2 + leading_zero_count, significand, SIGNIFICANT_DIGIT_COUNT)
    else:
        offset = _write_integer(output, offset, significand // int(_get_power_of_ten(fraction_digit_count)))
        output[offset] = POINT
        offset = _write_digits(output, offset + 1, significand, fraction_digit_count)
    while output[offset - 1] == ZERO:
        offset -= 1
    if output[offset - 1] == POINT:
        offset -= 1

    if is_scientific:
        output[offset] = LETTER_E
        output[offset + 1] = MINUS if exponent < 0 else PLUS
        offset = _write_digits(output, offset + 2, abs(exponent), 3 if abs(exponent) > 99 else 2)
    return offset


@compile_entry_point
def _write_rows(
    values: FloatArray, column_types: IntArray, label_bytes: ByteArray, label_offsets: IntArray, output: ByteArray
) -> int:
    """Write `values` (columns x rows) from the start of `output`, and return the number of bytes.

    In a categorical column, the value i stands for `label_bytes[label_offsets[i] : label_offsets[i + 1]]`.
    """
    offset = 0
    for row in range(values.shape[1]):
        for column in range(values.shape[0]):
            value = values[column, row]
            column_type = column_types[column]
            magnitude = abs(value)
            if column_type == CATEGORICAL_COLUMN:
                label_index = int(value)
                for index in range(label_offsets[label_index], label_offsets[label_index + 1]):
                    output[offset] = label_bytes[index]
                    offset += 1
            elif not magnitude <= MAX_MAGNITUDE:  # also true of NaN
                output[offset] = LETTER_N
                output[offset + 1] = LETTER_A
                offset += 2
            elif magnitude < MIN_MAGNITUDE:
                output[offset] = ZERO
                offset += 1
            else:
                if value < 0:
                    output[offset] = MINUS
                    offset += 1
                if column_type == INTEGER_COLUMN:
                    offset = _write_integer(output, offset, int(magnitude))
                else:
                    offset = _write_float(output, offset, magnitude)
            output[offset] = TAB
            offset += 1
        output[offset - 1] = NEWLINE  # replaces the last tab
    return offset
