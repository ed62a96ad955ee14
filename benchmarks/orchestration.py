"""The share of a run on the LSP protocol that is not its steps' own work.

    python benchmarks/orchestration.py DATA

It takes the preset `fast`, whose steps are the shortest, from nothing through Dagster. Starting
Python, Dagster, hashing, DVC and git are the rest, with importing PyTorch and loading the encoder.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path


def through_dagster(folder):
    import dagster as dg

    from posewright import Project
    from posewright.steps.runner import Runner
    from posewright_assets.definitions import project_definitions

    make, seconds = Runner._make, []

    def timed(*arguments):
        started = time.monotonic()
        summary = make(*arguments)
        seconds.append(time.monotonic() - started)
        return summary

    Runner._make = timed
    job = project_definitions(Project.open(folder)).resolve_job_def("learning_loop")
    with dg.instance_for_test({"telemetry": {"enabled": False}}) as instance:
        job.execute_in_process(instance=instance)
    print(sum(seconds))


def main():
    from efficiency import Case, create
    from running import HERE, save

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=HERE / "work")
    args = parser.parse_args()
    create(folder := args.work.resolve() / "lsp-fast", Case(preset="fast"), 0, args.data)
    program = f"import orchestration; orchestration.through_dagster({str(folder)!r})"
    started = time.monotonic()
    steps = float(subprocess.check_output([sys.executable, "-c", program], cwd=HERE))
    whole = time.monotonic() - started
    results = {"seconds": whole, "in steps": steps, "the rest (%)": 100 * (1 - steps / whole)}
    save(
        {key: round(value, 1) for key, value in results.items()},
        HERE / "results/orchestration.json",
    )


if __name__ == "__main__":
    main()
