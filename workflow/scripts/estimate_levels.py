from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.levels import write_sample_levels

with run_job(snakemake):
    write_sample_levels(
        count_paths=snakemake.input.counts,
        mask_path=next(iter(snakemake.input.mask), None),
        calibration_path=snakemake.input.calibration,
        libraries=snakemake.params.libraries,
        site_rules=snakemake.params.site_rules,
        options=snakemake.params.options,
        mitochondrial_contigs=snakemake.params.mitochondrial_contigs,
        table_path=snakemake.output.table,
        summary_path=snakemake.output.summary,
    )
