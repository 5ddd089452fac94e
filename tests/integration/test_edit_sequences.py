"""A stateful property test: after each of a seeded sequence of edits, a rerun equals a fresh run or fails cleanly.

HYDROXA_EDIT_STEPS and HYDROXA_EDIT_SEED set the sequence's length and seed.
"""

import gzip
import os
import random
import shutil
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import yaml
from helpers import count_jobs, run_hydroxa

from hydroxa.io.bam import write_bam
from hydroxa.simulation.reads import simulate_pairs, simulate_sequence

STEP_COUNT = int(os.environ.get("HYDROXA_EDIT_STEPS", 10))
SEED = int(os.environ.get("HYDROXA_EDIT_SEED", 1))
CPG_STARTS = np.arange(30, 1500, 25)
LIBRARY_FILES = ("f0.bam", "f1.cov.gz", "f2.cov", "f3.cov.gz", "f4.cov")
COUNTED_FILES = (*LIBRARY_FILES, "genome.fa")
OLD_MTIME = 10**9
SETTING_VALUES = {
    "fdr": [0.05, 0.4],
    "counting": [{}, {"min_base_quality": 20}],
    "variants": [{"mask": "mask.bed"}, {}],
    "regions": [{"bed": "promoters.bed"}, {}],
    "stan": [{"sites": 0}, {"sites": 1, "method": "advi"}],
    "contrasts": [
        {"effect": {"variable": "group", "level": "b", "reference": "a"}},
        {"effect": {"variable": "group", "level": "a", "reference": "b"}},
        {"renamed": {"variable": "group", "level": "b", "reference": "a"}},
        {},
    ],
}


@dataclass
class LibraryRow:
    sample: str
    path: str


def simulate_bam(path, bases, rng):
    c_probability = np.full(len(bases), 0.005)
    c_probability[CPG_STARTS] = c_probability[CPG_STARTS + 1] = rng.uniform(0.3, 0.7, len(CPG_STARTS))
    write_bam(
        path, {"chr1": len(bases)}, simulate_pairs(0, bases, c_probability, pair_count=300, read_length=50, rng=rng)
    )
    return path.read_bytes()


def simulate_cov(rng):
    counts = rng.integers(10, 30, (len(CPG_STARTS), 2))
    lines = [
        f"chr1\t{position}\t{position}\t{100 * c / (c + t):.1f}\t{c}\t{t}\n"
        for position, (c, t) in zip(CPG_STARTS + 1, counts, strict=True)
    ]
    return "".join(lines).encode()


def simulate_input_versions(directory):
    """Two versions of each input file. The uncompressed ones have equal sizes."""
    rng = np.random.default_rng(1)
    bases = simulate_sequence(1550, CPG_STARTS, rng)
    sequence = bases.tobytes().decode()
    edited_sequence = sequence[:-1] + ("A" if sequence[-1] == "T" else "T")
    contents_by_file = {
        "genome.fa": [f">chr1\n{text}\n".encode() for text in (sequence, edited_sequence)],
        "mask.bed": [b"chr1\t100\t200\n", b"chr1\t300\t400\n"],
        "promoters.bed": [b"chr1\t400\t700\tp\n", b"chr1\t500\t900\tq\n"],
    }
    for name in LIBRARY_FILES:
        contents_by_file[name] = []
        for _ in range(2):
            content = simulate_bam(directory / name, bases, rng) if name.endswith(".bam") else simulate_cov(rng)
            contents_by_file[name].append(gzip.compress(content, mtime=0) if name.endswith(".gz") else content)
    return contents_by_file


def read_results(project):
    """The content of each user-facing result other than counts. Tabix indexes are compared by name only."""
    contents = {}
    for path in sorted((project / "results").rglob("*")):
        name = str(path.relative_to(project / "results"))
        if path.is_file() and not name.startswith(("work/", "counts/", "fingerprints/")):
            contents[name] = b"" if name.endswith(".tbi") else path.read_bytes()
    return contents


def list_count_checksums(project):
    return {sha256(path.read_bytes()).hexdigest() for path in (project / "results/counts").rglob("*.parquet")}


class ProjectModel:
    """A project directory, and an independent model of the expected outcome of running it."""

    def __init__(self, root, rng):
        self.root = root
        self.rng = rng
        self.directory = root / "project"
        self.contents_by_file = simulate_input_versions(root)
        # The version on disk, or the last counted one if the file is archived.
        self.version_by_file = dict.fromkeys(self.contents_by_file, 0)
        self.counted_version_by_file = dict(self.version_by_file)
        self.archived_files = set()
        self.corrupt_files = set()
        self.group_by_sample = {"s1": "a", "s2": "a", "s3": "b", "s4": "b"}
        self.rows = [
            LibraryRow(sample, path) for sample, path in zip([*self.group_by_sample, "s1"], LIBRARY_FILES, strict=True)
        ]
        self.removed_rows = []
        self.config = {"reference": "genome.fa", "export": ["bed"]}
        self.config |= {key: values[0] for key, values in SETTING_VALUES.items()}
        self.counted_requests = set()
        self.fresh_result_cache = {}
        self.last_sample_suffix = len(self.group_by_sample)
        self.write_project(self.directory)

    def write_sheets(self, directory):
        samples = dict.fromkeys(row.sample for row in self.rows)
        text_by_file = {
            "config.yaml": yaml.safe_dump(self.config),
            "samples.tsv": "sample\tgroup\n"
            + "".join(f"{sample}\t{self.group_by_sample[sample]}\n" for sample in samples),
            "libraries.tsv": "sample\tassay\tpath\n" + "".join(f"{row.sample}\tBS\t{row.path}\n" for row in self.rows),
        }
        (directory / "config").mkdir(parents=True, exist_ok=True)
        for name, text in text_by_file.items():
            (directory / "config" / name).write_text(text)
        return tuple(text_by_file.values())

    def write_project(self, directory):
        self.write_sheets(directory)
        for name, version in self.version_by_file.items():
            (directory / name).write_bytes(self.contents_by_file[name][version])

    def write_input(self, name):
        """Write the file with an old mtime, as `cp -p` or `tar` would."""
        (self.directory / name).write_bytes(self.contents_by_file[name][self.version_by_file[name]])
        os.utime(self.directory / name, (OLD_MTIME, OLD_MTIME))
        self.archived_files.discard(name)
        self.corrupt_files.discard(name)

    def rename_sample(self):
        old_id = self.rng.choice(self.rows).sample
        self.last_sample_suffix += 1
        new_id = f"s{self.last_sample_suffix}"
        self.group_by_sample[new_id] = self.group_by_sample[old_id]
        for row in (*self.rows, *self.removed_rows):
            if row.sample == old_id:
                row.sample = new_id

    def reorder_rows(self):
        self.rng.shuffle(self.rows)

    def swap_files(self):
        first, second = self.rng.sample(self.rows, 2)
        first.path, second.path = second.path, first.path

    def remove_or_restore_row(self):
        if self.removed_rows:
            self.rows.insert(0, self.removed_rows.pop())
        else:
            self.removed_rows.append(self.rows.pop(self.rng.randrange(len(self.rows))))

    def archive_inputs(self):
        file_count = self.rng.choice([1, 3, len(COUNTED_FILES)])
        for name in self.corrupt_files | set(self.rng.sample(COUNTED_FILES, file_count)):
            (self.directory / name).unlink(missing_ok=True)
            self.archived_files.add(name)
            self.version_by_file[name] = self.counted_version_by_file[name]
        self.corrupt_files.clear()

    def restore_inputs(self):
        for name in self.archived_files | self.corrupt_files:
            self.write_input(name)

    def replace_input(self):
        name = self.rng.choice(list(self.contents_by_file))
        self.version_by_file[name] = 1 if self.version_by_file[name] == 0 else 0
        self.write_input(name)

    def corrupt_input(self):
        name = self.rng.choice([name for name in LIBRARY_FILES if not name.endswith(".cov")])
        (self.directory / name).write_bytes(self.contents_by_file[name][self.version_by_file[name]][:-40])
        self.archived_files.discard(name)
        self.corrupt_files.add(name)

    def corrupt_result(self):
        paths = sorted((self.directory / "results").glob("*.tsv")) + sorted(self.directory.glob("results/levels/*.gz"))
        if paths:
            self.rng.choice(paths).write_bytes(b"corrupt")

    def touch_files(self):
        paths = sorted(path for path in self.directory.rglob("*") if path.is_file())
        for path in self.rng.sample(paths, len(paths) // 2):
            os.utime(path)

    def copy_project(self):
        """Replace the project with a copy that has new mtimes, no hard links and no .snakemake/."""
        shutil.copytree(
            self.directory, self.root / "copy", ignore=shutil.ignore_patterns(".snakemake"), copy_function=shutil.copy
        )
        shutil.rmtree(self.directory)
        (self.root / "copy").rename(self.directory)

    def delete_snakemake_directory(self):
        shutil.rmtree(self.directory / ".snakemake", ignore_errors=True)

    def delete_work_directory(self):
        shutil.rmtree(self.directory / "results/work", ignore_errors=True)

    def change_setting(self):
        key = self.rng.choice(list(SETTING_VALUES))
        self.config[key] = self.rng.choice([value for value in SETTING_VALUES[key] if value != self.config[key]])

    def get_request(self, name):
        """Everything that the counts of file `name` depend on."""
        options = str(self.config["counting"]) if name.endswith(".bam") else ""
        return name, self.version_by_file[name], self.version_by_file["genome.fa"], options

    def get_fresh_results(self):
        key = self.write_sheets(self.directory), tuple(self.version_by_file.values())
        if key not in self.fresh_result_cache:
            self.write_project(self.root / "fresh")
            run_hydroxa("run", "--cores", 2, cwd=self.root / "fresh")
            self.fresh_result_cache[key] = read_results(self.root / "fresh")
            shutil.rmtree(self.root / "fresh")
        return self.fresh_result_cache[key]

    def run_and_verify(self):
        """Return the number of jobs that ran, by rule, or None if the run failed as expected."""
        self.write_sheets(self.directory)
        listed_files = {row.path for row in self.rows}
        uncounted_files = {name for name in listed_files if self.get_request(name) not in self.counted_requests}
        is_countable = not uncounted_files or not self.archived_files & {*uncounted_files, "genome.fa"}
        initial_checksums = list_count_checksums(self.directory)
        # With --keep-going, a failed run still counts every intact file, which keeps the model deterministic.
        process = run_hydroxa("run", "--cores", 2, "--keep-going", cwd=self.directory, check=False)
        assert list_count_checksums(self.directory) >= initial_checksums
        assert "Traceback" not in process.stdout, process.stdout[-3000:]
        expects_success = is_countable and not self.corrupt_files & listed_files
        assert (process.returncode == 0) == expects_success, process.stdout[-3000:]
        if "Building DAG" in process.stdout:
            for name in listed_files - self.corrupt_files:
                self.counted_requests.add(self.get_request(name))
                self.counted_version_by_file |= {
                    name: self.version_by_file[name],
                    "genome.fa": self.version_by_file["genome.fa"],
                }
        if process.returncode != 0:
            assert "hydroxa: error: " in process.stdout
            return None
        job_counts = count_jobs(process.stdout)
        assert job_counts["count"] == len(uncounted_files)
        actual = read_results(self.directory)
        expected = self.get_fresh_results()
        assert list(actual) == list(expected)
        assert [name for name in expected if actual[name] != expected[name]] == []
        return job_counts


NEUTRAL_EDITS = ("touch_files", "copy_project", "delete_snakemake_directory", "delete_work_directory")
EDITS = (
    *NEUTRAL_EDITS,
    *("rename_sample", "reorder_rows", "swap_files", "remove_or_restore_row", "archive_inputs", "restore_inputs"),
    *("replace_input", "corrupt_input", "corrupt_result", "change_setting", "change_setting"),
)


def test_rerun_after_random_edits_matches_fresh_run_and_keeps_counts(tmp_path, programs):
    rng = random.Random(SEED)
    model = ProjectModel(tmp_path, rng)
    job_counts = model.run_and_verify()
    pending_edits = []
    for step in range(STEP_COUNT):
        pending_edits = pending_edits or rng.sample(EDITS, len(EDITS))
        edits = [pending_edits.pop()]
        if rng.random() < 0.5:  # a change is hardest to detect when the last run's metadata is lost too
            edits.append(rng.choice(NEUTRAL_EDITS))
        if job_counts is None and rng.random() < 0.7:
            edits.append(rng.choice(["restore_inputs", "restore_inputs", "archive_inputs"]))
        for edit in edits:
            getattr(model, edit)()
        was_current = job_counts is not None
        print(f"step {step + 1}: {edits}", end=" ", flush=True)
        job_counts = model.run_and_verify()
        print("failed" if job_counts is None else f"{job_counts.total()} jobs", flush=True)
        if was_current and set(edits) <= set(NEUTRAL_EDITS):
            assert not job_counts
