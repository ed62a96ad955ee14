"""Seconds and peak memory of the commands that do no training, on a small and a large project.

    python benchmarks/interfaces.py DATA PROJECT ...

Each PROJECT has run. DATA holds `lsp` and `lspet`, which are inspected and added to a new one.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from running import COMMAND, HERE, load, measured, posewright, save

from posewright import Project
from posewright_assets.definitions import project_definitions


def seconds(work):
    started = time.monotonic()
    work()
    return {"seconds": round(time.monotonic() - started, 2)}


def on_project(folder, image):
    project = Project.open(folder)
    sample = project.ledger()["sample"].iloc[0]
    job = project_definitions(project).resolve_job_def("learning_loop")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    repro = {"cwd": folder, "env": os.environ | path, "check": True}
    with tempfile.TemporaryDirectory() as scratch:
        predict = ("predict", image, "--out", Path(scratch, "poses.csv"))
        export = ("export", "labels", "--format")
        return {
            "--help": measured([COMMAND, "--help"])[1],
            "run, up to date": posewright("-C", folder, "run")[1],
            "Python, up to date": seconds(project.run),
            "Dagster, up to date": seconds(job.execute_in_process),
            "dvc repro, up to date": seconds(lambda: subprocess.run(["dvc", "repro"], **repro)),
            "status": posewright("-C", folder, "status")[1],
            "explain": posewright("-C", folder, "explain", sample)[1],
            **{
                f"export {name}": posewright(
                    "-C", folder, *export, name, "--out", Path(scratch, name)
                )[1]
                for name in ("coco", "yolo", "deeplabcut", "sleap")
            },
            **{
                f"inspect {name}": posewright("inspect", Path(scratch, name))[1]
                for name in ("coco", "yolo", "deeplabcut", "sleap")
            },
            "predict one image": posewright("-C", folder, *predict)[1],
        }


def on_data(folder):
    with tempfile.TemporaryDirectory() as scratch:
        posewright("init", scratch)
        return {
            "inspect": posewright("inspect", folder)[1],
            "add": posewright("-C", scratch, "add", folder, "--as", "unlabelled")[1],
            "remove": posewright("-C", scratch, "remove", folder)[1],
        }


if __name__ == "__main__":
    data, *projects = map(Path, sys.argv[1:])
    file = HERE / "results" / "interfaces.json"
    results = load(file)
    results |= {name: on_data(data / name) for name in ("lsp", "lspet")}
    for folder in projects:
        results[f"project {folder.name}"] = on_project(folder, data / "lsp/images/im1001.jpg")
    save(results, file)
