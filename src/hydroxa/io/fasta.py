"""Writing of FASTA files."""

from collections.abc import Mapping

import numpy as np

from hydroxa.core.arrays import ByteArray
from hydroxa.io.files import write_atomically
from hydroxa.runtime.installation import PathLike

LINE_LENGTH = 60


def write_fasta(path: PathLike, contigs: Mapping[str, ByteArray]) -> None:
    """`contigs` maps each name to its bases, as ASCII codes."""
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        for name, bases in contigs.items():
            lines = np.insert(bases, np.arange(LINE_LENGTH, len(bases), LINE_LENGTH), ord("\n"))
            file.write(f">{name}\n".encode() + lines.tobytes() + b"\n")
