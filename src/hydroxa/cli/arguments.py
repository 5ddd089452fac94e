"""Parser construction and argument checks that the commands share."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path

from hydroxa.core.errors import InputError

type Subparsers = argparse._SubParsersAction[argparse.ArgumentParser]


def add_command(
    subparsers: Subparsers,
    name: str,
    *,
    handler: Callable[[argparse.Namespace], None],
    description: str,
    add_help: bool = True,
) -> argparse.ArgumentParser:
    """Add a command's parser. `main` calls `handler` with the parsed arguments."""
    parser = subparsers.add_parser(
        name, help=description, description=description, add_help=add_help, allow_abbrev=False
    )
    parser.set_defaults(handler=handler)
    return parser


def check_output_paths(*, outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Raise InputError if an output is also an input or is a directory. None is an option that is not set."""
    input_paths = {Path(path).resolve() for path in inputs if path}
    for output in filter(None, outputs):
        if Path(output).resolve() in input_paths:
            raise InputError(f"Output path '{output}' is also an input; choose another path.")
        if Path(output).is_dir():
            raise InputError(f"Output path '{output}' is a directory; expected a file path.")
