"""Writes report.html, the section for MultiQC, and the summary that is printed at the end of a run."""

import os
from collections.abc import Iterable
from pathlib import Path

import jinja2
import pandas as pd

from hydroxa.io import paths
from hydroxa.io.files import write_text
from hydroxa.qc.metrics import LIBRARY_METRICS_FORMAT
from hydroxa.report import library_figures, sample_figures
from hydroxa.report.contrast_section import build_contrast_section
from hydroxa.report.library_table import build_library_table, format_multiqc_section
from hydroxa.report.style import to_data_uri, use_style
from hydroxa.results.cohort import CALIBRATION_FORMAT
from hydroxa.results.reader import Results
from hydroxa.results.run_record import read_run_record
from hydroxa.results.work_files import SITE_INDEX_FORMAT, TRAINING_SET_FORMAT
from hydroxa.runtime.installation import PathLike


def write_report(*, report_path: PathLike, multiqc_path: PathLike, summary_path: PathLike) -> None:
    """For the results in the current directory."""
    results = Results()
    record = read_run_record(paths.RUN_RECORD)
    libraries = LIBRARY_METRICS_FORMAT.read(paths.LIBRARY_METRICS)
    site_index = SITE_INDEX_FORMAT.open(paths.SITE_INDEX)
    training_sites = TRAINING_SET_FORMAT.open(paths.TRAINING_SET).read([0])["outcome_counts"]
    readouts = CALIBRATION_FORMAT.read(paths.CALIBRATION).build_readout_matrix()
    calibration = results.calibration()
    samples = results.samples()
    flags = results.qc()
    library_table = build_library_table(libraries, calibration, flags)
    templates = _create_template_environment()
    with use_style():
        context = {
            **record,
            "results_directory": Path(paths.RESULTS_DIRECTORY),
            "libraries": libraries,
            "library_table": library_table,
            "samples": samples,
            "flags": flags,
            "readout_sources": set(calibration.filter(like="source_").to_numpy().ravel()),
            "site_count": site_index.row_count,
            "misread_figure": library_figures.plot_misread_rates(calibration),
            "record_figure": library_figures.plot_record_fractions(libraries),
            "depth_figure": library_figures.plot_depths(libraries),
            "mbias_figure": library_figures.plot_mbias(libraries),
            "level_figure": sample_figures.plot_sample_levels(samples),
            "pca_figure": sample_figures.plot_principal_components(training_sites, readouts, record["covariates"]),
            "contrasts": [
                build_contrast_section(
                    name,
                    results=results,
                    record=record,
                    samples=readouts.samples,
                    contigs=site_index.metadata["contigs"],
                )
                for name in record["config"]["contrasts"]
            ],
        }
        write_text(report_path, templates.get_template("report.html").render(context))
    write_text(summary_path, templates.get_template("summary.txt").render(context))
    write_text(multiqc_path, format_multiqc_section(library_table))


def _create_template_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hydroxa.report"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        format_cell=_format_cell, join_with_and=_join_with_and, to_basename=os.path.basename, to_data_uri=to_data_uri
    )
    return environment


def _join_with_and(values: Iterable[object]) -> str:
    texts = [str(value) for value in values]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def _format_cell(value: object) -> str:
    match value:
        case float() if pd.isna(value):
            return "NA"
        case float():
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        case int():
            return f"{value:,}"
        case _:
            return str(value)
