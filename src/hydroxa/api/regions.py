"""Calls of regions."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
lazy import pandas as pd

from hydroxa.api.sites import scan_marks
from hydroxa.calling.fit import ContrastFit
from hydroxa.calling.pooling import CumulativeSums
from hydroxa.calling.regions import SiteEffects, WindowTests, find_regions
from hydroxa.calling.windows import find_windows
from hydroxa.core.assays import MARK_COUNT, MARKS
from hydroxa.core.coordinates import Keys, get_starts
from hydroxa.core.counts import CountMatrix, SiteBlock
from hydroxa.core.parameters import PARAMETERS
from hydroxa.core.tables import (
    CategoricalColumn,
    Column,
    Columns,
    concatenate_columns,
    make_coordinate_columns,
    select_rows,
    to_data_frame,
)
lazy from hydroxa.api.validation import parse_setting, require_fitted_libraries


def call_regions(counts: CountMatrix, fit: ContrastFit, *, fdr: float = 0.05) -> pd.DataFrame:
    """The table regions.tsv.

    Args:
        counts: Counts of the libraries that `fit` was fitted to, at any sites.
        fit: The result of `fit_contrast`.
        fdr: Only regions with `q` at most this are returned.
    """
    require_fitted_libraries(counts, fit)
    fdr = parse_setting("fdr", fdr, "fdr")
    blocks = counts.iter_blocks(fit.window_layout.overlap_site_count)
    windows = concatenate_columns([part for block in blocks for part in scan_windows(block, fit)])
    scan = concatenate_columns(
        [scan_marks(block.outcome_counts, fit.tester, fit.site_weights) for block in counts.iter_blocks()]
    )
    effects_by_mark = (
        SiteEffects.from_tests(
            delta=scan["delta"][:, mark],
            removed_shift=scan["removed_shift"][:, mark],
            standard_error=scan["standard_error"][:, mark],
        )
        for mark in range(MARK_COUNT)
    )
    table = tabulate_regions(
        windows,
        effects_by_mark,
        contigs=counts.contigs,
        keys=counts.keys,
        width=counts.width,
        max_gap=fit.window_layout.max_gap,
        fdr=fdr,
    )
    return to_data_frame(table)


def scan_windows(block: SiteBlock, fit: ContrastFit) -> Iterator[Columns]:
    """For each size, the windows that are candidates for some mark, as the fields of WindowTests for all marks."""
    sums = CumulativeSums(block.outcome_counts, fit.tester.readouts)
    for size in fit.window_layout.sizes:
        first, stop = find_windows(block, size, fit.window_layout.max_gap)
        tests = fit.tester.test_marks(sums.pool_runs(first, stop), fit.window_weights[size])
        columns: Columns = {
            "first": block.first_site_index + first,
            "stop": block.first_site_index + stop,
            "changes": tests.delta - tests.removed_shift,
            "local_fdr": tests.local_fdr,
        }
        yield select_rows(columns, np.asarray((tests.local_fdr < PARAMETERS.max_window_local_fdr).any(axis=1)))


def tabulate_regions(
    windows: Columns,
    effects_by_mark: Iterable[SiteEffects],
    *,
    contigs: Sequence[str],
    keys: Keys,
    width: int,
    max_gap: int,
    fdr: float,
) -> dict[str, Column]:
    """The columns of regions.tsv. `windows` has all results of `scan_windows`, and `keys` all sites."""
    parts = []
    for mark, effects in enumerate(effects_by_mark):
        mark_windows = WindowTests(
            windows["first"], windows["stop"], windows["changes"][:, mark], windows["local_fdr"][:, mark]
        )
        regions = find_regions(mark_windows, keys=keys, effects=effects, max_gap=max_gap)
        parts.append(select_rows(regions._asdict() | {"mark": np.full(len(regions.q), mark)}, regions.q <= fdr))
    rows = concatenate_columns(parts)
    rows = select_rows(rows, np.lexsort((rows["mark"], rows["first"])))
    return make_coordinate_columns(contigs, keys[rows["first"]], width=width) | {
        "end": get_starts(keys[rows["stop"] - 1]) + width,
        "mark": CategoricalColumn(rows["mark"], MARKS),
        "sites": rows["stop"] - rows["first"],
        "delta": rows["delta"],
        "q": rows["q"],
    }
