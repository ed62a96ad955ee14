"""Writing the student as a model folder that ONNX Runtime runs."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from posewright.data.boxes import label_boxes
from posewright.data.images import read_image
from posewright.data.poses import poses_of
from posewright.evaluation.metrics import joint_hits, percent
from posewright.models.folder import TRAINING_SET
from posewright.models.onnx_export import write_int8, write_onnx
from posewright.models.student import Student, StudentCard, onnx_network
from posewright.models.student_network import StudentNetwork
from posewright.steps.graph import STUDENT_STEP
from posewright.steps.runner import Runner

_FULL, _SMALL = "model.onnx", "model.int8.onnx"
_CALIBRATED_ON, _TRIED_ON = 64, 256
_TOLERANCE = 0.5  # points of PCK


@dataclass(frozen=True)
class Shipped:
    out: str
    model: str
    teacher: str
    validation_pck: float | None
    int8: bool
    """Whether the folder runs in 8 bits."""
    int8_loss: float | None
    """Points of PCK that those cost, on samples of the training set."""
    problems: list[str]


def export_student(runner: Runner, out: Path) -> Shipped:
    """`out` is new, or an empty folder."""
    source = runner.root / STUDENT_STEP.output
    card, rows = StudentCard.read(source), pd.read_parquet(source / TRAINING_SET)
    tried = rows.iloc[np.random.default_rng(card.seed).permutation(len(rows))[:_TRIED_ON]]
    files = [runner.images / image for image in tried["image"]]
    truth = poses_of(tried, len(card.skeleton.joints))
    boxes = label_boxes(truth)[:, None] if card.zooms else None
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as scratch:
        folder = Path(scratch, "model")
        folder.mkdir()

        def opened(name: str) -> Student:
            compute = runner.params.compute.model_copy(update={"device": "cpu"})
            return Student(card, onnx_network(folder / name, compute))

        write_onnx(StudentNetwork.read(source, card), folder / _FULL)
        full = opened(_FULL)
        images = map(read_image, files[:_CALIBRATED_ON])
        squares = (full.crop(image, full.find(image).boxes[0], 0).pixels for image in images)
        write_int8(folder / _FULL, folder / _SMALL, squares)
        before, after = (
            percent(joint_hits(model.predict(files, boxes).poses, truth, card.skeleton))
            for model in (full, opened(_SMALL))
        )
        loss = None if before is None or after is None else round(before - after, 2)
        int8 = loss is not None and loss <= _TOLERANCE
        card.model_copy(update={"onnx": "model.int8.onnx" if int8 else "model.onnx"}).write(folder)
        for item, place in (
            {file: out / file.name for file in folder.iterdir()} if out.exists() else {folder: out}
        ).items():
            shutil.move(item, place)
    crowded = rows["image"][rows["kind"] == "label"].duplicated().any()
    note = "Without boxes, the student poses one subject in each image, and your labels have more."
    facts = (card.hash, card.teacher, card.validation_pck, int8, loss)
    return Shipped(str(out), *facts, [note] if crowded else [])
