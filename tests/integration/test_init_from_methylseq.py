"""`hydroxa init --from` on the output of nf-core/methylseq."""

from pathlib import Path

from helpers import (
    run_hydroxa,
)


def test_init_drafts_sheets_from_methylseq_output(working_directory):
    for name in [
        "bismark/alignments/007_BS_1_val_1_bismark_bt2_pe.bam",
        "bismark/deduplicated/007_BS.deduplicated.sorted.bam",
        "bismark/deduplicated/007_BS.deduplicated.sorted.bam.bai",
        "bismark/methylation_calls/bedGraph/007_ox-BS_1_val_1_bismark_bt2_pe.deduplicated.bedGraph.gz",
        "bismark/methylation_calls/methylation_coverage/007_ox-BS_1_val_1_bismark_bt2_pe.deduplicated.bismark.cov.gz",
        "bwameth/deduplicated/TABseq-liver_2.markdup.sorted.bam",
        "bwameth/deduplicated/stable.markdup.sorted.bam",
        "methyldackel/stable.markdup.sorted_CpG.bedGraph",
        "work/ab/007_BS.bam",
    ]:
        Path("out", name).parent.mkdir(parents=True, exist_ok=True)
        Path("out", name).touch()
    assert "Fill in the assay" in run_hydroxa("init", "project", "--from", "out").stdout
    rows = [line.split("\t") for line in Path("project/config/libraries.tsv").read_text().splitlines()[1:]]
    assert [
        (sample, assay, Path("project", path).resolve(strict=True).parent.name) for sample, assay, path, _ in rows
    ] == [
        ("007", "BS", "deduplicated"),
        ("007", "oxBS", "methylation_coverage"),
        ("liver_2", "TAB", "deduplicated"),
        ("stable", "", "deduplicated"),
    ]
    assert "line 5: assay is empty" in run_hydroxa("check", cwd="project", check=False).stdout
    assert "already exists" in run_hydroxa("init", "project", check=False).stdout
