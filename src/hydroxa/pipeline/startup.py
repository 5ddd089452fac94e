"""The Snakefile's entry points into the package."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydroxa.core.errors import InputError, ProblemList
from hydroxa.io.paths import NEW_COUNTS
from hydroxa.pipeline.cleanup import remove_interrupted_run_files, remove_obsolete_results
from hydroxa.pipeline.count_plan import CountPlan
from hydroxa.pipeline.jobs import ERROR_PREFIX
from hydroxa.pipeline.plan import Plan
from hydroxa.pipeline.preflight import check_project
from hydroxa.pipeline.project_lock import lock_project
from hydroxa.pipeline.snakemake_hooks import (
    DagChanges,
    Rule,
    read_script_rules,
    register_dag_hook,
    sanitize_slurm_log_paths,
)
from hydroxa.pipeline.staleness import StalenessCheck
from hydroxa.pipeline.targets import list_targets
from hydroxa.project.config import CONFIG_PATH, read_config
from hydroxa.project.project import load_project


@contextmanager
def handle_input_errors() -> Iterator[None]:
    """On an InputError, exit with its message and no traceback."""
    try:
        yield
    except InputError as error:
        sys.exit(f"{ERROR_PREFIX}{error}")


@handle_input_errors()
def has_config_file(config: Mapping[str, object]) -> bool:
    """Whether to load config/config.yaml. It is optional if the command line or a `module` has supplied `config`."""
    if config and not Path(CONFIG_PATH).exists():
        return False
    read_config()  # raises if the file is missing or malformed
    return True


@handle_input_errors()
def load_plan(config: Mapping[str, object], *, is_main_process: bool) -> tuple[Plan, CountPlan | None]:
    """A cluster job parses the Snakefile again. It skips the main process's checks, and so has no CountPlan."""
    if not is_main_process:
        return Plan(load_project(config, ProblemList())), None
    project, count_plan = check_project(config)
    return Plan(project), count_plan


def track_results(workflow: Any, *, rules: Sequence[Rule], plan: Plan, count_plan: CountPlan) -> None:
    """Make Snakemake rebuild the outputs of `rules` whose fingerprints are stale."""

    def prepare_dag(*, is_executing: bool) -> DagChanges:
        staleness = StalenessCheck(
            rules=read_script_rules(rules),
            targets=list_targets(plan),
            count_key_by_path=count_plan.expected_key_by_path,
            checksums=count_plan.checksums,
        )
        if is_executing:
            is_only_run = lock_project()
            if is_only_run:
                remove_interrupted_run_files()
                remove_obsolete_results(plan)
                staleness.correct_mtimes()
            count_plan.prepare_store()
            count_plan.checksums.save()
            sanitize_slurm_log_paths()
        new_counts_paths = [NEW_COUNTS.format(library=file_name) for file_name in plan.libraries]
        return DagChanges(
            forced_files={*staleness.stale_files, *count_plan.outdated_paths, *new_counts_paths},
            satisfied_targets=set(count_plan.expected_key_by_path) - count_plan.outdated_paths,
        )

    register_dag_hook(workflow, prepare_dag)


def print_summary(path: str, *, min_mtime: float) -> None:
    """Print the summary of the results, unless it was written before `min_mtime`, by an earlier run."""
    if Path(path).exists() and Path(path).stat().st_mtime >= min_mtime:
        print(Path(path).read_text(), file=sys.stderr)
