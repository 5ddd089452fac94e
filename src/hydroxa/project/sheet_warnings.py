"""Warnings about sheet contents that are valid but usually unintended."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hydroxa.core.errors import format_truncated_list
from hydroxa.core.libraries import LibraryMetadata
from hydroxa.project.design import DesignInputs


class SheetWarning(NamedTuple):
    """The `flag` and `detail` columns of a row of qc.tsv."""

    flag: str
    detail: str


def iter_sheet_warnings(libraries: Sequence[LibraryMetadata], design: DesignInputs | None) -> Iterator[SheetWarning]:
    covariates = design["covariates"] if design else {}
    factors = {name: values for name, values in covariates.items() if isinstance(values[0], str)}
    for name, values in factors.items():
        if singleton_levels := [f"'{level}'" for level, sample_count in Counter(values).items() if sample_count == 1]:
            detail = f"Only one sample has {name} {format_truncated_list(singleton_levels)}. Is it misspelt?"
            yield SheetWarning("lone_level", detail)

    assays = {library["assay"] for library in libraries}
    samples = {library["sample"] for library in libraries}
    sample_assay_pairs = {(library["sample"], library["assay"]) for library in libraries}
    if len(assays) > 1 and len(sample_assay_pairs) == len(samples):
        detail = "No sample has two assays. Libraries of the same DNA should share one sample id."
        yield SheetWarning("unpaired_assays", detail)
