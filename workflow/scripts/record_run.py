from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.run_record import write_run_record

with run_job(snakemake):
    write_run_record(
        design_table_path=next(iter(snakemake.input.design), None),
        program_path=next(iter(snakemake.input.program), None),
        config=snakemake.params.config,
        covariates=snakemake.params.covariates,
        sheet_checksums=snakemake.params.sheet_checksums,
        sources=snakemake.params.sources,
        record_path=snakemake.output.record,
    )
