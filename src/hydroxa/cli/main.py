"""The `hydroxa` entry point. Command modules import lazily, so that a command loads only its own dependencies."""

import argparse
import logging
import os
import signal
import sys
from collections.abc import Sequence

from hydroxa import __version__
from hydroxa.cli import check, count, demo, init, mlml, plot, run, setup
from hydroxa.core.errors import InputError
from hydroxa.pipeline.jobs import ERROR_PREFIX, configure_process, describe_error

COMMAND_MODULES = (demo, init, run, check, setup, plot, count, mlml)  # in the order of --help
SIGNAL_EXIT_STATUS_BASE = 128  # shells report a process that a signal ended as this plus the signal number


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hydroxa", description="From aligned bisulfite reads to 5mC and 5hmC levels and differential calls."
    )
    parser.add_argument("--version", action="version", version=f"hydroxa {__version__}")
    subparsers = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    for module in COMMAND_MODULES:
        module.add_parser(subparsers)
    return parser


def _count_hydroxa_arguments(arguments: list[str]) -> int:
    """The number of leading arguments that Hydroxa parses. `run` and `demo` pass the others to Snakemake."""
    match arguments:
        case ["run", *_]:
            return 1
        case ["demo", *options] if "-h" not in options and "--help" not in options:
            has_directory = bool(options) and not options[0].startswith("-")
            return 2 if has_directory else 1
        case _:
            return len(arguments)


def main(argv: Sequence[str] | None = None) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would busy-wait on a shared node
    arguments = list(sys.argv[1:] if argv is None else argv)
    split_index = _count_hydroxa_arguments(arguments)
    args = _build_parser().parse_args(arguments[:split_index])
    args.snakemake_arguments = arguments[split_index:]
    configure_process(logging.StreamHandler())
    try:
        args.handler(args)
    except BrokenPipeError:
        return SIGNAL_EXIT_STATUS_BASE + signal.SIGPIPE
    except (InputError, OSError, MemoryError) as error:
        print(f"{ERROR_PREFIX}{describe_error(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return SIGNAL_EXIT_STATUS_BASE + signal.SIGINT
    return 0
