"""The count matrix, which is the input of every model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy import pandas as pd

from hydroxa.core.arguments import ArgumentError, parse_names, report_as_argument
from hydroxa.core.arrays import IntArray, NumericArray
from hydroxa.core.coordinates import MAX_KEY, Keys, get_contig_indices, get_starts
from hydroxa.core.names import NameIndex
from hydroxa.core.readouts import CONVERSION_OUTCOMES, ReadoutMatrix
from hydroxa.core.tables import Column, make_coordinate_columns
lazy from hydroxa.core.count_arguments import parse_conversion_counts, parse_sites, require_label_order
lazy from hydroxa.core.library_frame import parse_library_frame

BLOCK_CELL_COUNT = 2_000_000  # sites x libraries that are processed at once
KEY_BEFORE_GENOME = -MAX_KEY  # further from the first site than any max_gap


class SiteBlock(NamedTuple):
    """Consecutive sites of a genome. Those after the core belong to the next block, and let windows end."""

    keys: Keys
    strands: IntArray  # +1, -1, or 0 if unknown
    outcome_counts: NumericArray  # sites x outcomes
    core_site_count: int
    first_site_index: int  # in the genome
    previous_key: int  # of the site before the first


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CountMatrix:
    """Read counts of sorted sites in a cohort's libraries, with those libraries' readouts."""

    contigs: Sequence[str]
    keys: Keys
    width: int  # 1 for single cytosines, 2 for merged CpGs
    strands: IntArray | None  # +1, -1, or 0 if unknown; None unless strands are reported separately
    outcome_counts: NumericArray  # sites x outcomes, with a column for each row of `readouts`
    readouts: ReadoutMatrix

    def __post_init__(self) -> None:
        expected_shape = (len(self.keys), len(self.readouts.rows))
        if self.outcome_counts.shape != expected_shape:
            raise ValueError(
                f"outcome_counts has shape {self.outcome_counts.shape}; expected {expected_shape}, sites x outcomes."
            )

    @classmethod
    def from_arrays(
        cls,
        *,
        chrom: ArrayLike,
        start: ArrayLike,
        c: ArrayLike,
        total: ArrayLike,
        libraries: pd.DataFrame,
        width: int = 1,
        strand: ArrayLike | None = None,
        contigs: Sequence[str] | None = None,
        assays: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> Self:
        """Counts of conversion assays. As in the workflow, sites and libraries are sorted and empty sites dropped.

        Rows and columns are matched by position, not by label.

        Args:
            chrom: Each site's contig, or one name for all.
            start: Each site's 0-based position.
            c: Reads that show C, as sites x libraries.
            total: Reads that show C or T, as sites x libraries.
            libraries: One row for each column of `c`, with the library sheet's columns `sample` and `assay`, and
                optionally `library`, `readout_{state}`, `inverted` and `exclude`.
            width: 1 for single cytosines, or 2 for merged CpGs.
            strand: Each site's "+", "-" or ".". If given, result tables have a `strand` column.
            contigs: All contig names, in the order of the reference. The default is natural order.
            assays: Further assays, as under `assays` in the config.

        Raises:
            InputError: If an argument is invalid. The message names it.
        """
        sites = parse_sites(chrom=chrom, start=start, width=width, strand=strand, contigs=contigs)
        frame = parse_library_frame(libraries, assays or {})
        require_label_order({"chrom": chrom, "start": start, "strand": strand, "c": c, "total": total}, frame)
        c_counts, total_counts = parse_conversion_counts(c=c, total=total, site_count=len(sites.keys), frame=frame)
        rows = sites.order[total_counts.any(axis=1)[sites.order]]
        return cls(
            contigs=sites.contigs,
            keys=sites.keys[rows],
            width=int(width),
            strands=None if sites.strands is None else sites.strands[rows],
            outcome_counts=to_outcome_counts(c_counts[rows], total_counts[rows]),
            readouts=ReadoutMatrix.from_conversion_libraries(frame.libraries, c_rows=frame.known_readouts),
        )

    def __len__(self) -> int:
        return len(self.keys)

    def __repr__(self) -> str:
        sample_count = len(self.readouts.samples)
        return (
            f"<CountMatrix: {len(self):,} sites, {len(self.readouts.libraries):,} libraries, {sample_count:,} samples>"
        )

    @property
    def chrom(self) -> NDArray[np.object_]:
        return np.array(self.contigs, object)[get_contig_indices(self.keys)]

    @property
    def start(self) -> IntArray:
        return get_starts(self.keys)

    @property
    def c(self) -> IntArray:
        """The count of each library's first outcome (sites x libraries), which in a conversion assay is C."""
        return self.outcome_counts[:, self.readouts.library_offsets[:-1]].astype(np.int64)

    @property
    def total(self) -> IntArray:
        """The depth, as sites x libraries."""
        return self.readouts.compute_depths(self.outcome_counts).astype(np.int64)

    @property
    def libraries(self) -> pd.DataFrame:
        """The `library`, `sample` and `assay` of each column of `c` and `total`."""
        return pd.DataFrame(self.readouts.libraries).drop(columns="outcomes")

    def select_sites(self, mask: ArrayLike) -> Self:
        """The sites for which `mask`, which has a boolean for each site, is true."""
        is_selected = np.asarray(mask)
        if is_selected.dtype != bool or is_selected.shape != (len(self),):
            raise ArgumentError(
                f"mask: expected {len(self):,} booleans, one for each site; "
                f"got the type {is_selected.dtype} and the shape {is_selected.shape}."
            )
        return replace(
            self,
            keys=self.keys[is_selected],
            strands=None if self.strands is None else self.strands[is_selected],
            outcome_counts=self.outcome_counts[is_selected],
        )

    def select_samples(self, samples: Iterable[object]) -> Self:
        """The libraries of `samples`, with their readouts, at the sites where any of them has reads."""
        names = NameIndex(self.readouts.samples)
        with report_as_argument("samples"):
            selected = {names.find(name, f"no sample is named '{name}'.") for name in parse_names("samples", samples)}
        is_selected = np.array([sample in selected for sample in self.readouts.samples])
        return self.select_outcomes(np.flatnonzero(is_selected[self.readouts.sample_indices]))

    def select_outcomes(self, outcomes: slice | IntArray) -> Self:
        """Like `ReadoutMatrix.select_outcomes`, at the sites where any of `outcomes` has reads."""
        outcome_counts = self.outcome_counts[:, outcomes]
        subset = replace(self, outcome_counts=outcome_counts, readouts=self.readouts.select_outcomes(outcomes))
        return subset.select_sites(outcome_counts.any(axis=1))

    def make_coordinate_columns(self) -> dict[str, Column]:
        return make_coordinate_columns(self.contigs, self.keys, width=self.width, strands=self.strands)

    def iter_blocks(self, overlap_site_count: int = 0) -> Iterator[SiteBlock]:
        """At least one block. Each also has the next `overlap_site_count` sites."""
        strands = np.zeros(len(self), np.int8) if self.strands is None else self.strands
        block_site_count = get_block_site_count(len(self.readouts.libraries), overlap_site_count)
        for first in range(0, max(len(self), 1), block_site_count):
            rows = slice(first, first + block_site_count + overlap_site_count)
            yield SiteBlock(
                keys=self.keys[rows],
                strands=strands[rows],
                outcome_counts=self.outcome_counts[rows],
                core_site_count=min(block_site_count, len(self) - first),
                first_site_index=first,
                previous_key=int(self.keys[first - 1]) if first else KEY_BEFORE_GENOME,
            )


def get_block_site_count(library_count: int, overlap_site_count: int) -> int:
    return max(BLOCK_CELL_COUNT // library_count, overlap_site_count, 1)


def to_outcome_counts(c: NumericArray, total: NumericArray) -> NumericArray:
    """Conversion libraries' counts (... x libraries) as ... x outcomes: C and then T, for each library in turn."""
    outcome_counts = np.empty((*c.shape[:-1], len(CONVERSION_OUTCOMES) * c.shape[-1]), c.dtype)
    outcome_counts[..., 0::2] = c
    np.subtract(total, c, out=outcome_counts[..., 1::2])
    return outcome_counts
