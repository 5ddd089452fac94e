from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.contrast import write_contrast_fit

with run_job(snakemake):
    write_contrast_fit(
        training_set_path=snakemake.input.training_set,
        calibration_path=snakemake.input.calibration,
        design=snakemake.params.design,
        contrast=snakemake.params.contrast,
        prior_choice=snakemake.params.priors,
        fit_path=snakemake.output.fit,
        global_shift_path=snakemake.output.global_shift,
    )
