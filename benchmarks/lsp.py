"""The LSP protocol, through the `posewright` command: 1-500 labelled, 501-1000 weak, the rest test.

    python benchmarks/lsp.py DATA [RECIPE ...]

DATA holds the folders `lsp` and `backgrounds`. All recipes share one project, so the first one
starts cold and the others reuse its features and initial model. A killed run resumes, but its
time then counts only the rest. Each result goes to `results/lsp.json` as it comes.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from posewright.data.formats import read_dataset
from posewright.data.formats.predictions import read_predictions
from posewright.evaluation.metrics import joint_hits

HERE = Path(__file__).parent
PROTOCOL = {"labelled": "1-500", "weak": "501-1000", "test": "1001-2000"}
RECIPES = ["default", "supervised", "semi", "weak", "weakc"]


def posewright(*arguments):
    """The command's JSON result, and its seconds and peak resident memory."""
    command = [Path(sys.executable).with_name("posewright"), "--json", *map(str, arguments)]
    started = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    seconds, gb = time.monotonic() - started, usage.ru_maxrss * 1024 / 1e9
    return json.loads(output), {"seconds": round(seconds, 2), "gb": round(gb, 2)}


def set_up(project, data):
    costs = {}
    if not project.exists():
        costs["init"] = posewright("init", project)[1]
    for role, span in PROTOCOL.items():
        add = ("-C", project, "add", data / "lsp", "--as", role, "--range", span)
        costs[f"add {role}"] = posewright(*add)[1]
    add = ("-C", project, "add", data / "backgrounds", "--as", "background")
    return costs | {"add background": posewright(*add)[1]}


def measure(recipe, project, lsp, predictions):
    def ask(*arguments):
        return posewright("-C", project, *arguments)

    run, cost = ask("run", "--set", f"recipe={recipe}")
    status, status_cost = ask("status")
    predict = ("predict", lsp, "--range", PROTOCOL["test"], "--out", predictions)
    costs = {"run": cost, "second run": ask("run")[1], "status": status_cost}
    costs["predict 1000"] = ask(*predict)[1]
    score, costs["evaluate"] = ask("evaluate", "--truth", lsp, "--predictions", predictions)
    return {
        "pck": round(score["pck"], 2),
        "pck_per_group": {name: round(pck, 2) for name, pck in score["pck_per_group"].items()},
        "steps_reused": run["skipped"],
        "rounds": status["rounds"],
        "final": status["final"],
        "costs": costs,
    }


def paired_difference(lsp, first, second):
    """PCK of `first` minus `second`, and the half-width of its 95% interval over images."""
    truth = read_dataset(lsp)
    means = []
    for file in (first, second):
        positions, poses = read_predictions(file, truth, truth.skeleton)
        true = np.stack([truth.instances[position].pose for position in positions])
        means.append(100 * joint_hits(poses, true, truth.skeleton).mean(axis=1))
    gains = means[0] - means[1]
    return [round(gains.mean(), 2), round(1.96 * gains.std(ddof=1) / len(gains) ** 0.5, 2)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("recipes", nargs="*", default=RECIPES)
    parser.add_argument("--work", type=Path, default=HERE / "work")
    parser.add_argument("--results", type=Path, default=HERE / "results" / "lsp.json")
    args = parser.parse_args()
    project, lsp = args.work / "lsp", args.data / "lsp"
    results = json.loads(args.results.read_text()) if args.results.exists() else {}
    costs = set_up(project, args.data)
    if "init" in costs:
        results = {"set-up": costs}
    for recipe in args.recipes:
        results[recipe] = measure(recipe, project, lsp, args.work / f"{recipe}.csv")
        for name in results.keys() & set(RECIPES) - {"supervised"}:
            if "supervised" in results:
                files = (args.work / f"{name}.csv", args.work / "supervised.csv")
                results[name]["over_supervised"] = paired_difference(lsp, *files)
        args.results.parent.mkdir(exist_ok=True)
        args.results.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
