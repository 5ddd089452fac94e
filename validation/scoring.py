"""Scores calls against the truth."""

from typing import NamedTuple

import numpy as np

FDR = 0.05


class CallCounts(NamedTuple):
    true: int
    false: int

    @property
    def false_fraction(self):
        return self.false / max(self.true + self.false, 1)


def count_calls(q, is_changed, fdr=FDR):
    is_called = np.asarray(q) < fdr
    return CallCounts(np.count_nonzero(is_called & is_changed), np.count_nonzero(is_called & ~is_changed))


def count_calls_at_true_fdr(ranks, is_changed, fdr=FDR):
    """The true calls in the longest list, in increasing order of `ranks`, whose false fraction is at most `fdr`."""
    true_counts = np.cumsum(is_changed[np.argsort(np.asarray(ranks), kind="stable")])
    is_valid = true_counts >= (1 - fdr) * np.arange(1, len(true_counts) + 1)
    return int(np.max(true_counts, where=is_valid, initial=0))


def flag_covering_intervals(sites, mark, true_delta):
    return ((sites[f"low_{mark}"] <= true_delta) & (true_delta <= sites[f"high_{mark}"])).to_numpy()
