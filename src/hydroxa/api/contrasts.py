"""Fitting a contrast: its design, priors, global shift and mixture weights."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
lazy import pandas as pd

from hydroxa.api.validation import parse_setting
from hydroxa.calling.fit import ContrastFit, PriorChoice, fit_calling_model
from hydroxa.calling.training import draw_training_set
from hydroxa.calling.windows import WindowLayout
from hydroxa.core.arguments import ArgumentError, format_frame_cells, report_as_argument, require_type
from hydroxa.core.coordinates import get_contig_indices
from hydroxa.core.counts import CountMatrix
from hydroxa.core.errors import format_truncated_list
from hydroxa.core.names import NameIndex
from hydroxa.luxglm.basis import build_design_basis
from hydroxa.luxglm.model import DesignBasis
from hydroxa.project.config_types import ContrastConfig, CovariateType
from hydroxa.project.design import Design, DesignInputs, read_design_inputs
from hydroxa.project.samples import SampleSheet, parse_samples


def fit_contrast(
    counts: CountMatrix,
    *,
    samples: pd.DataFrame | None = None,
    design: str | pd.DataFrame | None = None,
    contrast: Mapping[str, Any],
    seed: int = 1,
    priors: PriorChoice = "learnt",
    covariates: Mapping[str, CovariateType] | None = None,
    regions: Mapping[str, Any] | None = None,
    contigs: Mapping[str, Sequence[str]] | None = None,
) -> ContrastFit:
    """Estimates what `call_sites` and `call_regions` need, from a seeded subsample of the sites.

    Each argument after `samples` is like the config setting of the same name, and has the same default.

    Args:
        counts: The cohort's counts, at all sites.
        samples: The sample sheet: a column `sample`, and the covariates. Rows for other samples are ignored. A column
            of categorical type is a factor. It is not needed if `design` is a matrix.
        design: A formula, or a design matrix with a column `sample`. The default has only the contrast's variable.
        contrast: `variable`, `level` and `reference`, and optionally `at` and `versus`.
        seed: Seeds the subsample.
        priors: "learnt", "fixed" or "luxglm".
        covariates: "factor" or "numeric", for a column whose values are ambiguous.
        regions: `windows` and `max_gap`.
        contigs: `sex` and `mitochondrial`: contigs that are not autosomes and whose names are not recognized.

    Raises:
        InputError: If an argument is invalid. The message names it.
    """
    require_type("counts", counts, expected_type=CountMatrix, description="a CountMatrix")
    if not len(counts):
        raise ArgumentError("counts: has no site with reads.")
    contrast_config: ContrastConfig = parse_setting("contrast", contrast, "contrasts", "*")
    region_config = parse_setting("regions", {} if regions is None else regions, "regions")
    if "bed" in region_config:
        raise ArgumentError("regions: `bed` is for the workflow. Pass the intervals to call_intervals.")
    contig_config = parse_setting("contigs", {} if contigs is None else contigs, "contigs")
    seed = parse_setting("seed", seed, "seed")
    priors = parse_setting("priors", priors, "priors")
    design_inputs = _parse_design(
        f"~ `{contrast_config['variable']}`" if design is None else design,
        samples=samples,
        covariate_types=parse_setting("covariates", {} if covariates is None else covariates, "covariates"),
        sample_ids=counts.readouts.samples,
    )
    basis = build_contrast_basis(design_inputs, contrast_config)
    layout = WindowLayout(tuple(region_config["windows"]), region_config["max_gap"])
    training_set = draw_training_set(
        counts.iter_blocks(layout.overlap_site_count),
        contigs=counts.contigs,
        contig_site_counts=np.bincount(get_contig_indices(counts.keys), minlength=len(counts.contigs)),
        contig_types={
            "sex": [*map(str, contig_config["sex"])],
            "mitochondrial": [*map(str, contig_config["mitochondrial"])],
        },
        readouts=counts.readouts,
        layout=layout,
        seed=seed,
    )
    return fit_calling_model(
        training_set, readouts=counts.readouts, basis=basis, prior_choice=priors, window_layout=layout
    )


def build_contrast_basis(design_inputs: DesignInputs, contrast: ContrastConfig) -> DesignBasis:
    with report_as_argument("design"):
        design = Design.from_inputs(design_inputs)
    with report_as_argument("contrast"):
        terms = design.build_contrast_terms(contrast["variable"], contrast)
    return build_design_basis(design.matrix.to_numpy(), terms)


def _parse_design(
    design: object, *, samples: pd.DataFrame | None, covariate_types: dict[str, CovariateType], sample_ids: list[str]
) -> DesignInputs:
    if isinstance(design, pd.DataFrame):
        numeric_design = design.astype(dict.fromkeys(design.select_dtypes(bool), float))
        matrix, sheet_ids = _parse_sample_frame("design", numeric_design, sample_ids)
        with report_as_argument("design"):
            return read_design_inputs(None, matrix, samples=sheet_ids)
    if not isinstance(design, str):
        raise ArgumentError(f"design: expected a formula or a DataFrame; got {type(design).__name__}.")
    sheet, sheet_ids = _parse_sample_frame("samples", samples, sample_ids)
    assert samples is not None
    factors = [str(name).strip() for name in samples.select_dtypes("category")]
    types: dict[str, CovariateType] = {name: "factor" for name in factors if name in sheet.columns}
    with report_as_argument("design"):
        return read_design_inputs(design, sheet, samples=sheet_ids, declared_types=types | covariate_types)


def _parse_sample_frame(parameter: str, frame: pd.DataFrame, sample_ids: list[str]) -> tuple[SampleSheet, list[str]]:
    """Also returns each of `sample_ids` as the frame spells it."""
    header, *rows = format_frame_cells(parameter, frame)
    with report_as_argument(parameter):
        sheet = parse_samples(parameter, list(enumerate([header, *rows], 1)))
    index = NameIndex(sheet.rows)
    sheet_ids = [index.get(sample) for sample in sample_ids]
    if absent := [sample for sample, sheet_id in zip(sample_ids, sheet_ids, strict=True) if sheet_id is None]:
        raise ArgumentError(
            f"{parameter}: has no row for sample {format_truncated_list(absent)} of `counts`, but has "
            f"{format_truncated_list(sheet.rows)}. pandas reads an id such as 007 as a number unless it has dtype=str."
        )
    if len(set(sheet_ids)) < len(sheet_ids):
        raise ArgumentError(f"{parameter}: one row matches several samples of `counts` that differ in letter case.")
    return sheet, list(filter(None, sheet_ids))
