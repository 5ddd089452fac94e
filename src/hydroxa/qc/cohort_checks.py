"""Checks that compare libraries: swapped assays, and chemistry that follows a tested variable."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations

import numpy as np
from scipy.special import stdtr

from hydroxa.calibration.estimates import Calibration, ReadoutSource
from hydroxa.core.arrays import FloatArray
from hydroxa.core.assays import STATES
from hydroxa.core.contrasts import compute_contrast_vector
from hydroxa.core.libraries import LibraryMetadata
from hydroxa.project.config_types import ContrastConfig
from hydroxa.project.design import Design, DesignInputs
from hydroxa.qc.library_checks import Finding, list_distinct_states

MAX_C_EXCESS = 0.01
CHEMISTRY_P_VALUE = 0.005
MIN_CHEMISTRY_DIFFERENCE = 0.01


def check_assay_order(
    libraries: Sequence[LibraryMetadata], pooled_counts: FloatArray
) -> Iterator[tuple[LibraryMetadata, Finding]]:
    """An assay that reads more states as C than another must show more C. The arguments are one sample's."""
    c, t = pooled_counts.reshape(len(libraries), -1).T
    depths = c + t
    for upper_index, lower_index in permutations(np.flatnonzero(depths).tolist(), 2):
        upper = libraries[upper_index]
        lower = libraries[lower_index]
        if upper["ideal"] == lower["ideal"] or not all(np.greater_equal(upper["ideal"], lower["ideal"])):
            continue
        excess = c[lower_index] / depths[lower_index] - c[upper_index] / depths[upper_index]
        if excess > MAX_C_EXCESS + 2 * np.sqrt(1 / depths[upper_index] + 1 / depths[lower_index]):
            detail = (
                f"{lower['library']} retains more C than {upper['library']}, by {excess:.1%}. "
                f"Are the {upper['assay']} and {lower['assay']} files swapped?"
            )
            for library in (upper, lower):
                yield library, Finding("swapped_assays", "fail", detail)


def check_chemistry_confounding(
    calibration: Calibration, design_inputs: DesignInputs, contrasts: Mapping[str, ContrastConfig]
) -> Iterator[Finding]:
    """Regresses each measured readout of each assay on the design, and tests each contrast."""
    design = Design.from_inputs(design_inputs)
    matrix = design.matrix.loc[[library["sample"] for library in calibration.libraries]].to_numpy()
    assays = np.array([library["assay"] for library in calibration.libraries])
    states_by_assay = {library["assay"]: list_distinct_states(library) for library in calibration.libraries}
    for name, contrast in contrasts.items():
        contrast_vector = compute_contrast_vector(design.build_contrast_terms(name, contrast))
        for assay, states in states_by_assay.items():
            for state in states:
                rows = (assays == assay) & (calibration.sources[:, state] != ReadoutSource.ASSUMED)
                difference, p_value = _test_contrast(matrix[rows], calibration.c_rows[rows, state], contrast_vector)
                if p_value < CHEMISTRY_P_VALUE and abs(difference) > MIN_CHEMISTRY_DIFFERENCE:
                    detail = (
                        f"In {assay}, the read-out of {STATES[state]} differs by {difference:+.3f} across "
                        f"contrast '{name}' (p = {p_value:.1g}). It is corrected for, but calls rest on that."
                    )
                    yield Finding("chemistry_tracks_variable", "warn", detail)


def _test_contrast(matrix: FloatArray, values: FloatArray, contrast_vector: FloatArray) -> tuple[float, float]:
    """The least-squares contrast and its t-test; 0 and 1 if these rows cannot test it."""
    if not len(values) or (degrees_of_freedom := len(values) - np.linalg.matrix_rank(matrix)) < 1:
        return 0.0, 1.0
    pseudoinverse = np.linalg.pinv(matrix)
    weights = contrast_vector @ pseudoinverse
    if not np.allclose(weights @ matrix, contrast_vector, atol=1e-6 * np.abs(contrast_vector).max()):
        return 0.0, 1.0
    residuals = values - matrix @ (pseudoinverse @ values)
    standard_error = np.linalg.norm(weights) * np.linalg.norm(residuals) / np.sqrt(degrees_of_freedom) + 1e-9
    difference = float(weights @ values)
    return difference, float(2 * stdtr(degrees_of_freedom, -abs(difference) / standard_error))
