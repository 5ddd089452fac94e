"""Reparameterizes a design as the contrast, blocks of samples, and the remaining covariates."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import null_space, orth

from hydroxa.core.arrays import FloatArray, IntArray
from hydroxa.core.contrasts import ContrastTerm, compute_contrast_vector
from hydroxa.luxglm.model import DesignBasis


def build_design_basis(design_matrix: FloatArray, terms: Sequence[ContrastTerm]) -> DesignBasis:
    """The contrast's column is orthogonal to the others, and its coefficient is the contrast itself.

    `design_matrix` is samples x columns, and has full column rank.
    """
    sample_count, rank = design_matrix.shape
    column_norms = np.linalg.norm(design_matrix, axis=0)
    matrix = design_matrix / column_norms
    contrast_vector = compute_contrast_vector(terms) / column_norms
    pseudoinverse = np.linalg.pinv(matrix)

    null_model = orth(matrix @ null_space(contrast_vector[None]))  # spans the fits whose contrast is 0
    contrast_column = contrast_vector @ pseudoinverse
    contrast_column /= contrast_column @ contrast_column
    # Each maps a column in the design's span to its values at one term's covariate settings.
    predictors = [term.rows / column_norms @ pseudoinverse for term in terms]

    block_indices = _find_blocks(matrix, null_model, predictors)
    block_count = block_indices.max() + 1
    indicators = np.eye(block_count)[block_indices]
    residual_space = null_model - indicators @ np.linalg.pinv(indicators) @ null_model
    covariate_count = rank - 1 - block_count
    covariates = np.linalg.svd(residual_space, full_matrices=False).U[:, :covariate_count] * np.sqrt(sample_count)
    intercept = [np.ones(sample_count)] if block_count > 1 else []
    dense = np.column_stack([*intercept, covariates, contrast_column])

    setting_blocks = np.concatenate([(predictor @ indicators).argmax(axis=1) for predictor in predictors])
    setting_dense = np.vstack([predictor @ dense for predictor in predictors])
    setting_weights = np.concatenate([np.full(len(term.rows), term.sign / len(term.rows)) for term in terms])
    rounded = np.column_stack([setting_blocks, setting_dense]).round(9) + 0.0  # adding 0.0 turns -0.0 into 0.0
    _, distinct_rows, distinct_indices = np.unique(rounded, axis=0, return_index=True, return_inverse=True)
    return DesignBasis(
        block_indices=block_indices,
        dense=np.ascontiguousarray(dense),
        setting_block_indices=setting_blocks[distinct_rows],
        setting_dense=np.ascontiguousarray(setting_dense[distinct_rows]),
        setting_weights=np.bincount(distinct_indices, setting_weights).astype(float),
        rank=rank,
    )


def _find_blocks(matrix: FloatArray, null_model: FloatArray, predictors: Sequence[FloatArray]) -> IntArray:
    """Each sample's block: a group, such as a pair, with an indicator column that no term of the contrast changes.

    Block 0 holds the samples that are in no such group. With fewer than two groups, it holds all.
    """
    block_indices = np.zeros(len(matrix), np.int64)
    indicators = [column != 0 for column in matrix.T if np.ptp(column[column != 0]) == 0]
    for indicator in sorted(indicators, key=np.count_nonzero):
        if block_indices[indicator].any() or np.count_nonzero(block_indices == 0) <= indicator.sum():
            continue
        is_in_null_model = np.allclose(null_model @ (indicator @ null_model), indicator)
        if is_in_null_model and all(
            len(predictor) == len(indicator) and np.allclose(predictor @ indicator, indicator)
            for predictor in predictors
        ):
            block_indices[indicator] = block_indices.max() + 1
    return block_indices if block_indices.max() > 1 else np.zeros_like(block_indices)
