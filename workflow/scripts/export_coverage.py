from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.export import export_coverage

with run_job(snakemake):
    export_coverage(
        count_paths=snakemake.input.counts,
        mask_path=next(iter(snakemake.input.mask), None),
        libraries=snakemake.params.libraries,
        site_rules=snakemake.params.site_rules,
        library_index=snakemake.params.library_index,
        coverage_path=snakemake.output.coverage,
    )
