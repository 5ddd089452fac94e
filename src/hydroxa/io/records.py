"""JSON files that hold one typed, versioned record, which may contain NumPy arrays."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
lazy import msgspec

from hydroxa.core.errors import InputError
from hydroxa.io.files import write_text
from hydroxa.runtime.installation import PathLike

VERSION_KEY = "format_version"


@dataclass(frozen=True)
class RecordFormat[T]:
    """One kind of file. Increment `version` when `record_type` changes."""

    name: str
    version: int
    record_type: type[T]

    def write(self, path: PathLike, record: T) -> None:
        data = msgspec.to_builtins(record, enc_hook=_encode_numpy, str_keys=True)
        write_text(path, json.dumps({VERSION_KEY: self.version, self.name: data}) + "\n")

    def read(self, path: PathLike) -> T:
        """Checks the content against `record_type`."""
        try:
            document = json.loads(Path(path).read_bytes())
            if (version := document[VERSION_KEY]) != self.version:
                raise ValueError(f"format version {version}; expected {self.version}")
            return msgspec.convert(document[self.name], self.record_type, dec_hook=_decode_array, str_keys=True)
        except (KeyError, TypeError, ValueError, msgspec.ValidationError) as error:
            raise InputError(f"{path}: not a valid {self.name} file ({error}). Delete it and run again.") from None


def _encode_numpy(value: np.ndarray | np.generic) -> object:
    if isinstance(value, np.generic):
        return value.item()
    values = [None if item != item else item for item in value.ravel().tolist()]  # JSON has no NaN
    return {"dtype": value.dtype.name, "shape": value.shape, "values": values}


def _decode_array(_: type, encoded: dict[str, Any]) -> np.ndarray:
    return np.array(encoded["values"], encoded["dtype"]).reshape(encoded["shape"])
