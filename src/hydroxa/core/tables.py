"""Tables as mappings from column names to NumPy arrays. Workflow jobs use them because pandas is slow to import."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
lazy import pandas as pd

from hydroxa.core.arrays import AnyArray, BoolArray, FloatArray, IntArray
from hydroxa.core.coordinates import Keys, get_contig_indices, get_starts

STRAND_SYMBOLS = ("-", ".", "+")  # indexed by strand + 1


class CategoricalColumn(NamedTuple):
    """A text column: row i has the text `values[codes[i]]`."""

    codes: IntArray
    values: Sequence[str]


class NullableIntegerColumn(NamedTuple):
    """An integer column stored as floats, with NaN for a missing value."""

    numbers: FloatArray


type Columns = dict[str, AnyArray]  # numeric columns; a column may be a matrix with one row for each table row
type Column = AnyArray | CategoricalColumn | NullableIntegerColumn
type Table = Mapping[str, Column]  # one-dimensional columns, as written to a TSV file


def iter_row_blocks(columns: Mapping[str, AnyArray], block_row_count: int) -> Iterator[Columns]:
    """Consecutive blocks of at most `block_row_count` rows. An empty table gives one empty block."""
    row_count = len(next(iter(columns.values())))
    for start in range(0, max(row_count, 1), block_row_count):
        yield select_rows(columns, slice(start, start + block_row_count))


def concatenate_columns(blocks: Sequence[Mapping[str, AnyArray]]) -> Columns:
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def select_rows(columns: Mapping[str, AnyArray], rows: IntArray | BoolArray | slice) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def make_coordinate_columns(
    contigs: Sequence[str], keys: Keys, *, width: int, strands: IntArray | None = None
) -> dict[str, Column]:
    """`chrom`, `start`, `end` and optionally `strands`, which is given as +1, -1, or 0 where unknown."""
    start = get_starts(keys)
    columns: dict[str, Column] = {
        "chrom": CategoricalColumn(get_contig_indices(keys), contigs),
        "start": start,
        "end": start + width,
    }
    if strands is not None:
        columns["strand"] = CategoricalColumn(strands + 1, STRAND_SYMBOLS)
    return columns


def to_data_frame(table: Table) -> pd.DataFrame:
    """With the types that pandas infers from the table's TSV file: str, int64 and float64."""

    def convert_column(column: Column) -> object:
        if isinstance(column, CategoricalColumn):
            return pd.array(column.values, "str").take(column.codes)
        if isinstance(column, NullableIntegerColumn):
            return column.numbers
        return column.astype(np.float64 if column.dtype.kind == "f" else np.int64, copy=False)

    return pd.DataFrame({name: convert_column(column) for name, column in table.items()}, copy=False)
