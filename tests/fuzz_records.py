"""Checks that each mutated stream of BAM records is either counted or rejected with CorruptStreamError.

Usage: python tests/fuzz_records.py [STREAM_COUNT]

The kernel is recompiled with bounds checks, and runs with a memory limit and a timeout for each stream.
"""

import gzip
import os
import random
import resource
import signal
import sys
import tempfile
from pathlib import Path

# These must be set before Numba and NumPy are imported.
TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory()
os.environ |= {"NUMBA_BOUNDSCHECK": "1", "HYDROXA_CACHE": TEMPORARY_DIRECTORY.name, "OPENBLAS_NUM_THREADS": "1"}

import numpy as np  # noqa: E402
from helpers import make_source, write_fasta, write_reads  # noqa: E402

from hydroxa.counting.bam_fields import NAME_OFFSET  # noqa: E402
from hydroxa.counting.fragments import FragmentCounter  # noqa: E402
from hydroxa.counting.observations import C_COLUMN, COLUMN_COUNT, TOTAL_COLUMN  # noqa: E402
from hydroxa.counting.read_filters import make_read_filters  # noqa: E402
from hydroxa.counting.record_stream import count_stream  # noqa: E402
from hydroxa.counting.reference import index_reference  # noqa: E402
from hydroxa.counting.tallies import make_tallies  # noqa: E402
from hydroxa.io.bgzf import CorruptStreamError  # noqa: E402

DEFAULT_STREAM_COUNT = 100_000
STREAM_TIMEOUT_SECONDS = 20
MAX_ADDITIONAL_MEMORY_BYTES = 2**28

GENOME = {"a": "ACGTCGCCGA" * 60, "b": "CGCG", "c": "ATTA" * 70}
CONTROLS = [("a", 0, 50)]
FILTERS = make_read_filters(make_source("a.bam", trim_r1_5=1, min_conversion_efficiency=0.1))
CIGARS = ["20M", "2H3S5M2I3M4D4M3S", "10M300N10M", "1M19I"]
TAGS = [
    ("XG", "CT"),
    ("YD", "r", "A"),
    ("ZS", "-+"),
    ("NH", 1),
    ("XM", "z.Z" * 9),
    ("XB", [1, 2, 70000]),
    ("XF", 0.5),
    ("CV", "T", "A"),
    ("XO", "+FW"),
    ("XB", "F1/GA"),
    ("RG", "a"),
    ("mk", [2, 70000]),
    ("MM", "C+m;"),
]
BOUNDARY_VALUES = [0, 1, 4, 31, 32, 255, 256, 65535, 2**20, 2**31 - 1, 2**31, 2**32 - 4, 2**32 - 1]


def make_reads(rng):
    """Nine pairs. The first two are spread over the first contig; the others are at the start of a contig."""
    return [
        {
            "name": f"r{index // 2}",
            "flag": (99, 147)[index % 2],
            "contig": index // 8,
            "start": rng.randrange(4) * (191 if index < 4 else 1),
            "bases": "".join(rng.choices("ACGT", k=20)),
            "cigar": rng.choice(CIGARS),
            "tags": rng.sample(TAGS, 3),
        }
        for index in range(18)
    ]


def mutate_records(records, rng):
    data = bytearray(records)
    for _ in range(rng.choice([1, 1, 2, 5, 20])):
        offset = rng.randrange(len(data) + 1)
        match rng.choice(["byte", "byte", "integer", "integer", "tag", "splice"]):
            case "byte":
                data[offset : offset + 1] = [rng.randrange(256)]
            case "integer":
                size = rng.choice([1, 2, 4, 4])
                data[offset : offset + size] = rng.choice(BOUNDARY_VALUES).to_bytes(4, "little")[:size]
            case "tag":
                tag_start = rng.choice([b"CGBI", b"XXBi", b"NHi\0"])
                data[offset : offset + 8] = tag_start + rng.choice(BOUNDARY_VALUES).to_bytes(4, "little")
            case "splice" if rng.random() < 0.3:
                data[offset : offset + rng.randrange(60)] = rng.randbytes(rng.randrange(9))
    return data


def is_accepted(records, *, header, cytosines, rng):
    """Counts `records`, split into two blocks at a random offset, and checks the counts' invariants."""
    split_offset = rng.randrange(len(records) + 1)
    counts = np.zeros((len(cytosines.site_positions), COLUMN_COUNT), np.uint32)
    try:
        count_stream(
            [bytearray(header), records[:split_offset], records[split_offset:]],
            contig_indices=np.arange(len(GENOME)),
            lookup=cytosines.lookup,
            filters=FILTERS,
            fragment_counter=FragmentCounter(counts, arena_words=4096),
            tallies=make_tallies(),
        )
    except CorruptStreamError:
        return False
    max_record_count = len(records) // NAME_OFFSET
    assert (counts[:, C_COLUMN] <= counts[:, TOTAL_COLUMN]).all()
    assert counts.max() <= max_record_count
    return True


def set_memory_limit():
    used_bytes = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used_bytes + MAX_ADDITIONAL_MEMORY_BYTES, resource.RLIM_INFINITY))


def main(stream_count):
    rng = random.Random(1)
    directory = Path(TEMPORARY_DIRECTORY.name)
    uncompressed = gzip.decompress(write_reads(directory / "a.bam", GENOME, make_reads(rng)).read_bytes())
    header_size = uncompressed.index(b"r0\0") - NAME_OFFSET
    header = uncompressed[:header_size]
    records = bytearray(uncompressed[header_size:])
    cytosines = index_reference(write_fasta(directory / "g.fa", GENOME), CONTROLS)

    # The unmodified stream compiles the kernel, before the limits apply.
    assert is_accepted(records, header=header, cytosines=cytosines, rng=rng)
    set_memory_limit()
    accepted_count = 0
    for _ in range(stream_count):
        signal.alarm(STREAM_TIMEOUT_SECONDS)
        if is_accepted(mutate_records(records, rng), header=header, cytosines=cytosines, rng=rng):
            accepted_count += 1
    print(f"{accepted_count} streams were counted, and {stream_count - accepted_count} were rejected")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_STREAM_COUNT)
