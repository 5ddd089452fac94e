"""Draws the training set, and fits each contrast to it."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from hydroxa.calling.fit import fit_calling_model
from hydroxa.calling.training import TrainingSet, draw_training_set
from hydroxa.calling.windows import WindowLayout
from hydroxa.core.coordinates import get_contig_indices
from hydroxa.core.libraries import LibraryMetadata
from hydroxa.core.readouts import ReadoutMatrix
from hydroxa.pipeline.steps.chunks import read_chunk
from hydroxa.results.contrast_fit import CONTRAST_FIT_FORMAT
from hydroxa.results.work_files import SITE_INDEX_FORMAT, TRAINING_SET_FORMAT, TrainingSetMetadata
from hydroxa.runtime.installation import PathLike
lazy from hydroxa.api.contrasts import build_contrast_basis
lazy from hydroxa.io.tsv import write_small_table
lazy from hydroxa.project.config_types import ContigConfig, ContrastConfig, PriorChoice, RegionConfig
lazy from hydroxa.project.design import DesignInputs
lazy from hydroxa.results.cohort import CALIBRATION_FORMAT


def write_training_set(
    *,
    site_index_path: PathLike,
    chunk_paths: Sequence[PathLike],
    libraries: Sequence[LibraryMetadata],
    regions: RegionConfig,
    contig_types: ContigConfig,
    seed: int,
    training_set_path: PathLike,
) -> None:
    site_index = SITE_INDEX_FORMAT.open(site_index_path)
    contigs = site_index.metadata["contigs"]
    contig_site_counts = np.zeros(len(contigs), np.int64)
    for block in site_index.iter_blocks(["key"]):
        contig_site_counts += np.bincount(get_contig_indices(block["key"]), minlength=len(contigs))
    layout = WindowLayout(tuple(regions["windows"]), regions["max_gap"])
    training_set = draw_training_set(
        chain.from_iterable(read_chunk(path, layout.overlap_site_count) for path in chunk_paths),
        contigs=contigs,
        contig_site_counts=contig_site_counts,
        contig_types=contig_types,
        readouts=ReadoutMatrix.from_conversion_libraries(libraries),  # the draw uses only their layout
        layout=layout,
        seed=seed,
    )
    blocks = ({"outcome_counts": counts} for counts in (training_set.sites, *training_set.windows.values()))
    metadata = TrainingSetMetadata(window_sizes=list(layout.sizes), max_gap=layout.max_gap)
    TRAINING_SET_FORMAT.write(training_set_path, blocks, metadata)


def write_contrast_fit(
    *,
    training_set_path: PathLike,
    calibration_path: PathLike,
    design: DesignInputs,
    contrast: ContrastConfig,
    prior_choice: PriorChoice,
    fit_path: PathLike,
    global_shift_path: PathLike,
) -> None:
    reader = TRAINING_SET_FORMAT.open(training_set_path)
    layout = WindowLayout(tuple(reader.metadata["window_sizes"]), reader.metadata["max_gap"])
    sites, *windows = (block["outcome_counts"] for block in reader.iter_blocks())
    fit = fit_calling_model(
        TrainingSet(sites, dict(zip(layout.sizes, windows, strict=True))),
        readouts=CALIBRATION_FORMAT.read(calibration_path).build_readout_matrix(),
        basis=build_contrast_basis(design, contrast),
        prior_choice=prior_choice,
        window_layout=layout,
    )
    CONTRAST_FIT_FORMAT.write(fit_path, fit)
    write_small_table(global_shift_path, fit.global_shift)
