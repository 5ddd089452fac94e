"""Measures every command and rule as a whole process, with the peers. It takes about half an hour.

Usage: python benchmarks/sweep.py [--commands]
"""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
from measure import HYDROXA, make_scratch_directory, measure_command, print_table

SCRIPT_ARGUMENTS = {"counting.py": [], "levels.py": [], "api.py": [], "scale.py": ["genome-tenth"]}


def measure_demo_commands():
    demo = make_scratch_directory("demo")
    measure_command(HYDROXA, "demo", demo, "--cores", 2)
    shutil.rmtree(demo / "results")
    costs = {"demo, from an empty results directory": measure_command(HYDROXA, "demo", demo, "--cores", 2)}
    draft_directory = make_scratch_directory("drafted")
    shutil.rmtree(draft_directory)
    commands = {
        "--help": ["--help"],
        "setup": ["setup"],
        "check": ["check"],
        "run, with nothing to do": ["run"],
        "plot": ["plot", "chr1:1-5000"],
        "init": ["init", draft_directory, "--from", "simulated"],
    }
    costs |= {name: measure_command(HYDROXA, *arguments, cwd=demo) for name, arguments in commands.items()}
    print_table({"hydroxa": name, **cost._asdict()} for name, cost in costs.items())
    log_directory = demo / "logs/benchmarks"
    jobs = pd.concat(
        pd.read_csv(path, sep="\t").assign(rule=path.relative_to(log_directory).parts[0].removesuffix(".tsv"))
        for path in log_directory.rglob("*.tsv")
    )
    print_table([jobs.groupby("rule").s.mean().to_dict()])


if __name__ == "__main__":
    measure_demo_commands()
    if "--commands" not in sys.argv:
        for script, script_arguments in SCRIPT_ARGUMENTS.items():
            subprocess.run([sys.executable, Path(__file__).with_name(script), *script_arguments], check=True)
