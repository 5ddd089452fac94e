"""A project: its config and sheets, validated against each other."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from hydroxa.core.assays import Assay, merge_assays
from hydroxa.core.errors import InputError, ProblemList, format_truncated_list
from hydroxa.io.escaping import unescape_formula
from hydroxa.project.config import resolve_config
from hydroxa.project.config_types import Config
from hydroxa.project.controls import Control, list_control_intervals, read_controls
from hydroxa.project.design import Design, DesignInputs, read_design_inputs
from hydroxa.project.libraries import Library, read_libraries
from hydroxa.project.samples import SampleSheet, read_samples


@dataclass(frozen=True)
class Project:
    config: Config
    sample_sheet: SampleSheet
    libraries: dict[str, Library]
    controls: list[Control]
    design: DesignInputs | None  # None if there are no contrasts

    @cached_property
    def libraries_by_sample(self) -> dict[str, list[str]]:
        """The library names of each sample. A sample whose libraries are all excluded is omitted."""
        libraries_by_sample: dict[str, list[str]] = {}
        for name, library in self.libraries.items():
            libraries_by_sample.setdefault(library.metadata["sample"], []).append(name)
        return libraries_by_sample


def load_project(raw_config: Mapping[str, Any], problems: ProblemList) -> Project:
    """Resolve the config and read the sheets, reporting every error to `problems`.

    Raises InputError only if the sample sheet is invalid, because the other sheets depend on it.
    """
    config = resolve_config(raw_config, problems)
    custom_assays = {name: Assay(tuple(item["ideal"]), item["tied"]) for name, item in config["assays"].items()}
    assays = merge_assays(custom_assays, problems)
    try:
        sample_sheet = read_samples(config["samples"])
    except InputError as error:
        raise InputError("\n".join([*problems, str(error)])) from None

    libraries: dict[str, Library] = {}
    assay_by_library: dict[str, str] = {}
    library_problems = ProblemList()
    with library_problems.collect_errors():
        libraries, assay_by_library = read_libraries(
            config, sample_sheet=sample_sheet, assays=assays, problems=library_problems
        )
    problems.extend(library_problems)

    controls: list[Control] = []
    if "controls" in config and libraries:
        with problems.collect_errors():
            controls = read_controls(config["controls"], assays, assay_by_library)
    _set_conversion_exempt_regions(libraries.values(), controls)

    if library_problems:  # the samples in use are unknown, so validate the design for all of them
        samples = list(sample_sheet.rows)
    else:
        samples = list(dict.fromkeys(library.metadata["sample"] for library in libraries.values()))
    design = None
    if config["contrasts"]:
        with problems.collect_errors():
            design = _read_design(config, sample_sheet, samples)
    return Project(config=config, sample_sheet=sample_sheet, libraries=libraries, controls=controls, design=design)


def check_design(project: Project, problems: ProblemList) -> None:
    """Build the design matrix and every contrast, reporting errors to `problems`."""
    if project.design is None:
        return
    with problems.collect_errors():
        design = Design.from_inputs(project.design)
        for name, contrast in project.config["contrasts"].items():
            with problems.collect_errors():
                design.build_contrast_terms(name, contrast)


def _set_conversion_exempt_regions(libraries: Iterable[Library], controls: Sequence[Control]) -> None:
    """Keep `min_conversion_efficiency` from counting a control's modified non-CpG cytosines as unconverted."""
    intervals = list_control_intervals(
        control for control in controls if control["state"] != "C" and control["context"] != "CG"
    )
    for library in libraries:
        for source in library.sources:
            if source["options"].get("min_conversion_efficiency"):
                source["options"]["conversion_exempt_regions"] = [list(interval) for interval in intervals]


def _read_design(config: Config, sample_sheet: SampleSheet, samples: list[str]) -> DesignInputs:
    if "design_matrix" in config:
        matrix_sheet = _read_design_matrix(config["design_matrix"], sample_sheet, samples)
        return read_design_inputs(None, matrix_sheet, samples=samples)
    contrast_variables = dict.fromkeys(f"`{contrast['variable']}`" for contrast in config["contrasts"].values())
    formula = config.get("design", "~ " + " + ".join(contrast_variables))
    return read_design_inputs(formula, sample_sheet, samples=samples, declared_types=config["covariates"])


def _read_design_matrix(path: str, sample_sheet: SampleSheet, samples: list[str]) -> SampleSheet:
    matrix_sheet = read_samples(path)
    # The file may be results/design.tsv, in which an id that looks like a spreadsheet formula is escaped.
    rows = {
        sample if sample in sample_sheet.rows else unescape_formula(sample): row
        for sample, row in matrix_sheet.rows.items()
    }
    if missing_samples := [sample for sample in samples if sample not in rows]:
        raise InputError(f"{path}: no row for sample {format_truncated_list(missing_samples)}.")
    if unknown_samples := [sample for sample in rows if sample not in sample_sheet.rows]:
        raise InputError(f"{path}: sample {format_truncated_list(unknown_samples)} is not in {sample_sheet.path}.")
    return replace(matrix_sheet, rows=rows)
