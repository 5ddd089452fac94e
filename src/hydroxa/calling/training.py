"""The training set: a seeded subsample of the genome's sites and windows, from which each contrast is fitted."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, ReadOnly, TypedDict

import numpy as np

from hydroxa.calling.pooling import CumulativeSums
from hydroxa.calling.windows import WindowLayout, find_windows
from hydroxa.core.arrays import BoolArray, FloatArray, IntArray
from hydroxa.core.coordinates import Keys, get_contig_indices, is_mitochondrial, is_sex_chromosome
from hydroxa.core.counts import SiteBlock
from hydroxa.core.parameters import PARAMETERS
from hydroxa.core.readouts import ReadoutMatrix

# SplitMix64's constants.
SEED_MULTIPLIER = 0x9E3779B97F4A7C15
MIXING_STEPS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))  # a shift and a multiplier
MANTISSA_BITS = 53


class ContigTypes(TypedDict):
    """Contigs that are not autosomes, in addition to those whose names are recognized."""

    sex: ReadOnly[Collection[str]]
    mitochondrial: ReadOnly[Collection[str]]


class TrainingSet(NamedTuple):
    """Counts, as sites (or windows) x outcomes."""

    sites: FloatArray
    windows: dict[int, FloatArray]  # by window size


def select_training_contigs(contigs: Sequence[str], site_counts: IntArray, contig_types: ContigTypes) -> BoolArray:
    """The autosomes; if they have too few sites, also the sex chromosomes, and then the mitochondrion.

    Those are atypical, so each is added only if it also has more sites than the contigs selected before it.
    """
    is_organelle = is_mitochondrial(contigs, contig_types["mitochondrial"])
    is_sex = is_sex_chromosome(contigs, contig_types["sex"])
    is_selected = ~is_organelle & ~is_sex
    for is_candidate, sufficient_count in (
        (is_sex, PARAMETERS.sufficient_autosomal_site_count),
        (is_organelle, PARAMETERS.sufficient_nuclear_site_count),
    ):
        if site_counts[is_selected].sum() < min(sufficient_count, int(site_counts[is_candidate].sum())):
            is_selected = is_selected | is_candidate
    return is_selected


def draw_training_set(
    blocks: Iterable[SiteBlock],
    *,
    contigs: Sequence[str],
    contig_site_counts: IntArray,
    contig_types: ContigTypes,
    readouts: ReadoutMatrix,
    layout: WindowLayout,
    seed: int,
) -> TrainingSet:
    """A site or window is drawn by a hash of its position, so the result does not depend on the blocks."""
    is_training_contig = select_training_contigs(contigs, contig_site_counts, contig_types)
    affordable_fraction = PARAMETERS.max_training_cell_count / (
        PARAMETERS.max_training_site_count * len(readouts.libraries)
    )
    cohort_fraction = min(max(affordable_fraction, PARAMETERS.min_training_fraction), 1)
    scale = cohort_fraction / int(contig_site_counts[is_training_contig].sum())
    site_parts = []
    window_parts: dict[int, list[FloatArray]] = {size: [] for size in layout.sizes}
    for block in blocks:
        hashes = _hash_to_unit_interval(block.keys, seed)
        hashes[~is_training_contig[get_contig_indices(block.keys)]] = np.inf
        rows = np.flatnonzero(hashes[: block.core_site_count] < PARAMETERS.max_training_site_count * scale)
        site_parts.append(block.outcome_counts[rows].astype(np.float32))
        sums = CumulativeSums(block.outcome_counts, readouts)
        for size, parts in window_parts.items():
            first, stop = find_windows(block, size, layout.max_gap)
            is_drawn = hashes[first] < PARAMETERS.max_training_window_count * scale * (size // 2)
            parts.append(sums.pool_runs(first[is_drawn], stop[is_drawn]).astype(np.float32))
    return TrainingSet(
        np.concatenate(site_parts), {size: np.concatenate(parts) for size, parts in window_parts.items()}
    )


def _hash_to_unit_interval(keys: Keys, seed: int) -> FloatArray:
    state = keys.astype(np.uint64) + np.uint64(seed * SEED_MULTIPLIER % 2**64)
    for shift, multiplier in MIXING_STEPS:
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(multiplier)
    return np.asarray((state >> np.uint64(64 - MANTISSA_BITS)) * 2.0**-MANTISSA_BITS)
