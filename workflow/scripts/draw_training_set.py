from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.contrast import write_training_set

with run_job(snakemake):
    write_training_set(
        site_index_path=snakemake.input.site_index,
        chunk_paths=snakemake.input.chunks,
        libraries=snakemake.params.libraries,
        regions=snakemake.params.regions,
        contig_types=snakemake.params.contig_types,
        seed=snakemake.params.seed,
        training_set_path=snakemake.output.training_set,
    )
