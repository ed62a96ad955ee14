"""Finding the subjects in an image that comes without boxes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel
from safetensors.torch import load_file

from posewright.data.boxes import areas, centres, overlap, padded, sides
from posewright.data.poses import Array
from posewright.models.checkpoints import save_weights
from posewright.models.detector import Detector, pretrained_detector
from posewright.models.encoder import Encoder
from posewright.models.folder import DETECTOR, FINDER, SPOTTER
from posewright.models.found import UNSEEN, UNSURE, Found
from posewright.models.spotter import Spotter

MAX_SUBJECTS = 100
_QUICK_SIDE = 272
_MARGIN = 0.03
_MAIN, _OTHER, _SURE = 0.3, 0.8, 0.9  # probabilities
_MIN_SIDE = 24  # pixels
_MIN_BESIDE_MAIN = 1 / 6
_SURE_SIDE = 1 / 4  # of the image's; in anything smaller a detector sees people that are not there
_SAME = {"people": 0.7, "animals": 0.7, "learned": 0.35}  # overlap of boxes of one subject


class FinderCard(BaseModel):
    """The contents of `finder.json`."""

    kind: Literal["people", "animals", "learned", "whole"]
    detector: str = ""
    side: int = 512
    """Of a square with the most pixels that it is shown."""
    window: float = 1
    """For a learned finder: the side of its windows, over the image's longer side."""


@dataclass
class Finder:
    card: FinderCard
    encoder: Encoder
    root: Path
    """Where a detector's folder is named from."""
    spotter: Spotter | None = None
    own_detector: Path | None = None

    @classmethod
    def load(cls, folder: Path, encoder: Encoder, root: Path) -> Self:
        card = FinderCard.model_validate_json((folder / FINDER).read_bytes())
        spotter = Spotter(encoder, card.window) if card.kind == "learned" else None
        if spotter:
            spotter.load_state_dict(load_file(folder / SPOTTER))
        own = folder.absolute() / DETECTOR
        return cls(card, encoder, root, spotter, own if own.exists() else None)

    def save(self, folder: Path, *, alone: bool = False) -> None:
        """With `alone`, the folder gets the detector's weights too."""
        (folder / FINDER).write_text(self.card.model_dump_json(indent=1) + "\n", encoding="utf-8")
        if self.spotter:
            save_weights(self.spotter, folder / SPOTTER)
        if alone and self.card.detector:
            self.detector.save(folder / DETECTOR)

    @cached_property
    def detector(self) -> Detector:
        name = str(self.own_detector or self.card.detector)
        return pretrained_detector(name, self.encoder.hardware, self.root)

    def __call__(self, image: Array, quick: bool = False) -> Found:
        """`quick` takes a third of the time, and overlooks small subjects."""
        size, kind = np.array(image.shape[1::-1]), self.card.kind
        if kind == "whole":
            return Found.whole(image)
        if self.spotter:
            return choose(*self.spotter.spot(image), size, kind)
        side = min(self.card.side, _QUICK_SIDE) if quick else self.card.side
        boxes, scores = self.detector(image, side)
        found = choose(boxes, scores[kind], size, kind)
        if 0 in found.doubt[:1] or (quick and len(found.boxes)):
            return found
        # A detector has seen few bodies upside down, and few that are drawn.
        turned, more = self.detector(np.ascontiguousarray(image[::-1, ::-1]), side)
        boxes = np.concatenate([boxes, np.tile(size, 2) - np.roll(turned, 2, axis=1)])
        found = choose(boxes, np.concatenate([scores[kind], more[kind]]), size, kind)
        return found if len(found.boxes) else Found.whole(image, UNSEEN)


def choose(boxes: Array, scores: Array, size: Array, kind: str) -> Found:
    """The subjects among scored boxes. The main one is probable, large and near the middle."""
    usable = (scores > _MAIN) & (sides(boxes) >= min(_MIN_SIDE, size.max() / 4))
    boxes, scores = _merged(boxes[usable], scores[usable], _SAME[kind])
    off_centre = ((centres(boxes) / size - 0.5) ** 2).sum(axis=1)
    order = np.argsort(-scores * np.sqrt(areas(boxes)) * np.exp(-4 * off_centre), kind="stable")
    boxes, scores = boxes[order], scores[order]
    kept = (scores > _OTHER) & (sides(boxes) >= _MIN_BESIDE_MAIN * sides(boxes[:1]))
    kept[:1] = True
    sure = (scores > _SURE) & (sides(boxes) >= _SURE_SIDE * size.max()) & (kind != "learned")
    return Found(padded(boxes[kept], _MARGIN).round(1), np.where(sure[kept], 0, UNSURE))


def _merged(boxes: Array, scores: Array, same: float) -> tuple[Array, Array]:
    """Each most probable box, averaged with those that overlap it."""
    merged: list[list[float]] = []
    while len(boxes) and len(merged) < MAX_SUBJECTS:
        members = overlap(boxes[scores.argmax()], boxes) > same
        members[scores.argmax()] = True
        merged.append([*np.average(boxes[members], 0, scores[members] ** 4), scores.max()])
        boxes, scores = boxes[~members], scores[~members]
    table = np.array(merged).reshape(-1, 5)
    return table[:, :4], table[:, 4]
