"""`hydroxa run`: run Snakemake with the bundled Snakefile."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from hydroxa.cli.arguments import Subparsers, add_command
from hydroxa.runtime.installation import BUNDLE_DIRECTORY

PROFILE_OPTIONS = ("--profile", "--workflow-profile")
# Without any of these, the workflow runs locally on all available cores.
EXECUTION_OPTIONS = ("-c", "--cores", "-j", "--jobs", "-e", "--executor", *PROFILE_OPTIONS)


def add_parser(subparsers: Subparsers) -> None:
    add_command(
        subparsers,
        "run",
        handler=run_command,
        description="Run the workflow in the current directory. Accepts Snakemake's options and targets.",
        add_help=False,
    )


def run_command(args: argparse.Namespace) -> None:
    execute_snakemake(args.snakemake_arguments)


def execute_snakemake(arguments: Sequence[str]) -> NoReturn:
    """Replace this process with Snakemake."""
    arguments = _resolve_bundled_profiles(arguments)
    has_execution_option = any(argument.startswith(EXECUTION_OPTIONS) for argument in arguments)
    if not has_execution_option and "SNAKEMAKE_PROFILE" not in os.environ:
        arguments = [f"--cores={os.process_cpu_count()}", *arguments]
    command = [sys.executable, "-P", "-m", "snakemake", f"--snakefile={BUNDLE_DIRECTORY / 'Snakefile'}", *arguments]
    sys.stderr.flush()
    os.execv(sys.executable, command)


def _resolve_bundled_profiles(arguments: Sequence[str]) -> list[str]:
    """Replace the name of a bundled profile with its path, unless a local path has that name."""
    resolved: list[str] = []
    for argument in arguments:
        resolved += argument.split("=", 1) if argument.startswith("--profile=") else [argument]
    for index in range(1, len(resolved)):
        option, value = resolved[index - 1], resolved[index]
        bundled_profile = BUNDLE_DIRECTORY / "profiles" / value
        if option in PROFILE_OPTIONS and not Path(value).exists() and bundled_profile.is_dir():
            resolved[index] = str(bundled_profile)
    return resolved
