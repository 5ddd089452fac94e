"""Compares `hydroxa count` with MethylDackel, on 2 x 150 reads.

Usage: python benchmarks/counting.py [--human]
"""

import sys

import numpy as np
import pysam
from measure import HYDROXA, has_peer, make_scratch_directory, measure_command, print_table

from hydroxa.io.bam import write_bam
from hydroxa.io.fasta import write_fasta
from hydroxa.simulation.reads import simulate_pairs, simulate_sequence

READ_LENGTH = 150
MEAN_CPG_SPACING = 107  # as in the human genome
NON_CPG_RETENTION = 0.005
DECODE_CRAM_SCRIPT = (
    "import pysam; pysam.view('-u', '-T', 'genome.fa', '-o', '/dev/null', 'sorted.cram', catch_stdout=False)"
)


def simulate_inputs(name, *, contig_count, contig_length, read_count):
    """Writes genome.fa and unsorted.bam, in the aligner's order, unless they exist. Returns their directory."""
    directory = make_scratch_directory(name)
    if (directory / "unsorted.bam").exists():
        return directory
    rng = np.random.default_rng(1)
    cpg_starts = np.cumsum(1 + rng.geometric(1 / (MEAN_CPG_SPACING - 1), contig_length // 100))
    cpg_starts = cpg_starts[cpg_starts < contig_length - 2]
    bases = simulate_sequence(contig_length, cpg_starts, rng)
    retention = np.full(contig_length, NON_CPG_RETENTION, np.float32)
    retention[cpg_starts] = retention[cpg_starts + 1] = rng.beta(2, 0.7, len(cpg_starts))
    contig_names = [f"chr{index + 1}" for index in range(contig_count)]
    write_fasta(directory / "genome.fa", dict.fromkeys(contig_names, bases))
    pysam.faidx(str(directory / "genome.fa"))
    pairs_per_contig = read_count // 2 // contig_count
    batches = (
        batch
        for contig in range(contig_count)
        for batch in simulate_pairs(
            contig, bases, retention, pair_count=pairs_per_contig, read_length=READ_LENGTH, rng=rng
        )
    )
    write_bam(directory / "unsorted.bam", dict.fromkeys(contig_names, contig_length), batches, level=6)
    return directory


def write_sorted_inputs(directory):
    sorted_bam = directory / "sorted.bam"
    sorted_cram = directory / "sorted.cram"
    if not sorted_cram.exists():
        pysam.sort("-@2", "-m2G", "--write-index", "-o", str(sorted_bam), str(directory / "unsorted.bam"))
        options = ["-@2", "-C", "-T", str(directory / "genome.fa"), "-o", str(sorted_cram)]
        pysam.view(*options, str(sorted_bam), catch_stdout=False)


def measure_count(directory, file_name, *options):
    return measure_command(
        HYDROXA, "count", file_name, "--reference", "genome.fa", "-o", "counts.tsv", *options, cwd=directory
    )


def compare_commands(label, *, read_count, genome_length):
    directory = simulate_inputs(
        f"counting-{read_count}", contig_count=4, contig_length=genome_length // 4, read_count=read_count
    )
    write_sorted_inputs(directory)
    warm_up_directory = simulate_inputs("counting-warm", contig_count=1, contig_length=10_000, read_count=100)
    measure_count(warm_up_directory, "unsorted.bam")  # compiles the kernels
    costs = {
        "hydroxa count, sorted BAM": measure_count(directory, "sorted.bam"),
        "hydroxa count, 2 threads": measure_count(directory, "sorted.bam", "--threads", 2),
        "hydroxa count, unsorted BAM": measure_count(directory, "unsorted.bam"),
        "hydroxa count, CRAM": measure_count(directory, "sorted.cram"),
        "decoding the CRAM alone": measure_command(sys.executable, "-c", DECODE_CRAM_SCRIPT, cwd=directory),
    }
    if has_peer("MethylDackel"):
        costs["MethylDackel extract, sorted BAM"] = measure_command(
            "MethylDackel", "extract", "genome.fa", "sorted.bam", cwd=directory
        )
    return [{"input": label, "command": command, **cost._asdict()} for command, cost in costs.items()]


def main():
    rows = [
        *compare_commands("100,000 reads", read_count=100_000, genome_length=1_000_000),
        *compare_commands("8M reads", read_count=8_000_000, genome_length=80_000_000),
    ]
    if "--human" in sys.argv:
        directory = simulate_inputs("counting-human", contig_count=24, contig_length=129_000_000, read_count=8_000_000)
        cost = measure_count(directory, "unsorted.bam")
        rows.append({"input": "8M reads, 29M CpGs", "command": "hydroxa count", **cost._asdict()})
    print_table(rows)


if __name__ == "__main__":
    main()
