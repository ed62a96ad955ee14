"""Training the student on its teacher's poses, with a new view of an image each time."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from posewright.data.boxes import around, centres, sides
from posewright.data.images import read_image
from posewright.data.poses import Array, Poses
from posewright.models.hardware import Hardware
from posewright.models.head import heatmap_loss
from posewright.models.replicas import own_share
from posewright.models.student import StudentCard
from posewright.models.student_network import StudentNetwork
from posewright.models.training import Resumable
from posewright.models.views import MILD_VIEWS, plan_views, render_views, to_frame, to_view
from posewright.progress import progress

_WIDE = 0.5  # of the views of an image's only subject are framed between its box and the image
_VIEWS = 3 * MILD_VIEWS
_DECAY = 0.05


class Lessons(NamedTuple):
    images: list[Path]
    boxes: Array
    poses: Poses
    main: Array
    """(samples,) whether each is the one that is meant when its whole image is shown."""


class _Distilling(Resumable):
    def __init__(self, network: StudentNetwork, card: StudentCard, **resumable: Any) -> None:
        super().__init__(**resumable)
        self.network, self.params = network, card.params

    def loss(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        return heatmap_loss(*self.network.heatmaps(batch[0]), self.network.head.grid, batch[1])

    def configure_optimizers(self) -> Any:
        rates = self.params.learning_rate, self.params.backbone_rate
        return self.optimise(self.network.head, self.network.backbone, *rates, _DECAY)


def distil(
    card: StudentCard, lessons: Lessons, hardware: Hardware, root: Path, checkpoint: Path | None
) -> tuple[StudentNetwork, list[float]]:
    """The trained network, and each step's loss."""
    torch.manual_seed(card.seed)
    network = StudentNetwork.pretrained(card.params, len(card.skeleton.joints), root).for_training()
    module = _Distilling(
        network, card, steps=card.params.steps, hardware=hardware, checkpoint=checkpoint
    )
    batches, loading = _Batches(card, lessons), dict[str, Any]()
    if hardware.device == "cuda" and sys.platform == "linux":
        # One core cannot feed a GPU. Forked, or each worker would run the user's program again.
        loading = {"num_workers": torch.get_num_threads(), "multiprocessing_context": "fork"}

    def batches_from(first: int) -> Iterator[Any]:
        steps = range(first, card.params.steps)
        yield from progress(DataLoader(batches, None, sampler=steps, **loading), "distilling")

    return network, module.run(batches_from, card.seed)


class _Batches(Dataset[tuple[Array, ...]]):
    """This process's share of each step's views and poses."""

    def __init__(self, card: StudentCard, lessons: Lessons) -> None:
        self.card, self.lessons = card, lessons
        rng, count = np.random.default_rng(card.seed), len(lessons.images)
        passes = -(-card.params.steps * card.params.batch_size // count)
        self.order = np.concatenate([rng.permutation(count) for _ in range(passes)])
        self.share = own_share(np.arange(card.params.batch_size))

    def __getitem__(self, step: int) -> tuple[Array, ...]:
        card = self.card
        shown = [
            _view(card, self.lessons, self.order[place], np.random.default_rng([card.seed, place]))
            for place in (self.share + step * card.params.batch_size).tolist()
        ]
        return tuple(np.concatenate(part) for part in zip(*shown, strict=True))


def _view(
    card: StudentCard, lessons: Lessons, row: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    image, box = read_image(lessons.images[row]), lessons.boxes[row]
    if card.zooms and lessons.main[row] and rng.random() < _WIDE:
        size, share = np.array(image.shape[1::-1]), min(1, 1.5 * rng.random())
        side = sides(box) ** (1 - share) * size.max() ** share
        away = (side - sides(box)) / max(size.max() - sides(box), 1)
        box = around(centres(box) + np.clip(away, 0, 1) * (size / 2 - centres(box)), side)
    number = int(rng.integers(2, _VIEWS))
    view = plan_views(f"{rng.integers(2**63):x}", number + 1, card.skeleton)[number]
    pose = to_view(to_frame(lessons.poses[[row]], box), view.matrix[None], card.skeleton)
    return render_views(image, box, [view], card.params.image_size), pose.astype(np.float32)
