import hashlib
import json
import subprocess
from pathlib import Path

import numpy as np
from hypothesis import strategies as st
from PIL import Image

from posewright import Project
from posewright.data.formats.human import LSP as SKELETON
from posewright.params import SMALL_ENCODER
from posewright.store.sources import Sources

CHECKOUT = Path(__file__).parents[1]
JOINTS = SKELETON.joints
TINY = {
    "subjects.finder": "whole",
    "encoder.name": SMALL_ENCODER,
    "encoder.image_size": 70,
    "features.views": 4,
    "head.width": 64,
    "training.steps": 120,
    "actions.min_labels": 4,
    "actions.steps": 2,
    "candidates.per_sample": 4,
    "selection.precision": 0.5,
    "selection.jitters": 2,
    "selection.backgrounds": 8,
    "retraining.steps": 10,
    "retraining.stop": False,
    "final.steps": 120,
}
SPANS = {"labelled": "1-30", "weak": "31-72", "test": "73-84"}

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def make_project(folder, figures, **changes):
    project = Project.create(folder, TINY | changes)
    for role, span in SPANS.items():
        project.add(figures, role, span, figures / "actions.csv")
    return project


def shell(folder, *command):
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def commit(folder):
    shell(folder, "git", "add", "--all")
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    shell(folder, "git", *author, "commit", "--quiet", "--message", "test")
    return shell(folder, "git", "rev-parse", "HEAD").strip()


def snapshot(folder):
    """The hash of each file that belongs to the user, by path."""
    return {
        file.relative_to(folder).as_posix(): hashlib.sha256(file.read_bytes()).hexdigest()
        for file in folder.rglob("*")
        if file.is_file()
        and file.relative_to(folder).parts[0] not in (".git", ".dvc", ".posewright")
    }


def write_coco(folder, joints, subjects, size=(0, 0), **category):
    """`subjects` has each image's annotations, by file name."""
    sized = {"width": size[0], "height": size[1]}
    images = [{"id": n, "file_name": name} | sized for n, name in enumerate(subjects)]
    listed = [(n, one) for n, found in enumerate(subjects.values()) for one in found]
    content = {
        "images": images,
        "categories": [{"id": 1, "name": "thing", "keypoints": list(joints)} | category],
        "annotations": [
            {"id": number, "image_id": image, "category_id": 1} | one
            for number, (image, one) in enumerate(listed, 1)
        ],
    }
    (folder / "labels.json").write_text(json.dumps(content))
    return folder / "labels.json"


def write_noise(file, seed, size=(64, 48)):
    """An image that is like no other."""
    file.parent.mkdir(parents=True, exist_ok=True)
    blocks = np.random.default_rng(seed).integers(0, 256, (9, 9, 3), np.uint8)
    Image.fromarray(blocks).resize(size, Image.Resampling.BICUBIC).save(file)
    return file


def samples_of(project):
    """What would be trained, validated and tested on."""
    sources, params = Sources.read(project.root / "data"), project.params
    return sources.samples(sources.skeleton(params.skeleton), params.guard)[0]
