"""Models of the variation in levels among replicates.

A noise model has covariance Σⱼ φⱼ·Sⱼ(θ) with three shapes S. The first is a Dirichlet's, diag θ − θθ′. The others let
one state vary against the other two: 5hmC, or C, as at a polymorphic CpG. Matrices are in level coordinates.
"""

import numpy as np

from hydroxa.core.assays import Levels
from hydroxa.core.parameters import PARAMETERS
from hydroxa.luxglm.algebra import ZERO_MATRIX, Symmetric, add_scaled_triple, compute_outer_product
from hydroxa.luxglm.likelihood import to_level_coordinates
from hydroxa.luxglm.model import Coordinates
from hydroxa.runtime.jit import compile_inline

NOISE_MODELS = np.array(PARAMETERS.noise_models)  # noise models x shapes: φ
NOISE_MODEL_COUNT, NOISE_SHAPE_COUNT = NOISE_MODELS.shape
MIN_DENOMINATOR = 1e-12


@compile_inline
def _compute_vertex_products(coordinates: Coordinates, levels: Levels) -> tuple[Symmetric, Symmetric, Symmetric]:
    """(eₛ − θ)·(eₛ − θ)′ for each state s, where eₛ is the vertex at which that state has level 1."""
    unmodified, methyl, hydroxymethyl = levels
    return (
        compute_outer_product(to_level_coordinates(coordinates, (1 - unmodified, -methyl, -hydroxymethyl))),
        compute_outer_product(to_level_coordinates(coordinates, (-unmodified, 1 - methyl, -hydroxymethyl))),
        compute_outer_product(to_level_coordinates(coordinates, (-unmodified, -methyl, 1 - hydroxymethyl))),
    )


@compile_inline
def compute_dirichlet_shape(coordinates: Coordinates, levels: Levels) -> Symmetric:
    """diag θ − θθ′ = Σₛ θₛ·(eₛ − θ)·(eₛ − θ)′. This is also the Jacobian of θ with respect to its logits."""
    unmodified_product, methyl_product, hydroxymethyl_product = _compute_vertex_products(coordinates, levels)
    shape = add_scaled_triple(ZERO_MATRIX, levels[0], unmodified_product)
    shape = add_scaled_triple(shape, levels[1], methyl_product)
    return add_scaled_triple(shape, levels[2], hydroxymethyl_product)


@compile_inline
def compute_noise_shapes(coordinates: Coordinates, levels: Levels) -> tuple[Symmetric, Symmetric, Symmetric]:
    """The shape for a single state s is θₛ / (1 − θₛ)·(eₛ − θ)·(eₛ − θ)′, which gives it the variance θₛ·(1 − θₛ)."""
    unmodified, methyl, hydroxymethyl = levels
    unmodified_product, _, hydroxymethyl_product = _compute_vertex_products(coordinates, levels)
    hydroxymethyl_odds = hydroxymethyl / (unmodified + methyl + MIN_DENOMINATOR)
    unmodified_odds = unmodified / (methyl + hydroxymethyl + MIN_DENOMINATOR)
    return (
        compute_dirichlet_shape(coordinates, levels),
        add_scaled_triple(ZERO_MATRIX, hydroxymethyl_odds, hydroxymethyl_product),
        add_scaled_triple(ZERO_MATRIX, unmodified_odds, unmodified_product),
    )
