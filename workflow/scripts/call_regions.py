from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.calls import write_region_calls

with run_job(snakemake):
    write_region_calls(
        site_index_path=snakemake.input.site_index,
        scan_paths=snakemake.input.scans,
        window_scan_paths=snakemake.input.window_scans,
        max_gap=snakemake.params.max_gap,
        fdr=snakemake.params.fdr,
        table_path=snakemake.output.table,
    )
