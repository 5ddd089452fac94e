from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.calibration import write_calibration

with run_job(snakemake):
    write_calibration(
        count_paths=snakemake.input.counts,
        program_path=next(iter(snakemake.input.program), None),
        libraries=snakemake.params.libraries,
        known_readouts=snakemake.params.known_readouts,
        controls=snakemake.params.controls,
        seed=snakemake.params.seed,
        calibration_path=snakemake.output.calibration,
        table_path=snakemake.output.table,
    )
