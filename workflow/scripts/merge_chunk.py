from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.chunks import merge_chunk

with run_job(snakemake):
    merge_chunk(
        site_index_path=snakemake.input.site_index,
        count_paths=snakemake.input.counts,
        mask_path=next(iter(snakemake.input.mask), None),
        samples=snakemake.params.samples,
        site_rules=snakemake.params.site_rules,
        chunk_index=int(snakemake.wildcards.chunk),
        overlap_site_count=snakemake.params.overlap_site_count,
        chunk_path=snakemake.output.chunk,
    )
