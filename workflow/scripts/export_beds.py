from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.export import export_beds

with run_job(snakemake):
    export_beds(
        site_index_path=snakemake.input.site_index,
        calls_path=snakemake.input.calls,
        region_table_path=snakemake.input.regions,
        fdr=snakemake.params.fdr,
        site_bed_path=snakemake.output.site_bed,
        region_bed_path=snakemake.output.region_bed,
    )
