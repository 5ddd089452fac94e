"""Every constant of the method that can change a call. results/run.json records them.

docs/models.md explains the methods. Settings that users choose are in the config, not here.
"""

from typing import NamedTuple

type StateValues = tuple[float, float, float]  # one value for each of C, 5mC and 5hmC
type Pair = tuple[float, float]


class Parameters(NamedTuple):
    """A NamedTuple, so that it is immutable and compiled functions can read it."""

    # Variants. A site is dropped from a sample if its opposite-strand reads are at least
    # min_variant_likelihood_ratio times likelier from a heterozygote than from sequencing error.
    variant_allele_fraction: float = 0.5
    variant_error_rate: float = 0.01
    min_variant_likelihood_ratio: float = 1000.0  # reached by 2 of 3 reads, 3 of 10, or 15% of many

    # Readouts.
    sequencing_error: float = 1e-3  # in statistical tests, the minimum distance of a readout from 0 and from 1
    typical_levels: StateValues = (0.25, 0.70, 0.05)  # proportions of two states that no assay distinguishes
    # The standard deviation of a readout that is assumed. Conversion is nearly always within a few percent of
    # the ideal, and the reaction that separates 5hmC from 5mC, such as oxidation, within a few tens of percent.
    assumed_readout_sd: StateValues = (0.015, 0.02, 0.12)
    assumed_tied_readout_sd: StateValues = (0.015, 0.015, 0.015)  # for an assay that treats 5mC and 5hmC alike

    # Calibration. For a control of each state, the Dirichlet weights of the other two states in one cytosine.
    # With the default purities they give LuxGLM's (998, 1, 1), (1, 998, 1) and (6, 2, 72).
    control_impurity_weights: tuple[StateValues, ...] = ((0.0, 1.0, 1.0), (1.0, 0.0, 1.0), (6.0, 2.0, 0.0))
    misread_logit_prior: Pair = (-3.5, 1.5)  # mean and SD of the normal prior of an assay's logit misread rate
    misread_spread_prior: Pair = (-0.7, 0.7)  # the same for the log SD of that logit among libraries
    min_dispersion_degrees_of_freedom: int = 10  # with fewer, control counts are treated as binomial
    min_dispersion_reads_per_cytosine: int = 5  # likewise, for the mean count of the rarer outcome
    max_unmodified_in_5hmc_control: float = 0.5

    # The training set: a seeded subsample of the genome's sites and windows.
    max_training_site_count: int = 60_000
    max_training_window_count: int = 20_000  # of each size
    max_training_cell_count: int = 6_000_000  # sites x libraries; a larger cohort gets a fraction of the maxima,
    min_training_fraction: float = 0.1  # but at least this fraction
    sufficient_autosomal_site_count: int = 2000  # with fewer, sex chromosomes may be included
    sufficient_nuclear_site_count: int = 100  # with fewer, the mitochondrion may be included
    min_training_site_count: int = 200  # with fewer, priors and component weights are fixed
    prior_cell_count: int = 24_000  # sites x libraries used to estimate LuxGLM's priors,
    shift_cell_count: int = 600_000  # to estimate the global shift,
    interval_cell_count: int = 2_000_000  # and to estimate the mixture weights of the user's intervals
    min_shift_subsample_site_count: int = 5000

    # LuxGLM's priors. 1/σ² ~ Gamma(shape, rate), given as (shape, rate).
    coefficient_variance: float = 5.0  # of the intercept and the contrast, as published
    published_precision_prior: Pair = (1.0, 1.0)
    weak_precision_prior: Pair = (1.0, 0.05)  # σ is in 0.12-1.4 with probability 0.95
    weak_covariate_variance: float = 2.0  # of all other covariates' effects together
    # Bounds on estimated priors, which keep them wide enough for sites that are unlike the rest.
    precision_shape_bounds: Pair = (1.0, 4.0)
    sigma_bounds: Pair = (0.03, 3.0)
    covariate_variance_bounds: Pair = (0.25, 10.0)

    # Their Nelder-Mead search, on the log scale.
    initial_prior_values: tuple[float, ...] = (2.0, 0.3, 1.0)  # of the shape, σ and the covariates' variance
    prior_search_step: float = 0.5
    prior_search_tolerances: Pair = (0.05, 0.5)  # of the log values, and of the log likelihood
    max_prior_evaluation_count: int = 80

    # Fisher scoring for LuxGLM's mode.
    min_initial_level_ratio: float = 0.08  # of a starting level to the level at y = 0
    mode_tolerance: float = 0.02  # of the last step's squared length in posterior SDs, for 12 samples
    max_mode_step_count: int = 40
    max_mode_step_length: float = 1.5  # in logits
    log_sigma_step: float = 0.6  # between the values of log σ at which the density is evaluated

    # Effects. Each noise model is (φ, extra φ of 5hmC, extra φ of C); see calling/noise.py.
    noise_models: tuple[StateValues, ...] = (
        *((0.0002, 0.0, 0.0), (0.0015, 0.0, 0.0), (0.005, 0.0, 0.0), (0.012, 0.0, 0.0), (0.025, 0.0, 0.0)),
        *((0.06, 0.0, 0.0), (0.15, 0.0, 0.0), (0.4, 0.0, 0.0), (1.2, 0.0, 0.0)),
        *((0.004, 0.02, 0.0), (0.012, 0.06, 0.0), (0.02, 0.18, 0.0)),
        *((0.005, 0.0, 0.04), (0.015, 0.0, 0.3)),
    )
    working_contrast_variance: float = 0.05  # the contrast's prior variance per sample, in the fit that sets weights
    mean_level_half_depth: float = 100.0  # a sample of this depth has weight 1/2 in a site's mean levels
    min_jacobian_fraction: float = 0.01  # of the mean Jacobian, mixed into each sample's
    flat_prior_precision: float = 0.01  # of the coefficients of the regression on levels
    sandwich_degrees_of_freedom: float = 10.0  # above this, the sandwich estimate gains weight in the variance

    # The global shift.
    min_shift_site_count: int = 500  # fewer sites are a targeted panel, for which no shift is estimated
    shift_p_value: float = 0.01
    robust_shift_p_value: float = 0.05  # for the robust estimate, if the estimate from all sites has shift_p_value
    shift_chemistry_sd_count: float = 2.5  # a shift within this many SDs of the chemistry's error is removed
    shift_iteration_count: int = 4  # of reweighting
    shift_outlier_scale: float = 8.0  # a site's weight is exp(−squared Mahalanobis distance / this)
    shift_variance_inflation: float = 1.5  # of a retained shift's sampling variance
    offset_half_depth: float = 50.0  # a site of this depth has half the maximum weight in a library's offset
    offset_variance_floor: float = 0.05  # added to p(1 − p) in that weight
    offset_ridge: float = 0.1  # the penalty of the regression that estimates an offset
    min_squared_modified_level: float = 0.01  # when the shift's sampling variance is scaled to a site's levels
    # If over material_shift_site_fraction of sites have a removed shift of over material_shift_z standard errors,
    # the mixture also gets components around zero.
    material_shift_z: float = 0.15
    material_shift_site_fraction: float = 0.2

    # The mixture of effects.
    effect_sizes: tuple[float, ...] = (0.02, 0.04, 0.08, 0.16, 0.32, 0.64)
    effect_size_weights: tuple[float, ...] = (1.0, 1.0, 2.0, 4.0, 4.0, 1.0)  # before estimation
    # Sizes are scaled down if the root mean square of the contrast's column exceeds this, that of two equal groups.
    max_unscaled_contrast_rms: float = 0.5
    split_direction_weight: float = 1 / 3  # of a direction in which all states move, relative to an exchange
    effect_sd_along: float = 0.3  # a component's SD along its direction, as a fraction of its size
    effect_sd_across: float = 0.12  # and across it, for a direction in which all states move
    tilt_sd_count: float = 1.75  # readout error, in SDs, by which an exchange is tilted
    min_tilt: float = 0.07  # as a fraction of the effect; a smaller tilt gets no components
    modified_level_edges: tuple[float, ...] = (0.15, 0.4, 0.7, 0.88)  # of the strata
    hydroxymethyl_level_edges: tuple[float, ...] = (0.05, 0.12, 0.2, 0.32)
    expected_changed_site_count: float = 8.0  # sets the fixed weight of all changes,
    changed_fraction_bounds: Pair = (0.05, 0.5)  # within these bounds
    mixture_iteration_count: int = 100  # of EM
    pooled_pseudocount: float = 5.0  # draws the weights of all strata together toward the fixed weights
    stratum_pseudocount: float = 100.0  # draws a stratum's weights toward those of all strata
    null_pseudocount: float = 10.0  # added to each component of no change
    min_noise_model_probability: float = 1e-7  # a less probable noise model is skipped at a site

    # False discovery rates.
    # An effect of fewer standard errors counts as none, as it cannot be told from a slight misfit of the noise.
    min_effect_z: float = 1.0
    effect_z_ramp_width: float = 0.5  # around min_effect_z, over which an effect goes from none to real
    null_odds_inflation: float = 1.2  # real noise has longer tails than a normal distribution
    # q is at least a site's local FDR divided by this, so that strong calls do not admit probable nulls.
    max_local_fdr_to_q_ratio: float = 5.0
    # The FDR of n calls is multiplied by 1 + this / n: short lists depend on the noise's tail and on few sites.
    short_list_pseudocount: float = 8.0

    # Regions.
    max_window_local_fdr: float = 0.5  # other windows are discarded
    trim_iteration_count: int = 2  # of moving a window to its evidence and re-estimating its change
    min_region_site_count: int = 2
    max_joined_gap_site_count: int = 3  # between two segments of one region
    # One change appears in several windows, so a region's summed odds are divided by multiplicity_fraction times
    # the multiplicity: the number of strong windows for each strong region. The fraction was set by simulation.
    strong_window_local_fdr: float = 0.05
    strong_region_odds: float = 16.0
    multiplicity_fraction: float = 0.65
    prior_multiplicity: float = 8.0
    prior_multiplicity_region_count: float = 5.0  # the weight of prior_multiplicity, in regions


PARAMETERS = Parameters()
