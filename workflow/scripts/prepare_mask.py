from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.counting.masks import prepare_mask

with run_job(snakemake):
    prepare_mask(snakemake.input.mask, snakemake.output.mask)
