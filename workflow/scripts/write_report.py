from hydroxa.pipeline.fingerprints import run_job
lazy from hydroxa.report.page import write_report

with run_job(snakemake):
    write_report(
        report_path=snakemake.output.page, multiqc_path=snakemake.output.multiqc, summary_path=snakemake.output.summary
    )
