"""The student against its teacher's PCK and DeepLabCut's speed, on LSP's test images.

    python benchmarks/student.py DATA PROJECT    # one that has run on LSP

Both predict from the files to a CSV file on one thread, in turn, three times, and start-up counts.
DeepLabCut has trained for one epoch, which does not change its speed.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from peer import score, trained_peer
from running import HERE, measured, posewright, save

from posewright import Model, Project
from posewright.models.student import StudentCard
from posewright.params import ComputeParams


def median(costs):
    return sorted(costs, key=lambda cost: cost["seconds"])[len(costs) // 2]


def running_on(exported, name, copy):
    card = StudentCard.read(shutil.copytree(exported, copy))
    card.model_copy(update={"onnx": name}).write(copy)
    return copy


def farthest_apart(project, full, files):
    """In pixels, over the joints of these images."""
    trained = Model.load(project.root / "outputs/student", ComputeParams(precision="fp32"))
    first, second = (model.predict(files).poses for model in (trained, Model.load(full)))
    return float(np.nanmax(np.linalg.norm(first - second, axis=-1)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("project", type=Project.open)
    parser.add_argument("--work", type=Path, default=HERE / "work")
    args = parser.parse_args()
    lsp, exported = args.data.resolve() / "lsp", args.work / "student"
    if not exported.exists():
        args.project.export_model(exported)
    os.environ["OMP_NUM_THREADS"] = "1"
    peer, card = trained_peer(lsp, args.work.resolve(), 1)[1], StudentCard.read(exported)
    files = [lsp / "images" / f"im{number}.jpg" for number in range(1001, 2001)]
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "poses.csv")
        models = {
            n: running_on(exported, n, Path(scratch, n)) for n in ("model.onnx", "model.int8.onnx")
        }
        costs, scores = {name: [] for name in ("deeplabcut", *models, "one image")}, {}
        for _ in range(3):
            costs["deeplabcut"].append(measured([*peer, "predict"])[1])
            for name, folder in models.items():
                options = ("--range", "1001-2000", "--model", folder, "--out", out)
                costs[name].append(posewright("predict", lsp, *options)[1])
                scores[name] = {"pck": score(lsp, out)}
            costs["one image"].append(
                posewright("predict", files[0], "--model", exported, "--out", out)[1]
            )
        results = {name: median(each) | scores.get(name, {}) for name, each in costs.items()}
        results["pixels apart"] = farthest_apart(args.project, models["model.onnx"], files)
    results |= {"runs": card.onnx, "teacher's pck": args.project.status().final["test_pck"]}
    save(results | {"params": card.params.model_dump()}, HERE / "results" / "student.json")


if __name__ == "__main__":
    main()
