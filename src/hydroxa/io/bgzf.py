"""BGZF, the blocked gzip format of BAM files and indexed tables, through libdeflate.

A block is HEADER, its total size minus 1 (uint16), a deflate stream, and the uncompressed data's CRC-32 and size
(uint32 each). See section 4.1 of the SAM specification.
"""

import struct
from collections.abc import Buffer, Iterator
from concurrent.futures import ThreadPoolExecutor
from io import RawIOBase
from itertools import chain

import deflate

MAGIC = bytes.fromhex("1f8b0804")
SUBFIELD_ID = b"BC"  # of the gzip extra subfield that has the block size
HEADER = MAGIC + bytes.fromhex("00000000 00ff 0600") + SUBFIELD_ID + bytes.fromhex("0200")
END_OF_FILE = HEADER + bytes.fromhex("1b00 0300 00000000 00000000")  # an empty block

# Byte offsets in a block.
SUBFIELD_ID_OFFSET = 12
SIZE_OFFSET = 16
DATA_OFFSET = 18

TRAILER_BYTES = 8
MAX_UNCOMPRESSED_BYTES = 1 << 16  # of any block
WRITE_BLOCK_BYTES = 0xFF00  # uncompressed; the size of the block fits its field even if the data is incompressible
READ_BATCH_BYTES = 1 << 18


class CorruptStreamError(Exception):
    """The stream is truncated or corrupt."""


def compress_blocks(data: Buffer, level: int = 1) -> bytes:
    """Compress `data` into whole blocks. Results can be concatenated; the file must end with END_OF_FILE."""
    view = memoryview(data)
    parts: list[Buffer] = []
    for start in range(0, len(view), WRITE_BLOCK_BYTES):
        uncompressed = view[start : start + WRITE_BLOCK_BYTES]
        compressed = deflate.deflate_compress(uncompressed, level)
        block_size = DATA_OFFSET + len(compressed) + TRAILER_BYTES
        trailer = struct.pack("<II", deflate.crc32(uncompressed), len(uncompressed))
        parts += [HEADER, struct.pack("<H", block_size - 1), compressed, trailer]
    return b"".join(parts)


def inflate_blocks(stream: RawIOBase, *, thread_count: int = 1) -> Iterator[bytearray]:
    """Yield each block's data in order, after checking its CRC. `thread_count` includes the caller's thread."""
    batches = _read_block_batches(stream)
    if thread_count == 1:
        yield from map(_inflate_block, chain.from_iterable(batches))
    else:
        with ThreadPoolExecutor(thread_count - 1) as pool:
            yield from chain.from_iterable(pool.map(_inflate_batch, batches, buffersize=2 * thread_count))


def _read_block_batches(stream: RawIOBase) -> Iterator[list[memoryview]]:
    """Yield the compressed blocks that each read of READ_BATCH_BYTES completes."""
    incomplete_block = b""
    ends_with_marker = False
    while new_data := stream.read(READ_BATCH_BYTES):
        data = memoryview(incomplete_block + new_data)
        blocks = []
        offset = 0
        while offset + DATA_OFFSET <= len(data):
            header = data[offset : offset + DATA_OFFSET].tobytes()
            block_size = int.from_bytes(header[SIZE_OFFSET:], "little") + 1
            is_bgzf = header.startswith(MAGIC) and header.startswith(SUBFIELD_ID, SUBFIELD_ID_OFFSET)
            if not is_bgzf or block_size < len(END_OF_FILE):
                raise CorruptStreamError("a compressed block has a bad header")
            if offset + block_size > len(data):
                break
            blocks.append(data[offset : offset + block_size])
            ends_with_marker = block_size == len(END_OF_FILE)
            offset += block_size
        incomplete_block = bytes(data[offset:])
        yield blocks
    if incomplete_block or not ends_with_marker:
        raise CorruptStreamError("it has no end-of-file marker")


def _inflate_batch(blocks: list[memoryview]) -> list[bytearray]:
    return [_inflate_block(block) for block in blocks]


def _inflate_block(block: memoryview) -> bytearray:
    try:
        return deflate.gzip_decompress(block, MAX_UNCOMPRESSED_BYTES)
    except deflate.DeflateError:
        raise CorruptStreamError("a compressed block fails its checksum") from None
