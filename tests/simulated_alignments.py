"""Simulated reads with known counts, for the tests of alignment counting."""

import random
import shutil
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam
from helpers import list_cpgs, make_genome
from reference_counter import count_cytosines

from hydroxa.io.bam import write_bam
from hydroxa.io.fasta import write_fasta
from hydroxa.simulation.reads import simulate_pairs, simulate_sequence

SEQUENCE = make_genome()
GENOME = {"chr1": SEQUENCE}
CPG_CYTOSINES = {position + offset for position in list_cpgs(SEQUENCE) for offset in (0, 1)}
MOLECULE_LENGTH = 70
MATE_LENGTH = 50

LIBRARY_CONTIG_LENGTH = 6000
LIBRARY_CPG_STARTS = np.arange(10, 5990, 17)


class Molecule(NamedTuple):
    start: int
    is_bottom: bool
    bases: str  # in the reference's orientation


def simulate_molecules(count=300, *, cpg_retention=0.3, non_cpg_retention=0.0, sequence=SEQUENCE):
    rng = random.Random(1)
    molecules = []
    for _ in range(count):
        start = rng.randrange(len(sequence) - MOLECULE_LENGTH)
        is_bottom = rng.random() < 0.5
        retained_base, converted_base = "GA" if is_bottom else "CT"
        bases = list(sequence[start : start + MOLECULE_LENGTH])
        for index, base in enumerate(bases):
            retention = cpg_retention if start + index in CPG_CYTOSINES else non_cpg_retention
            if base == retained_base and rng.random() >= retention:
                bases[index] = converted_base
        molecules.append(Molecule(start, is_bottom, "".join(bases)))
    return molecules


BISULFITE_MOLECULES = simulate_molecules()
TAPS_MOLECULES = simulate_molecules(cpg_retention=0.25, non_cpg_retention=1)
UNCONVERTED_MOLECULES = simulate_molecules(cpg_retention=1, non_cpg_retention=1)


def compute_expected_counts(molecules):
    """{(chrom, position): (c, total)} at the cytosines of CpGs."""
    c = Counter()
    total = Counter()
    for molecule in molecules:
        retained_base = "G" if molecule.is_bottom else "C"
        for position, base in enumerate(molecule.bases, molecule.start):
            if position in CPG_CYTOSINES and SEQUENCE[position] == retained_base:
                total[position] += 1
                if base == retained_base:
                    c[position] += 1
    return {("chr1", position): (c[position], total[position]) for position in total}


def make_directional_reads(molecules, contig=0):
    return [
        {"contig": contig, "start": start, "bases": bases, "flag": pysam.FREVERSE if is_bottom else 0}
        for start, is_bottom, bases in molecules
    ]


def make_misoriented_reads(molecules, stride):
    """Directional reads, of which one in every `stride` has its reverse flag inverted."""
    reads = make_directional_reads(molecules)
    for read in reads[::stride]:
        read["flag"] ^= pysam.FREVERSE
    return reads


def make_pairs(molecules, get_name, get_tags=lambda index: []):
    """Overlapping mates, sorted by position. `get_name` takes the molecule's index and the mate's number."""
    right_offset = MOLECULE_LENGTH - MATE_LENGTH
    reads = []
    for index, molecule in enumerate(molecules):
        left_flag, right_flag = (163, 83) if molecule.is_bottom else (99, 147)
        for flag, offset, mate_offset in [(left_flag, 0, right_offset), (right_flag, right_offset, 0)]:
            reads.append(
                {
                    "name": get_name(index, 1 if flag & pysam.FREAD1 else 2),
                    "flag": flag,
                    "start": molecule.start + offset,
                    "mate_start": molecule.start + mate_offset,
                    "bases": molecule.bases[offset : offset + MATE_LENGTH],
                    "tags": get_tags(index),
                }
            )
    return sorted(reads, key=lambda read: read["start"])


class SimulatedLibrary(NamedTuple):
    bam: Path  # pairs, in the aligner's order
    fasta: Path
    expected_counts: dict  # from the reference counter


def simulate_library(directory):
    rng = np.random.default_rng(5)
    bam = directory / "a.bam"
    fasta = directory / "g.fa"
    bases = simulate_sequence(LIBRARY_CONTIG_LENGTH, LIBRARY_CPG_STARTS, rng)
    write_fasta(fasta, {"chr": bases})
    batches = simulate_pairs(
        0, bases, np.full(LIBRARY_CONTIG_LENGTH, 0.6), pair_count=1500, read_length=MATE_LENGTH, rng=rng
    )
    write_bam(bam, {"chr": LIBRARY_CONTIG_LENGTH}, batches)
    return SimulatedLibrary(bam, fasta, count_cytosines(bam, fasta))


def sort_library(library, output_path, *sort_options):
    """Writes the format that the suffix of `output_path` names."""
    # samtools writes an index beside the reference, so it gets a copy.
    fasta_copy = shutil.copyfile(library.fasta, output_path.with_name("copy.fa"))
    pysam.sort("--no-PG", "--reference", str(fasta_copy), *sort_options, "-o", str(output_path), str(library.bam))
    fasta_copy.unlink()  # a CRAM file has this path, but must be decoded without it
    return output_path
