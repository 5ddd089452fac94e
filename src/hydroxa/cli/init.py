"""`hydroxa init`: write a project's config/ directory."""

import argparse
import sys
from pathlib import Path

from hydroxa.cli.arguments import Subparsers, add_command
from hydroxa.core.errors import InputError
from hydroxa.runtime.installation import BUNDLE_DIRECTORY
lazy from hydroxa.io.files import write_text
lazy from hydroxa.project.draft import draft_project

CONFIG_FILE_NAMES = ("config.yaml", "samples.tsv", "libraries.tsv", "controls.tsv")


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "init", handler=run_command, description="Write a commented config/ to edit.")
    parser.add_argument("directory", metavar="DIR", nargs="?", default=".")
    parser.add_argument(
        "--from", dest="input_directory", metavar="DIR", help="draft the sheets from the BAMs or count tables in DIR"
    )
    parser.add_argument("--reference", metavar="FASTA", help="with --from, the config's `reference`")


def run_command(args: argparse.Namespace) -> None:
    initialize_project(args.directory, input_directory=args.input_directory, reference=args.reference)


def initialize_project(directory: str, *, input_directory: str | None = None, reference: str | None = None) -> None:
    """Write the bundled config files, or ones drafted from the files in `input_directory`. Never overwrites a file."""
    config_directory = Path(directory, "config")
    for name in CONFIG_FILE_NAMES:
        if (config_directory / name).exists():
            raise InputError(f"{config_directory / name} already exists. Move it, or choose another directory.")
    texts = {name: (BUNDLE_DIRECTORY / "config" / name).read_text() for name in CONFIG_FILE_NAMES}
    if input_directory:
        texts = draft_project(
            texts, input_directory=Path(input_directory), project_directory=Path(directory), reference=reference
        )
    for name, text in texts.items():
        write_text(config_directory / name, text)
    print(
        f"Wrote {config_directory}. Edit it, then use `hydroxa check` and `hydroxa run` in {directory}.",
        file=sys.stderr,
    )
