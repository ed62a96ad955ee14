"""Training the student on its teacher's poses, with a new view of an image each time."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from posewright.data.boxes import around, centres, sides
from posewright.data.images import ImageStore, read_image
from posewright.data.poses import Array, Poses
from posewright.models.bank import Subject
from posewright.models.head import heatmap_loss
from posewright.models.hints import Teacher
from posewright.models.lens import token_centres
from posewright.models.replicas import own_share
from posewright.models.student import StudentCard
from posewright.models.student_network import StudentNetwork
from posewright.models.training import Resumable
from posewright.models.views import (
    MILD_VIEWS,
    is_mirrored,
    plan_views,
    render_views,
    to_frame,
    to_image,
    to_view,
)
from posewright.progress import progress

_WIDE = 0.5  # of the views of an image's only subject are framed between its box and the image
_VIEWS = 3 * MILD_VIEWS
_DECAY = 0.05
_HINTS = 3  # their weight in the loss


class Lessons(NamedTuple):
    subjects: list[Subject]
    poses: Poses
    main: Array
    """(samples,) whether each is the one that is meant when its whole image is shown."""
    order: Array
    """(steps, batch) rows."""


class _Distilling(Resumable):
    def __init__(
        self, network: StudentNetwork, card: StudentCard, teacher: Teacher, checkpoint: Path | None
    ) -> None:
        super().__init__(card.params.steps, teacher.bank.encoder.hardware, checkpoint)
        self.network, self.params, self.teacher = network, card.params, teacher
        depths, width = teacher.mean.shape
        self.guessers = nn.ModuleList(
            nn.Linear(network.head.project.out_features, width) for _ in range(depths)
        )

    def loss(self, batch: tuple[Tensor, ...]) -> Tensor:
        pixels, poses, *shown = batch
        features, tokens = self.network.features(pixels)
        heatmaps, insides = self.network.head.traced(features, tokens)
        guesses = [guess(insides[:, :, depth]) for depth, guess in enumerate(self.guessers)]
        hinted = self.teacher.loss(torch.stack(guesses, dim=2), *shown)
        return heatmap_loss(heatmaps, tokens, self.network.head.grid, poses) + _HINTS * hinted

    def configure_optimizers(self) -> Any:
        rates = self.params.learning_rate, self.params.backbone_rate
        return self.optimise(self.network.head, self.network.backbone, *rates, _DECAY)


def distil(
    card: StudentCard, lessons: Lessons, teacher: Teacher, root: Path, checkpoint: Path | None
) -> tuple[StudentNetwork, list[float]]:
    """The trained network, and each step's loss."""
    torch.manual_seed(card.seed)
    network = StudentNetwork.pretrained(card.params, len(card.skeleton.joints), root).for_training()
    module = _Distilling(network, card, teacher, checkpoint)
    batches = _Batches(card, lessons, teacher.bank.images, network.head.grid)
    loading: dict[str, Any] = {}
    if module.hardware.device == "cuda" and sys.platform == "linux":
        # One core cannot feed a GPU. Forked, or each worker would run the user's program again.
        loading = {"num_workers": torch.get_num_threads(), "multiprocessing_context": "fork"}

    def batches_from(first: int) -> Iterator[Any]:
        steps = range(first, card.params.steps)
        yield from progress(DataLoader(batches, None, sampler=steps, **loading), "distilling")

    return network, module.run(batches_from, card.seed)


class _Batches(Dataset[tuple[Array, ...]]):
    """This process's share of each step's views, with their poses and where their hints lie."""

    def __init__(self, card: StudentCard, lessons: Lessons, images: ImageStore, grid: int) -> None:
        self.card, self.lessons, self.images = card, lessons, images
        self.centres = token_centres(np.arange(grid**2), grid)
        self.share = own_share(np.arange(card.params.batch_size)).tolist()

    def __getitem__(self, step: int) -> tuple[Array, ...]:
        seed, rows = self.card.seed, self.lessons.order[step]
        shown = [self._view(rows[n], np.random.default_rng([seed, step, n])) for n in self.share]
        return tuple(np.concatenate(part) for part in zip(*shown, strict=True))

    def _view(self, row: int, rng: np.random.Generator) -> tuple[Array, ...]:
        card, lessons = self.card, self.lessons
        _, name, own = lessons.subjects[row]
        image = read_image(self.images / name)
        wide = card.zooms and lessons.main[row] and rng.random() < _WIDE
        box = _widened(own, image, min(1, 1.5 * rng.random())) if wide else own
        number = int(rng.integers(2, _VIEWS))
        view = plan_views(f"{rng.integers(2**63):x}", number + 1, card.skeleton)[number]
        pose = to_view(to_frame(lessons.poses[[row]], box), view.matrix[None], card.skeleton)
        places = (self.centres - view.matrix[:, 2]) @ np.linalg.inv(view.matrix[:, :2]).T
        return (
            render_views(image, box, [view], card.params.image_size),
            pose.astype(np.float32),
            np.array([row]),
            is_mirrored(view.matrix[None]),
            to_frame(to_image(places[None], box), own).astype(np.float32),
        )


def _widened(box: Array, image: Array, share: float) -> Array:
    """A square that is this `share` of the way from `box` to the whole image."""
    size = np.array(image.shape[1::-1])
    side = sides(box) ** (1 - share) * size.max() ** share
    away = (side - sides(box)) / max(size.max() - sides(box), 1)
    return around(centres(box) + np.clip(away, 0, 1) * (size / 2 - centres(box)), side)
