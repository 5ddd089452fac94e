"""A sample's genome-wide levels, from pooled counts. A mean of per-site levels would overstate 5hmC."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from hydroxa.core.arrays import FloatArray
from hydroxa.core.coordinates import get_contig_indices, is_mitochondrial
from hydroxa.core.counts import CountMatrix
from hydroxa.core.readouts import ReadoutMatrix
from hydroxa.levels.em import fit_levels


@dataclass(frozen=True, kw_only=True)
class SampleSummary:
    sample: str
    site_count: int
    conflicting_site_count: int
    mark_levels: FloatArray  # NaN for a mark that is not determined
    pooled_counts: FloatArray  # by outcome; their fractions can be compared across assays


class CountPool:
    """Sums one sample's counts over sites.

    At each site, every assay is scaled to the smallest assay's depth, so that a difference in coverage is not
    mistaken for 5hmC. Mitochondria are deep and nearly unmodified, so they are used only if there is nothing else,
    and unscaled counts only if the assays share no site.
    """

    def __init__(self, readouts: ReadoutMatrix, contigs: Sequence[str], mitochondrial: Collection[str]) -> None:
        self._readouts = readouts
        self._is_mitochondrial = is_mitochondrial(contigs, mitochondrial)
        self._assay_membership = np.eye(readouts.assay_indices.max() + 1)[readouts.assay_indices]  # outcomes x assays
        self._nuclear_counts = np.zeros(len(readouts.rows))
        self._scaled_counts = np.zeros(len(readouts.rows))
        self._unscaled_counts = np.zeros(len(readouts.rows))
        self._site_count = 0
        self._conflicting_site_count = 0

    def add_sites(self, counts: CountMatrix, conflicting_site_count: int) -> None:
        outcome_counts = counts.outcome_counts.astype(float)
        assay_depths = self._assay_membership.T @ outcome_counts.T  # assays x sites
        scales = assay_depths.min(axis=0) / np.maximum(assay_depths, 1)
        nuclear_scales = np.where(self._is_mitochondrial[get_contig_indices(counts.keys)], 0, scales)
        self._nuclear_counts += (self._assay_membership.T * (nuclear_scales @ outcome_counts)).sum(axis=0)
        self._scaled_counts += (self._assay_membership.T * (scales @ outcome_counts)).sum(axis=0)
        self._unscaled_counts += np.ones(len(counts)) @ outcome_counts
        self._site_count += len(counts)
        self._conflicting_site_count += conflicting_site_count

    def summarize(self) -> SampleSummary:
        candidates = (self._nuclear_counts, self._scaled_counts)
        pooled_counts = next((counts for counts in candidates if counts.any()), self._unscaled_counts)
        return SampleSummary(
            sample=self._readouts.samples[0],
            site_count=self._site_count,
            conflicting_site_count=self._conflicting_site_count,
            mark_levels=fit_levels(pooled_counts[None], self._readouts).mark_levels[0],
            pooled_counts=pooled_counts,
        )
