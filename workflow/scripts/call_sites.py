from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.calls import write_site_calls

with run_job(snakemake):
    write_site_calls(
        site_index_path=snakemake.input.site_index,
        scan_paths=snakemake.input.scans,
        table_path=snakemake.output.table,
        calls_path=snakemake.output.calls,
    )
