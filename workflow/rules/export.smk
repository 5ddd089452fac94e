rule export_coverage:
    input:
        counts=lambda wildcards: plan.list_sample_count_paths(plan.get_sample(wildcards.library)),
        mask=MASK_INPUT,
    output:
        coverage=paths.COVERAGE_EXPORT,
    log:
        "logs/export_coverage/{library}.log",
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(800, 4000, measure_gigabytes("mask")),
        runtime=make_resource_function(10, 0.1, measure_million_rows("counts")),
    params:
        libraries=lambda wildcards: plan.list_sample_libraries(plan.get_sample(wildcards.library)),
        library_index=lambda wildcards: plan.libraries_by_sample[plan.get_sample(wildcards.library)].index(
            wildcards.library
        ),
        site_rules=plan.site_rules,
    script:
        "../scripts/export_coverage.py"


rule export_level_track:
    input:
        table=paths.LEVEL_TABLE,
        counts=lambda wildcards: plan.list_sample_count_paths(wildcards.sample)[0],
    output:
        track=paths.LEVEL_TRACK,
    log:
        "logs/export_level_track/{sample}.{mark}.log",
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(900, 1000, measure_gigabytes("table")),
        runtime=make_resource_function(10, 2, measure_gigabytes("table")),
    params:
        column=lambda wildcards: f"level_{wildcards.mark}",
    script:
        "../scripts/export_track.py"


rule export_delta_track:
    input:
        table=paths.SITE_TABLE,
        counts=plan.count_paths[0],
    output:
        track=paths.DELTA_TRACK,
    log:
        "logs/export_delta_track/{contrast}/{mark}.log",
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(900, 300, measure_gigabytes("table")),
        runtime=make_resource_function(10, 2, measure_gigabytes("table")),
    params:
        column=lambda wildcards: f"delta_{wildcards.mark}",
    script:
        "../scripts/export_track.py"


rule export_beds:
    input:
        site_index=paths.SITE_INDEX,
        calls=paths.SITE_CALLS,
        regions=paths.REGION_TABLE,
    output:
        site_bed=paths.SITE_BED,
        region_bed=paths.REGION_BED,
    log:
        "logs/export_beds/{contrast}.log",
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(800),
        runtime=make_resource_function(10),
    params:
        fdr=settings["fdr"],
    script:
        "../scripts/export_beds.py"
