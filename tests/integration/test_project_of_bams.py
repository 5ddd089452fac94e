"""A project of BAM files with unusual ids, separately aligned controls, faulty libraries and every export."""

import json
import os
import shutil
import subprocess
from typing import NamedTuple

import numpy as np
import pysam
import pytest
import yaml
from helpers import read_tsv, run_hydroxa
from playwright.sync_api import sync_playwright

from hydroxa import Results
from hydroxa.io.bam import write_bam
from hydroxa.io.fasta import write_fasta
from hydroxa.simulation.reads import simulate_pairs, simulate_sequence


class Sample(NamedTuple):
    group: str
    readout_by_assay: dict  # the probabilities that C, 5mC and 5hmC are read as C
    has_duplicate_flags: bool = True


MARKUP_ID = "<img src=x onerror=alert(1)>$a$ {b} 'c'"
SAMPLES = {
    "007": Sample("a", {"BS": (0.005, 0.98, 0.98), "oxBS": (0.005, 0.97, 0.1)}, has_duplicate_flags=False),
    "NA": Sample("a", {"BS": (0.005, 0.97, 0.1), "oxBS": (0.005, 0.98, 0.98)}),  # the assays are swapped
    MARKUP_ID: Sample("b", {"BS": (0.2, 0.98, 0.98), "oxBS": (0.005, 0.97, 0.2)}),  # BS conversion is incomplete
    "µ 4": Sample("b", {"BS": (0.005, 0.98, 0.98), "oxBS": (0.005, 0.97, 0.15)}),
}
CONTIG_LENGTH = 3050
CPG_STARTS = np.arange(50, 3000, 30)
CONTROL_LEVELS = {"m": (0.001, 0.998, 0.001), "h": (0.075, 0.025, 0.9)}  # of C, 5mC and 5hmC, by contig
FDR = 0.4  # four samples, two of them faulty, give little power, and the exports need some calls


def get_genome_levels(group):
    """The levels of C, 5mC and 5hmC at each CpG. Group b is unmodified in the first 1,000 bases."""
    levels = np.tile((0.2, 0.5, 0.3), (len(CPG_STARTS), 1))
    if group == "b":
        levels[CPG_STARTS < 1000] = (1, 0, 0)
    return levels


def simulate_bam(path, *, bases_by_contig, sample, assay, rng):
    readout = sample.readout_by_assay[assay]
    levels_by_contig = {"chr1": get_genome_levels(sample.group), **CONTROL_LEVELS}
    batches = []
    for contig_index, (contig, bases) in enumerate(bases_by_contig.items()):
        c_probability = np.full(CONTIG_LENGTH, readout[0])
        c_probability[CPG_STARTS] = c_probability[CPG_STARTS + 1] = np.dot(levels_by_contig[contig], readout)
        batches += simulate_pairs(contig_index, bases, c_probability, pair_count=1500, read_length=50, rng=rng)
    if not sample.has_duplicate_flags:
        for batch in batches:
            batch["flag"] &= ~np.uint16(pysam.FDUP)
    write_bam(path, dict.fromkeys(bases_by_contig, CONTIG_LENGTH), batches)


def read_bed_rows(path):
    return [line.split("\t") for line in path.read_text().splitlines()]


@pytest.fixture(scope="module")
def project(tmp_path_factory, programs):
    directory = tmp_path_factory.mktemp("project with spaces")
    rng = np.random.default_rng(1)
    genome = {"chr1": simulate_sequence(CONTIG_LENGTH, CPG_STARTS, rng)}
    spike_ins = {contig: simulate_sequence(CONTIG_LENGTH, CPG_STARTS, rng) for contig in CONTROL_LEVELS}
    write_fasta(directory / "the genome.fa", genome)
    write_fasta(directory / "spikes.fa", spike_ins)

    sample_rows = ["sample\tgroup"]
    library_rows = ["sample\tassay\tpath\tcontrol_path"]
    for index, (sample_id, sample) in enumerate(SAMPLES.items()):
        sample_rows.append(f"{sample_id}\t{sample.group}")
        for assay in sample.readout_by_assay:
            genome_bam = f"{index}{assay}.bam"
            control_bam = f"{index}{assay}.spikes.bam"
            simulate_bam(directory / genome_bam, bases_by_contig=genome, sample=sample, assay=assay, rng=rng)
            simulate_bam(directory / control_bam, bases_by_contig=spike_ins, sample=sample, assay=assay, rng=rng)
            library_rows.append(f"{sample_id}\t{assay}\t{genome_bam}\t{control_bam}")

    config = {
        "reference": "the genome.fa",
        "control_reference": "spikes.fa",
        "controls": "controls.csv",
        "contrasts": {"b": {"variable": "group", "level": "b", "reference": "a"}},
        "fdr": FDR,
        "stan": {"method": "advi", "sites": "fit.bed"},
        "levels": {"intervals": True, "presence": True},
        "export": ["bigwig", "bed", "cov"],
    }
    (directory / "config").mkdir()
    (directory / "config/config.yaml").write_text(yaml.safe_dump(config))
    (directory / "config/libraries.tsv").write_text("\n".join(library_rows))
    (directory / "config/samples.tsv").write_text("\n".join(sample_rows) + "\n")
    (directory / "controls.csv").write_text("chrom,state,context\nm,5mC,CpG\nm,C,CH\nh,5hmC,CG\n")
    (directory / "fit.bed").write_text("chr1\t51\t111\n")
    assert "FAIL: swapped_assays in NA." in run_hydroxa("run", "--cores", 2, cwd=directory).stdout
    return directory


def test_calibration_recovers_readouts_from_separately_aligned_controls(project):
    readouts = Results(project).calibration().set_index(["sample", "assay"]).filter(like="readout_")
    for sample_id in ("007", MARKUP_ID, "µ 4"):
        expected = list(SAMPLES[sample_id].readout_by_assay.values())
        np.testing.assert_allclose(readouts.loc[sample_id], expected, atol=0.025)


def test_qc_flags_faulty_libraries(project):
    libraries_by_flag = read_tsv(project / "results/qc.tsv").groupby("flag").library.agg(set).to_dict()
    assert libraries_by_flag == {
        "failed_chemistry": {f"{MARKUP_ID}.BS", "NA.oxBS"},
        "swapped_assays": {"NA.BS", "NA.oxBS"},
        "non_cpg_signal": {f"{MARKUP_ID}.BS"},
        "not_deduplicated": {"007.BS", "007.oxBS"},
    }


def test_stan_fits_sites_in_bed_file(project):
    stan_table = Results(project).stan("b")
    assert stan_table.start.tolist() == [50, 80, 110]
    assert set(stan_table.method) == {"advi"}


def test_tabix_reads_level_table(project):
    levels = Results(project).levels("µ 4")
    lines = pysam.TabixFile(str(project / "results/levels/µ 4.tsv.gz")).fetch("chr1", 1000, 2000)
    level_5hmc_column = 8
    fetched_levels = [float(line.split("\t")[level_5hmc_column]) for line in lines]
    assert fetched_levels == levels.level_5hmC[levels.start.between(1000, 1999)].tolist()
    assert levels.level_5hmC.between(levels.low_5hmC, levels.high_5hmC).all()


def test_bed_exports_contain_called_sites_and_regions(project):
    sites = Results(project).sites("b")
    site_rows = read_bed_rows(project / "results/differential/b/calls.bed")
    loss_starts = [int(start) for _chrom, start, _end, name, *_ in site_rows if name == "mod_loss"]
    assert loss_starts
    assert loss_starts == sites.start[(sites.q_mod <= FDR) & (sites.delta_mod < 0)].tolist()

    region_rows = read_bed_rows(project / "results/differential/b/regions.bed")
    assert region_rows
    assert len(region_rows) == len(Results(project).regions("b"))


@pytest.mark.skipif(not shutil.which("Rscript"), reason="requires R, with bsseq and rtracklayer")
def test_bsseq_and_rtracklayer_read_exports(project):
    script = """
        write_rows <- function(rows, path) write.table(rows, path, row.names = FALSE, col.names = FALSE)
        read_track <- function(path) as.data.frame(rtracklayer::import(path))[c("start", "end", "score")]
        bs <- bsseq::read.bismark("results/export/007.oxBS.cov.gz", strandCollapse = FALSE, verbose = FALSE)
        counts <- sapply(c("M", "Cov"), function(type) bsseq::getCoverage(bs, type = type)[, 1])
        write_rows(cbind(BiocGenerics::start(bs), counts), "coverage.txt")
        write_rows(read_track("results/tracks/µ 4.5hmC.bw"), "level_track.txt")
        write_rows(read_track("results/differential/b/delta_5mC.bw"), "delta_track.txt")
    """
    subprocess.run(
        ["Rscript", "-"], input=script.encode(), cwd=project, check=True, env=os.environ | {"LC_ALL": "C.UTF-8"}
    )
    results = Results(project)
    assert (results.levels("µ 4").level_5hmC == 0).any()
    expected_by_file = {
        "coverage.txt": results.levels("007")[["start", "oxBS_c", "oxBS_total"]],
        "level_track.txt": results.levels("µ 4")[["start", "end", "level_5hmC"]],
        "delta_track.txt": results.sites("b")[["start", "end", "delta_5mC"]],
    }
    for file_name, expected in expected_by_file.items():
        one_based = expected.assign(start=expected.start + 1)
        np.testing.assert_allclose(np.loadtxt(project / file_name), one_based.to_numpy(), rtol=1e-6)


@pytest.mark.skipif(not shutil.which("chromium"), reason="requires Chromium")
def test_report_loads_offline_escapes_markup_and_sorts_tables(project):
    with sync_playwright() as playwright:
        offline_flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline_flags)
        page = browser.new_page(offline=True)
        unexpected_events = []
        for event_name in ("console", "pageerror", "dialog", "requestfailed"):
            page.on(event_name, lambda event: unexpected_events.append(event))
        page.goto((project / "results/report.html").as_uri())

        assert f"{MARKUP_ID}.BS" in page.locator("div.fail").inner_text()
        loaded_image_count = page.evaluate("[...document.images].filter(image => image.naturalWidth > 400).length")
        assert loaded_image_count == page.locator("img").count()
        assert loaded_image_count >= 9
        for is_descending in (False, True):
            page.locator("#sites-1 th", has_text="delta_5mC").click()
            deltas = [float(text) for text in page.locator("#sites-1 td:nth-child(4)").all_inner_texts()]
            assert deltas == sorted(deltas, reverse=is_descending)
            assert len(set(deltas)) > 50
        assert unexpected_events == []


def test_plot_command_draws_locus_and_rejects_unknown_contig(project):
    run_hydroxa("plot", "chr1:500-1,500", "-o", "locus.svg", cwd=project)
    assert (project / "locus.svg").read_text().count("<path") > 20
    assert "no contig 'chr2'" in run_hydroxa("plot", "chr2:1-50", cwd=project, check=False).stdout


def test_multiqc_section_has_flags_and_counted_percentage(project):
    row_by_library = json.loads((project / "results/hydroxa_mqc.json").read_text())["data"]
    assert "swapped_assays" in row_by_library["NA.BS"]["flags"]
    assert 90 < row_by_library["µ 4.BS"]["records counted %"] < 99


def test_snakemake_report_includes_qc_table(project):
    run_hydroxa("run", "--report", "snakemake.html", cwd=project)
    assert "qc.tsv" in (project / "snakemake.html").read_text()
