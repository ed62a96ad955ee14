"""The CUDA path: a project from nothing in each precision, and the encoders' speed.

    python benchmarks/gpu.py PROJECT

PROJECT has its data, and has not run. Its copies run here. bf16 runs twice, to compare the models.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import timm
import torch
from running import HERE, save
from safetensors.torch import save_file

from posewright import Project
from posewright.params import EncoderParams
from posewright.presets import PRESETS


def run(project, last="promoted_model"):
    """Each step's seconds."""
    runner, seconds = project.runner(), {}
    for step in runner.needed_for(runner.step(last)):
        started = time.monotonic()
        runner.run(step)
        seconds[step.name] = round(time.monotonic() - started, 1)
    return seconds


def from_nothing(folder, copy, precision):
    project = Project.open(shutil.copytree(folder, copy))
    project.configure({"compute.device": "cuda", "compute.precision": precision})
    steps = run(project)
    project.make("final_report")
    return {
        "seconds": round(sum(steps.values()), 1),
        "pck": project.status().final["test_pck"],
        "model": project.model().card.hash,
        "steps": steps,
    }


def encoding(folder, copy, preset):
    """Into the cache, with random weights, which are as fast as any."""
    project = Project.open(shutil.copytree(folder, copy))
    own = {key.partition(".")[2]: v for key, v in PRESETS[preset].items() if "encoder." in key}
    encoder = EncoderParams(**own, weights="random.safetensors")
    network = timm.create_model(encoder.name.partition("/")[2])
    save_file(network.state_dict(), copy / encoder.weights)
    project.configure({f"encoder.{key}": value for key, value in encoder.model_dump().items()})
    seconds = run(project, "features")["features"]
    return round(len([*(copy / ".posewright/features").iterdir()]) / seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--results", type=Path, default=HERE / "results" / "gpu.json")
    args = parser.parse_args()
    results = {"gpu": torch.cuda.get_device_name(), "torch": torch.__version__}
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("bf16", "bf16 again", "fp16"):
            results[name] = from_nothing(args.project, Path(scratch, name), name[:4])
            save(results, args.results)
        for preset in PRESETS:
            rate = encoding(args.project, Path(scratch, preset), preset)
            results[f"views a second, {preset}"] = rate
            save(results, args.results)


if __name__ == "__main__":
    main()
