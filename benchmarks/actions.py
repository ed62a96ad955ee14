"""The action classifier on yoga10, against Kutálek's networks.

    python benchmarks/actions.py DATA [CASE[:SEED] ...]

Runs that are in `results/actions.json` are passed over.
"""

import argparse
import time
from pathlib import Path

from running import HERE, load, posewright, save

from posewright import Project
from posewright.models.hardware import Hardware
from posewright.params import ClassifierParams

CNN, LIGHT = {"network": "cnn", "epochs": 30}, {"network": "light"}
CASES = {
    "encoder": {},
    "cnn-sigmoid": CNN,
    "cnn-softmax": CNN | {"loss": "softmax"},
    **{name: {"network": name, "learning_rate": 1e-4} for name in ("alexnet", "vgg16")},
    "light-softmax": LIGHT | {"loss": "softmax"},
    "light-no-crop": LIGHT | {"crop_chance": 0},
    **{
        f"light-{crop}-{chance}": LIGHT | {"crop": crop, "crop_chance": chance}
        for chance in (0.5, 0.9)
        for crop in (0.5, 0.7, 0.9)
    },
}


def yoga_project(data, folder):
    if not (folder / "outputs").exists():
        posewright("init", folder)
        for split, role in {"test": "test", "train": "weak"}.items():
            posewright("-C", folder, "add", data / "yoga10" / split, "--as", role)
    return Project.open(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=f"of {', '.join(CASES)}")
    parser.add_argument("--work", type=Path, default=HERE / "work" / "yoga")
    parser.add_argument("--results", type=Path, default=HERE / "results" / "actions.json")
    args = parser.parse_intermixed_args()
    project = yoga_project(args.data, args.work)
    device = Hardware.choose(project.params.compute).device
    for name in (name for name in args.cases if name not in load(args.results)):
        case, _, seed = name.partition(":")
        settings = ClassifierParams(**CASES[case]).model_dump()
        settings = {f"classifier.{key}": value for key, value in settings.items()}
        project.configure(settings | {"seed": int(seed or 0)})
        project.make("features")
        started = time.process_time()
        project.make("classifier_report")
        cost = {"cpu": round(time.process_time() - started), "device": device}
        save(load(args.results) | {name: project.status().classifier | cost}, args.results)


if __name__ == "__main__":
    main()
