"""Parquet files of NumPy columns, with typed and versioned metadata as JSON in the footer."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import cast

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from hydroxa.core.arrays import AnyArray
from hydroxa.core.errors import InputError
from hydroxa.core.tables import Columns
from hydroxa.io.files import write_atomically
from hydroxa.runtime.installation import PathLike
lazy from hydroxa.io.arrow import from_arrow, to_arrow

METADATA_KEY = "hydroxa"
VERSION_KEY = "format_version"


@dataclass(frozen=True)
class ParquetFormat[M: Mapping[str, object]]:
    """One kind of file, whose metadata is the TypedDict `M`. Increment `version` when the columns or `M` change."""

    name: str
    version: int
    remedy: str = "Delete it and run again."  # for a file of another version

    def write(self, path: PathLike, blocks: Iterable[Mapping[str, AnyArray]], metadata: M | Callable[[], M]) -> None:
        """Writes one row group for each block. There must be at least one block, which may be empty.

        If `metadata` is a function, it is called after the last block.
        """

        tables = (pa.Table.from_arrays([*map(to_arrow, block.values())], list(block)) for block in blocks)
        with write_atomically(path) as temporary_path:
            first_table = next(tables)
            with _open_writer(temporary_path, first_table.schema) as writer:
                for table in chain([first_table], tables):
                    writer.write_table(table, row_group_size=max(1, len(table)))
                footer = {VERSION_KEY: self.version, **(metadata() if callable(metadata) else metadata)}
                writer.add_key_value_metadata({METADATA_KEY: json.dumps(footer)})

    def open(self, path: PathLike) -> ParquetReader[M]:
        reader = ParquetReader[M](path)
        if (version := reader.metadata.get(VERSION_KEY)) != self.version:
            raise InputError(
                f"{path}: has {self.name} format version {version}; expected {self.version}. {self.remedy}"
            )
        return reader


def _open_writer(path: PathLike, schema: pa.Schema) -> pq.ParquetWriter:
    integer_fields = [field for field in schema if pa.types.is_integer(getattr(field.type, "value_type", field.type))]
    return pq.ParquetWriter(
        path,
        schema,
        compression="none",
        use_dictionary=False,
        write_statistics=False,
        write_page_checksum=True,
        # Delta encoding makes counts as small as a compressor does, in a third of the time.
        column_encoding={_get_leaf_path(field): "DELTA_BINARY_PACKED" for field in integer_fields},
    )


def _get_leaf_path(field: pa.Field) -> str:
    return f"{field.name}.list.element" if pa.types.is_fixed_size_list(field.type) else str(field.name)


class ParquetReader[M: Mapping[str, object] = Mapping[str, object]]:
    """The file is open only during a read, so the number of readers is not limited by file descriptors."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        try:
            self._footer = pq.read_metadata(path)
            self._metadata_json = self._footer.metadata[METADATA_KEY.encode()]
        except pa.ArrowInvalid, KeyError, TypeError:
            raise InputError(f"{path}: damaged, or not written by Hydroxa.") from None
        self.row_group_count: int = self._footer.num_row_groups
        self.row_count: int = self._footer.num_rows

    @cached_property
    def metadata(self) -> M:
        return cast(M, json.loads(self._metadata_json))

    def read(self, row_groups: Iterable[int] | None = None, names: Sequence[str] | None = None) -> Columns:
        """The columns `names` of the given row groups. Both default to all."""
        selected = range(self.row_group_count) if row_groups is None else row_groups
        with pq.ParquetFile(self.path, metadata=self._footer, page_checksum_verification=True) as file:
            try:
                table = file.read_row_groups(list(selected), columns=names, use_threads=False)
            except OSError as error:
                raise InputError(f"{self.path}: damaged ({error}).") from None
        return {name: from_arrow(table[name].combine_chunks()) for name in table.column_names}

    def iter_blocks(self, names: Sequence[str] | None = None) -> Iterator[Columns]:
        """One block for each row group."""
        return (self.read([row_group], names) for row_group in range(self.row_group_count))
