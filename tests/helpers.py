import hashlib
import json
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import av
import numpy as np
import pandas as pd
import psutil
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy.io import loadmat, savemat

from posewright import Project
from posewright.data.formats.human import LSP as SKELETON
from posewright.data.formats.predictions import COLUMNS, predictions_rows
from posewright.presets import SMALL_ENCODER
from posewright.store.sources import Sources

CHECKOUT = Path(__file__).parents[1]
LOCAL = "127.0.0.1"
JOINTS = SKELETON.joints
TINY = {
    "subjects.finder": "whole",
    "encoder.name": SMALL_ENCODER,
    "encoder.image_size": 112,
    "encoder.blocks": [3],
    "features.views": 4,
    "head.width": 64,
    "training.steps": 120,
    "training.batch_size": 8,
    "actions.min_labels": 4,
    "actions.steps": 2,
    "candidates.per_sample": 4,
    "selection.precision": 0.7,
    "selection.jitters": 2,
    "selection.backgrounds": 8,
    "retraining.steps": 10,
    "retraining.stop": False,
    "final.steps": 180,
    "student.backbone": "timm/resnet18.a1_in1k",
    "student.backbone_rate": 2e-3,
    "student.image_size": 64,
    "student.stages": 1,
    "student.steps": 150,
    "student.batch_size": 8,
}
DEEP = {"encoder.image_size": 70, "encoder.blocks": [10, 12]}  # for telling actions apart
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


def table_of(names, poses, confidence, skeleton):
    """As `predict` writes it, from each pose's image."""
    instances = np.array([names[:place].count(name) for place, name in enumerate(names)])
    values = np.dstack([poses, confidence])
    rows = predictions_rows(names, 0 * instances, instances, values, skeleton)
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[4:], float))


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
            wait_for(lambda port=port: process.poll() is not None or answers(port))
        yield [f"http://{LOCAL}:{port}" for port in numbers]
    finally:
        children = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        process.wait(60)
    left = psutil.wait_procs(children, timeout=10)[1]
    assert [child for child in left if child.status() != psutil.STATUS_ZOMBIE] == []


def wait_for(condition, seconds=180, pause=0.3):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)
    return found


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOCAL, port)) == 0


def write_clip(file, frames, codec="libx264", rate=25, **options):
    """A video of these RGB arrays."""
    with av.open(file, "w") as container:
        stream = container.add_stream(codec, rate, options={"g": "12"} | options)
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt, encoder.bit_rate = "yuvj420p" if codec == "mjpeg" else "yuv420p", 2_000_000
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return file


def numbered(count):
    """Frames that show their number in binary, as eight bars over a drifting texture."""
    texture = np.random.default_rng(0).integers(60, 200, (48, 128, 3), np.uint8)
    bars = (np.repeat(255 * (n >> np.arange(8) & 1), 16).astype(np.uint8) for n in range(count))
    return [
        np.vstack([np.tile(row[:, None], (48, 1, 3)), np.roll(texture, n, axis=1)])
        for n, row in enumerate(bars)
    ]


def number_in(pixels):
    height, width = pixels.shape[:2]
    return sum(int(pixels[height // 4, (2 * n + 1) * width // 16, 1] > 127) << n for n in range(8))


def damage(file, frame):
    """Overwrite the middle of the packet that holds this frame."""
    with av.open(file) as container:
        packets = sorted((p for p in container.demux(video=0) if p.size), key=lambda p: p.pts)
        data = bytes(packets[frame])
    cut = len(data) // 3
    file.write_bytes(file.read_bytes().replace(data, data[:cut] + b"\xff" * (len(data) - cut)))
    return file


SHAPES = {
    "star": [(0, -1, 0, 0.2), (-1, -0.5, 1, -0.5), (0, 0.2, -0.8, 1), (0, 0.2, 0.8, 1)],
    "arch": [(-1, 1, 0, -0.3), (0, -0.3, 1, 1)],
    "post": [(0, -1, 0, 1)],
}


def shape(name, seed, turn=0.0):
    """A stick figure in one of the `SHAPES`, with a seed's own colours and proportions."""
    rng = np.random.default_rng(seed)
    ground = Image.fromarray(rng.integers(170, 256, (6, 6, 3), np.uint8))
    image = ground.resize((160, 160), Image.Resampling.BICUBIC)
    colour, cos, sin = tuple(rng.integers(0, 100, 3)), np.cos(turn), np.sin(turn)
    for line in SHAPES[name]:
        ends = (np.reshape(line, (2, 2)) + rng.uniform(-0.1, 0.1, (2, 2))) @ [
            [cos, sin],
            [-sin, cos],
        ]
        ImageDraw.Draw(image).line((80 + 55 * ends).ravel().tolist(), colour, 12)
    return np.asarray(image)


def write_shapes(folder, seeds):
    """Class folders."""
    for number, name in enumerate(SHAPES):
        (folder / name).mkdir(parents=True)
        for seed in seeds:
            Image.fromarray(shape(name, 10 * seed + number)).save(folder / name / f"{seed}.png")
    return folder


ROUTINE = {"star": (0, 49), "arch": (100, 199), "post": (400, 449)}


def write_routine(file):
    """The holds of `ROUTINE`, with turning, black, and a still picture of no pose between them."""
    turning = [shape("star", 9000, 0.12 * n) for n in range(1, 51)]
    unknown = np.asarray(Image.open(write_noise(file.with_suffix(".png"), 0, (160, 160))))
    frames = [shape("star", 9000)] * 50 + turning
    frames += [shape("arch", 9001)] * 50 + [shape("arch", 9002)] * 50  # a cut within the hold
    frames += [0 * unknown] * 75 + [unknown] * 75 + turning + [shape("post", 9003)] * 50
    return write_clip(file, frames)
