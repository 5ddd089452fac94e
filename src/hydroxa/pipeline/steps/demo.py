"""Writes the demo's simulated input files."""

from pathlib import Path

from hydroxa.core.assays import MARKS
from hydroxa.core.coordinates import to_keys
from hydroxa.core.tables import make_coordinate_columns
from hydroxa.io.bam import write_bam
from hydroxa.io.fasta import write_fasta
from hydroxa.io.tsv import write_tsv
from hydroxa.runtime.installation import PathLike
from hydroxa.simulation.demo import GENOME_CONTIG, DemoSimulator


def write_demo(*, reference_path: PathLike, truth_path: PathLike) -> None:
    """Also writes SAMPLE.ASSAY.bam for each library, in the directory of `reference_path`."""
    demo = DemoSimulator()
    write_fasta(reference_path, demo.sequences)
    coordinates = make_coordinate_columns([GENOME_CONTIG], to_keys(0, demo.cpg_starts[GENOME_CONTIG]), width=2)
    write_tsv(
        truth_path, [coordinates | {f"delta_{mark}": demo.cohort.delta[:, index] for index, mark in enumerate(MARKS)}]
    )
    contig_lengths = {name: len(bases) for name, bases in demo.sequences.items()}
    for library_index, name in enumerate(demo.cohort.library_names):
        write_bam(Path(reference_path).with_name(f"{name}.bam"), contig_lengths, demo.simulate_library(library_index))
