"""The student: a small network that poses one square of pixels. Exported, it needs no PyTorch."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np

from posewright.data.boxes import around, centres, label_boxes, sides
from posewright.data.poses import Array
from posewright.errors import UserError
from posewright.models.found import Found
from posewright.models.prediction import BaseCard, Crop, Model
from posewright.models.views import PLAIN, render_views, to_image
from posewright.params import ComputeParams, StudentParams

Network = Callable[[Array], Array]
"""From (n, size, size, 3) RGB bytes to (n, joints, 3): x and y in their pixels, and confidence."""

PIXELS, KEYPOINTS = "pixels", "keypoints"
"""The ONNX graph's input and output."""
FILLS = 0.6
"""A pose that spans less of its square than this gets a closer look."""
_LOOKS, _CLOSEST = 3, 1 / 3


class StudentCard(BaseCard):
    version: Literal[1] = 1
    kind: Literal["student"] = "student"
    teacher: str
    params: StudentParams
    zooms: bool
    """False where each image frames its subject."""
    onnx: Literal["model.onnx", "model.int8.onnx"] | None = None
    """The file that runs, once it is exported."""


@dataclass
class Student(Model):
    card: StudentCard
    network: Network

    @classmethod
    def read(cls, folder: Path, compute: ComputeParams) -> Self:
        card = StudentCard.read(folder)
        if card.onnx:
            return cls(card, onnx_network(folder / card.onnx, compute))
        from posewright.models.hardware import Hardware
        from posewright.models.student_network import StudentNetwork

        return cls(card, StudentNetwork.read(folder, card).on(Hardware.choose(compute)))

    @property
    def batch(self) -> int:
        return 4

    @property
    def searches(self) -> bool:
        return False

    def find(self, image: Array) -> Found:
        return Found.whole(image)

    def crop(self, image: Array, box: Array, doubt: float) -> Crop:
        pixels = render_views(image, box, [PLAIN], self.card.params.image_size)
        return Crop(box, doubt, [PLAIN], pixels, image if doubt and self.card.zooms else None)

    def pose(self, crops: list[Crop], looks: int = _LOOKS) -> tuple[Array, Array]:
        boxes, size = np.stack([crop.box for crop in crops]), self.card.params.image_size
        values = self.network(np.concatenate([crop.pixels for crop in crops])).astype(np.float64)
        values[..., :2] = to_image((2 * values[..., :2] + 1) / size - 1, boxes)
        own, side = label_boxes(values[..., :2]), sides(boxes)
        closer = around(centres(own), np.maximum(sides(own), _CLOSEST * side)[:, None])
        again = {
            row: self.crop(crop.image, closer[row], crop.doubt)
            for row, crop in enumerate(crops)
            if looks > 1 and crop.image is not None and sides(own[row]) < FILLS * side[row]
        }
        if again:
            boxes[[*again]], values[[*again]] = self.pose([*again.values()], looks - 1)
        return boxes, values


def onnx_network(file: Path, compute: ComputeParams) -> Network:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    if compute.device == "cuda":
        raise UserError(f"{file}: an exported model runs on the CPU. Set compute.device to auto.")
    options, usual = onnxruntime.SessionOptions(), os.environ.get("OMP_NUM_THREADS", "")
    threads = int(usual) if usual.isdecimal() else 0
    options.intra_op_num_threads = threads if compute.threads == "auto" else compute.threads
    try:
        session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise UserError(f"{file}: not a whole ONNX model ({error}).") from error
    return lambda pixels: session.run([KEYPOINTS], {PIXELS: pixels})[0]
