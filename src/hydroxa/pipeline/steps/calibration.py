"""Reads the control cytosines from the stored counts, and calibrates the libraries."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from hydroxa.calibration.controls import ControlCounts, ControlGroup, PooledControls, pool_controls
from hydroxa.calibration.model import calibrate_libraries
from hydroxa.core.arrays import BoolArray
from hydroxa.core.assays import STATE_COUNT, STATES
from hydroxa.core.coordinates import KeyRanges, get_starts
from hydroxa.core.errors import InputError, format_truncated_list
from hydroxa.core.libraries import LibraryMetadata
from hydroxa.core.tables import Columns
from hydroxa.counting.reference import UNKNOWN_CONTEXT
from hydroxa.counting.store import StoredCounts
from hydroxa.io.tsv import write_small_table
from hydroxa.project.controls import CONTEXT_CODES, Control
from hydroxa.results.cohort import CALIBRATION_FORMAT
from hydroxa.runtime.installation import PathLike

STRAND_CODES = frozendict({"+": [1], "-": [-1], ".": [1, -1, 0]})  # that each value of `strand` selects


def write_calibration(
    *,
    count_paths: Sequence[PathLike],
    program_path: PathLike | None,
    libraries: Sequence[LibraryMetadata],
    known_readouts: Sequence[Mapping[str, float]],
    controls: Sequence[Control],
    seed: int,
    calibration_path: PathLike,
    table_path: PathLike,
) -> None:
    """`known_readouts` has each library's values from the sheet, by state. Without controls, no counts are needed."""
    pooled = _read_pooled_controls(count_paths, libraries, controls)
    if controls and not pooled.total.any() and any(len(readouts) < STATE_COUNT for readouts in known_readouts):
        contigs = format_truncated_list(dict.fromkeys(control["chrom"] for control in controls))
        raise InputError(
            f"No library has a read in the control regions, on {contigs}. Check the control sheet, or remove it."
        )
    known_rows = np.array([[readouts.get(state, np.nan) for state in STATES] for readouts in known_readouts])
    calibration = calibrate_libraries(
        libraries, known_rows=known_rows, controls=pooled, program_path=program_path, seed=seed
    )
    CALIBRATION_FORMAT.write(calibration_path, calibration)
    write_small_table(table_path, calibration.tabulate())


def _read_pooled_controls(
    count_paths: Sequence[PathLike], libraries: Sequence[LibraryMetadata], controls: Sequence[Control]
) -> PooledControls:
    counts_by_group: dict[tuple[int, str], list[ControlCounts]] = defaultdict(list)
    for library_index, (path, library) in enumerate(zip(count_paths, libraries, strict=True) if controls else ()):
        for row, columns in _read_control_rows(path, library, controls).items():
            c, total = (columns[name].astype(float) for name in ("c", "total"))
            counts_by_group[row, library["assay"]].append(
                ControlCounts(library_index, get_starts(columns["key"]), c, total)
            )
    groups = [
        ControlGroup(STATES.index(controls[row]["state"]), controls[row]["purity"], counts)
        for (row, _), counts in counts_by_group.items()
    ]
    return pool_controls(groups, len(libraries))


def _read_control_rows(path: PathLike, library: LibraryMetadata, controls: Sequence[Control]) -> dict[int, Columns]:
    """The library's counts for each row of the control sheet. A cytosine in several rows goes to the most specific."""
    applicable = {
        row: control
        for row, control in enumerate(controls)
        if control["assay"] in (None, library["assay"]) and control["library"] in (None, library["library"])
    }
    if not applicable:
        return {}
    store = StoredCounts(path)
    intervals = {row: (control["chrom"], control["start"], control["end"]) for row, control in applicable.items()}
    counts = store.read_ranges(
        KeyRanges.from_intervals(intervals.values(), store.contigs), ["strand", "context", "c", "total"]
    )
    is_unassigned = counts["total"] > 0
    counts_by_row = {}
    for row, control in sorted(applicable.items(), key=lambda item: (not item[1]["library"], not item[1]["assay"])):
        is_selected = is_unassigned & KeyRanges.from_intervals([intervals[row]], store.contigs).overlaps(counts["key"])
        _require_selectable(control, counts=counts, is_selected=is_selected, store=store)
        is_selected &= np.isin(counts["context"], list(CONTEXT_CODES[control["context"]]))
        is_selected &= np.isin(counts["strand"], STRAND_CODES[control["strand"]])
        is_unassigned &= ~is_selected
        if is_selected.any():
            counts_by_row[row] = {name: counts[name][is_selected] for name in ("key", "c", "total")}
    return counts_by_row


def _require_selectable(control: Control, *, counts: Columns, is_selected: BoolArray, store: StoredCounts) -> None:
    """A control that is restricted by strand or context needs counts in which that is known."""
    for column, is_restricted, unknown_code in (
        ("strand", control["strand"] != ".", 0),
        ("context", control["context"] != "any", UNKNOWN_CONTEXT),
    ):
        if is_restricted and (counts[column][is_selected] == unknown_code).any():
            raise InputError(
                f"{store.metadata['files'][0]['path']}: does not give each cytosine's {column}, by which the control "
                f"on {control['chrom']} is restricted. Give a `reference`."
            )
