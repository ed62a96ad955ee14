"""How often each finder frames a labelled subject that it was not trained on.

    python benchmarks/finders.py DATA

The finders are made from LSP extended 1-100, and tried on 1001-1200. The detector's animals are
tried on the samples of AP-10K, Animal-Pose and Horse-10.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from running import HERE, save

from posewright import Project
from posewright.data.formats import read_dataset
from posewright.data.matching import match_boxes
from posewright.models.encoder import pretrained_encoder
from posewright.models.finder import Finder
from posewright.models.hardware import Hardware


def measure(project, kind, pictures):
    project.configure({"subjects.finder": kind})
    project.make("finder")
    params, root = project.params, project.root
    encoder = pretrained_encoder(params.encoder, Hardware.choose(params.compute), root)
    finder = Finder.load(root / "outputs/finder", encoder, root)
    finder(pictures[0].pixels())
    started = time.monotonic()
    matches = np.concatenate(
        [
            match_boxes(picture.instances[0].pose[None], finder(picture.pixels()).boxes)
            for picture in pictures
        ]
    )
    return {
        "images": len(pictures),
        "framed (%)": round(100 * (matches >= 0).mean(), 1),
        "framed as the main subject (%)": round(100 * (matches == 0).mean(), 1),
        "ms an image": round(1000 * (time.monotonic() - started) / len(pictures)),
    }


def main():
    data = Path(sys.argv[1])
    people = read_dataset(data / "lspet", span="1001-1200").pictures
    sets = (data / "formats/coco" / name for name in ("ap10k", "animalpose", "horse10"))
    animals = [picture for folder in sets for picture in read_dataset(folder).pictures]
    with tempfile.TemporaryDirectory() as scratch:
        project = Project.create(scratch)
        project.add(data / "lspet", "labelled", "1-100")
        tried = {"people": people, "learned": people, "animals": animals}
        results = {kind: measure(project, kind, pictures) for kind, pictures in tried.items()}
    save(results, HERE / "results" / "finders.json")


if __name__ == "__main__":
    main()
