"""Text formatting, TSV and Parquet files, and key ranges."""

import gzip

import numpy as np
import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydroxa.core.coordinates import KeyRanges, to_keys
from hydroxa.core.errors import InputError
from hydroxa.core.tables import CategoricalColumn, make_coordinate_columns
from hydroxa.io.parquet import ParquetFormat, ParquetReader
from hydroxa.io.text import format_rows
from hydroxa.io.tsv import write_tsv

LABELS = ["a", "", "µ b"]


@given(st.lists(st.floats(1e-299, 1e299) | st.floats(-2, -1e-9) | st.integers(0, 10**7).map(float), min_size=1))
def test_format_rows_writes_floats_as_printf(values):
    texts = bytes(format_rows([np.array(values)])).decode().split()
    for text, value in zip(texts, values, strict=True):
        # A tie in the seventh digit may be rounded in either direction.
        assert text in {f"{value * factor:.6g}" for factor in (1, 1 - 1e-14, 1 + 1e-14)}


@given(st.lists(st.tuples(st.integers(-(2**53), 2**53) | st.integers(0, 1001), st.sampled_from(LABELS))))
def test_format_rows_writes_integers_and_labels(rows):
    integers = np.array([value for value, _ in rows], int)
    codes = np.array([LABELS.index(label) for _, label in rows], int)
    text = bytes(format_rows([integers, CategoricalColumn(codes, LABELS)])).decode()
    assert text == "".join(f"{value}\t{label}\n" for value, label in rows)


def test_format_rows_writes_nan_negative_zero_and_subnormal():
    assert bytes(format_rows([np.array([np.nan, -0.0, 1e-320])])) == b"NA\n0\n0\n"


@pytest.mark.parametrize(("start", "has_csi_index"), [(1000, False), (600_000_000, True)])
def test_write_tsv_indexes_gzip_output(tmp_path, start, has_csi_index):
    path = tmp_path / "t.tsv.gz"
    keys = to_keys([0, 1, 1], [5, start, start + 10])
    write_tsv(path, [make_coordinate_columns(["a", "b"], keys, width=2)])
    assert gzip.decompress(path.read_bytes()).startswith(b"chrom\tstart\tend\na\t5\t7\n")
    assert list(pysam.TabixFile(str(path)).fetch("b", start + 1, start + 10)) == [f"b\t{start}\t{start + 2}"]
    assert (tmp_path / "t.tsv.gz.csi").exists() == has_csi_index


def test_write_tsv_preserves_existing_file_on_error(tmp_path):
    def generate_blocks():
        yield {"a": np.arange(3)}
        raise InputError

    (tmp_path / "t.tsv").write_text("old")
    with pytest.raises(InputError):
        write_tsv(tmp_path / "t.tsv", generate_blocks())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"t.tsv": "old"}


def test_parquet_reader_raises_on_flipped_bit(tmp_path):
    path = tmp_path / "t.parquet"
    ParquetFormat("test", 1).write(path, [{"c": np.random.default_rng(1).integers(99, size=5000)}], {})
    data = bytearray(path.read_bytes())
    data[500] ^= 1
    path.write_bytes(data)
    with pytest.raises(InputError, match=r"t\.parquet: damaged"):
        ParquetReader(path).read()


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 9))), st.integers(1, 2))
def test_key_ranges_overlaps_matches_brute_force(starts_and_lengths, width):
    intervals = [("a", start, start + length) for start, length in starts_and_lengths]
    expected = [
        any(start < position + width and position < end for _, start, end in intervals) for position in range(52)
    ]
    assert KeyRanges.from_intervals(intervals, ["a"]).overlaps(np.arange(52), width).tolist() == expected
