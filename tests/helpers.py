import hashlib
import json
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psutil
from hypothesis import strategies as st
from PIL import Image
from scipy.io import loadmat, savemat

from posewright import Project
from posewright.data.formats.human import LSP as SKELETON
from posewright.params import SMALL_ENCODER
from posewright.store.sources import Sources

CHECKOUT = Path(__file__).parents[1]
LOCAL = "127.0.0.1"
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
    "final.steps": 180,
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
    shell(folder, "git", *author, "commit", "--quiet", "--allow-empty", "--message", "test")
    return shell(folder, "git", "rev-parse", "HEAD").strip()


def cloned(project, folder):
    """Commits and pushes the project, and clones it without pulling."""
    shell(project.root, "dvc", "remote", "add", "--default", "local", folder.parent / "remote")
    commit(project.root)
    shell(project.root, "dvc", "push")
    shell(folder.parent, "git", "clone", project.root, folder.name)
    return Project.open(folder)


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


def mislabelled(figures, folder):
    """A copy in which every joint has another's name."""
    shutil.copytree(figures, folder)
    joints = loadmat(folder / "joints.mat")["joints"]
    savemat(folder / "joints.mat", {"joints": np.roll(joints, 5, axis=1)})
    return folder


@contextmanager
def server(project, command, *options, ports=("--port",)):
    """Runs `posewright ui` or `review`, and gives its addresses. No process may outlive it."""
    numbers = []
    with ExitStack() as stack:
        for option in ports:
            numbers.append(stack.enter_context(socket.create_server((LOCAL, 0))).getsockname()[1])
            options += (option, str(numbers[-1]))
    process = subprocess.Popen(["posewright", "-C", project.root, command, *options])
    try:
        for port in numbers:
            wait_for(lambda port=port: process.poll() is not None or _answers(port))
        yield [f"http://{LOCAL}:{port}" for port in numbers]
    finally:
        children = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        process.wait(60)
    left = psutil.wait_procs(children, timeout=10)[1]
    assert [child for child in left if child.status() != psutil.STATUS_ZOMBIE] == []


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.3)
    return found


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOCAL, port)) == 0
