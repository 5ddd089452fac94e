from hydroxa.pipeline.stan_request import estimate_seconds_per_site
from hydroxa.pipeline.stan_request import get_site_bed

STAN_SETTINGS = settings["stan"]
STAN_JOB_SECONDS = plan.stan_job_site_count * estimate_seconds_per_site(STAN_SETTINGS["method"], SAMPLE_COUNT)


rule select_stan_sites:
    input:
        site_index=paths.SITE_INDEX,
        chunks=CHUNK_INPUT,
        scans=SITE_SCAN_INPUT,
        bed=get_site_bed(STAN_SETTINGS) or [],
    output:
        stan_sites=paths.STAN_SITES,
    log:
        "logs/select_stan_sites/{contrast}.log",
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(
            700,
            30 + (20 * LIBRARY_COUNT if STAN_SETTINGS["sites"] == "all" else 0),
            measure_million_rows("site_index"),
        ),
        runtime=make_resource_function(10, 2, measure_gigabytes("chunks")),
    params:
        requested_sites=make_constant_param(STAN_SETTINGS["sites"]),
        job_site_count=plan.stan_job_site_count,
    script:
        "../scripts/select_stan_sites.py"


rule fit_stan:
    input:
        stan_sites=paths.STAN_SITES,
        site_index=paths.SITE_INDEX,
        fit=paths.CONTRAST_FIT,
        program=paths.STAN_PROGRAM.format(program="luxglm"),
    output:
        stan_fits=paths.STAN_FITS,
    log:
        "logs/fit_stan/{contrast}/{job}.log",
    benchmark:
        "logs/benchmarks/fit_stan/{contrast}/{job}.tsv"
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(700 + 3 * SAMPLE_COUNT),
        runtime=make_resource_function(10 + STAN_JOB_SECONDS / 15),
    params:
        options=plan.select_settings("stan", "method", "grad_samples", "elbo_samples"),
        seed=settings["seed"],
    script:
        "../scripts/fit_stan.py"


rule gather_stan:
    input:
        site_index=paths.SITE_INDEX,
        stan_fits=make_stan_job_input(paths.STAN_FITS),
    output:
        table=paths.STAN_TABLE,
        level_table=paths.STAN_LEVEL_TABLE,
    log:
        "logs/gather_stan/{contrast}.log",
    localrule: True
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(600),
        runtime=make_resource_function(10),
    params:
        method=STAN_SETTINGS["method"],
        samples=make_constant_param(list(plan.project.libraries_by_sample)),
    script:
        "../scripts/gather_stan.py"
