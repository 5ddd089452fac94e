"""Content identity of input files, cached by file status so that an unchanged file is read once."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from hydroxa.io.files import write_text
from hydroxa.io.paths import CHECKSUM_CACHE_DIRECTORY
from hydroxa.runtime.installation import PACKAGE_DIRECTORY, PathLike, compute_digest

CACHE_DIRECTORY = Path(CHECKSUM_CACHE_DIRECTORY)
MAX_FULLY_HASHED_BYTES = 1 << 28
MIN_COPY_BYTES = 256  # smaller tables can be equal by coincidence
SAMPLED_BLOCK_COUNT = 64
SAMPLED_BLOCK_BYTES = 1 << 14
# gzip (and so BAM), CRAM and SAM. An edit to one of these changes its size, or shifts all the bytes after the edit.
SAMPLED_FORMAT_PREFIXES = (b"\x1f\x8b", b"CRAM", b"@HD\t", b"@SQ\t")


def get_file_status(path: PathLike) -> list[int]:
    """Size, inode, mtime and ctime. Any write changes ctime, even if the writer restores mtime."""
    status = Path(path).stat()
    return [status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns]


def compute_sha256(path: PathLike) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def compute_source_digest() -> str:
    """A digest of the package's source code, Stan programs and templates."""
    paths = sorted(path for suffix in ("py", "stan", "html", "txt") for path in PACKAGE_DIRECTORY.rglob(f"*.{suffix}"))
    return compute_digest(path.read_bytes() for path in paths)


def _should_sample_content(path: PathLike) -> bool:
    if Path(path).stat().st_size <= MAX_FULLY_HASHED_BYTES:
        return False
    with Path(path).open("rb") as file:
        return file.read(4).startswith(SAMPLED_FORMAT_PREFIXES)


def _compute_sampled_digest(path: PathLike) -> str:
    """A digest of the file's size and of evenly spaced blocks that include its first and last."""
    size = Path(path).stat().st_size
    last_offset = size - SAMPLED_BLOCK_BYTES
    offsets = [last_offset * index // (SAMPLED_BLOCK_COUNT - 1) for index in range(SAMPLED_BLOCK_COUNT)]
    with Path(path).open("rb") as file:
        digest = compute_digest(os.pread(file.fileno(), SAMPLED_BLOCK_BYTES, offset) for offset in offsets)
    return f"{size}-{digest}"


class ChecksumCache:
    """Values computed from files' content. Nothing is written until `save`, so a dry run can use it."""

    def __init__(self) -> None:
        self._entries: dict[str, dict[str, Any]] = {}  # by path: the file's "status", and each value by its name
        self._modified_paths: set[str] = set()

    def get_value(self, path: PathLike, name: str, compute: Callable[[PathLike], Any]) -> Any:
        """`compute(path)`, or its cached result if the file's status is unchanged. It must be JSON-serializable."""
        key = str(path)
        status = get_file_status(path)
        if key not in self._entries:
            self._entries[key] = read_json_record(CACHE_DIRECTORY, key)
        if self._entries[key].get("status") != status:
            self._entries[key] = {"status": status}
        entry = self._entries[key]
        if name not in entry:
            entry[name] = compute(path)
            self._modified_paths.add(key)
        return entry[name]

    def get_sha256(self, path: PathLike) -> str:
        return str(self.get_value(path, "sha256", compute_sha256))

    def set_sha256(self, path: PathLike, sha256: str) -> None:
        """Cache a checksum that was computed while the file was read for another purpose."""
        self.get_value(path, "sha256", lambda _: sha256)

    def get_content_id(self, path: PathLike) -> str:
        """The SHA-256, or a sampled digest for a large alignment or compressed file."""
        return str(self.get_value(path, "content_id", self._compute_content_id))

    def _compute_content_id(self, path: PathLike) -> str:
        return _compute_sampled_digest(path) if _should_sample_content(path) else self.get_sha256(path)

    def save(self) -> None:
        for key in self._modified_paths:
            write_json_record(CACHE_DIRECTORY, key, self._entries[key])
        self._modified_paths.clear()


def find_copies(paths: Iterable[str], checksums: ChecksumCache) -> Iterator[tuple[str, str]]:
    """Yield (copy, original) for each file with the content of an earlier one. Only files of equal size are read."""
    paths_by_size = defaultdict(list)
    for path in paths:
        if Path(path).is_file() and (size := Path(path).stat().st_size) >= MIN_COPY_BYTES:
            paths_by_size[size].append(path)
    candidate_paths = [path for group in paths_by_size.values() if len(group) > 1 for path in group]
    original_by_content_id: dict[str, str] = {}
    for path in candidate_paths:
        original = original_by_content_id.setdefault(checksums.get_content_id(path), path)
        if original != path:
            yield path, original


def _get_record_path(directory: Path, key: str) -> Path:
    return directory / compute_digest([key.encode()])


def read_json_record(directory: Path, key: str) -> dict[str, Any]:
    """The record stored under `key`, or {} if it is absent or corrupt. One file per key lets jobs write in parallel."""
    try:
        return dict(json.loads(_get_record_path(directory, key).read_bytes()))
    except FileNotFoundError, ValueError:
        return {}


def write_json_record(directory: Path, key: str, record: dict[str, Any]) -> None:
    if read_json_record(directory, key) != record:
        write_text(_get_record_path(directory, key), json.dumps(record))
