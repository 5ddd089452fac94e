"""Writing of bigWig files."""

import struct
from collections.abc import Mapping
from pathlib import Path

import numpy as np
lazy import figwig
lazy import pandas as pd

from hydroxa.io.files import write_atomically
from hydroxa.runtime.installation import PathLike

R_TREE_SIGNATURE = 0x2468ACE0
INDEX_OFFSET_POSITION = 24  # in the header


def write_bigwig(path: PathLike, rows: pd.DataFrame, *, column: str, contig_lengths: Mapping[str, int]) -> None:
    """`rows` has sorted `chrom`, `start` and `end`, and the values in `column`. NaN is written as a gap."""
    lengths = {name: length for name, length in contig_lengths.items() if length} or {"none": 1}
    with write_atomically(path) as temporary_path:
        with figwig.BigWigWriter(temporary_path, lengths, n_jobs=1) as track:
            for chrom, part in rows.groupby("chrom", sort=False, observed=True):
                starts, values, ends = (part[name].to_numpy() for name in ("start", column, "end"))
                track.write(chrom, starts, values, ends, missing=np.nan)  # by default, 0 would be dropped as missing
        if rows[column].isna().all():
            _append_empty_index(temporary_path)


def _append_empty_index(path: Path) -> None:
    """figwig omits the R-tree index of a bigWig with no values, and readers require one."""
    with path.open("r+b") as file:
        signature = file.read(4)
        index_offset = file.seek(-len(signature), 2)  # the signature also ends the file
        file.write(struct.pack("<IIQ4IQII", R_TREE_SIGNATURE, 1, 0, 0, 0, 0, 0, index_offset, 1, 0))
        file.write(struct.pack("<BBH", 1, 0, 0) + signature)  # the root: a leaf with no items
        file.seek(INDEX_OFFSET_POSITION)
        file.write(struct.pack("<Q", index_offset))
