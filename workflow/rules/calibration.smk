rule calibrate:
    input:
        counts=plan.count_paths if plan.project.controls else [],
        program=[paths.STAN_PROGRAM.format(program="calibration")] if plan.needs_calibration_model else [],
    output:
        calibration=paths.CALIBRATION,
        table=paths.CALIBRATION_TABLE,
    log:
        "logs/calibrate.log",
    benchmark:
        "logs/benchmarks/calibrate.tsv"
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(700 + LIBRARY_COUNT),
        runtime=make_resource_function(10 + LIBRARY_COUNT / 100),
    params:
        libraries=plan.library_metadata,
        known_readouts=[library.known_readouts for library in plan.libraries.values()],
        controls=plan.project.controls,
        seed=settings["seed"],
    script:
        "../scripts/calibrate.py"
