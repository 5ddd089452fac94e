"""Each private interface of Snakemake that Hydroxa uses, against the installed version and a minimal workflow."""

import json
from types import SimpleNamespace

import pytest
import snakemake_executor_plugin_slurm as slurm_plugin
from helpers import run_snakemake

from hydroxa.pipeline.snakemake_hooks import sanitize_slurm_log_paths

SNAKEFILE = """
import json
from pathlib import Path

from hydroxa.pipeline import snakemake_hooks as hooks

def record(name, value):
    Path(f"{name}.json").write_text(json.dumps(value, default=lambda function: function(None)))

wildcard_constraints:
    name="[a-z]+",

rule all:
    input: "forced.txt", "current.txt"

rule write_text:
    output: "{name}.txt"
    run:
        record("is_main_process_in_job", hooks.is_main_process(workflow))
        Path(output[0]).write_text("rebuilt")

rule run_script:
    input: "{name}.txt", lambda wildcards: "from_function.txt"
    output: "{name}.out"
    benchmark: "{name}.tsv"
    params: constant=1, function=lambda wildcards: 2
    script: "script.py"

def prepare_dag(*, is_executing):
    record("is_executing", is_executing)
    record("script_rules", [vars(rule) for rule in hooks.read_script_rules(hooks.list_rules(workflow))])
    return hooks.DagChanges(forced_files={"forced.txt", "unneeded.txt"}, satisfied_targets={"without.rule"})

if hooks.is_main_process(workflow):
    hooks.register_dag_hook(workflow, prepare_dag)

onstart:
    record("lock_file_count", len(hooks.list_lock_files()))
    record("had_rate_limit", workflow.scheduler.job_rate_limiter is not None)
    hooks.drop_default_rate_limit(workflow)
    record("has_rate_limit", workflow.scheduler.job_rate_limiter is not None)
"""


def run_workflow(directory, *arguments):
    """Return the values that the Snakefile recorded, by name."""
    (directory / "Snakefile").write_text(SNAKEFILE)
    for name in ("forced.txt", "current.txt"):
        (directory / name).write_text("original")
    run_snakemake("all", "without.rule", "--cores", 1, *arguments, cwd=directory)
    return {path.stem: json.loads(path.read_text()) for path in directory.glob("*.json")}


@pytest.fixture(scope="module")
def default_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("hooks")
    return SimpleNamespace(directory=directory, **run_workflow(directory))


def test_dag_hook_rebuilds_only_forced_files_that_targets_need(default_run):
    text_by_name = {path.name: path.read_text() for path in default_run.directory.glob("*.txt")}
    assert text_by_name == {"forced.txt": "rebuilt", "current.txt": "original"}
    assert default_run.is_executing is True


@pytest.mark.parametrize("option", ["--dry-run", "--touch", "--dag"])
def test_dag_hook_is_not_executing_with_option(tmp_path, option):
    assert run_workflow(tmp_path, option)["is_executing"] is False


def test_is_main_process_is_false_in_job(default_run):
    assert default_run.is_main_process_in_job is False


def test_read_script_rules_returns_directives_without_constraints(default_run):
    assert default_run.script_rules == [
        {
            "inputs": ["{name}.txt", "from_function.txt"],
            "outputs": ["{name}.out"],
            "params": {"constant": 1, "function": 2},
            "benchmark": "{name}.tsv",
        }
    ]


def test_list_lock_files_finds_locks_of_active_run(default_run):
    assert default_run.lock_file_count > 0


def test_drop_default_rate_limit_drops_default(default_run):
    assert default_run.had_rate_limit
    assert not default_run.has_rate_limit


def test_drop_default_rate_limit_keeps_user_limit(tmp_path):
    assert run_workflow(tmp_path, "--max-jobs-per-timespan", "5/1s")["has_rate_limit"]


def test_sanitize_slurm_log_paths_replaces_percent_sign(monkeypatch):
    monkeypatch.setattr(slurm_plugin, "get_job_wildcards", slurm_plugin.get_job_wildcards)  # restored after the test
    job = SimpleNamespace(wildcards=["a%3Ab"])
    assert slurm_plugin.get_job_wildcards(job) == "a%3Ab"
    sanitize_slurm_log_paths()
    assert slurm_plugin.get_job_wildcards(job) == "a_3Ab"
    # The replacement takes effect only if the executor looks the function up in this module.
    assert slurm_plugin.Executor.run_job.__globals__ is vars(slurm_plugin)
    assert "get_job_wildcards" in slurm_plugin.Executor.run_job.__code__.co_names
