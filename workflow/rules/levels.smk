rule estimate_levels:
    input:
        counts=lambda wildcards: plan.list_sample_count_paths(wildcards.sample),
        calibration=paths.CALIBRATION,
        mask=MASK_INPUT,
    output:
        table=paths.LEVEL_TABLE,
        table_index=paths.LEVEL_TABLE_INDEX,
        summary=paths.SAMPLE_SUMMARY,
    log:
        "logs/estimate_levels/{sample}.log",
    benchmark:
        "logs/benchmarks/estimate_levels/{sample}.tsv"
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(900, 4000, measure_gigabytes("mask")),
        runtime=make_resource_function(
            10, 2 if settings["levels"]["intervals"] else 0.2, measure_million_rows("counts")
        ),
    params:
        libraries=lambda wildcards: plan.list_sample_libraries(wildcards.sample),
        site_rules=plan.site_rules,
        options=settings["levels"],
        mitochondrial_contigs=make_constant_param(settings["contigs"]["mitochondrial"]),
    script:
        "../scripts/estimate_levels.py"
