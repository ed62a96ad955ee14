"""The action classifier is a folder: `classifier.json`, its weights, and the finder."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from posewright.data.images import read_image
from posewright.data.poses import Array
from posewright.data.skeleton import Skeleton
from posewright.errors import UserError
from posewright.models.bank import FeatureBank, Seen, Subject, see
from posewright.models.checkpoints import save_weights
from posewright.models.encoder import Encoder
from posewright.models.finder import Finder
from posewright.models.folder import CLASSIFIER_CARD, CLASSIFIER_WEIGHTS
from posewright.models.head import Head
from posewright.models.heatmaps import find_peaks, frame_heatmaps
from posewright.models.lens import Lens
from posewright.models.networks import SIDES, as_input, new_network, squared
from posewright.models.prediction import ImageLike, as_pixels
from posewright.models.probe import Probe, describe_poses
from posewright.models.views import PLAIN_VIEWS, render_views
from posewright.params import ClassifierParams, HeadParams
from posewright.progress import progress

_AT_ONCE = 16


class ClassifierCard(BaseModel):
    """The contents of `classifier.json`."""

    version: Literal[1] = 1
    hash: str = ""
    """Of the weights and the actions. It is the classifier's name."""
    actions: list[str]
    params: ClassifierParams
    """With what validation chose in place of each `auto`."""
    skeleton: Skeleton
    tokens: int
    encoder: str
    """The key of the encoder that it reads."""
    head: HeadParams | None = None
    """Of the initial model, where its poses help."""
    validation_accuracy: float | None = None
    usual_confidence: list[float] = []
    """Its percentiles from 0 to 100, over the validation samples that were named rightly."""

    def familiar(self, share: float) -> float:
        """The confidence under which a pose counts as unknown, as this `share` of known ones do."""
        chance = 1 / len(self.actions)
        if not self.usual_confidence:
            return chance + (1 - chance) / 4
        # Validation videos that are much like the others would set it above any new one.
        return min(self.usual_confidence[round(100 * share)], (1 + chance) / 2)


class Tag(NamedTuple):
    action: str
    confidence: float


@dataclass
class Classifier:
    card: ClassifierCard
    finder: Finder
    parts: nn.ModuleDict
    """A `network`; or a `probe`, a `linear` layer and maybe the `head` of a pose model."""

    @classmethod
    def untrained(cls, card: ClassifierCard, finder: Finder) -> Self:
        encoder, parts = finder.encoder, nn.ModuleDict()
        if card.params.network in SIDES:
            parts["network"] = new_network(card.params.network, len(card.actions))
        else:
            parts["probe"] = Probe(encoder.channels, encoder.grid)
        if card.head:
            joints = len(card.skeleton.joints)
            parts["head"] = Head(card.head, encoder.channels, encoder.grid, joints)
        return cls(card, finder, parts.to(encoder.hardware.device))

    @classmethod
    def load(cls, folder: Path, encoder: Encoder, root: Path) -> Self:
        try:
            card = ClassifierCard.model_validate_json((folder / CLASSIFIER_CARD).read_bytes())
            weights = load_file(folder / CLASSIFIER_WEIGHTS)
            finder = Finder.load(folder, encoder, root)
        except (OSError, SafetensorError, ValidationError) as error:
            raise UserError(f"{folder}: not a whole classifier. Train it again.") from error
        if card.encoder != encoder.key and card.params.network not in SIDES:
            raise UserError(f"{folder}: was trained on another encoder. `posewright run` mends it.")
        classifier = cls.untrained(card, finder)
        if "linear.weight" in weights:
            classifier.parts["linear"] = nn.Linear(*weights["linear.weight"].shape[::-1])
        classifier.parts.load_state_dict(weights)
        return classifier

    def save(self, folder: Path) -> None:
        content = save_weights(self.parts, folder / CLASSIFIER_WEIGHTS)
        self.card.hash = hashlib.sha256(content + repr(self.card.actions).encode()).hexdigest()[:16]
        self.finder.save(folder)
        text = self.card.model_dump_json(indent=1) + "\n"
        (folder / CLASSIFIER_CARD).write_text(text, encoding="utf-8")

    def predict(self, images: Iterable[ImageLike]) -> list[Tag]:
        """The action of each image's main subject. An image is a path, or RGB bytes."""
        scores = []
        for pixels in map(as_pixels, images):
            whole = [0.0, 0.0, *pixels.shape[1::-1]]
            boxes = [] if "network" in self.parts else self.finder(pixels).boxes.tolist()
            scores += self.scores([(pixels, np.array([*boxes, whole][0]))]).tolist()
        return [Tag(self.card.actions[np.argmax(row)], min(1, max(row))) for row in scores]

    def scores(self, subjects: Sequence[tuple[Array, Array]], views: int = PLAIN_VIEWS) -> Array:
        """(subjects, actions): about each action's probability, from each one's image and box."""
        if "network" in self.parts:
            side = SIDES[self.card.params.network]
            return self.square_scores(np.stack([squared(image, side) for image, _ in subjects]))
        encoder, numbers = self.finder.encoder, range(min(views, self.views))
        lens, size = Lens(encoder.grid, self.card.tokens), encoder.params.image_size
        plans = [lens.views("0", box, numbers, self.card.skeleton) for _, box in subjects]
        pixels = (render_views(*one, plan, size) for one, plan in zip(subjects, plans, strict=True))
        seen = see(encoder, [*chain(*plans)], [*chain(*pixels)])
        boxes = np.repeat([box for _, box in subjects], len(numbers), axis=0)
        return self._linear(self._describe(seen, boxes).unflatten(0, (len(subjects), -1)))

    def cached_scores(self, bank: FeatureBank, subjects: list[Subject]) -> Array:
        """(subjects, actions), the same for samples of the project."""
        found = bytearray()
        if "network" in self.parts:
            for square in squares_of(bank, subjects, self.card.params.network):
                found += self.square_scores(square[None]).tobytes()
        else:
            for described in self.described(bank, subjects, self.views):
                found += self._linear(described).tobytes()
        return np.frombuffer(found, np.float64).reshape(-1, len(self.card.actions))

    @property
    def views(self) -> int:
        return PLAIN_VIEWS if self.card.params.mirror else 1

    def described(self, bank: FeatureBank, subjects: list[Subject], views: int) -> Iterator[Tensor]:
        """(subjects, views, features), batch by batch. The pose's features come last."""
        for start in progress(range(0, len(subjects), _AT_ONCE), "describing"):
            pairs = [(each, n) for each in subjects[start : start + _AT_ONCE] for n in range(views)]
            boxes = np.stack([each.box for each, _ in pairs])
            yield self._describe(bank.read(pairs), boxes).unflatten(0, (-1, views))

    @torch.no_grad()
    def square_scores(self, squares: Array) -> Array:
        hardware = self.finder.encoder.hardware
        with hardware.autocast():
            logits = self.parts["network"].eval()(as_input(squares).to(hardware.device)).double()
        chances = logits.sigmoid() if self.card.params.loss == "sigmoid" else logits.softmax(dim=1)
        return np.asarray(chances.cpu())

    @torch.no_grad()
    def _describe(self, seen: Seen, boxes: Array) -> Tensor:
        parts, skeleton = [self.parts["probe"](seen, boxes)], self.card.skeleton
        if isinstance(head := getattr(self.parts, "head", None), Head):
            heatmaps = frame_heatmaps(head, seen, skeleton, self.finder.encoder.hardware)
            poses = find_peaks(heatmaps[:, 0], 1).points[:, :, 0]
            parts.append(describe_poses(poses, seen.matrices, boxes, skeleton))
        return torch.cat(parts, dim=1)

    @torch.no_grad()
    def _linear(self, described: Tensor) -> Array:
        return np.asarray(self.parts["linear"](described.mean(dim=1)).double())


def squares_of(bank: FeatureBank, subjects: list[Subject], network: str) -> Iterator[Array]:
    for subject in progress(subjects, "reading images"):
        yield squared(read_image(bank.images / subject.image), SIDES[network])
