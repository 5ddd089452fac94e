"""Helpers that several test files use."""

import gzip
import os
import random
import re
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import pandas as pd
import pysam
import pytest
import yaml

from hydroxa.core.tables import concatenate_columns
from hydroxa.counting.library import count_library
from hydroxa.counting.reference import index_reference
from hydroxa.project.schema import apply_schema, load_schema

ROOT = Path(__file__).resolve().parents[1]
REAL_DATA = Path(os.environ.get("HYDROXA_TEST_DATA", ROOT.parent / "shared/data"))
needs_real_data = pytest.mark.skipif(not REAL_DATA.is_dir(), reason="the public data sets are absent")


def run_program(program, *arguments, cwd=None, check=True, env=None):
    """Runs a command of this environment as a user would. Its stdout and stderr are returned together in `stdout`."""
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    process = subprocess.run(command, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert not check or process.returncode == 0, process.stdout[-6000:]
    return process


run_hydroxa, run_snakemake = partial(run_program, "hydroxa"), partial(run_program, "snakemake")


def count_jobs(output):
    """The number of finished jobs of each rule, from Snakemake's output."""
    return Counter(re.findall(r"^Finished jobid: \d+ \(Rule: (\w+)\)", output, re.M))


def read_result_bytes(project):
    """The bytes of every table of results."""
    results = Path(project, "results")
    return {str(path.relative_to(results)): path.read_bytes() for path in results.rglob("*.tsv")} | {
        str(path.relative_to(results)): gzip.decompress(path.read_bytes()) for path in results.rglob("*.tsv.gz")
    }


def edit_config(project, **changes):
    path = Path(project, "config/config.yaml")
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | changes))


def write_project_files(directory, libraries, samples=None, /, files=(), **config):
    """`libraries` and `samples` are rows of comma-separated cells. By default, the samples are the libraries'."""
    names = dict.fromkeys(row.split(",")[0] for row in libraries)
    texts = {
        "config/config.yaml": yaml.safe_dump({"seed": 1} | config),
        "config/libraries.tsv": "\n".join(libraries) + "\n",
        "config/samples.tsv": "\n".join(samples or names) + "\n",
        **dict(files),
    }
    for name, text in texts.items():
        Path(directory, name).parent.mkdir(parents=True, exist_ok=True)
        Path(directory, name).write_text(text)


def make_genome(length=2000, seed=1):
    return "".join(random.Random(seed).choices("ACGT", k=length))


def list_cpgs(sequence):
    return [match.start() for match in re.finditer("CG", sequence)]


def format_cov(positions, seed=1, chrom="chr1", level=0.7):
    """A Bismark coverage file with random counts at 0-based `positions`."""
    rng = random.Random(seed)
    totals = [rng.randint(10, 40) for _ in positions]
    rows = [
        (position + 1, rng.binomialvariate(total, level), total)
        for position, total in zip(positions, totals, strict=True)
    ]
    return "".join(
        f"{chrom}\t{position}\t{position}\t{100 * c / total:.2f}\t{c}\t{total - c}\n" for position, c, total in rows
    )


def read_tsv(path):
    text = {name: str for name in ("chrom", "sample", "library")}
    return pd.read_csv(path, sep="\t", dtype=text, keep_default_na=False, na_values={"NA"})


def make_source(path, file_format="bam", controls_only=False, **options):
    if file_format in ("bam", "sam", "cram"):
        options = apply_schema(options, load_schema("config")["properties"]["counting"])
    else:
        options = {"inverted": False} | options
    return {"path": str(path), "format": file_format, "options": options, "controls_only": controls_only}


def to_count_dict(counts, columns=("c", "total")):
    """{(chrom, position): columns}, for the cytosines where any of them is not 0."""
    rows = concatenate_columns(list(counts.blocks))
    values = zip(*(rows[name].tolist() for name in columns), strict=True)
    pairs = zip(rows["key"].tolist(), values, strict=True)
    return {(counts.contigs[key >> 32], key & 0xFFFFFFFF): value for key, value in pairs if any(value)}


def count_file(path, fasta, controls=(), thread_count=1, **options):
    return count_library(
        [make_source(path, **options)], index_reference(fasta, controls), controls=controls, thread_count=thread_count
    )


def write_fasta(path, contigs):
    Path(path).write_text("".join(f">{name}\n{bases}\n" for name, bases in contigs.items()))
    return path


def write_reads(path, contigs, reads, mode="wb", **options):
    """Each read is a dict of SAM fields that differ from an unpaired forward read."""
    header = pysam.AlignmentHeader.from_references(list(contigs), [len(bases) for bases in contigs.values()])
    with pysam.AlignmentFile(str(path), mode, header=header, **options) as file:
        for index, fields in enumerate(reads):
            record = pysam.AlignedSegment(header)
            record.query_name, record.flag = fields.get("name", f"r{index}"), fields.get("flag", 0)
            record.reference_id, record.reference_start = fields.get("contig", 0), fields.get("start", 0)
            record.mapping_quality, record.query_sequence = fields.get("mapq", 40), fields["bases"]
            record.cigarstring = fields.get("cigar", f"{len(fields['bases'])}M")
            record.query_qualities = fields.get("qualities", [30] * len(fields["bases"]))
            record.next_reference_start = fields.get("mate_start", -1)
            record.set_tags(fields.get("tags", []))
            file.write(record)
    return path
