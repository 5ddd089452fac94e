from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.quality import write_quality_tables

with run_job(snakemake):
    write_quality_tables(
        count_paths=snakemake.input.counts,
        summary_paths=snakemake.input.summaries,
        calibration_path=snakemake.input.calibration,
        design=snakemake.params.design,
        contrasts=snakemake.params.contrasts,
        is_named_deduplicated=snakemake.params.is_named_deduplicated,
        flag_table_path=snakemake.output.flags,
        sample_table_path=snakemake.output.samples,
        metrics_path=snakemake.output.metrics,
    )
