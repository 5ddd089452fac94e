"""Transcodes CRAM and SAM to a stream of uncompressed BAM, with pysam's samtools in a subprocess."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from io import RawIOBase
from pathlib import Path
from typing import IO, cast

from hydroxa.counting.reference import read_fasta
from hydroxa.io.bgzf import CorruptStreamError

SAMTOOLS_VIEW_SCRIPT = """
import sys, pysam
try:
    pysam.view(*sys.argv[1:], catch_stdout=False)
except pysam.SamtoolsError as error:
    sys.exit(str(error))
"""
PIPE_BYTES = 1 << 20
EXIT_TIMEOUT_SECONDS = 5


@contextlib.contextmanager
def transcode_to_bam(input_stream: RawIOBase, fastas: Sequence[str], threads: int) -> Iterator[RawIOBase]:
    """`fastas` are the references of a CRAM file; SAM needs none. Raises CorruptStreamError if samtools fails."""
    with tempfile.TemporaryDirectory(prefix="hydroxa-") as temporary_directory, tempfile.TemporaryFile() as stderr:
        options = ["-u", "--no-PG", "-@", str(threads - 1)]
        if fastas:
            reference = _prepare_reference(fastas, Path(temporary_directory))
            options += ["-T", str(reference), "--input-fmt-option", "decode_md=0"]
        with subprocess.Popen(
            [sys.executable, "-P", "-c", SAMTOOLS_VIEW_SCRIPT, *options, "-"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            bufsize=0,
            pipesize=PIPE_BYTES,
            # With these set, htslib requests no sequence from a server.
            env=os.environ | {"REF_PATH": temporary_directory, "REF_CACHE": ""},
        ) as decoder:
            writer_thread = threading.Thread(target=_copy_to_pipe, args=(input_stream, decoder.stdin))
            writer_thread.start()
            try:
                yield cast(RawIOBase, decoder.stdout)
                decoder.wait()
            except CorruptStreamError:
                # If the decoder failed, its message has the cause, so it is reported instead.
                with contextlib.suppress(subprocess.TimeoutExpired):
                    decoder.wait(EXIT_TIMEOUT_SECONDS)
                if not decoder.returncode:
                    raise
            finally:
                decoder.kill()
                writer_thread.join()
        if decoder.returncode:
            stderr.seek(0)
            lines = stderr.read().decode(errors="replace").strip().splitlines() or ["no message"]
            raise CorruptStreamError(f"it cannot be decoded{' with this reference' if fastas else ''}: {lines[0]}")


def _copy_to_pipe(input_stream: RawIOBase, pipe: IO[bytes]) -> None:
    with contextlib.suppress(BrokenPipeError), pipe:
        shutil.copyfileobj(input_stream, pipe)


def _prepare_reference(fastas: Sequence[str], temporary_directory: Path) -> Path:
    """Links or writes the reference as one uncompressed file in a directory where htslib may write its index."""
    reference = temporary_directory / "reference.fa"
    first_fasta = Path(fastas[0]).absolute()
    if len(fastas) == 1 and first_fasta.suffix not in (".gz", ".bgz"):
        reference.symlink_to(first_fasta)
        index = Path(f"{first_fasta}.fai")
        if index.is_file() and index.stat().st_mtime >= first_fasta.stat().st_mtime:
            shutil.copyfile(index, f"{reference}.fai")
    else:
        with reference.open("w") as file:
            for fasta in fastas:
                for name, sequence in read_fasta(fasta):
                    file.writelines([f">{name}\n", sequence, "\n"])
    return reference
