"""Every use of Snakemake's private interfaces. pyproject.toml bounds its version, and a test covers each function.

`workflow` is the undocumented object that a Snakefile has under that name.
"""

import re
import sys
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NewType, Protocol

Rule = NewType("Rule", object)  # opaque outside this module
type InputFunction = Callable[[Any], str | Iterable[str]]  # called with a job's wildcards

LOCK_DIRECTORY = Path(".snakemake/locks")
DEFAULT_MAX_JOBS_PER_SECOND = 100


@dataclass(frozen=True, kw_only=True)
class ScriptRule:
    """The directives of a rule that runs a script. Paths have wildcards, but no constraints on them."""

    inputs: list[str | InputFunction]
    outputs: list[str]
    params: dict[str, object]  # each is a constant or a function of the wildcards
    benchmark: str | None


@dataclass(frozen=True, kw_only=True)
class DagChanges:
    forced_files: Collection[str]  # rebuilt if a target needs them
    satisfied_targets: Collection[str]  # current files that no rule produces


class DagHook(Protocol):
    def __call__(self, *, is_executing: bool) -> DagChanges:
        """`is_executing` is False for --dry-run, --touch, --dag and the like."""


def is_main_process(workflow: Any) -> bool:
    """False in a job's process, which parses the Snakefile again. No documented variable tells the two apart."""
    return bool(workflow.is_main_process)


def list_rules(workflow: Any) -> list[Rule]:
    """The rules defined so far, in order. The documented `rules` object cannot be iterated."""
    return list(workflow.rules)


def read_script_rules(rules: Iterable[Any]) -> list[ScriptRule]:
    """Those of `rules` that run a script. The documented `rules.<name>` does not expose that directive."""
    return [
        ScriptRule(
            inputs=list(rule.input),
            outputs=[_strip_wildcard_constraints(output) for output in rule.output],
            params=dict(rule.params.items()),
            benchmark=_strip_wildcard_constraints(rule.benchmark) if rule.benchmark else None,
        )
        for rule in rules
        if rule.script
    ]


def _strip_wildcard_constraints(pattern: str) -> str:
    return re.sub(r"\{(\w+),[^{}]*\}", r"{\1}", str(pattern))


def register_dag_hook(workflow: Any, hook: DagHook) -> None:
    """Call `hook` just before the DAG is built, and apply its changes.

    `onstart` runs after the DAG is built, and not at all in a module or when there is nothing to do. `--forcerun`
    cannot be set from a Snakefile, and it would also make each file a target.
    """
    build_dag = workflow._build_dag

    def build_dag_with_hook() -> None:
        changes = hook(is_executing=workflow.executor_plugin is not None and not workflow.dryrun and not workflow.touch)
        workflow.dag.forcefiles.update(changes.forced_files)
        workflow.dag.targetfiles.difference_update(changes.satisfied_targets)
        build_dag()

    workflow._build_dag = build_dag_with_hook


def list_lock_files() -> list[Path]:
    """The files with which Snakemake locks the working directory. `--unlock` deletes them only in a separate run."""
    return list(LOCK_DIRECTORY.glob("*.lock"))


def sanitize_slurm_log_paths() -> None:
    """Replace "%" in the wildcard values that the Slurm plugin puts in the path of a job's log.

    sbatch would expand an escape such as %3A there. `--slurm-logdir` sets only the prefix of that path.
    """
    if plugin := sys.modules.get("snakemake_executor_plugin_slurm"):
        get_job_wildcards = plugin.get_job_wildcards
        plugin.__dict__["get_job_wildcards"] = lambda job: get_job_wildcards(job).replace("%", "_")


def drop_default_rate_limit(workflow: Any) -> None:
    """Remove the default limit on job submissions, but not one that the user has set. Call it from `onstart`.

    Under any limit, Snakemake 9.27 starts one more endlessly repeating timer for each finished job, and in a large
    cohort these occupy a whole core. `--max-jobs-per-timespan` has no value that disables the limit.
    """
    limiter = workflow.scheduler.job_rate_limiter
    if limiter and limiter.max_jobs == DEFAULT_MAX_JOBS_PER_SECOND and limiter.timespan == 1:
        workflow.scheduler.job_rate_limiter = None
