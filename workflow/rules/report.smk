from hydroxa.pipeline.targets import list_tables
from hydroxa.project.formats import is_named_deduplicated


rule check_quality:
    input:
        counts=plan.count_paths,
        summaries=expand(paths.SAMPLE_SUMMARY, sample=plan.libraries_by_sample),
        calibration=paths.CALIBRATION,
    output:
        flags=report(paths.QC_TABLE, category="Quality"),
        samples=paths.SAMPLE_TABLE,
        metrics=paths.LIBRARY_METRICS,
    log:
        "logs/check_quality.log",
    localrule: True
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(600 + LIBRARY_COUNT / 4),
        runtime=make_resource_function(10),
    params:
        design=plan.project.design,
        contrasts=settings["contrasts"],
        is_named_deduplicated=[is_named_deduplicated(library.sources) for library in plan.libraries.values()],
    script:
        "../scripts/check_quality.py"


rule record_run:
    input:
        counts=plan.count_paths,
        design=[paths.DESIGN_TABLE] if plan.contrasts else [],
        program=[paths.STAN_PROGRAM.format(program="luxglm")] if plan.uses_stan else [],
    output:
        record=report(paths.RUN_RECORD, category="Provenance"),
    log:
        "logs/record_run.log",
    localrule: True
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(500 + LIBRARY_COUNT / 4),
        runtime=make_resource_function(5),
    params:
        config=settings,
        covariates=plan.covariates,
        sheet_checksums=plan.sheet_checksums,
        sources=plan.sources_by_library,
    script:
        "../scripts/record_run.py"


rule write_report:
    input:
        tables=list_tables(plan),
        calls=expand(paths.SITE_CALLS, contrast=plan.contrasts),
        fits=expand(paths.CONTRAST_FIT, contrast=plan.contrasts),
        calibration=paths.CALIBRATION,
        metrics=paths.LIBRARY_METRICS,
        record=paths.RUN_RECORD,
        site_index=paths.SITE_INDEX,
        training_set=paths.TRAINING_SET,
    output:
        page=report(paths.REPORT, category="Report"),
        multiqc=paths.MULTIQC_SECTION,
        summary=paths.RUN_SUMMARY,
    log:
        "logs/write_report.log",
    benchmark:
        "logs/benchmarks/write_report.tsv"
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(
            1000 + LIBRARY_COUNT / 2 + 50 * len(plan.contrasts), 20, measure_million_rows("calls")
        ),
        runtime=make_resource_function(10 + LIBRARY_COUNT / 100 + 2 * len(plan.contrasts)),
    script:
        "../scripts/write_report.py"
