"""LuxGLM for one contrast, in the form that the scan and Stan share.

Sample i has the coordinates yᵢ = (its block's effect) + dense[i]·β + N(0, σ²·I), and the levels
θᵢ = softmax(logit_offsets + logit_basis·yᵢ). Each of its libraries has multinomial counts with probabilities rows·θᵢ.
"""

from typing import NamedTuple, Self

import numpy as np

from hydroxa.core.arrays import BoolArray, FloatArray, IntArray, NumericArray
from hydroxa.core.assays import MARK_WEIGHTS, STATE_BY_MARK, STATE_COUNT
from hydroxa.core.parameters import PARAMETERS
from hydroxa.core.readouts import ReadoutMatrix, merge_unmeasured_states


class DesignBasis(NamedTuple):
    """The design, reparameterized so that no result depends on a factor's baseline or a covariate's units."""

    block_indices: IntArray  # by sample. Blocks, such as pairs, are eliminated first, at a cost linear in samples
    dense: FloatArray  # samples x columns: an intercept if there are several blocks, other covariates, the contrast
    # The contrast in levels is Σ setting_weights[s] * (the levels predicted at covariate setting s).
    setting_block_indices: IntArray
    setting_dense: FloatArray
    setting_weights: FloatArray
    rank: int  # of the design matrix

    @property
    def block_count(self) -> int:
        return int(self.block_indices.max()) + 1

    @property
    def contrast_column(self) -> FloatArray:
        return self.dense[:, -1]

    @property
    def covariate_rank(self) -> int:
        """The degrees of freedom of all but the intercept and the contrast."""
        return self.rank - 2


class Coordinates(NamedTuple):
    """Two parameterizations of levels, each with 2 coordinates.

    Level coordinates are linear: (5mC, 5hmC). If all libraries measure one state, the first coordinate is that state's
    level, and the second column of each basis is 0.
    """

    dimension_count: int  # 1 or 2
    first_state: int  # whose level is the first level coordinate
    logit_basis: FloatArray  # states x 2
    logit_offsets: FloatArray  # by state
    level_basis: FloatArray  # states x 2: the change in θ for a unit change in each level coordinate
    mark_basis: FloatArray  # marks x 2: the same for marks; 0 for a mark that no library can determine

    @classmethod
    def from_measured_states(cls, measured_states: IntArray) -> Self:
        if len(set(measured_states.tolist())) > 1:
            level_basis = np.array([[-1.0, -1.0], [1.0, 0.0], [0.0, 1.0]])
            orthonormal_basis = np.array([[-1, -1], [1, -1], [0, 2]]) / np.sqrt([2, 6])
            return cls(2, 1, orthonormal_basis, np.zeros(STATE_COUNT), level_basis, MARK_WEIGHTS @ level_basis)
        # The two unmeasured states move together, in their typical proportions.
        state = int(measured_states[0])
        is_measured = np.arange(STATE_COUNT) == state
        typical_levels = np.array(PARAMETERS.typical_levels)
        proportions = np.where(is_measured, 1, typical_levels / typical_levels[~is_measured].sum())
        direction = np.outer(np.where(is_measured, 1.0, -1.0), [1, 0])
        level_basis = direction * proportions[:, None]
        mark_basis = np.where(np.equal(STATE_BY_MARK, state)[:, None], MARK_WEIGHTS @ level_basis, 0.0)
        return cls(1, state, direction / np.sqrt(2), np.log(proportions), level_basis, mark_basis)

    @property
    def is_mark_measured(self) -> BoolArray:
        return np.asarray(self.mark_basis.any(axis=1))


class OutcomeArrays(NamedTuple):
    """A ReadoutMatrix, as compiled functions take it."""

    sample_offsets: IntArray  # unsigned, so that loops skip the check for negative indices
    rows: FloatArray  # outcomes x states, clipped away from 0 and 1
    slopes: FloatArray  # outcomes x 2: the derivative of an outcome's probability in level coordinates
    measured_states: IntArray  # by outcome

    @classmethod
    def from_readouts(cls, readouts: ReadoutMatrix, coordinates: Coordinates) -> Self:
        rows = readouts.clip_rows(readouts.rows)
        if coordinates.dimension_count == 1:
            rows = merge_unmeasured_states(rows, coordinates.first_state)
        sample_offsets = readouts.sample_offsets.astype(np.uint64)
        return cls(sample_offsets, rows, rows @ coordinates.level_basis, readouts.measured_states)


class CoefficientPrior(NamedTuple):
    """Independent normal priors with mean 0, the same in both coordinates."""

    block_precisions: FloatArray
    dense_precisions: FloatArray


class Priors(NamedTuple):
    coefficients: CoefficientPrior
    precision_shape: float  # 1/σ² ~ Gamma(precision_shape, precision_rate)
    precision_rate: float

    @classmethod
    def from_variance(cls, basis: DesignBasis, covariate_variance: float, precision_prior: tuple[float, float]) -> Self:
        """`covariate_variance` is what each degree of freedom of the other covariates adds to a sample's variance.

        Their effects have an isotropic prior on the space that they span, so it is the same in any basis.
        """
        block_sizes = np.bincount(basis.block_indices)
        block_variances = np.zeros(basis.block_count)
        if basis.covariate_rank > 0:
            block_variances += covariate_variance * len(basis.block_indices) / block_sizes
        dense_variances = np.full(basis.dense.shape[1], covariate_variance)
        dense_variances[-1] = PARAMETERS.coefficient_variance
        if basis.block_count == 1:  # the one block's effect is the intercept
            block_variances += PARAMETERS.coefficient_variance
        else:
            dense_variances[0] = PARAMETERS.coefficient_variance
        shape, rate = precision_prior
        return cls(CoefficientPrior(1 / block_variances, 1 / dense_variances), float(shape), float(rate))

    @classmethod
    def make_published(cls, basis: DesignBasis) -> Self:
        binary_covariate_variance = 0.25  # of a centered 0/1 covariate
        covariate_variance = PARAMETERS.coefficient_variance * binary_covariate_variance
        return cls.from_variance(basis, covariate_variance, PARAMETERS.published_precision_prior)

    @classmethod
    def make_weak(cls, basis: DesignBasis) -> Self:
        covariate_variance = PARAMETERS.weak_covariate_variance / max(basis.covariate_rank, 1)
        return cls.from_variance(basis, covariate_variance, PARAMETERS.weak_precision_prior)


class Model(NamedTuple):
    basis: DesignBasis
    coordinates: Coordinates
    outcomes: OutcomeArrays
    priors: Priors

    @classmethod
    def from_readouts(cls, readouts: ReadoutMatrix, basis: DesignBasis, priors: Priors) -> Self:
        coordinates = Coordinates.from_measured_states(readouts.measured_states)
        return cls(basis, coordinates, OutcomeArrays.from_readouts(readouts, coordinates), priors)


class Observations(NamedTuple):
    """Counts as compiled functions take them: sites x outcomes, as C-contiguous float64."""

    counts: FloatArray
    depths: FloatArray  # the total of each outcome's library

    @classmethod
    def from_counts(cls, outcome_counts: NumericArray, readouts: ReadoutMatrix) -> Self:
        counts = np.array(outcome_counts, np.float64, order="C")
        depths = readouts.compute_depths(counts).take(readouts.library_indices, axis=-1)
        return cls(counts, np.ascontiguousarray(depths, np.float64))
