from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.stan_toolchain import copy_programs

with run_job(snakemake):
    copy_programs(dict(snakemake.output.items()), job_count=snakemake.threads)
