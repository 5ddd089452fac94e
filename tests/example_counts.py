"""CountMatrix objects and models for tests, with libraries of two or three outcomes."""

import numpy as np

from hydroxa import CountMatrix
from hydroxa.api.contrasts import build_contrast_basis
from hydroxa.core.assays import ASSAYS
from hydroxa.core.libraries import make_library_metadata
from hydroxa.core.readouts import LibraryLabel, ReadoutMatrix
from hydroxa.luxglm.model import Model, Priors
from hydroxa.simulation.counts import CONTRAST

# A direct assay's probabilities of reading (5mC, 5hmC, C), given each of the states (C, 5mC, 5hmC).
DIRECT_OUTCOMES = ("5mC", "5hmC", "C")
DIRECT_ROWS = np.array([(0.03, 0.85, 0.08), (0.05, 0.13, 0.87), (0.92, 0.02, 0.05)])
DIRECT_IDEAL_ROWS = np.array([(0, 1, 0), (0, 0, 1), (1, 0, 0)])
BS_ROWS = np.array([(0.006, 0.98, 0.98), (0.994, 0.02, 0.02)])
BS_IDEAL_ROWS = np.array([(0, 1, 1), (1, 0, 0)])
ASSAY_OUTCOMES = {
    "direct": (DIRECT_OUTCOMES, DIRECT_ROWS, DIRECT_IDEAL_ROWS),
    "BS": (("c", "t"), BS_ROWS, BS_IDEAL_ROWS),
}


def make_conversion_readouts(assays, c_rows=None):
    """One sample, with a library of each assay."""
    libraries = [make_library_metadata(assay, sample="s", assay=assay, assays=ASSAYS) for assay in assays]
    return ReadoutMatrix.from_conversion_libraries(libraries, c_rows=c_rows)


def make_mixed_readouts(assays_by_sample):
    """Each assay is a key of ASSAY_OUTCOMES."""
    pairs = [(sample, assay) for sample, assays in assays_by_sample.items() for assay in assays]
    rows = np.vstack([ASSAY_OUTCOMES[assay][1] for _, assay in pairs])
    return ReadoutMatrix(
        libraries=tuple(
            LibraryLabel(f"{sample}.{assay}.{index}", sample, assay, ASSAY_OUTCOMES[assay][0])
            for index, (sample, assay) in enumerate(pairs)
        ),
        rows=rows,
        ideal_rows=np.vstack([ASSAY_OUTCOMES[assay][2] for _, assay in pairs]),
        row_sd=np.zeros(rows.shape),
    )


def draw_outcome_counts(levels, readouts, *, depth, seed):
    """Multinomial counts (sites x outcomes) at Poisson depths, from `levels` as sites x samples x states."""
    rng = np.random.default_rng(seed)
    columns = []
    for label, first in zip(readouts.libraries, readouts.library_offsets, strict=False):
        probabilities = (
            levels[:, readouts.samples.index(label.sample)] @ readouts.rows[first : first + len(label.outcomes)].T
        )
        columns.append(rng.multinomial(rng.poisson(depth, len(levels)), probabilities))
    return np.hstack(columns).astype(np.uint32)


def make_direct_counts(cohort, *, depth, assays=("direct",), seed=1):
    """The cohort's true levels, read by `assays` in every sample."""
    readouts = make_mixed_readouts(dict.fromkeys(cohort.samples, assays))
    outcome_counts = draw_outcome_counts(cohort.levels, readouts, depth=depth, seed=seed)
    return CountMatrix(
        contigs=["chr1"], keys=cohort.starts, width=2, strands=None, outcome_counts=outcome_counts, readouts=readouts
    )


def build_model(cohort, readouts, make_priors=Priors.make_weak, *, contrast=CONTRAST, **design_overrides):
    design = {"formula": cohort.formula, "samples": cohort.samples, "covariates": cohort.covariates} | design_overrides
    basis = build_contrast_basis(design, contrast)
    return Model.from_readouts(readouts, basis, make_priors(basis))
