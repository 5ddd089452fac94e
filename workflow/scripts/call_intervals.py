from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.intervals import write_interval_calls

with run_job(snakemake):
    write_interval_calls(
        pooled_path=snakemake.input.pooled, fit_path=snakemake.input.fit, table_path=snakemake.output.table
    )
