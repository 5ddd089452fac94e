from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.intervals import write_pooled_intervals

with run_job(snakemake):
    write_pooled_intervals(
        bed_path=snakemake.input.bed,
        site_index_path=snakemake.input.site_index,
        chunk_paths=snakemake.input.chunks,
        libraries=snakemake.params.libraries,
        pooled_path=snakemake.output.pooled,
    )
