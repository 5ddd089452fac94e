"""The types of a resolved config, in which every default is filled in. workflow/schemas describes each key."""

from typing import Any, Literal, NotRequired, TypedDict

type CovariateValue = str | float | bool
type CovariateType = Literal["factor", "numeric"]
type LibraryProtocol = Literal["wgbs", "rrbs", "amplicon"]
type PriorChoice = Literal["learnt", "fixed", "luxglm"]
type StanMethod = Literal["hmc", "advi", "advi-elbo"]
type StrandMode = Literal["merged", "separate"]


class ContrastConfig(TypedDict):
    variable: str
    level: CovariateValue
    reference: CovariateValue
    at: NotRequired[dict[str, CovariateValue]]
    versus: NotRequired[dict[str, CovariateValue]]


class AssayConfig(TypedDict):
    ideal: list[int]
    tied: bool


class ContigConfig(TypedDict):
    sex: list[str]
    mitochondrial: list[str]


class CountingConfig(TypedDict):
    protocol: LibraryProtocol
    min_mapq: int
    min_base_quality: int
    keep_improper: bool
    keep_singletons: bool
    min_conversion_efficiency: float
    trim_r1_5: int
    trim_r1_3: int
    trim_r2_5: int
    trim_r2_3: int


class VariantConfig(TypedDict):
    mask: NotRequired[str]
    check: bool


class LevelConfig(TypedDict):
    intervals: bool
    presence: bool


class RegionConfig(TypedDict):
    windows: list[int]
    max_gap: int
    bed: NotRequired[str]


class StanConfig(TypedDict):
    method: StanMethod
    sites: int | str
    grad_samples: int
    elbo_samples: int
    sites_per_job: int
    max_cpu_hours: float


class Config(TypedDict):
    samples: str
    libraries: str
    reference: NotRequired[str]
    controls: NotRequired[str]
    control_reference: NotRequired[str]
    design: NotRequired[str]
    design_matrix: NotRequired[str]
    contrasts: dict[str, ContrastConfig]
    fdr: float
    seed: int
    strands: StrandMode
    priors: PriorChoice
    chunk_sites: int
    assays: dict[str, AssayConfig]
    covariates: dict[str, CovariateType]
    contigs: ContigConfig
    counting: CountingConfig
    variants: VariantConfig
    levels: LevelConfig
    regions: RegionConfig
    stan: StanConfig
    export: list[Literal["bigwig", "bed", "cov"]]


class SourceOptions(TypedDict, total=False):
    """The options with which one input file is counted. They are stored with its counts."""

    # Count tables only.
    inverted: bool
    # Alignments only: all keys of CountingConfig, with the library sheet's overrides applied.
    protocol: LibraryProtocol
    min_mapq: int
    min_base_quality: int
    keep_improper: bool
    keep_singletons: bool
    min_conversion_efficiency: float
    trim_r1_5: int
    trim_r1_3: int
    trim_r2_5: int
    trim_r2_3: int
    # Only if min_conversion_efficiency > 0: the intervals in which it does not apply, each as [chrom, start, end].
    conversion_exempt_regions: list[list[Any]]
