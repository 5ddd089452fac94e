from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.calling.scan import scan_windows

files, outputs, params = snakemake.input, snakemake.output, snakemake.params
with run_job(snakemake):
    scan_windows(files.chunk, files.priors, params.assays, params.regions, outputs[0])
