from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.stan import select_stan_sites

with run_job(snakemake):
    select_stan_sites(
        site_index_path=snakemake.input.site_index,
        chunk_paths=snakemake.input.chunks,
        scan_paths=snakemake.input.scans,
        requested_sites=snakemake.params.requested_sites,
        job_site_count=snakemake.params.job_site_count,
        stan_sites_path=snakemake.output.stan_sites,
    )
