"""Writing of TSV files: atomically, and as BGZF with a tabix index if the name ends in .gz."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd
lazy import pysam

from hydroxa.core.arrays import IntArray
from hydroxa.core.tables import CategoricalColumn, Table
from hydroxa.io import bgzf
from hydroxa.io.escaping import escape_formula
from hydroxa.io.files import write_atomically
from hydroxa.io.text import format_rows
from hydroxa.runtime.installation import PathLike

TBI_POSITION_LIMIT = 1 << 29  # a TBI index supports only smaller positions


def make_coverage_table(chrom: CategoricalColumn, start: IntArray, *, c: IntArray, total: IntArray) -> Table:
    """The columns of a Bismark coverage file, which is 1-based and omits sites with no reads. `start` is 0-based."""
    is_covered = total > 0
    position = start[is_covered] + 1
    c = c[is_covered]
    total = total[is_covered]
    return {
        "chrom": CategoricalColumn(chrom.codes[is_covered], chrom.values),
        "start": position,
        "end": position,
        "percent": 100 * (c / total),
        "c": c,
        "t": total - c,
    }


@contextmanager
def open_tsv_writer(path: PathLike, *, header: bool = True) -> Iterator[Callable[[Table], None]]:
    """Yield a function that writes a block of rows. The header is the first block's keys, even if it has no rows.

    A .gz file is BGZF. With a header it is also indexed, so its first columns must be chrom, start and end, sorted.
    """
    is_compressed = str(path).endswith(".gz")
    is_indexed = is_compressed and header
    encode = bgzf.compress_blocks if is_compressed else memoryview
    is_header_pending = header
    max_end = 0

    def write_block(block: Table) -> None:
        nonlocal is_header_pending, max_end
        if is_header_pending:
            file.write(encode("\t".join(block).encode() + b"\n"))
            is_header_pending = False
        file.write(encode(format_rows(list(block.values()))))
        if is_indexed:
            max_end = max(max_end, int(np.asarray(block["end"]).max(initial=0)))

    with write_atomically(path) as temporary_path:
        with temporary_path.open("ab") as file:  # appending preserves what a shell already wrote to /dev/stdout
            yield write_block
            if is_compressed:
                file.write(bgzf.END_OF_FILE)
        if is_indexed:
            _write_index(temporary_path, Path(path), use_csi=max_end >= TBI_POSITION_LIMIT)


def write_tsv(path: PathLike, blocks: Iterable[Table], *, header: bool = True) -> None:
    with open_tsv_writer(path, header=header) as write_block:
        for block in blocks:
            write_block(block)


def _write_index(table_path: Path, final_path: Path, *, use_csi: bool) -> None:
    """Index `table_path` into {final_path}.tbi. A CSI index has that name too, with {final_path}.csi as a hard link.

    The workflow must declare its outputs before it knows the contigs; htslib reads either format under either name.
    """
    tbi_path = Path(f"{final_path}.tbi")
    csi_path = Path(f"{final_path}.csi")
    with write_atomically(tbi_path) as temporary_path:
        layout: dict[str, Any] = {"seq_col": 0, "start_col": 1, "end_col": 2, "line_skip": 1, "zerobased": True}
        pysam.tabix_index(str(table_path), index=str(temporary_path), csi=use_csi, force=True, **layout)
    csi_path.unlink(missing_ok=True)
    if use_csi:
        csi_path.hardlink_to(tbi_path)


def write_small_table(path: PathLike, rows: Any, columns: Sequence[str] | None = None) -> None:
    """Write a table with few rows through pandas, escaping its text. `rows` is any `data` of a DataFrame."""

    def escape_cell(cell: object) -> object:
        return escape_formula(cell) if isinstance(cell, str) else cell

    with write_atomically(path) as temporary_path:
        table = pd.DataFrame(rows, columns=columns).map(escape_cell)
        table.to_csv(temporary_path, sep="\t", index=False, na_rep="NA", float_format="%.6g")
