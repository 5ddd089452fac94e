from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.chunks import list_sites

with run_job(snakemake):
    list_sites(
        count_paths=snakemake.input.counts,
        mask_path=next(iter(snakemake.input.mask), None),
        libraries=snakemake.params.libraries,
        site_rules=snakemake.params.site_rules,
        mask_source=snakemake.params.mask_source,
        max_chunk_site_count=snakemake.params.chunk_sites,
        site_index_path=snakemake.output.site_index,
        cohort_path=snakemake.output.cohort,
    )
