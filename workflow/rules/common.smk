import sys
import time

from hydroxa.io import paths
from hydroxa.pipeline.jobs import collect_failure_causes
from hydroxa.pipeline.resources import make_resource_function
from hydroxa.pipeline.resources import measure_gigabytes
from hydroxa.pipeline.resources import measure_million_rows
from hydroxa.pipeline.snakemake_hooks import drop_default_rate_limit
from hydroxa.pipeline.snakemake_hooks import is_main_process
from hydroxa.pipeline.staleness import set_input_pattern
from hydroxa.pipeline.startup import handle_input_errors
from hydroxa.pipeline.startup import load_plan
from hydroxa.pipeline.startup import print_summary

plan, count_plan = load_plan(config, is_main_process=is_main_process(workflow))
settings = plan.config
START_TIME = time.time()
LIBRARY_COUNT = len(plan.libraries)
SAMPLE_COUNT = len(plan.libraries_by_sample)
MASK_INPUT = [paths.MASK] if "mask" in settings["variants"] else []
CONDA_ENVIRONMENT = "../../envs/base.yaml"


wildcard_constraints:
    library="[^/]+",
    sample="[^/]+",
    contrast="[^/]+",
    chunk=r"\d+",
    job=r"\d+",
    mark="5mC|5hmC|mod",


def make_constant_param(value):
    """Wrap a parameter that contains user text, so that Snakemake does not expand its braces as wildcards."""
    return lambda wildcards: value


def get_site_index_path():
    """The checkpoint's output. Until it exists, this raises the exception with which Snakemake defers a job."""
    return checkpoints.list_sites.get().output.site_index


def make_chunk_input(pattern):
    """An input function that expands the `chunk` wildcard of `pattern`."""

    def list_chunk_paths(wildcards):
        return expand(pattern, chunk=plan.list_chunks(get_site_index_path()), **wildcards)

    return set_input_pattern(list_chunk_paths, pattern)


def make_stan_job_input(pattern):
    """An input function that expands the `job` wildcard of `pattern`."""

    @handle_input_errors()
    def list_job_paths(wildcards):
        return expand(pattern, job=plan.list_stan_jobs(get_site_index_path()), **wildcards)

    return set_input_pattern(list_job_paths, pattern)


def get_new_counts(wildcards):
    """The output of `count`, unless the store already has the library's counts."""
    return [] if count_plan.get_stored_path(wildcards.library) else paths.NEW_COUNTS.format(library=wildcards.library)


onstart:
    drop_default_rate_limit(workflow)


onsuccess:
    print_summary(paths.RUN_SUMMARY, min_mtime=START_TIME)


onerror:
    print(collect_failure_causes("logs", min_mtime=START_TIME), file=sys.stderr)
