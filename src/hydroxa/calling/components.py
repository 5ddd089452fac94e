"""The components of the mixture of effects: no change, and changes of several directions and sizes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hydroxa.calling.shift import SystematicError
from hydroxa.core.arrays import BoolArray, FloatArray
from hydroxa.core.parameters import PARAMETERS
from hydroxa.luxglm.algebra import UNPACKED_INDICES
from hydroxa.luxglm.model import Model

# Changes in (C, 5mC, 5hmC). An exchange keeps one state, and so one mark, fixed. A split changes all three.
EXCHANGES = np.array([(-1.0, 1, 0), (-1, 0, 1), (0, -1, 1)])
SPLITS = np.array([(1, -0.5, -0.5), (-0.5, 1, -0.5), (-0.5, -0.5, 1)])


class Components(NamedTuple):
    """Normal distributions of the change in level coordinates. The last axis of each array is the component."""

    means: FloatArray  # 2 x components
    covariances: FloatArray  # 3 x components
    shift_multipliers: FloatArray  # 1 if the mean is relative to the removed global shift, and 0 if to zero
    mark_sizes: FloatArray  # marks x components: the absolute true change
    prior_weights: FloatArray  # they sum to 1 over the null components, and to 1 over the others

    @property
    def is_null(self) -> BoolArray:
        return np.asarray(~self.means.any(axis=0))


class _Direction(NamedTuple):
    """The vectors are in level coordinates."""

    true: FloatArray
    observed: FloatArray  # the true direction, as distorted by errors in the readouts
    perpendicular: FloatArray  # the axis of sideways spread; zero for an exchange
    weight: float


def build_components(model: Model, systematic_error: SystematicError, *, includes_unshifted: bool) -> Components:
    """A null component, and a component for each direction, sign and size, relative to the removed global shift.

    With `includes_unshifted`, the same follow relative to zero.
    """
    # A contrast over a small part of a covariate's range has small changes.
    size_scale = min(1.0, PARAMETERS.max_unscaled_contrast_rms / np.sqrt(np.mean(model.basis.contrast_column**2)))
    sizes = size_scale * np.array(PARAMETERS.effect_sizes)
    means = [np.zeros(2)]
    covariances = [np.zeros(3)]
    true_changes = [np.zeros(2)]
    weights = []
    for direction in _iter_directions(model, systematic_error):
        spread = PARAMETERS.effect_sd_along**2 * np.outer(direction.observed, direction.observed)
        spread += PARAMETERS.effect_sd_across**2 * np.outer(direction.perpendicular, direction.perpendicular)
        readout_covariance = (model.coordinates.level_basis @ direction.true) ** 2 @ systematic_error.change_covariances
        unit_covariance = spread[np.triu_indices(2)] + readout_covariance
        for sign in (1, -1):
            for size, size_weight in zip(sign * sizes, PARAMETERS.effect_size_weights, strict=True):
                means.append(size * direction.observed)
                covariances.append(size**2 * unit_covariance)
                true_changes.append(size * direction.true)
                weights.append(direction.weight * size_weight)
    shift_multipliers = [1.0, 0.0] if includes_unshifted else [1.0]

    def repeat_components(values: FloatArray) -> FloatArray:
        return np.ascontiguousarray(np.tile(values, len(shift_multipliers)))

    return Components(
        means=repeat_components(np.transpose(means)),
        covariances=repeat_components(np.transpose(covariances)),
        shift_multipliers=np.repeat(shift_multipliers, len(means)),
        mark_sizes=repeat_components(np.abs(model.coordinates.mark_basis @ np.transpose(true_changes))),
        prior_weights=repeat_components(np.array([1, *(np.array(weights) / sum(weights))]) / len(shift_multipliers)),
    )


def _iter_directions(model: Model, systematic_error: SystematicError) -> Iterator[_Direction]:
    """An exchange that readout errors could tilt is also included tilted to each side.

    For example, if oxidation is less efficient than assumed, every exchange of C for 5hmC appears to change 5mC too.
    Without the tilted components, that would be fitted as a true change in 5mC.
    """
    if model.coordinates.dimension_count == 1:
        axis = np.array([1.0, 0.0])
        yield _Direction(axis, axis, np.zeros(2), 1.0)
        return
    for exchange in EXCHANGES:
        direction = exchange[1:]
        variances, axes = np.linalg.eigh((exchange**2 @ systematic_error.change_covariances)[UNPACKED_INDICES])
        tilt = PARAMETERS.tilt_sd_count * np.sqrt(max(variances[-1], 0)) * axes[:, -1]
        sides = (0, 1, -1) if abs(np.linalg.det([direction, tilt])) > PARAMETERS.min_tilt else (0,)
        for side in sides:
            yield _Direction(direction, direction + side * tilt, np.zeros(2), 1 / len(sides))
    for split in SPLITS:
        perpendicular = np.cross(split, np.ones(3))
        perpendicular /= np.abs(perpendicular).max()  # the exchange between the two states that move together
        yield _Direction(split[1:], split[1:], perpendicular[1:], PARAMETERS.split_direction_weight)
