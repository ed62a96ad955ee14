"""A heatmap or tree model: `model.json`, the head, the finder and, to stand alone, their bases."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import torch
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file

from posewright.data.poses import Array
from posewright.data.skeleton import Skeleton
from posewright.errors import UserError
from posewright.models.bank import see
from posewright.models.checkpoints import save_weights
from posewright.models.encoder import Encoder, pretrained_encoder
from posewright.models.finder import Finder
from posewright.models.folder import BLOCKS, ENCODER, FINDER, HEAD, SPOTTER
from posewright.models.found import Found
from posewright.models.hardware import Hardware
from posewright.models.head import Head
from posewright.models.heatmaps import best_poses, frame_heatmaps
from posewright.models.lens import Lens
from posewright.models.prediction import BaseCard, Crop, Model
from posewright.models.views import PLAIN_VIEWS, render_views
from posewright.params import ComputeParams, EncoderParams, HeadParams, TrainingParams


class Card(BaseCard):
    version: Literal[4] = 4
    kind: Literal["heatmap"] = "heatmap"
    parent: str | None
    """The model whose weights this one started from."""
    earlier_steps: int
    """Of that model and its ancestors."""
    encoder: EncoderParams
    tokens: int
    """How many of a view's tokens are encoded."""
    head: HeadParams
    training: TrainingParams
    blocks: int = 0
    """How many of the encoder's last blocks were fine-tuned."""
    block_steps: int = 0
    validation_area: float | None = None
    """Mean PCK over the thresholds from 0 to 0.3."""

    @property
    def total_steps(self) -> int:
        return self.earlier_steps + self.training.steps


@dataclass
class HeatmapModel(Model):
    card: Card
    encoder: Encoder
    head: Head
    finder: Finder

    @classmethod
    def alone(cls, folder: Path, compute: ComputeParams) -> Self:
        """A folder without the encoder's weights fetches the one that it names."""
        params, hardware = Card.read(folder).encoder, Hardware.choose(compute)
        if (folder / ENCODER).exists():
            return cls.read(folder, Encoder(params, folder / ENCODER, hardware))
        return cls.read(folder, pretrained_encoder(params, hardware, Path.cwd()))

    @classmethod
    def read(cls, folder: Path, encoder: Encoder) -> Self:
        card = Card.read(folder)
        try:
            head = read_head(folder, card, encoder)
            blocks = load_file(folder / BLOCKS) if card.blocks else {}
            finder = Finder.load(folder, encoder, Path.cwd())
        except (OSError, SafetensorError, ValidationError) as error:
            raise UserError(f"{folder}: not a whole model folder ({error}).") from error
        if card.blocks:
            encoder = encoder.for_tuning(card.blocks)
            encoder.tuned.load_state_dict(blocks)
        return cls(card, encoder, head, finder)

    def save(self, folder: Path, *, alone: bool = False) -> None:
        """With `alone`, the folder also gets the pretrained encoder and detector."""
        weights: dict[str, torch.nn.Module] = {HEAD: self.head}
        weights |= {BLOCKS: self.encoder.tuned} if self.card.blocks else {}
        folder.mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256()
        for name, part in weights.items():
            digest.update(save_weights(part, folder / name))
        self.finder.save(folder, alone=alone)
        for name in (FINDER, *[SPOTTER] * bool(self.finder.spotter)):
            digest.update((folder / name).read_bytes())
        digest.update(self.skeleton.model_dump_json().encode())
        self.card.hash = digest.hexdigest()[:16]
        if alone:
            self.encoder.save(folder / ENCODER)
        self.card.write(folder)

    @property
    def batch(self) -> int:
        return self.encoder.hardware.batch

    @property
    def searches(self) -> bool:
        return self.finder.card.kind != "whole"

    def find(self, image: Array) -> Found:
        return self.finder(image)

    def crop(self, image: Array, box: Array, doubt: float) -> Crop:
        lens = Lens(self.encoder.grid, self.card.tokens)
        views = lens.views("0", box, range(PLAIN_VIEWS), self.skeleton)
        return Crop(
            box, doubt, views, render_views(image, box, views, self.card.encoder.image_size)
        )

    @torch.no_grad()
    def pose(self, crops: list[Crop]) -> tuple[Array, Array]:
        views, boxes = [v for crop in crops for v in crop.views], np.stack([c.box for c in crops])
        seen = see(self.encoder, views, [pixels for crop in crops for pixels in crop.pixels])
        heatmaps = frame_heatmaps(self.head, seen, self.skeleton, self.encoder.hardware)
        found = best_poses(heatmaps.unflatten(0, (-1, PLAIN_VIEWS)), boxes, self.head.springs)
        return boxes, np.dstack(found)


def new_head(params: HeadParams, encoder: Encoder, skeleton: Skeleton, seed: int) -> Head:
    torch.manual_seed(seed)
    return Head(params, encoder.channels, encoder.grid, len(skeleton.joints))


def read_head(folder: Path, card: Card, encoder: Encoder) -> Head:
    head = Head(card.head, encoder.channels, encoder.grid, len(card.skeleton.joints))
    head.load_state_dict(load_file(folder / HEAD))
    return head.to(encoder.hardware.device).eval()
