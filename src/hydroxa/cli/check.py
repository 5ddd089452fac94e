"""`hydroxa check`: validate the project in the working directory."""

import argparse

from hydroxa.cli.arguments import Subparsers, add_command
lazy from hydroxa.pipeline.preflight import check_project, check_stored_counts
lazy from hydroxa.pipeline.stan_limit import describe_unknown_stan_cost
lazy from hydroxa.project.config import read_config
lazy from hydroxa.project.design_summary import describe_variables
lazy from hydroxa.project.sheet_warnings import iter_sheet_warnings


def add_parser(subparsers: Subparsers) -> None:
    add_command(
        subparsers,
        "check",
        handler=run_command,
        description="Report all of a project's problems at once, without running anything.",
    )


def run_command(args: argparse.Namespace) -> None:
    project, count_plan = check_project(read_config())
    check_stored_counts(project, count_plan)
    print(
        f"No problems found: {len(project.libraries_by_sample)} sample(s), {len(project.libraries)} libraries, "
        f"{len(project.config['contrasts'])} contrast(s)."
    )
    if project.design:
        for line in describe_variables(project.design):
            print(line)
    libraries = [library.metadata for library in project.libraries.values()]
    for warning in iter_sheet_warnings(libraries, project.design):
        print(f"Warning: {warning.detail}")
    if cost_warning := describe_unknown_stan_cost(project, count_plan):
        print(f"Warning: {cost_warning}")
