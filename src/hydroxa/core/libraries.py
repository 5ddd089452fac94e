"""The metadata of a library, and the rules that the library sheet and the API share."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TypedDict

from hydroxa.core.assays import STATES, Assay
from hydroxa.core.coordinates import sort_naturally
from hydroxa.core.errors import InputError

MAX_READOUT_ERROR = 0.7  # a value further from the ideal is probably 1 − readout


class LibraryMetadata(TypedDict):
    """What the stages after counting need to know of a conversion library."""

    library: str
    sample: str
    assay: str
    ideal: list[int]  # see Assay
    tied: bool


def make_library_metadata(name: str, *, sample: str, assay: str, assays: Mapping[str, Assay]) -> LibraryMetadata:
    return LibraryMetadata(
        library=name, sample=sample, assay=assay, ideal=list(assays[assay].ideal), tied=assays[assay].tied
    )


class LibraryNamer:
    """Generates default names: SAMPLE.ASSAY, and then SAMPLE.ASSAY.2 and so on."""

    def __init__(self) -> None:
        self._use_counts = Counter[str]()

    def generate_name(self, sample: str, assay: str) -> str:
        name = f"{sample}.{assay}"
        self._use_counts[name] += 1
        return name if self._use_counts[name] == 1 else f"{name}.{self._use_counts[name]}"


def sort_libraries(libraries: Iterable[LibraryMetadata], assays: Iterable[str]) -> list[LibraryMetadata]:
    """By sample in natural order, then in the order of `assays`, then by name."""
    libraries = list(libraries)
    samples = sort_naturally(library["sample"] for library in libraries)
    sample_indices = {sample: index for index, sample in enumerate(samples)}
    assay_indices = {assay: index for index, assay in enumerate(assays)}
    return sorted(
        libraries, key=lambda item: (sample_indices[item["sample"]], assay_indices[item["assay"]], item["library"])
    )


def add_known_readouts(
    known_readouts: dict[str, float], row_values: Mapping[str, float], *, library: LibraryMetadata, location: str
) -> None:
    """Adds one row's `readout_{state}` values to its library's `known_readouts`, which is keyed by state."""
    for state, ideal in zip(STATES, library["ideal"], strict=True):
        if (readout := row_values.get(f"readout_{state}")) is None:
            continue
        if known_readouts.setdefault(state, readout) != readout:
            raise InputError(f"{location}: the lanes of library '{library['library']}' differ in readout_{state}.")
        if abs(readout - ideal) > MAX_READOUT_ERROR:
            raise InputError(
                f"{location}: readout_{state} is the probability that {state} is read as C, which for "
                f"{library['assay']} is near {ideal}. Is {readout} an efficiency?"
            )
