"""A model is a folder: `model.json`, the head's weights and, to stand alone, the encoder's."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from posewright.data.images import read_image
from posewright.data.poses import Array, Poses
from posewright.data.skeleton import Skeleton
from posewright.errors import UserError
from posewright.models.encoder import Encoder, pretrained_encoder
from posewright.models.folder import CARD, ENCODER, HEAD
from posewright.models.hardware import Hardware
from posewright.models.head import Head
from posewright.models.heatmaps import best_poses, frame_heatmaps
from posewright.models.views import PLAIN_VIEWS, plan_views, render_views
from posewright.params import ComputeParams, EncoderParams, HeadParams, TrainingParams

_IMAGES_AT_ONCE = 4

ImageLike = str | PathLike[str] | Array


class Card(BaseModel):
    """The contents of `model.json`."""

    version: Literal[1] = 1
    kind: Literal["heatmap"] = "heatmap"
    hash: str = ""
    """Of the head's weights. The ledger names models by it."""
    training_set: str
    """Hash of the samples and poses in `training_set.parquet`."""
    parent: str | None
    """The model whose weights this one started from."""
    seed: int
    skeleton: Skeleton
    encoder: EncoderParams
    head: HeadParams
    training: TrainingParams


class Prediction(NamedTuple):
    poses: Poses
    confidence: Array
    """(images, joints): the share of each joint's heatmap near its position, from 0 to 1."""


@dataclass
class Model:
    card: Card
    encoder: Encoder
    head: Head

    @property
    def skeleton(self) -> Skeleton:
        return self.card.skeleton

    @classmethod
    def load(
        cls,
        folder: str | PathLike[str],
        compute: ComputeParams | None = None,
        encoder: Encoder | None = None,
    ) -> Self:
        """A folder without the encoder's weights takes `encoder`, or fetches the one it names."""
        folder = Path(folder)
        try:
            card = Card.model_validate_json((folder / CARD).read_bytes())
            weights = load_file(folder / HEAD)
        except (OSError, SafetensorError) as error:
            raise UserError(f"{folder}: not a whole model folder ({error}).") from error
        except ValidationError as error:
            raise UserError(f"{folder / CARD}: damaged, or from a newer Posewright.") from error
        if encoder is None:
            hardware = Hardware.choose(compute or ComputeParams())
            if (folder / ENCODER).exists():
                encoder = Encoder(card.encoder, folder / ENCODER, hardware)
            else:
                encoder = pretrained_encoder(card.encoder, hardware, Path.cwd())
        head = Head(card.head, encoder.channels, encoder.grid, len(card.skeleton.joints))
        head.load_state_dict(weights)
        return cls(card, encoder, head.to(encoder.hardware.device).eval())

    def save(self, folder: Path) -> None:
        """Write the card and the head. The encoder saves itself, where a folder needs it."""
        weights = save({key: t.cpu().contiguous() for key, t in self.head.state_dict().items()})
        self.card.hash = hashlib.sha256(weights).hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / HEAD).write_bytes(weights)
        (folder / CARD).write_text(self.card.model_dump_json(indent=1) + "\n", encoding="utf-8")

    def predict(self, images: Iterable[ImageLike]) -> Prediction:
        """One pose for each image: a path, or (height, width, 3) RGB bytes, framing one subject."""
        if isinstance(images, str | PathLike) or (
            isinstance(images, np.ndarray) and images.ndim < 4
        ):
            raise UserError("predict takes a list of images. For one, pass [image].")
        joints = len(self.skeleton.joints)
        views = plan_views("0", PLAIN_VIEWS, self.skeleton)
        matrices = np.stack([view.matrix for view in views])
        size = self.card.encoder.image_size

        def framed(image: Array) -> tuple[Array, Array]:
            box = np.array([0.0, 0.0, image.shape[1], image.shape[0]])
            return box, render_views(image, box, views, size)

        stream = (framed(_pixels(image)) for image in images)
        # One buffer: a small array kept for each batch would pin megabytes of freed heap.
        found = bytearray()
        while batch := list(islice(stream, _IMAGES_AT_ONCE)):
            boxes, pixels = zip(*batch, strict=True)
            heatmaps = frame_heatmaps(
                self.head,
                self.encoder(np.concatenate(pixels)),
                np.tile(matrices, (len(batch), 1, 1, 1)),
                self.skeleton,
                self.encoder.hardware,
            )
            found += np.dstack(best_poses(heatmaps, np.stack(boxes))).tobytes()
        table = np.frombuffer(found, np.float64).reshape(-1, joints, 3)
        return Prediction(table[..., :2], table[..., 2])


def new_head(params: HeadParams, encoder: Encoder, skeleton: Skeleton, seed: int) -> Head:
    torch.manual_seed(seed)
    return Head(params, encoder.channels, encoder.grid, len(skeleton.joints))


def _pixels(image: ImageLike) -> Array:
    if isinstance(image, str | PathLike):
        return read_image(Path(image))
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise UserError(
            f"An image array must be (height, width, 3) uint8 RGB, not {image.shape} {image.dtype}."
        )
    return image
