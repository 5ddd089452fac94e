from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.stan import fit_stan_sites

with run_job(snakemake):
    fit_stan_sites(
        stan_sites_path=snakemake.input.stan_sites,
        site_index_path=snakemake.input.site_index,
        fit_path=snakemake.input.fit,
        program_path=snakemake.input.program,
        job_index=int(snakemake.wildcards.job),
        options=snakemake.params.options,
        seed=snakemake.params.seed,
        stan_fits_path=snakemake.output.stan_fits,
    )
