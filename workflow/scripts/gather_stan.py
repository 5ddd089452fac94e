from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.stan import write_stan_tables

with run_job(snakemake):
    write_stan_tables(
        site_index_path=snakemake.input.site_index,
        stan_fits_paths=snakemake.input.stan_fits,
        method=snakemake.params.method,
        samples=snakemake.params.samples,
        table_path=snakemake.output.table,
        level_table_path=snakemake.output.level_table,
    )
