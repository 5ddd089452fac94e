"""Basic file operations: atomic writes, checks of input paths, and reading with a checksum."""

import hashlib
import io
import os
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from pathlib import Path

from hydroxa.core.errors import InputError
from hydroxa.runtime.installation import PathLike, compute_digest


@contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` only if the block raises no exception."""
    if str(path).startswith("/dev/std") or (Path(path).exists() and not Path(path).is_file()):
        yield Path(path)  # a device or a pipe cannot be replaced
        return
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target.with_name(f".{compute_digest([bytes(target)])}.{os.uname().nodename}.{os.getpid()}.partial")
    temporary_path.unlink(missing_ok=True)  # left by a killed process that had the same pid
    try:
        yield temporary_path
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text)


def require_file(path: PathLike) -> None:
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file.")
    if Path(path).stat().st_size == 0:
        raise InputError(f"{path}: the file is empty.")


class HashingReader(io.RawIOBase):
    """A binary file that computes the SHA-256 of the bytes that are read from it, and counts them."""

    def __init__(self, path: PathLike) -> None:
        self._file = Path(path).open("rb", buffering=0)  # noqa: SIM115
        self._hash = hashlib.sha256()
        self.size = Path(path).stat().st_size
        self.bytes_read = 0  # the number of bytes read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        byte_count = self._file.readinto(buffer)
        self._hash.update(memoryview(buffer)[:byte_count])
        self.bytes_read += byte_count
        return byte_count

    def close(self) -> None:
        self._file.close()
        super().close()

    def get_sha256(self) -> str:
        return self._hash.hexdigest()
