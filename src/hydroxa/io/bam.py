"""Writing of BAM files from encoded records."""

import struct
from collections.abc import Iterable, Mapping

import numpy as np

from hydroxa.core.arrays import AnyArray
from hydroxa.io import bgzf
from hydroxa.io.files import write_atomically
from hydroxa.runtime.installation import PathLike


def write_bam(
    path: PathLike, contig_lengths: Mapping[str, int], record_batches: Iterable[AnyArray], *, level: int = 1
) -> None:
    """Write an unsorted BAM file. The bytes of each batch are whole BAM records. `level` is the compression level."""
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.write(bgzf.compress_blocks(_encode_header(contig_lengths)))
        for records in record_batches:
            file.write(bgzf.compress_blocks(records.view(np.uint8).data, level))
        file.write(bgzf.END_OF_FILE)


def _encode_header(contig_lengths: Mapping[str, int]) -> bytes:
    """The magic string, the SAM header text and the contigs, as in section 4.2 of the SAM specification."""
    text = "@HD\tVN:1.6\tSO:unsorted\n"
    text += "".join(f"@SQ\tSN:{name}\tLN:{length}\n" for name, length in contig_lengths.items())
    header = b"BAM\1" + struct.pack("<i", len(text)) + text.encode() + struct.pack("<i", len(contig_lengths))
    for name, length in contig_lengths.items():
        name_size = len(name) + 1  # with the terminating NUL
        header += struct.pack(f"<i{name_size}si", name_size, name.encode(), length)
    return header
