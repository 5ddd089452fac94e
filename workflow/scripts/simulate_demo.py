from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.demo import write_demo

with run_job(snakemake):
    write_demo(reference_path=snakemake.output.reference, truth_path=snakemake.output.truth)
