"""Every feature's speed, through the command line, Python, Dagster and the pages, small and large.

    python benchmarks/speed.py DATA

It runs the other benchmarks one after another, for about four hours on two cores, on a machine that
does nothing else. Each writes its own file in `results/`. To go on after a stop, name those left.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from actions import yoga_project
from efficiency import CASES, set_up
from running import HERE

from posewright import Project

WORK = HERE / "work"


def has_run(project):
    project.run()
    return project.root


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("only", nargs="*")
    args = parser.parse_args()
    data, small, large = args.data, WORK / "figures-1000", WORK / "figures-10000"
    benchmarks = {
        "scale": lambda: [],
        "interfaces": lambda: [data, small, large],
        "auditing": lambda: [small],
        "workers": lambda: [small],
        "orchestration": lambda: [data],
        "guard": lambda: [data],
        "highlights": lambda: [data, has_run(yoga_project(data, WORK / "yoga"))],
        "student": lambda: [data, has_run(Project.open(set_up(CASES["extended"], 0, data, WORK)))],
        "installs": lambda: [WORK / "student"],
    }
    WORK.mkdir(exist_ok=True)
    for name in args.only or benchmarks:
        subprocess.run([sys.executable, HERE / f"{name}.py", *benchmarks[name]()], check=True)


if __name__ == "__main__":
    main()
