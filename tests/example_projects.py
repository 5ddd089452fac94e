"""Small projects, written to the working directory, for the tests of config and sheet validation."""

from pathlib import Path

import yaml
from helpers import format_cov, list_cpgs, make_genome, write_fasta, write_project_files, write_reads

from hydroxa.core.contrasts import compute_contrast_vector
from hydroxa.pipeline.preflight import check_project
from hydroxa.project.config import read_config
from hydroxa.project.design import Design

SEQUENCE = make_genome()
CPG_POSITIONS = list_cpgs(SEQUENCE)
AGES = [28, 33, 37, 41, 46, 50, 53, 58, 61, 66, 69, 74]
GROUPS = ["control", "treated"] * 6
CONTRAST = {"variable": "group", "level": "treated", "reference": "control"}

SAMPLE_SHEET = "sample\tgroup\tage\n007\tcontrol\t30.5\n1e5\tcontrol\t41\nNA\ttreated\t52\nd\ttreated\t38\n"
LIBRARY_SHEET = "sample\tassay\tpath\n007\tBS\ta.cov\n1e5\tBS\tb.cov\nNA\tBS\tc.cov\nd\tBS\td.cov\nd\toxBS\te.cov\n"
LANE_ROWS = ["sample,assay,path,library", "s,BS,one.bam,L", "s,BS,two.bam,L"]


def load_checked_project():
    project, _ = check_project(read_config())
    return project


def write_sheets(samples=SAMPLE_SHEET, libraries=LIBRARY_SHEET, files=(), **config):
    """Write the sheets' text verbatim, the count tables a.cov to e.cov, and a config with the keys in `config`."""
    Path("config").mkdir(exist_ok=True)
    for name, text in {"config/samples.tsv": samples, "config/libraries.tsv": libraries, **dict(files)}.items():
        Path(name).write_bytes(text.encode())
    for stem in "abcde":
        Path(f"{stem}.cov").write_text("chr1\t5\t5\t50\t1\t1\n")
    defaults = {"design": "~ age + group", "contrasts": {"treated": CONTRAST}}
    Path("config/config.yaml").write_text(yaml.safe_dump(defaults | config))


def load_sheets(samples=SAMPLE_SHEET, libraries=LIBRARY_SHEET, files=(), **config):
    write_sheets(samples, libraries, files, **config)
    return load_checked_project()


def write_cohort(columns, contrast=CONTRAST, **config):
    """Write samples s0, s1, ... with the covariates in `columns` and one BS table each, and the contrast `x`."""
    samples = [",".join(["sample", *columns])]
    libraries = ["sample,assay,path"]
    files = {}
    for index, values in enumerate(zip(*columns.values(), strict=True)):
        samples.append(",".join([f"s{index}", *map(str, values)]))
        libraries.append(f"s{index},BS,s{index}.cov")
        files[f"s{index}.cov"] = format_cov(CPG_POSITIONS, index)
    write_project_files(".", libraries, samples, files, **{"contrasts": {"x": contrast}} | config)


def load_cohort(columns, contrast=CONTRAST, **config):
    write_cohort(columns, contrast, **config)
    return load_checked_project()


def compute_weights(design, contrast):
    """The contrast's weight on each column of the design matrix, by column name."""
    vector = compute_contrast_vector(design.build_contrast_terms("x", contrast))
    return dict(zip(design.matrix, vector.tolist(), strict=True))


def compute_project_weights(project):
    """`compute_weights` for the project's contrast `x`."""
    return compute_weights(Design.from_inputs(project.design), project.config["contrasts"]["x"])


def write_lanes_and_merge(first_lane, second_lane, merged):
    """Write three BAM files, of which `merged` has the reads of both lanes. Return the reference's path."""
    genome = {"chr1": SEQUENCE}
    reads = [
        {"name": f"r{start}", "start": start, "bases": SEQUENCE[start : start + 50].replace("C", "T")}
        for start in range(300)
    ]
    for path, file_reads in {first_lane: reads[::2], second_lane: reads[1::2], merged: reads}.items():
        Path(path).parent.mkdir(exist_ok=True)
        write_reads(path, genome, file_reads)
    return write_fasta("g.fa", genome)
