"""q-values from local false discovery rates."""

import numpy as np

from hydroxa.core.arrays import FloatArray
from hydroxa.core.parameters import PARAMETERS


def compute_q_values(local_fdr: FloatArray) -> FloatArray:
    """The smallest FDR of a list of calls that includes the site, but at least a fraction of its local FDR.

    The FDR of the n strongest calls is their mean local FDR times 1 + `short_list_pseudocount` / n. NaN stays NaN.
    """
    order = np.argsort(local_fdr)[: np.count_nonzero(~np.isnan(local_fdr))]
    sorted_local_fdr = local_fdr[order]
    list_sizes = np.arange(1.0, len(order) + 1)
    list_fdr = np.cumsum(sorted_local_fdr)
    list_fdr *= (1 + PARAMETERS.short_list_pseudocount / list_sizes) / list_sizes
    list_fdr[:-1][sorted_local_fdr[:-1] == sorted_local_fdr[1:]] = np.inf  # a list cannot end within a tie
    min_list_fdr = np.minimum.accumulate(list_fdr[::-1])[::-1]
    q = np.full(len(local_fdr), np.nan)
    q[order] = np.maximum(min_list_fdr, sorted_local_fdr / PARAMETERS.max_local_fdr_to_q_ratio)
    q[q > 1] = 1
    return q
