CHUNK_INPUT = make_chunk_input(paths.CHUNK)
SITE_SCAN_INPUT = make_chunk_input(paths.SITE_SCAN)


rule write_design:
    output:
        table=paths.DESIGN_TABLE,
    log:
        "logs/write_design.log",
    localrule: True
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(500),
        runtime=make_resource_function(5),
    params:
        design=plan.project.design,
    script:
        "../scripts/write_design.py"


rule draw_training_set:
    input:
        site_index=paths.SITE_INDEX,
        chunks=CHUNK_INPUT,
    output:
        training_set=paths.TRAINING_SET,
    log:
        "logs/draw_training_set.log",
    benchmark:
        "logs/benchmarks/draw_training_set.tsv"
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(1000 + LIBRARY_COUNT / 2),
        runtime=make_resource_function(10, 3, measure_gigabytes("chunks")),
    params:
        libraries=plan.library_metadata,
        regions=plan.select_settings("regions", "windows", "max_gap"),
        contig_types=settings["contigs"],
        seed=settings["seed"],
    script:
        "../scripts/draw_training_set.py"


rule fit_contrast:
    input:
        training_set=paths.TRAINING_SET,
        calibration=paths.CALIBRATION,
    output:
        fit=paths.CONTRAST_FIT,
        global_shift=paths.GLOBAL_SHIFT_TABLE,
    log:
        "logs/fit_contrast/{contrast}.log",
    benchmark:
        "logs/benchmarks/fit_contrast/{contrast}.tsv"
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(1200 + LIBRARY_COUNT / 2),
        runtime=make_resource_function(15 + LIBRARY_COUNT / 100),
    params:
        design=plan.project.design,
        contrast=lambda wildcards: plan.contrasts[wildcards.contrast],
        priors=settings["priors"],
    script:
        "../scripts/fit_contrast.py"


rule scan_sites:
    input:
        chunk=paths.CHUNK,
        fit=paths.CONTRAST_FIT,
    output:
        scan=paths.SITE_SCAN,
    log:
        "logs/scan_sites/{contrast}/{chunk}.log",
    benchmark:
        "logs/benchmarks/scan_sites/{contrast}/{chunk}.tsv"
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(900),
        runtime=make_resource_function(10, 0.3 * LIBRARY_COUNT, measure_million_rows("chunk")),
    script:
        "../scripts/scan_sites.py"


rule scan_windows:
    input:
        chunk=paths.CHUNK,
        fit=paths.CONTRAST_FIT,
    output:
        scan=paths.WINDOW_SCAN,
    log:
        "logs/scan_windows/{contrast}/{chunk}.log",
    benchmark:
        "logs/benchmarks/scan_windows/{contrast}/{chunk}.tsv"
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(1000),
        runtime=make_resource_function(10, 0.3 * LIBRARY_COUNT, measure_million_rows("chunk")),
    script:
        "../scripts/scan_windows.py"


rule call_sites:
    input:
        site_index=paths.SITE_INDEX,
        scans=SITE_SCAN_INPUT,
    output:
        table=paths.SITE_TABLE,
        table_index=paths.SITE_TABLE_INDEX,
        calls=paths.SITE_CALLS,
    log:
        "logs/call_sites/{contrast}.log",
    benchmark:
        "logs/benchmarks/call_sites/{contrast}.tsv"
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(600, 90, measure_million_rows("site_index")),
        runtime=make_resource_function(10, 0.5, measure_million_rows("site_index")),
    script:
        "../scripts/call_sites.py"


rule call_regions:
    input:
        site_index=paths.SITE_INDEX,
        scans=SITE_SCAN_INPUT,
        window_scans=make_chunk_input(paths.WINDOW_SCAN),
    output:
        table=paths.REGION_TABLE,
    log:
        "logs/call_regions/{contrast}.log",
    benchmark:
        "logs/benchmarks/call_regions/{contrast}.tsv"
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(600, 110, measure_million_rows("site_index")),
        runtime=make_resource_function(10, 0.2, measure_million_rows("site_index")),
    params:
        max_gap=settings["regions"]["max_gap"],
        fdr=settings["fdr"],
    script:
        "../scripts/call_regions.py"


rule pool_intervals:
    input:
        bed=settings["regions"].get("bed", []),
        site_index=paths.SITE_INDEX,
        chunks=CHUNK_INPUT,
    output:
        pooled=paths.POOLED_INTERVALS,
    log:
        "logs/pool_intervals.log",
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(800, 3000 * LIBRARY_COUNT, measure_gigabytes("bed")),
        runtime=make_resource_function(10, 3, measure_gigabytes("chunks")),
    params:
        libraries=plan.library_metadata,
    script:
        "../scripts/pool_intervals.py"


rule call_intervals:
    input:
        pooled=paths.POOLED_INTERVALS,
        fit=paths.CONTRAST_FIT,
    output:
        table=paths.INTERVAL_TABLE,
    log:
        "logs/call_intervals/{contrast}.log",
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(900, 70 * LIBRARY_COUNT, measure_million_rows("pooled")),
        runtime=make_resource_function(10, 0.3 * LIBRARY_COUNT, measure_million_rows("pooled")),
    script:
        "../scripts/call_intervals.py"
