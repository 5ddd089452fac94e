"""The control sheet: regions whose cytosines have a known state."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import TypedDict

from hydroxa.core.assays import Assay, find_assay
from hydroxa.core.coordinates import Interval
from hydroxa.core.errors import ProblemList, suggest_id
from hydroxa.core.names import NameIndex
from hydroxa.project.schema import load_schema
from hydroxa.project.sheets import read_sheet

DEFAULT_PURITY = {"C": 0.998, "5mC": 0.998, "5hmC": 0.9}
# The context codes, as stored with counts, that each value of the `context` column selects.
CONTEXT_CODES = {"CG": {0}, "CHG": {1}, "CHH": {2}, "CH": {1, 2}, "any": {0, 1, 2, 3}}


class Control(TypedDict):
    """A row of the control sheet. workflow/schemas/controls.schema.yaml describes each key."""

    chrom: str
    start: int
    end: int
    state: str
    purity: float
    strand: str
    context: str
    assay: str | None  # None selects every assay
    library: str | None  # None selects every library


def read_controls(path: str, assays: Mapping[str, Assay], assay_by_library: Mapping[str, str]) -> list[Control]:
    problems = ProblemList()
    _, rows = read_sheet(path, load_schema("controls"), problems)
    library_index = NameIndex(assay_by_library)
    control_by_location: dict[str, Control] = {}
    for location, cells in rows:
        with problems.collect_errors():
            library = cells.get("library")
            if library:
                library = library_index.find(library, f"{location}: library '{library}' is unknown.", suggest_id)
            if cells["start"] >= cells["end"]:
                problems.append(f"{location}: start must be less than end; they are 0-based and half-open.")
            assay = assay_by_library[library] if library else None
            if "assay" in cells:
                assay = find_assay(cells["assay"], assays, location)
            control_by_location[location] = Control(
                chrom=cells["chrom"],
                start=cells["start"],
                end=cells["end"],
                state=cells["state"],
                purity=cells.get("purity", DEFAULT_PURITY[cells["state"]]),
                strand=cells["strand"],
                context=cells["context"],
                assay=assay,
                library=library,
            )
    for (first_location, first), (second_location, second) in combinations(control_by_location.items(), 2):
        if first["state"] != second["state"] and _has_shared_cytosines(first, second):
            problems.append(
                f"{second_location}: these cytosines are {second['state']} here and {first['state']} at "
                f"{first_location}. Restrict the rows by `context`, `strand`, `assay` or `library`."
            )
    problems.raise_if_any()
    return list(control_by_location.values())


def _has_shared_cytosines(first: Control, second: Control) -> bool:
    """Whether both controls can select the same cytosine in the same library."""
    return (
        first["chrom"] == second["chrom"]
        and max(first["start"], second["start"]) < min(first["end"], second["end"])
        and {first["strand"], second["strand"]} != {"+", "-"}
        and not CONTEXT_CODES[first["context"]].isdisjoint(CONTEXT_CODES[second["context"]])
        and _can_match_same_name(first["assay"], second["assay"])
        and _can_match_same_name(first["library"], second["library"])
    )


def _can_match_same_name(first: str | None, second: str | None) -> bool:
    return first is None or second is None or first == second


def list_control_intervals(controls: Iterable[Control]) -> list[Interval]:
    """The controls' distinct coordinates, sorted. Counting depends on no other column of the control sheet."""
    return sorted({(control["chrom"], control["start"], control["end"]) for control in controls})
