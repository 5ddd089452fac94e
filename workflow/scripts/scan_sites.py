from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.scan import write_site_scan

with run_job(snakemake):
    write_site_scan(chunk_path=snakemake.input.chunk, fit_path=snakemake.input.fit, scan_path=snakemake.output.scan)
