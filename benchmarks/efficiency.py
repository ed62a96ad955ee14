"""What the pseudo-labels are worth, on the LSP protocol and its variations.

    python benchmarks/efficiency.py DATA [CASE[:SEED] ...]

Each run goes through the `posewright` command and is saved in `results/efficiency/` when it ends.
Saved runs are passed over, and a killed one resumes. All share one cache, so only the first is
timed from nothing. `comparisons.py` compares them.
"""

import argparse
import json
import os
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from running import HERE, posewright, save

TEST = ("lsp", "test", "1001-2000")
PROTOCOL = [("lsp", "labelled", "1-500"), ("lsp", "weak", "501-1000"), TEST]
DATA = {
    "protocol": PROTOCOL,
    "all-labels": [("lsp", "labelled", "1-1000"), TEST],
    "100-labels": [("lsp", "labelled", "1-100"), ("lsp", "weak", "101-1000"), TEST],
    "extended": [*PROTOCOL, ("extended images", "unlabelled", None)],
    "backgrounds": [*PROTOCOL, ("backgrounds", "background", None)],
    "wrong-tags": PROTOCOL,
    "no-tags": [PROTOCOL[0], ("lsp", "unlabelled", "501-1000"), TEST],
    "empty-scenes": [*PROTOCOL, ("empty scenes", "unlabelled", None)],
}
CONTROL = {"recipe": "supervised"}


class Case(NamedTuple):
    data: str = "protocol"
    settings: dict | None = None
    preset: str = "default"
    until: str | None = None
    """A step to end at."""


CASES = {
    "default": Case(),
    "supervised": Case(settings=CONTROL),
    "all-labels": Case("all-labels", CONTROL),
    "100-labels": Case("100-labels"),
    "100-supervised": Case("100-labels", CONTROL),
    "ask-90": Case(settings={"selection.precision": 0.9}, until="round_1_report"),
    "wrong-tags": Case("wrong-tags", {"actions.models": "always"}),
    "automatic-tags": Case("no-tags"),
    "empty-scenes": Case("empty-scenes"),
    "no-selection": Case(settings={"selection.precision": 0.5}),
    **{recipe: Case("backgrounds", {"recipe": recipe}) for recipe in ("semi", "weak", "weakc")},
    "extended": Case("extended"),
    "extended-best": Case("extended", {"budget.effort": 0.22}, "best"),
}
SEEDED = ("default", "supervised", "all-labels")
ALL = [*CASES, *(f"{case}:{seed}" for seed in (1, 2) for case in SEEDED)]


def source(name, data, work):
    if name == "extended images":  # the folder alone, without its poses
        return data / "lspet" / "images"
    if name != "empty scenes":
        return data / name
    folder = work / "empty"  # as many as the weak set has: 300 whole, and the left halves of 200
    folder.mkdir(exist_ok=True)
    for number, file in enumerate(sorted((data / "backgrounds").rglob("*.jpg"))):
        image = Image.open(shutil.copy(file, folder))
        if number < 200:
            image.crop((0, 0, image.width // 2, image.height)).save(folder / f"half-{file.name}")
    return folder


def with_wrong_tags(data, file):
    tags, rng = pd.read_csv(data / "lsp-actions.csv"), np.random.default_rng(0)
    names = sorted(set(tags["action"]))
    for row in rng.permutation(1000)[:333]:
        tags.loc[row, "action"] = rng.choice([n for n in names if n != tags.loc[row, "action"]])
    tags.to_csv(file, index=False)
    return file


def create(project, case, seed, data):
    shutil.rmtree(project, ignore_errors=True)
    posewright("init", project, "--preset", case.preset, "--set", f"seed={seed}")
    work, wrong = project.parent, case.data == "wrong-tags"
    tags = ["--actions", with_wrong_tags(data, work / "tags.csv")] if wrong else []
    for name, role, span in DATA[case.data]:
        options = ["--range", span, *tags] if span else []
        posewright("-C", project, "add", source(name, data, work), "--as", role, *options)


def set_up(case, seed, data, work):
    project = work / f"{case.data}-{case.preset}-{seed}"
    if not (project / "start.yaml").exists():
        create(project, case, seed, data)
        (work / "features").mkdir(exist_ok=True)
        (project / ".posewright" / "features").symlink_to((work / "features").resolve())
        for found in sorted(work.glob("*/.posewright/found.parquet"), key=os.path.getsize)[-1:]:
            shutil.copy(found, project / ".posewright")
        shutil.copy(project / "params.yaml", project / "start.yaml")
    shutil.copy(project / "start.yaml", project / "params.yaml")
    return project


def measure(case, project):
    cold = not any((project / ".posewright" / "features").iterdir())
    if case.until:
        from posewright import Project

        Project.open(project).configure(case.settings)
        posewright("-C", project, "step", case.until)
        return {"rounds": posewright("-C", project, "status")[0]["rounds"][:2]}
    settings = [f"--set={key}={value}" for key, value in (case.settings or {}).items()]
    run, cost = posewright("-C", project, "run", *settings)
    status, outputs = posewright("-C", project, "status")[0], project / "outputs"
    hits = pd.read_parquet(outputs / "final_report" / "test_hits.parquet").sort_values("image")
    selectors = sorted(outputs.glob("round_*/selector/summary/summary.json"))
    return {
        "pck": status["final"]["test_pck"],
        "cost": cost | {"from nothing": cold and not run["skipped"]},
        "rounds": status["rounds"],
        "final": status["final"],
        "classifier": status["classifier"],
        "selectors": [json.loads(file.read_text()) for file in selectors],
        # One hexadecimal digit for each test image, for paired comparisons.
        "joints right": "".join(f"{int(np.nansum(row)):x}" for row in hits["hits"]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", nargs="*", default=ALL, help=f"of {', '.join(CASES)}")
    parser.add_argument("--work", type=Path, default=HERE / "work" / "efficiency")
    parser.add_argument("--results", type=Path, default=HERE / "results" / "efficiency")
    args = parser.parse_intermixed_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for run in args.runs:
        name, _, seed = run.partition(":")
        file, case = args.results / f"{name}-{seed or 0}.json", CASES[name]
        if not file.exists():
            save(measure(case, set_up(case, seed or 0, args.data, args.work)), file)


if __name__ == "__main__":
    main()
