"""The cohort that the shipped config describes: three assays, spike-ins, a batch effect and known changes."""

import numpy as np
from numpy.typing import NDArray

from hydroxa.simulation.counts import BS, TAB, Scenario, simulate_cohort
from hydroxa.simulation.reads import simulate_pairs, simulate_sequence

SCENARIO = Scenario(
    site_count=2400,
    group_size=3,
    chemistry={"BS": BS, "oxBS": (0.004, 0.97, (0.05, 0.25)), "TAB": TAB},
    changed_fraction=0.12,
    directions=("C-5mC", "C-5hmC", "5mC-5hmC"),
    effect_size_range=(0.25, 0.45),
    run_length_range=(8, 24),
    concentration=100,
    design="batch",
)
SEED = 2013
READ_LENGTH = 100
DEPTH = 30
GENOME_CONTIG = "chr1"
FLANK_LENGTH = 300

# Dirichlet weights of (C, 5mC, 5hmC) at each spike-in's CpGs. Their other cytosines are unmodified.
SPIKE_IN_WEIGHTS = frozendict({"lambda": (998, 1, 1), "pUC19": (1, 998, 1), "hmC_spike": (6, 2, 72)})
SPIKE_IN_CPG_STARTS = np.arange(20, 1980, 25)


class DemoSimulator:
    """Libraries share one random generator, so they are reproducible only if they are simulated in order."""

    def __init__(self) -> None:
        self._rng = np.random.default_rng(SEED)
        self.cohort = simulate_cohort(SCENARIO, SEED)
        self.cpg_starts = {GENOME_CONTIG: self.cohort.starts + FLANK_LENGTH}
        self.cpg_starts |= dict.fromkeys(SPIKE_IN_WEIGHTS, SPIKE_IN_CPG_STARTS)
        self.sequences = {
            name: simulate_sequence(starts[-1] + FLANK_LENGTH, starts, self._rng)
            for name, starts in self.cpg_starts.items()
        }
        self._spike_in_levels = {
            name: self._rng.dirichlet(weights, len(SPIKE_IN_CPG_STARTS)) for name, weights in SPIKE_IN_WEIGHTS.items()
        }

    def simulate_library(self, library_index: int) -> list[NDArray[np.void]]:
        """Batches of BAM records."""
        c_row = self.cohort.c_rows[library_index]
        levels = {
            GENOME_CONTIG: self.cohort.levels[:, self.cohort.sample_indices[library_index]],
            **self._spike_in_levels,
        }
        batches: list[NDArray[np.void]] = []
        for contig_index, (name, bases) in enumerate(self.sequences.items()):
            c_probabilities = np.full(len(bases), c_row[0])
            for offset in (0, 1):  # the cytosine of each strand
                c_probabilities[self.cpg_starts[name] + offset] = levels[name] @ c_row
            batches += simulate_pairs(
                contig_index,
                bases,
                c_probabilities,
                pair_count=len(bases) * DEPTH // (2 * READ_LENGTH),
                read_length=READ_LENGTH,
                rng=self._rng,
            )
        return batches
