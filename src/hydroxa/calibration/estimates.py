"""The result of calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from hydroxa.core.arrays import AnyArray, FloatArray, IntArray
from hydroxa.core.assays import STATES
from hydroxa.core.libraries import LibraryMetadata
from hydroxa.core.readouts import ReadoutMatrix


class ReadoutSource(IntEnum):
    ASSUMED = 0
    CONTROLS = 1
    SHEET = 2


@dataclass(frozen=True, kw_only=True, eq=False)
class Calibration:
    """For each library and state, the probability of being read as C. Each array is libraries x states."""

    libraries: list[LibraryMetadata]
    c_rows: FloatArray
    low: FloatArray  # the 95% interval; NaN if neither the sheet nor any control of the assay informs the entry
    high: FloatArray
    sd: FloatArray  # also for an entry that is assumed
    sources: IntArray  # of ReadoutSource
    control_depths: IntArray
    max_rhat: float

    def build_readout_matrix(self, library_names: Sequence[str] | None = None) -> ReadoutMatrix:
        """For the named libraries, in that order. The default is all."""
        indices = {library["library"]: index for index, library in enumerate(self.libraries)}
        rows = [indices[name] for name in (indices if library_names is None else library_names)]
        return ReadoutMatrix.from_conversion_libraries(
            [self.libraries[row] for row in rows], c_rows=self.c_rows[rows], c_row_sd=self.sd[rows]
        )

    def tabulate(self) -> dict[str, AnyArray | list[str]]:
        """The columns of calibration.tsv."""
        columns: dict[str, AnyArray | list[str]] = {
            key: [library[key] for library in self.libraries] for key in ("library", "sample", "assay")
        }
        columns |= {f"readout_{state}": self.c_rows[:, index] for index, state in enumerate(STATES)}
        source_names = np.array([source.name.lower() for source in ReadoutSource])
        for index, state in enumerate(STATES):
            columns[f"low_{state}"] = self.low[:, index]
            columns[f"high_{state}"] = self.high[:, index]
            columns[f"source_{state}"] = source_names[self.sources[:, index]]
            columns[f"reads_{state}"] = self.control_depths[:, index]
        return columns
