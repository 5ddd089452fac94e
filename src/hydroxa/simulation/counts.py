"""Cohorts as counts, with known truth and with noise that differs from the models' assumptions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.int64]
type BoolArray = NDArray[np.bool_]
type Range = tuple[float, float]
type Chemistry = Mapping[str, Sequence[float | Range]]  # by assay: each state's readout, or a range to draw it from
type Covariates = dict[str, list[str] | list[float]]

BS = (0.006, 0.98, 0.98)
OXBS = (0.006, 0.97, (0.05, 0.15))
TAB = (0.006, (0.02, 0.05), (0.88, 0.94))
READOUT_COLUMNS = ("readout_C", "readout_5mC", "readout_5hmC")
CONTRAST = frozendict(variable="group", level="treated", reference="control")

# The change in (C, 5mC, 5hmC) for an effect of size 1.
DIRECTIONS = frozendict({"C-5mC": (1, -1, 0), "C-5hmC": (1, 0, -1), "5mC-5hmC": (0, 1, -1), "5mC-both": (0.5, -1, 0.5)})
MARK_WEIGHTS = np.array([[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [0.0, 1.0, 1.0]])  # (5mC, 5hmC, mod) x states
METHYLATED_FRACTION = 0.8
METHYLATED_PRIOR = (3, 10, 3)  # Dirichlet weights of a site's mean levels
UNMETHYLATED_PRIOR = (20, 1.2, 0.8)
MAX_DONOR_FRACTION = 0.9  # an effect takes at most this fraction of the state that decreases
MEAN_CPG_SPACING = 50


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """Two groups, `control` and `treated`. The defaults are the reference scenario of docs/benchmarks.md."""

    site_count: int = 40_000
    group_size: int = 6
    depth: float = 20
    chemistry: Chemistry = frozendict(BS=BS, oxBS=OXBS)
    treated_chemistry: Chemistry | None = None
    changed_fraction: float = 0.18  # of methylated sites, or of runs
    directions: Sequence[str] = tuple(DIRECTIONS)
    effect_size_range: Range = (0.15, 0.4)
    run_length_range: tuple[int, int] | None = None  # effects occur in runs of this many sites
    concentration: float = 60  # the median, of the Dirichlet distribution of replicates
    design: Literal["groups", "batch", "paired", "numeric"] = "groups"
    hydroxymethyl_noise_sd: float = 0  # extra noise in each sample's log 5hmC at each site
    hydroxymethyl_scale_sd: float = 0  # of each sample's genome-wide log 5hmC
    hydroxymethyl_loss_fraction: float = 0  # of methylated sites, at which the treated lose 40-80% of 5hmC
    outlier_fraction: float = 0  # of a sample's sites, at which it is unrelated to the other samples
    polymorphic_fraction: float = 0  # of CpGs, which have a common C>T variant
    shared_noise_sd: float = 0  # of noise in log levels that a sample's neighboring CpGs share
    log_depth_sd: float = 0  # among libraries, among sites, and between groups at a site
    missing_library_fraction: float = 0  # of libraries other than each sample's first


@dataclass(frozen=True, kw_only=True)
class Cohort:
    starts: IntArray  # of each CpG's C, on one contig
    samples: list[str]
    covariates: Covariates
    formula: str
    levels: FloatArray  # sites x samples x states
    delta: FloatArray  # sites x marks: the true mean change, exactly 0 where there is none
    sample_indices: IntArray  # by library
    assays: list[str]  # by library
    c_rows: FloatArray  # libraries x states: the true readouts
    c: IntArray  # sites x libraries
    total: IntArray

    @property
    def library_names(self) -> list[str]:
        return [f"{self.samples[index]}.{assay}" for index, assay in zip(self.sample_indices, self.assays, strict=True)]

    def make_sample_sheet(self) -> pd.DataFrame:
        return pd.DataFrame({"sample": self.samples, **self.covariates})

    def make_library_sheet(self, *, has_readouts: bool) -> pd.DataFrame:
        """Without `path`. With `has_readouts`, the true readouts are given."""
        sheet = pd.DataFrame({"sample": [self.samples[index] for index in self.sample_indices], "assay": self.assays})
        return sheet.assign(**dict(zip(READOUT_COLUMNS, self.c_rows.T, strict=True))) if has_readouts else sheet


class _Design(NamedTuple):
    covariates: Covariates
    formula: str
    log_effects: FloatArray  # sites x samples x states: of the covariates other than the group


def simulate_cohort(scenario: Scenario, seed: int) -> Cohort:
    rng = np.random.default_rng(seed)
    site_count = scenario.site_count
    is_treated = np.arange(2 * scenario.group_size) >= scenario.group_size
    is_methylated, effects = _draw_effects(scenario, rng)
    methylated_means = rng.dirichlet(METHYLATED_PRIOR, site_count)
    site_means = np.where(is_methylated[:, None], methylated_means, rng.dirichlet(UNMETHYLATED_PRIOR, site_count))
    design = _draw_design(scenario, is_treated, rng)
    control_means = _apply_log_effects(site_means[:, None], design.log_effects)
    treated_means = _apply_effects(control_means, effects)
    is_unchanged = is_methylated & ~effects.any(axis=1)
    treated_means += _draw_hydroxymethyl_loss(treated_means, is_unchanged, scenario=scenario, rng=rng)
    levels = _draw_replicates(scenario, np.where(is_treated[:, None], treated_means, control_means), rng)
    sample_indices, assays, c_rows = _draw_libraries(scenario, is_treated, rng)
    total = _draw_depths(scenario, is_treated[sample_indices], rng)
    return Cohort(
        starts=np.cumsum(2 + rng.geometric(1 / MEAN_CPG_SPACING, site_count)),
        samples=[f"{group}{index + 1}" for group in ("control", "treated") for index in range(scenario.group_size)],
        covariates=design.covariates,
        formula=design.formula,
        levels=levels,
        delta=np.round((treated_means - control_means).mean(axis=1) @ MARK_WEIGHTS.T, 12),
        sample_indices=sample_indices,
        assays=assays,
        c_rows=c_rows,
        c=rng.binomial(total, np.clip(np.einsum("sld,ld->sl", levels[:, sample_indices], c_rows), 0, 1)),
        total=total,
    )


def _apply_log_effects(levels: FloatArray, log_effects: FloatArray) -> FloatArray:
    odds = levels * np.exp(log_effects)
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def _apply_effects(levels: FloatArray, effects: FloatArray) -> FloatArray:
    """An effect that is too large is scaled down as a whole, so the other marks stay exactly as they were."""
    max_scales = np.min(MAX_DONOR_FRACTION * levels / np.maximum(-effects[:, None], 1e-12), axis=2, keepdims=True)
    return np.asarray(levels + np.minimum(max_scales, 1) * effects[:, None])


def _draw_effects(scenario: Scenario, rng: np.random.Generator) -> tuple[BoolArray, FloatArray]:
    """Whether each site is methylated, and its intended effect (sites x states). Both are drawn for each run."""
    site_count = scenario.site_count
    min_length, max_length = scenario.run_length_range or (1, 1)
    run_indices = np.repeat(np.arange(site_count), rng.integers(min_length, max_length + 1, site_count))[:site_count]
    is_methylated = rng.random(site_count) < METHYLATED_FRACTION
    is_changed = is_methylated & (rng.random(site_count) < scenario.changed_fraction)
    if scenario.run_length_range:
        is_changed[1:] &= ~is_changed[:-1]  # no two changed runs are adjacent
    choices = np.array([DIRECTIONS[name] for name in scenario.directions])
    directions = choices[rng.integers(len(choices), size=site_count)]
    signs = np.where(directions.all(axis=1), 1, rng.choice((-1, 1), site_count))
    sizes = np.where(is_changed, signs * rng.uniform(*scenario.effect_size_range, site_count), 0)
    return is_methylated[run_indices], (directions * sizes[:, None])[run_indices]


def _draw_hydroxymethyl_loss(
    levels: FloatArray, is_eligible: BoolArray, *, scenario: Scenario, rng: np.random.Generator
) -> FloatArray:
    """The change in `levels` when some eligible sites lose 5hmC, each either to C or to 5mC."""
    site_count = len(levels)
    is_losing = is_eligible & (rng.random(site_count) < scenario.hydroxymethyl_loss_fraction)
    amounts = levels[..., 2] * np.where(is_losing, rng.uniform(0.4, 0.8, site_count), 0)[:, None]
    directions = np.array([DIRECTIONS["C-5hmC"], DIRECTIONS["5mC-5hmC"]])[rng.integers(2, size=(site_count, 1))]
    return np.asarray(amounts[..., None] * directions)


def _draw_design(scenario: Scenario, is_treated: BoolArray, rng: np.random.Generator) -> _Design:
    covariates: Covariates = {"group": np.where(is_treated, "treated", "control").tolist()}
    index_in_group = np.arange(len(is_treated)) % scenario.group_size
    site_count = scenario.site_count
    match scenario.design:
        case "batch":  # partly confounded: batch b has a third of the controls and two thirds of the treated
            is_batch_b = index_in_group < np.where(is_treated, 2, 1) * scenario.group_size / 3 - 0.5
            covariates["batch"] = np.where(is_batch_b, "b", "a").tolist()
            log_effects = rng.normal(0, 0.4, (site_count, 1, 3)) * np.where(is_batch_b, 0.5, -0.5)[:, None]
            return _Design(covariates, "~ batch + group", log_effects)
        case "paired":
            covariates["patient"] = [f"p{index + 1}" for index in index_in_group]
            log_effects = rng.normal(0, 0.5, (site_count, scenario.group_size, 3))[:, index_in_group]
            return _Design(covariates, "~ patient + group", log_effects)
        case "numeric":
            ages = np.round(rng.normal(45, 12, len(is_treated)) + np.where(is_treated, 10, 0))
            covariates["age"] = ages.tolist()
            return _Design(covariates, "~ age + group", rng.normal(0, 0.02, (site_count, 1, 3)) * (ages - 50)[:, None])
        case "groups":
            return _Design(covariates, "~ group", np.zeros((site_count, len(is_treated), 3)))


def _draw_replicates(scenario: Scenario, means: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Each sample's levels around its `means` (sites x samples x states)."""
    site_count, sample_count, state_count = means.shape
    concentrations = rng.lognormal(np.log(scenario.concentration), 0.6, (site_count, 1, 1))
    unnormalized = rng.gamma(means * concentrations) + 1e-12
    log_effects = np.zeros(means.shape)
    if scenario.shared_noise_sd:
        segments = np.cumsum(rng.random(site_count) < 0.1)
        log_effects += rng.normal(0, scenario.shared_noise_sd, (segments[-1] + 1, sample_count, state_count))[segments]
    site_noise = rng.normal(0, scenario.hydroxymethyl_noise_sd, (site_count, sample_count))
    log_effects[..., 2] += site_noise + rng.normal(0, scenario.hydroxymethyl_scale_sd, sample_count)
    levels = _apply_log_effects(unnormalized, log_effects)
    is_outlier = rng.random((site_count, sample_count)) < scenario.outlier_fraction
    levels[is_outlier] = rng.dirichlet((1, 1, 0.5), is_outlier.sum())
    is_polymorphic = rng.random((site_count, 1)) < scenario.polymorphic_fraction
    allele_frequencies = np.where(is_polymorphic, rng.uniform(0.05, 0.5, (site_count, 1)), 0)
    reference_fractions = 1 - rng.binomial(2, allele_frequencies, (site_count, sample_count))[..., None] / 2
    return np.asarray(reference_fractions * levels + (1 - reference_fractions) * (1, 0, 0))


def _draw_libraries(
    scenario: Scenario, is_treated: BoolArray, rng: np.random.Generator
) -> tuple[IntArray, list[str], FloatArray]:
    """Each library's sample index, assay and readouts."""
    sample_indices = []
    assays = []
    c_rows = []
    for sample_index, is_sample_treated in enumerate(is_treated):
        chemistry = (scenario.treated_chemistry if is_sample_treated else None) or scenario.chemistry
        for index, (assay, row) in enumerate(chemistry.items()):
            if index == 0 or rng.random() >= scenario.missing_library_fraction:
                sample_indices.append(sample_index)
                assays.append(assay)
                c_rows.append([rng.uniform(*entry) if isinstance(entry, tuple) else entry for entry in row])
    return np.array(sample_indices), assays, np.array(c_rows)


def _draw_depths(scenario: Scenario, is_library_treated: BoolArray, rng: np.random.Generator) -> IntArray:
    sd = scenario.log_depth_sd
    log_depths = rng.normal(0, sd / 2, len(is_library_treated)) + rng.normal(0, sd, (scenario.site_count, 1))
    log_depths += rng.normal(0, sd, (scenario.site_count, 2))[:, is_library_treated.astype(int)]
    log_variance = (1 / 4 + 1 + 1) * sd**2
    return rng.poisson(scenario.depth * np.exp(log_depths - log_variance / 2))
