from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.project.design import write_design

with run_job(snakemake):
    write_design(snakemake.params.design, snakemake.output.table)
