"""PCK against CPU-seconds on the LSP protocol, for DeepLabCut 3 and the preset `fast`.

    python benchmarks/peer.py DATA [fast] [deeplabcut]

Each runs on one thread, and its time counts all from start-up to the trained model. DeepLabCut is
installed in an environment of its own. The plot, docs/peer.png, also has the preset `default`.
"""

import argparse
import json
import os
import shutil
import subprocess
from pathlib import Path

from matplotlib.figure import Figure
from running import HERE, load, new_environment, paired_difference, posewright, save

EPOCHS = 44  # about 30 CPU-minutes
DEFAULT = HERE / "results" / "efficiency" / "default-0.json"


def trained_peer(lsp, work, epochs):
    """Its folder, and the command that runs it, but for the last argument."""
    folder, python = work / f"deeplabcut-{epochs}", work / "deeplabcut-env" / "bin" / "python"
    command = [python, HERE / "deeplabcut_peer.py", lsp, folder]
    if not (folder / f"epoch-{epochs}.csv").exists():
        new_environment(python.parents[1], "deeplabcut==3.0.2")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        subprocess.run([*command, str(epochs)], check=True)
    return folder, command


def deeplabcut(lsp, work):
    folder = trained_peer(lsp, work, EPOCHS)[0]
    return [
        {"epochs": int(epoch), "cpu": seconds, "pck": score(lsp, folder / f"epoch-{epoch}.csv")}
        for epoch, seconds in json.loads((folder / "seconds.json").read_text()).items()
    ]


def fast(lsp, work):
    project, file = work / "fast", work / "fast.csv"
    shutil.rmtree(project, ignore_errors=True)
    commands = [
        ("init", project, "--preset", "fast"),
        ("-C", project, "add", lsp, "--as", "labelled", "--range", "1-500"),
        ("-C", project, "add", lsp, "--as", "weak", "--range", "501-1000"),
    ]
    cpu = sum(posewright(*command)[1]["cpu"] for command in commands)
    cpu += posewright("-C", project, "run")[1]["cpu"]
    cost = posewright("-C", project, "predict", lsp, "--range", "1001-2000", "--out", file)[1]
    return [{"cpu": round(cpu, 1), "pck": score(lsp, file), "predict 1000": cost}]


def score(lsp, file):
    return round(posewright("evaluate", "--truth", lsp, "--predictions", file)[0]["pck"], 2)


def plot(results, file):
    lines = {"DeepLabCut 3": results["deeplabcut"], "Posewright, fast": results["fast"]}
    run = json.loads(DEFAULT.read_text())
    lines["Posewright, default"] = [{"cpu": run["cost"]["cpu"], "pck": run["pck"]}]
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, points in lines.items():
        axes.plot([p["cpu"] for p in points], [p["pck"] for p in points], "o-", label=name)
    axes.set(xlabel="CPU-seconds to a trained model", ylabel="PCK@0.2 on LSP", xlim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(file, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tools", nargs="*", default=["fast", "deeplabcut"])
    parser.add_argument("--work", type=Path, default=HERE / "work")
    args = parser.parse_intermixed_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    lsp, work, file = args.data.resolve() / "lsp", args.work.resolve(), HERE / "results/peer.json"
    work.mkdir(exist_ok=True)
    results = load(file)
    for tool in args.tools:
        results[tool] = {"fast": fast, "deeplabcut": deeplabcut}[tool](lsp, work)
        save(results, file)
    files = work / "fast.csv", work / f"deeplabcut-{EPOCHS}" / f"epoch-{EPOCHS}.csv"
    if all(each.exists() for each in files):
        save(results | {"fast minus deeplabcut": paired_difference(lsp, *files)}, file)
    if DEFAULT.exists() and results.keys() >= {"fast", "deeplabcut"}:
        plot(results, HERE.parent / "docs" / "peer.png")


if __name__ == "__main__":
    main()
