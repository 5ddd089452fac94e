from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.pipeline.steps.export import export_track

with run_job(snakemake):
    export_track(
        table_path=snakemake.input.table,
        count_path=snakemake.input.counts,
        column=snakemake.params.column,
        track_path=snakemake.output.track,
    )
