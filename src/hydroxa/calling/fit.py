"""Everything that is estimated genome-wide for one contrast, and the tests that use it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
lazy import pandas as pd

from hydroxa.calling.components import Components, build_components
from hydroxa.calling.effects import Effects, estimate_effects
from hydroxa.calling.mixture import (
    MarkTests,
    Mixture,
    MixtureWeights,
    compute_mark_tests,
    estimate_weights,
    make_fixed_weights,
)
from hydroxa.calling.shift import GlobalShift, estimate_global_shift
from hydroxa.calling.training import TrainingSet
from hydroxa.calling.windows import WindowLayout
from hydroxa.core.arrays import FloatArray, NumericArray
from hydroxa.core.parameters import PARAMETERS
from hydroxa.core.readouts import ReadoutMatrix
from hydroxa.luxglm.laplace import compute_log10_bayes_factors
from hydroxa.luxglm.model import DesignBasis, Model, Observations, Priors
lazy from hydroxa.luxglm.priors import estimate_priors

type PriorChoice = Literal["learnt", "fixed", "luxglm"]

SITE_BATCH_SIZE = 2048


@dataclass(frozen=True, kw_only=True, eq=False)
class SiteTester:
    """Tests sites, or pooled runs of sites. In each method, `outcome_counts` is sites x outcomes."""

    readouts: ReadoutMatrix
    model: Model
    shift: GlobalShift
    components: Components

    @property
    def mixture(self) -> Mixture:
        return Mixture(self.model.coordinates, self.shift.systematic_error, self.components)

    def estimate_weights(self, outcome_counts: NumericArray) -> MixtureWeights:
        effects = [self._estimate_effects(batch) for batch in _split_batches(outcome_counts)]
        joined = Effects._make(map(np.concatenate, zip(*effects, strict=True)))
        return estimate_weights(joined, self.mixture, is_panel=self.shift.is_panel)

    def test_marks(self, outcome_counts: NumericArray, weights: MixtureWeights) -> MarkTests:
        tests = [
            compute_mark_tests(self._estimate_effects(batch), self.mixture, weights)
            for batch in _split_batches(outcome_counts)
        ]
        return MarkTests._make(map(np.concatenate, zip(*tests, strict=True)))

    def compute_log10_bayes_factors(self, outcome_counts: NumericArray) -> FloatArray:
        batches = (Observations.from_counts(batch, self.readouts) for batch in _split_batches(outcome_counts))
        return np.concatenate([compute_log10_bayes_factors(batch, self.model) for batch in batches])

    def _estimate_effects(self, outcome_counts: NumericArray) -> Effects:
        return estimate_effects(Observations.from_counts(outcome_counts, self.readouts), self.model, self.shift.offsets)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ContrastFit:
    """The priors, global shift and mixture weights of one contrast."""

    tester: SiteTester
    prior_choice: PriorChoice
    has_estimated_priors: bool  # "learnt" needs replicates and enough sites
    site_weights: MixtureWeights
    window_layout: WindowLayout
    window_weights: dict[int, MixtureWeights]  # by window size

    def __repr__(self) -> str:
        statuses = ", ".join(f"{row.mark} {row.status}" for row in self.tester.shift.marks)
        return f"<ContrastFit: {len(self.tester.readouts.samples):,} samples; global shift: {statuses}>"

    @property
    def global_shift(self) -> pd.DataFrame:
        """The table global.tsv."""
        return pd.DataFrame(self.tester.shift.marks)


def fit_calling_model(
    training_set: TrainingSet,
    *,
    readouts: ReadoutMatrix,
    basis: DesignBasis,
    prior_choice: PriorChoice,
    window_layout: WindowLayout,
) -> ContrastFit:
    """Estimates LuxGLM's priors, then the global shift, and then the mixture weights of sites and of windows."""
    library_count = len(readouts.libraries)
    prior_sites = _thin_sites(
        training_set.sites, max(PARAMETERS.prior_cell_count // library_count, PARAMETERS.min_training_site_count)
    )
    shift_sites = _thin_sites(
        training_set.sites, max(PARAMETERS.shift_cell_count // library_count, PARAMETERS.min_shift_subsample_site_count)
    )
    priors = Priors.make_published(basis) if prior_choice == "luxglm" else Priors.make_weak(basis)
    model = Model.from_readouts(readouts, basis, priors)
    has_replicates = len(readouts.samples) > basis.rank
    estimates_priors = (
        prior_choice == "learnt" and has_replicates and len(prior_sites) >= PARAMETERS.min_training_site_count
    )
    if estimates_priors:
        model = model._replace(priors=estimate_priors(Observations.from_counts(prior_sites, readouts), model))
    shift = estimate_global_shift(Observations.from_counts(shift_sites, readouts), readouts, model)

    def make_tester(*, includes_unshifted: bool) -> SiteTester:
        components = build_components(model, shift.systematic_error, includes_unshifted=includes_unshifted)
        return SiteTester(readouts=readouts, model=model, shift=shift, components=components)

    tester = make_tester(includes_unshifted=False)
    if _is_removed_shift_material(tester, prior_sites):
        # A site is then called only if it differs both from the removed shift and from zero.
        tester = make_tester(includes_unshifted=True)

    def get_weights(outcome_counts: FloatArray) -> MixtureWeights:
        if prior_choice == "fixed":
            return make_fixed_weights(tester.components, len(outcome_counts))
        return tester.estimate_weights(outcome_counts)

    return ContrastFit(
        tester=tester,
        prior_choice=prior_choice,
        has_estimated_priors=estimates_priors,
        site_weights=get_weights(training_set.sites),
        window_layout=window_layout,
        window_weights={size: get_weights(counts) for size, counts in training_set.windows.items()},
    )


def _is_removed_shift_material(tester: SiteTester, outcome_counts: FloatArray) -> bool:
    tests = tester.test_marks(outcome_counts, make_fixed_weights(tester.components, len(outcome_counts)))
    z = np.abs(tests.removed_shift / tests.standard_error)
    material_count = np.count_nonzero(z > PARAMETERS.material_shift_z)
    return bool(material_count > PARAMETERS.material_shift_site_fraction * np.count_nonzero(~np.isnan(z)))


def _thin_sites(outcome_counts: FloatArray, max_site_count: int) -> FloatArray:
    """Evenly spaced rows."""
    site_count = len(outcome_counts)
    rows = np.linspace(0, site_count, min(max_site_count, site_count), endpoint=False).astype(int)
    return outcome_counts.take(rows, axis=0)


def _split_batches(outcome_counts: NumericArray) -> list[NumericArray]:
    """At least one batch. Batches bound the memory of the float copies and of the per-site results."""
    starts = range(0, max(len(outcome_counts), 1), SITE_BATCH_SIZE)
    return [outcome_counts[start : start + SITE_BATCH_SIZE] for start in starts]
