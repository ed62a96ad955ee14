"""A model is a folder: `model.json`, the head, the finder and, to stand alone, their bases."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, repeat
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from posewright.data.images import read_image
from posewright.data.poses import Array, Poses
from posewright.data.skeleton import Skeleton
from posewright.errors import UserError
from posewright.models.bank import see
from posewright.models.encoder import Encoder, pretrained_encoder
from posewright.models.finder import Finder, Found
from posewright.models.folder import BLOCKS, CARD, ENCODER, FINDER, HEAD, SPOTTER
from posewright.models.hardware import Hardware
from posewright.models.head import Head
from posewright.models.heatmaps import best_poses, frame_heatmaps
from posewright.models.lens import Lens
from posewright.models.views import PLAIN_VIEWS, View, render_views
from posewright.params import ComputeParams, EncoderParams, HeadParams, TrainingParams

_SUBJECTS_AT_ONCE = 4
_NO_MORE = np.nan

ImageLike = str | PathLike[str] | Array


class Card(BaseModel):
    """The contents of `model.json`."""

    version: Literal[4] = 4
    kind: Literal["heatmap"] = "heatmap"
    hash: str = ""
    """Of the trained weights, the finder and the skeleton. It is the model's name."""
    training_set: str
    """Hash of the samples and poses in `training_set.parquet`."""
    parent: str | None
    """The model whose weights this one started from."""
    earlier_steps: int
    """Of that model and its ancestors."""
    seed: int
    skeleton: Skeleton
    encoder: EncoderParams
    tokens: int
    """How many of a view's tokens are encoded."""
    head: HeadParams
    training: TrainingParams
    blocks: int = 0
    """How many of the encoder's last blocks were fine-tuned."""
    block_steps: int = 0
    validation_pck: float | None = None
    validation_area: float | None = None
    """Mean PCK over the thresholds from 0 to 0.3."""
    usual_confidence: float = 0
    """The median, over the validation samples, of a pose's mean confidence."""

    @property
    def total_steps(self) -> int:
        return self.earlier_steps + self.training.steps

    def is_subject(self, confidence: Array, doubt: Array) -> Array:
        """(poses,) from each joint's confidence, and the finder's doubt."""
        return np.asarray(confidence.mean(axis=-1) >= doubt * self.usual_confidence)


class Subjects(NamedTuple):
    """Every subject of every image, in order, with each image's main subject first."""

    image: Array
    """(subjects,) the position of each one's image."""
    boxes: Array
    poses: Poses
    confidence: Array


class Prediction(NamedTuple):
    poses: Poses
    """Of each image's main subject; NaN where there is none."""
    confidence: Array
    """(images, joints): the share of each joint's heatmap near its position, from 0 to 1."""
    subjects: Subjects


@dataclass
class Model:
    card: Card
    encoder: Encoder
    head: Head
    finder: Finder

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
            blocks = load_file(folder / BLOCKS) if card.blocks else {}
        except (OSError, SafetensorError) as error:
            raise UserError(f"{folder}: not a whole model folder ({error}).") from error
        except ValidationError as error:
            raise UserError(f"{folder / CARD}: damaged, or from another Posewright.") from error
        if encoder is None:
            hardware = Hardware.choose(compute or ComputeParams())
            if (folder / ENCODER).exists():
                encoder = Encoder(card.encoder, folder / ENCODER, hardware)
            else:
                encoder = pretrained_encoder(card.encoder, hardware, Path.cwd())
        head = Head(card.head, encoder.channels, encoder.grid, len(card.skeleton.joints))
        head.load_state_dict(weights)
        try:
            finder = Finder.load(folder, encoder, Path.cwd())
        except (OSError, SafetensorError, ValidationError) as error:
            raise UserError(f"{folder}: not a whole model folder ({error}).") from error
        if card.blocks:
            encoder = encoder.for_tuning(card.blocks)
            encoder.tuned.load_state_dict(blocks)
        return cls(card, encoder, head.to(encoder.hardware.device).eval(), finder)

    def save(self, folder: Path, *, alone: bool = False) -> None:
        """With `alone`, the folder also gets the pretrained encoder and detector."""
        weights: dict[str, torch.nn.Module] = {HEAD: self.head}
        weights |= {BLOCKS: self.encoder.tuned} if self.card.blocks else {}
        folder.mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256()
        for name, part in weights.items():
            content = save({key: t.cpu().contiguous() for key, t in part.state_dict().items()})
            (folder / name).write_bytes(content)
            digest.update(content)
        self.finder.save(folder, alone=alone)
        for name in (FINDER, *[SPOTTER] * bool(self.finder.spotter)):
            digest.update((folder / name).read_bytes())
        digest.update(self.skeleton.model_dump_json().encode())
        self.card.hash = digest.hexdigest()[:16]
        if alone:
            self.encoder.save(folder / ENCODER)
        (folder / CARD).write_text(self.card.model_dump_json(indent=1) + "\n", encoding="utf-8")

    @torch.no_grad()
    def predict(
        self, images: Iterable[ImageLike], boxes: Iterable[ArrayLike | Found | None] | None = None
    ) -> Prediction:
        """The poses in `images`, each a path or (height, width, 3) RGB bytes.

        `boxes` may give, for each image, its subjects' left, top, right and bottom. Where it
        gives None, the subjects are found.
        """
        if isinstance(images, str | PathLike) or (
            isinstance(images, np.ndarray) and images.ndim < 4
        ):
            raise UserError("predict takes a list of images. For one, pass [image].")
        joints, count = len(self.skeleton.joints), 0
        lens = Lens(self.encoder.grid, self.card.tokens)

        def framed() -> Iterator[tuple[Array, list[View], Array]]:
            nonlocal count
            given = repeat(None) if boxes is None else chain(boxes, repeat(_NO_MORE))
            for image, own in zip(map(as_pixels, images), given, strict=False):
                for box, doubt in zip(
                    *(self.finder(image) if own is None else _given(own)), strict=True
                ):
                    views = lens.views("0", box, range(PLAIN_VIEWS), self.skeleton)
                    pixels = render_views(image, box, views, self.card.encoder.image_size)
                    yield np.array([count, doubt, *box]), views, pixels
                count += 1

        # One buffer: a small array kept for each batch would pin megabytes of freed heap.
        found, stream = bytearray(), framed()
        while batch := list(islice(stream, _SUBJECTS_AT_ONCE)):
            rows, views, pixels = zip(*batch, strict=True)
            facts, seen = np.stack(rows), see(self.encoder, [*chain(*views)], [*chain(*pixels)])
            heatmaps = frame_heatmaps(self.head, seen, self.skeleton, self.encoder.hardware)
            heatmaps = heatmaps.unflatten(0, (-1, PLAIN_VIEWS))
            values = np.dstack(best_poses(heatmaps, facts[:, 2:]))
            kept = self.card.is_subject(values[..., 2], facts[:, 1])
            found += np.hstack([facts, values.reshape(len(batch), -1)])[kept].tobytes()
        table = np.frombuffer(found, np.float64).reshape(-1, 6 + 3 * joints)
        positions, values = table[:, 0].astype(int), table[:, 6:].reshape(-1, joints, 3)
        main = np.full((count, joints, 3), np.nan)
        posed, first = np.unique(positions, return_index=True)
        main[posed] = values[first]
        subjects = Subjects(positions, table[:, 2:6], values[..., :2], values[..., 2])
        return Prediction(main[..., :2], main[..., 2], subjects)


def new_head(params: HeadParams, encoder: Encoder, skeleton: Skeleton, seed: int) -> Head:
    torch.manual_seed(seed)
    return Head(params, encoder.channels, encoder.grid, len(skeleton.joints))


def _given(boxes: ArrayLike | Found) -> Found:
    if isinstance(boxes, Found):
        return boxes
    corners = np.array(boxes, np.float64)
    if corners.size % 4 or not ((corners := corners.reshape(-1, 4))[:, 2:] > corners[:, :2]).all():
        raise UserError("boxes needs, for each image, None or rows of left, top, right and bottom.")
    return Found(corners, np.zeros(len(corners)))


def as_pixels(image: ImageLike) -> Array:
    if isinstance(image, str | PathLike):
        return read_image(Path(image))
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise UserError(
            f"An image array must be (height, width, 3) uint8 RGB, not {image.shape} {image.dtype}."
        )
    return image
