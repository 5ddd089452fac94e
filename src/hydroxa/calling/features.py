"""Quadratic functions of a site's mean levels, in which genome-wide offsets and shifts are expressed."""

import numpy as np

from hydroxa.core.arrays import FloatArray
from hydroxa.core.assays import Levels
from hydroxa.luxglm.algebra import get_triple
from hydroxa.runtime.jit import compile_entry_point, compile_inline

FEATURE_COUNT = 6


@compile_inline
def evaluate_quadratic(coefficients: FloatArray, row: int, levels: Levels) -> float:
    """coefficients[row]·features, where the features are the three levels and then their pairwise products."""
    unmodified, methyl, hydroxymethyl = levels
    features = (
        unmodified,
        methyl,
        hydroxymethyl,
        unmodified * methyl,
        unmodified * hydroxymethyl,
        methyl * hydroxymethyl,
    )
    value = 0.0
    for index, feature in enumerate(features):
        value += coefficients[row, index] * feature
    return value


def compute_features(levels: FloatArray) -> FloatArray:
    """Sites x features, from `levels` as sites x states."""
    features = np.empty((len(levels), FEATURE_COUNT))
    _evaluate_at_sites(np.eye(FEATURE_COUNT), levels, features)
    return features


@compile_entry_point
def _evaluate_at_sites(coefficients: FloatArray, levels: FloatArray, values: FloatArray) -> None:
    for site in range(len(levels)):
        for row in range(len(coefficients)):
            values[site, row] = evaluate_quadratic(coefficients, row, get_triple(levels, site))
