"""A contrast as a signed sum of design matrices."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

type Matrix = NDArray[np.float64]


class ContrastTerm(NamedTuple):
    """The design matrix with some covariates set to one value in every sample."""

    sign: float
    rows: Matrix  # samples x design columns


def compute_contrast_vector(terms: Sequence[ContrastTerm]) -> Matrix:
    """The weight of each design coefficient in the contrast."""
    return np.asarray(np.sum([term.sign * term.rows.mean(axis=0) for term in terms], axis=0))
