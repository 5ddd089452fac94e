$schema: https://json-schema.org/draft/2020-12/schema
description: config/config.yaml. Paths are relative to the project directory.
type: object
additionalProperties: false
properties:
  samples:
    type: string
    default: config/samples.tsv
    description: Sheet of samples and their covariates.
  libraries:
    type: string
    default: config/libraries.tsv
    description: Sheet of files, each with its sample and assay.
  reference:
    type: string
    description: Genome FASTA, plain or gzipped. Needed for alignments, optional for count tables.
  controls:
    type: string
    description: Sheet of spike-in regions of known state.
  control_reference:
    type: string
    description: FASTA that the files in `control_path` were aligned to. The default is `reference`.
  design:
    type: string
    description: Formula over the sample sheet's columns. The default is the sum of the contrasts' variables.
  design_matrix:
    type: string
    description: An alternative to `design`. A sheet with `sample` and numeric columns.
  contrasts:
    type: object
    default: {}
    description: Named comparisons. With none, the run ends at levels.
    additionalProperties:
      type: object
      additionalProperties: false
      required: [variable, level, reference]
      properties:
        variable: {type: string, description: A covariate of the design.}
        level: {type: [string, number, boolean], description: The value of interest.}
        reference: {type: [string, number, boolean], description: The value that `level` is compared with.}
        at:
          type: object
          additionalProperties: {type: [string, number, boolean]}
          description: Other covariates to fix at one value, rather than average over.
        versus:
          type: object
          additionalProperties: {type: [string, number, boolean]}
          description: Tests an interaction, the effect under `at` minus the effect under these values.
  fdr:
    type: number
    exclusiveMinimum: 0
    maximum: 0.5
    default: 0.05
    description: The false discovery rate of calls.
  seed:
    type: integer
    minimum: 0
    maximum: 2147483647
    default: 1
    description: The seed of all random number generators.
  strands:
    enum: [merged, separate]
    default: merged
    description: Whether a CpG's two cytosines are summed.
  priors:
    enum: [learnt, fixed, luxglm]
    default: learnt
    description: LuxGLM's priors, learnt from the cohort, weak and fixed, or as published.
  chunk_sites:
    type: integer
    minimum: 100
    default: 1000000
    description: Maximum number of sites in one scan job, reduced for large cohorts. Results do not depend on it.
  assays:
    type: object
    default: {}
    description: Additional assays, by name.
    additionalProperties:
      type: object
      additionalProperties: false
      required: [ideal]
      properties:
        ideal:
          enum: [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 0]]
          description: Whether C, 5mC and 5hmC are each read as C when the chemistry is perfect.
        tied:
          type: boolean
          default: false
          description: The chemistry treats 5mC and 5hmC alike, so a control of either measures both.
  covariates:
    type: object
    default: {}
    description: The type of a column of the sample sheet, if it cannot be inferred from the values.
    additionalProperties: {enum: [factor, numeric]}
  contigs:
    type: object
    default: {}
    additionalProperties: false
    description: Contigs that are not autosomes, in addition to those whose names are recognised.
    properties:
      sex: {type: array, items: {type: [string, integer]}, default: [], description: Sex chromosomes.}
      mitochondrial: {type: array, items: {type: [string, integer]}, default: [], description: Organelles' genomes.}
  counting:
    type: object
    default: {}
    additionalProperties: false
    description: How alignments are counted. A column of the same name in the library sheet overrides each.
    properties:
      protocol:
        enum: [wgbs, rrbs, amplicon]
        default: wgbs
        description: RRBS and amplicon libraries keep reads flagged as duplicates.
      min_mapq: {type: integer, minimum: 0, maximum: 255, default: 10, description: Minimum mapping quality.}
      min_base_quality: {type: integer, minimum: 0, maximum: 93, default: 5, description: Minimum base quality.}
      keep_improper: {type: boolean, default: false, description: Count pairs that are not marked proper.}
      keep_singletons: {type: boolean, default: false, description: Count reads whose mate is unmapped.}
      min_conversion_efficiency:
        type: number
        minimum: 0
        maximum: 1
        default: 0
        description: Minimum fraction of a read's non-CpG cytosines that are converted.
      trim_r1_5: {type: integer, minimum: 0, maximum: 100000, default: 0, description: "Bases ignored at read 1's 5' end."}
      trim_r1_3: {type: integer, minimum: 0, maximum: 100000, default: 0, description: "Bases ignored at read 1's 3' end."}
      trim_r2_5: {type: integer, minimum: 0, maximum: 100000, default: 0, description: "Bases ignored at read 2's 5' end."}
      trim_r2_3: {type: integer, minimum: 0, maximum: 100000, default: 0, description: "Bases ignored at read 2's 3' end."}
  variants:
    type: object
    default: {}
    additionalProperties: false
    description: CpGs that are not CpGs in the sample.
    properties:
      mask: {type: string, description: BED or VCF of positions to exclude from every sample.}
      check:
        type: boolean
        default: true
        description: Exclude a site from a sample whose opposite-strand reads show a variant.
  levels:
    type: object
    default: {}
    additionalProperties: false
    description: Additional columns of the level tables.
    properties:
      intervals: {type: boolean, default: false, description: 95% profile-likelihood intervals for each mark.}
      presence: {type: boolean, default: false, description: A p-value for "5hmC is present here".}
  regions:
    type: object
    default: {}
    additionalProperties: false
    description: Tests of several CpGs together.
    properties:
      windows:
        type: array
        minItems: 1
        uniqueItems: true
        items: {type: integer, minimum: 2, maximum: 256}
        default: [6, 12, 18, 28]
        description: Window sizes, in sites.
      max_gap: {type: integer, minimum: 1, default: 1000, description: Maximum gap between a region's sites.}
      bed: {type: string, description: "BED of additional intervals to test, such as promoters."}
  stan:
    type: object
    default: {}
    additionalProperties: false
    description: Full posteriors for selected sites.
    properties:
      method:
        enum: [hmc, advi, advi-elbo]
        default: hmc
        description: HMC or ADVI with the Savage-Dickey Bayes factor, or ADVI with the ratio of ELBOs.
      sites:
        type: [integer, string]
        minimum: 0
        default: 100
        description: The N strongest sites of each contrast, `all`, 0, or the path of a BED file.
      grad_samples: {type: integer, minimum: 1, maximum: 10000, default: 10, description: Draws for each ADVI gradient.}
      elbo_samples: {type: integer, minimum: 1, maximum: 1000000, default: 1000, description: Draws for each ELBO.}
      sites_per_job: {type: integer, minimum: 1, default: 500, description: Maximum number of sites fitted in one job.}
      max_cpu_hours:
        type: number
        exclusiveMinimum: 0
        default: 500
        description: A request with a higher estimate of CPU hours is an error.
  export:
    type: array
    items: {enum: [bigwig, bed, cov]}
    default: []
    description: Formats for other tools, added to the default targets.
