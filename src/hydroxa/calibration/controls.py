"""Pools the counts of control cytosines, for each library and nominal state."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hydroxa.core.arrays import FloatArray, IntArray
from hydroxa.core.assays import STATE_COUNT
from hydroxa.core.parameters import PARAMETERS

MAX_PURITY = 1 - 1e-6
MIN_CELL_VARIANCE = 0.5  # in Pearson's statistic, so that a cell with a tiny expected count cannot dominate


class ControlCounts(NamedTuple):
    """One library's counts, by cytosine."""

    library_index: int
    positions: IntArray
    c: FloatArray
    total: FloatArray


class ControlGroup(NamedTuple):
    """One control region, in the libraries of one assay."""

    state: int
    purity: float
    libraries: list[ControlCounts]


class PooledControls(NamedTuple):
    """The first two axes are the library and the controls' nominal state."""

    c: FloatArray
    total: FloatArray
    dispersions: FloatArray  # the counts' variance over the binomial's, apart from differences in purity
    compositions: FloatArray  # ... x states: Dirichlet weights of the true states of the pooled reads


def get_composition_prior(state: int, purity: float) -> FloatArray:
    """The Dirichlet weights of the true states at one control cytosine, with mean `purity` for `state`."""
    purity = min(purity, MAX_PURITY)
    weights = np.array(PARAMETERS.control_impurity_weights[state])
    weights[state] = weights.sum() * purity / (1 - purity)
    return weights


def pool_controls(groups: Iterable[ControlGroup], library_count: int) -> PooledControls:
    c = np.zeros((library_count, STATE_COUNT))
    total = np.zeros_like(c)
    weighted_dispersions = np.zeros_like(c)
    weighted_variances = np.zeros_like(c)
    weighted_means = np.zeros((library_count, STATE_COUNT, STATE_COUNT))
    for group in groups:
        prior = get_composition_prior(group.state, group.purity)
        dispersion = _estimate_dispersion(group.libraries)
        for counts in group.libraries:
            cell = counts.library_index, group.state
            depth = counts.total.sum()
            c[cell] += counts.c.sum()
            total[cell] += depth
            weighted_dispersions[cell] += dispersion * depth
            weighted_means[cell] += depth * prior / prior.sum()
            weighted_variances[cell] += np.sum(counts.total**2) / (prior.sum() + 1)
    # The depth-weighted mean of the cytosines' compositions, as the Dirichlet with the same mean and variance.
    depths = np.maximum(total, 1)
    concentrations = depths**2 / np.maximum(weighted_variances, 1e-300) - 1
    compositions = np.where(total[..., None] > 0, weighted_means * (concentrations / depths)[..., None], 0)
    return PooledControls(c, total, np.maximum(weighted_dispersions / depths, 1), compositions)


def _estimate_dispersion(libraries: Sequence[ControlCounts]) -> float:
    """Pearson's chi-squared over its degrees of freedom, after fitting a rate for each library and each cytosine."""
    _, cytosine_indices = np.unique(np.concatenate([counts.positions for counts in libraries]), return_inverse=True)
    library_indices = np.repeat(np.arange(len(libraries)), [len(counts.c) for counts in libraries])
    c = np.concatenate([counts.c for counts in libraries])
    total = np.concatenate([counts.total for counts in libraries])
    observed = c if 2 * c.sum() < total.sum() else total - c  # the rarer outcome
    degrees_of_freedom = len(c) - len(libraries) - cytosine_indices.max()
    if (
        degrees_of_freedom < PARAMETERS.min_dispersion_degrees_of_freedom
        or observed.sum() < PARAMETERS.min_dispersion_reads_per_cytosine * len(c)
    ):
        return 1.0  # too sparse to estimate, and binomial noise then dominates
    library_rates = np.bincount(library_indices, observed) / np.bincount(library_indices, total)
    expected = total * library_rates[library_indices] + 1e-9
    expected *= (np.bincount(cytosine_indices, observed) / np.bincount(cytosine_indices, expected))[cytosine_indices]
    variances = np.maximum(expected * (1 - expected / total), MIN_CELL_VARIANCE)
    return float(np.sum((observed - expected) ** 2 / variances) / degrees_of_freedom)
