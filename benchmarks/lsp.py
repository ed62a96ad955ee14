"""The LSP protocol, through the `posewright` command: 1-500 labelled, 501-1000 weak, the rest test.

    python benchmarks/lsp.py DATA [RECIPE ...]

DATA holds the folders `lsp` and `backgrounds`. All recipes share one project, so the first one
starts cold and the others reuse its features and initial model. A killed run resumes, but its
time then counts only the rest. Each result goes to `results/lsp.json` as it comes.
"""

import argparse
import json
from pathlib import Path

from running import HERE, paired_difference, posewright, save

PROTOCOL = {"labelled": "1-500", "weak": "501-1000", "test": "1001-2000"}
RECIPES = ["default", "supervised", "semi", "weak", "weakc"]
PREDICTED = RECIPES[:2]  # also scored through `predict`; the others by their final report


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
    costs = {"run": cost, "second run": ask("run")[1], "status": status_cost}
    result = {"steps_reused": run["skipped"], "rounds": status["rounds"], "final": status["final"]}
    if recipe in PREDICTED:
        predict = ("predict", lsp, "--range", PROTOCOL["test"], "--out", predictions)
        costs["predict 1000"] = ask(*predict)[1]
        score, costs["evaluate"] = ask("evaluate", "--truth", lsp, "--predictions", predictions)
        groups = {name: round(pck, 2) for name, pck in score["pck_per_group"].items()}
        result = {"pck": round(score["pck"], 2), "pck_per_group": groups} | result
    return result | {"costs": costs}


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
        if results.keys() >= set(PREDICTED):
            files = (args.work / f"{name}.csv" for name in PREDICTED)
            results["default"]["over_supervised"] = paired_difference(lsp, *files)
        save(results, args.results)


if __name__ == "__main__":
    main()
