"""`hydroxa demo`: simulate a small cohort and run the workflow on it."""

import argparse
import os
from pathlib import Path

from hydroxa.cli.arguments import Subparsers, add_command
from hydroxa.cli.init import initialize_project
from hydroxa.cli.run import execute_snakemake
from hydroxa.core.errors import InputError
lazy from hydroxa.io.paths import DEMO_REFERENCE
lazy from hydroxa.project.config import CONFIG_PATH, read_config


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers,
        "demo",
        handler=run_command,
        description="Simulate a small cohort and run it, from BAMs to report. Other options are passed to Snakemake.",
    )
    parser.add_argument("directory", metavar="DIR", nargs="?", default="hydroxa-demo")


def run_command(args: argparse.Namespace) -> None:
    config_path = Path(args.directory, CONFIG_PATH)
    if not config_path.exists():
        initialize_project(args.directory)
    elif read_config(config_path).get("reference") != DEMO_REFERENCE:
        raise InputError(f"{args.directory} contains another project. Choose an empty directory for the demo.")
    os.chdir(args.directory)
    execute_snakemake(args.snakemake_arguments)
