"""The readout matrix: for each outcome of each library, its probability given each state.

A read has one of its library's outcomes: C or T in a conversion assay; C, 5mC or 5hmC in a direct one. With levels θ,
outcome k has probability rows[k]·θ. A library's rows sum to (1, 1, 1).
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np

from hydroxa.core.arrays import FloatArray, IntArray, NumericArray
from hydroxa.core.assays import HYDROXYMETHYL, METHYL, STATE_COUNT, get_measured_state
from hydroxa.core.libraries import LibraryMetadata
from hydroxa.core.parameters import PARAMETERS

CONVERSION_OUTCOMES = ("c", "t")


class LibraryLabel(NamedTuple):
    library: str
    sample: str
    assay: str
    outcomes: tuple[str, ...]  # tables have a count column for all but the last, and a total


@dataclass(frozen=True, kw_only=True, eq=False)
class ReadoutMatrix:
    """The arrays are outcomes x states, with the outcomes of each library in turn.

    Libraries must be grouped by sample, and within a sample by assay.
    """

    libraries: tuple[LibraryLabel, ...]
    rows: FloatArray
    ideal_rows: IntArray  # under perfect chemistry; they decide which marks a library can determine
    row_sd: FloatArray  # the standard deviation of each entry's error; 0 if it is known exactly

    def __post_init__(self) -> None:
        expected_shape = (int(self.library_offsets[-1]), STATE_COUNT)
        for name in ("rows", "ideal_rows", "row_sd"):
            if (shape := getattr(self, name).shape) != expected_shape:
                raise ValueError(f"{name} has shape {shape}; expected {expected_shape}, outcomes x states.")
        for name in ("rows", "ideal_rows"):
            rows = getattr(self, name)
            if (rows < 0).any() or not np.allclose(np.add.reduceat(rows, self.library_offsets[:-1]), 1):
                raise ValueError(f"{name} must be non-negative, and sum to 1 over each library's outcomes.")
        if not _is_grouped(label.sample for label in self.libraries):
            raise ValueError("libraries must be grouped by sample.")
        if not _is_grouped((label.sample, label.assay) for label in self.libraries):
            raise ValueError("libraries must be grouped by assay within each sample.")

    @classmethod
    def from_conversion_libraries(
        cls,
        libraries: Sequence[LibraryMetadata],
        *,
        c_rows: FloatArray | None = None,
        c_row_sd: FloatArray | None = None,
    ) -> Self:
        """For libraries whose outcomes are C and T. `c_rows` (libraries x states) is the probability of reading C.

        An entry that is NaN is assumed to be ideal. Without `c_row_sd`, the other entries are taken as exact.
        """
        ideal = np.array([library["ideal"] for library in libraries])
        known = np.full(ideal.shape, np.nan) if c_rows is None else copy_tied_readouts(libraries, c_rows)
        rows = np.where(np.isnan(known), ideal, known)
        if c_row_sd is None:
            c_row_sd = np.where(np.isnan(known), get_assumed_sd(libraries), 0.0)
        return cls(
            libraries=tuple(
                LibraryLabel(library["library"], library["sample"], library["assay"], CONVERSION_OUTCOMES)
                for library in libraries
            ),
            rows=np.stack([rows, 1 - rows], axis=1).reshape(-1, STATE_COUNT),
            ideal_rows=np.stack([ideal, 1 - ideal], axis=1).reshape(-1, STATE_COUNT),
            row_sd=np.repeat(c_row_sd, len(CONVERSION_OUTCOMES), axis=0),
        )

    @cached_property
    def library_offsets(self) -> IntArray:
        """Library i has the outcomes from offsets[i] up to offsets[i + 1]."""
        return np.cumsum([0, *(len(label.outcomes) for label in self.libraries)])

    @cached_property
    def library_indices(self) -> IntArray:
        """The library of each outcome."""
        return np.repeat(np.arange(len(self.libraries)), np.diff(self.library_offsets))

    @cached_property
    def samples(self) -> list[str]:
        return list(dict.fromkeys(label.sample for label in self.libraries))

    @cached_property
    def sample_indices(self) -> IntArray:
        """The sample of each outcome."""
        return _index_by_first_occurrence(label.sample for label in self.libraries)[self.library_indices]

    @cached_property
    def sample_offsets(self) -> IntArray:
        """Sample i has the outcomes from offsets[i] up to offsets[i + 1]."""
        return np.searchsorted(self.sample_indices, np.arange(len(self.samples) + 1))

    @cached_property
    def assay_indices(self) -> IntArray:
        """The assay of each outcome, numbered in order of first occurrence."""
        return _index_by_first_occurrence(label.assay for label in self.libraries)[self.library_indices]

    @cached_property
    def outcome_types(self) -> IntArray:
        """For each outcome, an index that it shares with the same outcome of the assay's other libraries."""
        return _index_by_first_occurrence((label.assay, name) for label in self.libraries for name in label.outcomes)

    @cached_property
    def measured_states(self) -> IntArray:
        """For each outcome, the state that its ideal row separates from the other two."""
        return np.array([get_measured_state(row) for row in self.ideal_rows.tolist()])

    def compute_depths(self, outcome_counts: NumericArray) -> NumericArray:
        """Each library's total (... x libraries) of `outcome_counts` (... x outcomes)."""
        return np.add.reduceat(outcome_counts, self.library_offsets[:-1], axis=-1)

    def get_sample_outcomes(self, sample_index: int) -> slice:
        return slice(self.sample_offsets[sample_index], self.sample_offsets[sample_index + 1])

    def select_outcomes(self, outcomes: slice | IntArray) -> Self:
        """`outcomes` must be ascending, and must include all or none of each library's."""
        return type(self)(
            libraries=tuple(self.libraries[index] for index in np.unique(self.library_indices[outcomes])),
            rows=self.rows[outcomes],
            ideal_rows=self.ideal_rows[outcomes],
            row_sd=self.row_sd[outcomes],
        )

    def clip_rows(self, rows: FloatArray) -> FloatArray:
        """`rows`, of these outcomes, adjusted for statistical tests so that no outcome is certain or impossible."""
        clipped = np.clip(rows, PARAMETERS.sequencing_error, 1 - PARAMETERS.sequencing_error)
        library_sums = np.add.reduceat(clipped, self.library_offsets[:-1])
        return np.asarray(clipped / library_sums[self.library_indices])


def copy_tied_readouts(libraries: Sequence[LibraryMetadata], c_rows: FloatArray) -> FloatArray:
    """A copy of `c_rows` in which a tied library's missing (NaN) 5mC or 5hmC entry is set to the other."""
    is_tied = np.array([library["tied"] for library in libraries])
    completed = np.array(c_rows, float)
    for state, other_state in ((METHYL, HYDROXYMETHYL), (HYDROXYMETHYL, METHYL)):
        is_missing = is_tied & np.isnan(c_rows[:, state])
        completed[is_missing, state] = c_rows[is_missing, other_state]
    return completed


def get_assumed_sd(libraries: Sequence[LibraryMetadata]) -> FloatArray:
    """The standard deviation (libraries x states) of a readout that is assumed to be ideal."""
    return np.array(
        [
            PARAMETERS.assumed_tied_readout_sd if library["tied"] else PARAMETERS.assumed_readout_sd
            for library in libraries
        ]
    )


def merge_unmeasured_states(rows: FloatArray, measured_state: int) -> FloatArray:
    """A copy of `rows` (... x states) in which the other two states' entries are their mean at typical levels."""
    is_other = np.arange(STATE_COUNT) != measured_state
    weights = np.array(PARAMETERS.typical_levels)[is_other]
    merged = rows.copy()
    merged[..., is_other] = np.average(rows[..., is_other], axis=-1, weights=weights, keepdims=True)
    return merged


def _is_grouped(values: Iterable[Hashable]) -> bool:
    runs = [value for value, _ in groupby(values)]
    return len(runs) == len(set(runs))


def _index_by_first_occurrence(values: Iterable[Hashable]) -> IntArray:
    indices: dict[Hashable, int] = {}
    return np.array([indices.setdefault(value, len(indices)) for value in values])
