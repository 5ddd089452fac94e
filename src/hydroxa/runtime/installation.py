"""The package's version, its installation paths and the user's cache directory."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

lazy import platformdirs

type PathLike = str | Path

VERSION = "0.1.0"
PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
# A wheel has the Snakefile and its directories inside the package; a clone has them at its root.
_WHEEL_BUNDLE = PACKAGE_DIRECTORY / "bundle"
BUNDLE_DIRECTORY = _WHEEL_BUNDLE if _WHEEL_BUNDLE.is_dir() else PACKAGE_DIRECTORY.parents[1]


def get_cache_directory() -> Path:
    """The user's cache of CmdStan, compiled Stan programs and compiled Numba functions."""
    return Path(os.environ.get("HYDROXA_CACHE") or platformdirs.user_cache_path("hydroxa")).absolute()


def compute_digest(parts: Iterable[bytes]) -> str:
    """The first 16 hexadecimal digits of the SHA-256 of `parts`, joined by NUL bytes."""
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]
