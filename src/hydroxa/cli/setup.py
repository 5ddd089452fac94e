"""`hydroxa setup`: install CmdStan and compile the Stan programs."""

import argparse
import os

from hydroxa.cli.arguments import Subparsers, add_command
from hydroxa.runtime.installation import get_cache_directory
lazy from hydroxa.pipeline.stan_toolchain import ensure_programs

MAX_COMPILER_JOB_COUNT = 2


def add_parser(subparsers: Subparsers) -> None:
    add_command(
        subparsers,
        "setup",
        handler=run_command,
        description="Install CmdStan and compile the Stan programs, so that later runs need no network.",
    )


def run_command(args: argparse.Namespace) -> None:
    ensure_programs(job_count=min(os.process_cpu_count() or 1, MAX_COMPILER_JOB_COUNT))
    print(f"CmdStan and the compiled programs are ready in {get_cache_directory()}.")
