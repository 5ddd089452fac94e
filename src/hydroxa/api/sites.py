"""Calls at single sites."""

from collections.abc import Iterable

import numpy as np
lazy import pandas as pd

from hydroxa.calling.fdr import compute_q_values
from hydroxa.calling.fit import ContrastFit, SiteTester
from hydroxa.calling.mixture import MixtureWeights
from hydroxa.core.arrays import BoolArray, FloatArray, NumericArray
from hydroxa.core.assays import MARK_COUNT, MARKS
from hydroxa.core.counts import CountMatrix
from hydroxa.core.tables import CategoricalColumn, Column, Columns, concatenate_columns, to_data_frame
lazy from hydroxa.api.validation import require_fitted_libraries

STATUSES = ("ok", "missing_assay", "no_coverage")
Z_95 = 1.959964


def call_sites(counts: CountMatrix, fit: ContrastFit) -> pd.DataFrame:
    """The table sites.tsv.gz. Its `q` values are false discovery rates among the sites of `counts`.

    Args:
        counts: Counts of the libraries that `fit` was fitted to, at any sites.
        fit: The result of `fit_contrast`.
    """
    require_fitted_libraries(counts, fit)
    scan = concatenate_columns(
        [scan_sites(block.outcome_counts, fit.tester, fit.site_weights) for block in counts.iter_blocks()]
    )
    q = compute_mark_q_values(scan["local_fdr"].T, len(counts))
    is_mark_measured = fit.tester.model.coordinates.is_mark_measured
    return to_data_frame(counts.make_coordinate_columns() | tabulate_tests(scan, q, is_mark_measured))


def scan_marks(outcome_counts: NumericArray, tester: SiteTester, weights: MixtureWeights) -> Columns:
    """The fields of MarkTests. All but `local_fdr` are float32, which halves the size of a genome's scan."""
    tests = tester.test_marks(outcome_counts, weights)
    return {
        name: values if name == "local_fdr" else values.astype(np.float32) for name, values in tests._asdict().items()
    }


def scan_sites(outcome_counts: NumericArray, tester: SiteTester, weights: MixtureWeights) -> Columns:
    """The columns of `scan_marks`, and `log10_bf`. No row depends on another."""
    scan = scan_marks(outcome_counts, tester, weights)
    is_tested = ~np.isnan(scan["delta"]).all(axis=1)
    scan["log10_bf"] = np.full(len(outcome_counts), np.nan, np.float32)
    scan["log10_bf"][is_tested] = tester.compute_log10_bayes_factors(outcome_counts[is_tested])
    return scan


def compute_mark_q_values(local_fdr_by_mark: Iterable[FloatArray], site_count: int) -> FloatArray:
    """Sites x marks. It takes one mark at a time, so that a genome's local FDRs need not all be in memory."""
    q = np.empty((site_count, MARK_COUNT))
    for mark, local_fdr in enumerate(local_fdr_by_mark):
        q[:, mark] = compute_q_values(local_fdr)
    return q


def tabulate_tests(scan: Columns, q: FloatArray, is_mark_measured: BoolArray) -> dict[str, Column]:
    """The columns of sites.tsv.gz from `status` on.

    An interval covers both interpretations of a removed global shift: that it is real, and that it is not.
    """
    is_missing = np.isnan(scan["delta"][:, is_mark_measured])
    status_codes = np.select(
        [is_missing.all(axis=1), is_missing.any(axis=1)],
        [STATUSES.index("no_coverage"), STATUSES.index("missing_assay")],
        STATUSES.index("ok"),
    )
    table: dict[str, Column] = {"status": CategoricalColumn(status_codes, STATUSES), "log10_bf": scan["log10_bf"]}
    half_width = Z_95 * scan["standard_error"]
    low = scan["delta"] - half_width - np.maximum(scan["removed_shift"], 0)
    high = scan["delta"] + half_width - np.minimum(scan["removed_shift"], 0)
    for index, mark in enumerate(MARKS):
        for name, values in (("delta", scan["delta"]), ("low", low), ("high", high)):
            table[f"{name}_{mark}"] = np.clip(values[:, index], -1, 1)
        table[f"q_{mark}"] = q[:, index]
    return table
