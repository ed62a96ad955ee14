import hashlib
import subprocess
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

from posewright import Project
from posewright.data.formats.lsp import SKELETON

CHECKOUT = Path(__file__).parents[1]
JOINTS = SKELETON.joints
TINY = {
    "encoder.image_size": 70,
    "features.views": 4,
    "head.width": 64,
    "training.steps": 120,
    "actions.min_labels": 4,
    "actions.steps": 2,
    "candidates.per_sample": 4,
    "selection.jitters": 2,
    "selection.backgrounds": 8,
    "retraining.steps": 10,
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
