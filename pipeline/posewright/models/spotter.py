"""A finder for subjects that no detector knows, learned from the project's labelled images.

Each of the encoder's tokens says whether it lies near a subject's centre, where that centre is,
and how large the subject is. A large image is searched in windows a few subjects wide.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from posewright.data.boxes import around, centres, sides
from posewright.data.images import read_image
from posewright.data.poses import Array
from posewright.data.skeleton import Skeleton
from posewright.models.encoder import Encoder
from posewright.models.lens import token_centres
from posewright.models.views import MILD_VIEWS, PLAIN, plan_views, render_views, to_frame, to_image
from posewright.progress import progress

_SUBJECTS_ACROSS = 4
_MIN_WINDOW = 1 / 6  # of the image's longer side
_STRIDE = 0.75
_WIDTH, _VIEWS, _BATCH, _STEPS, _LEARNING_RATE = 64, 384, 16, 500, 4e-3
_VIEWS_PER_VISIT = 4


class Scene(NamedTuple):
    image: Path
    size: Array
    boxes: Array
    """Of all subjects in it; none for a background."""


class Spotter(nn.Module):
    def __init__(self, encoder: Encoder, window: float) -> None:
        """`window` is the side of the squares that are searched, over the image's longer side."""
        super().__init__()
        self.encoder, self.window = encoder, window
        self.channels = encoder.channels // len(set(encoder.params.blocks))
        self.layers = nn.Sequential(
            *(nn.Conv2d(self.channels, _WIDTH, 1), nn.GELU()),
            *(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1), nn.GELU()),
            *(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=2, dilation=2), nn.GELU()),
            *(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=2, dilation=2), nn.GELU()),
            nn.Conv2d(_WIDTH, 4, 1),
        ).to(encoder.hardware.device)
        self.tokens = token_centres(np.arange(encoder.grid**2), encoder.grid)

    def encode(self, views: Array) -> Tensor:
        """The last block's tokens, channels first."""
        grid = self.encoder.grid
        features = self.encoder(views, np.tile(np.arange(grid**2), (len(views), 1)))
        return features[..., -self.channels :].mT.reshape(len(views), -1, grid, grid)

    def forward(self, features: Tensor) -> Tensor:
        """(n, tokens, 4): a logit, the way to the centre in radii, and the radius's logarithm."""
        return torch.as_tensor(self.layers(features.float())).flatten(2).mT

    @torch.no_grad()
    def spot(self, image: Array) -> tuple[Array, Array]:
        """A square and its probability, from each token of each window."""
        size = np.array(image.shape[1::-1])
        side = self.window * size.max()
        counts = np.ceil((size - side).clip(min=0) / (_STRIDE * side) - 1e-6).astype(int) + 1
        along = [
            np.linspace(side / 2, length - side / 2, count) if count > 1 else [length / 2]
            for length, count in zip(size, counts, strict=True)
        ]
        boxes, scores = [], []
        for window in around(np.array(list(product(*along))), np.array(side)):
            view = render_views(image, window, [PLAIN], self.encoder.params.image_size)
            output = self(self.encode(view))[0].cpu().double()
            radii = output[:, 3:].clamp(max=1).exp().numpy()
            middles = to_image(self.tokens + output[:, 1:3].numpy() * radii, window) + 0.5
            boxes.append(around(middles, radii * side))
            scores.append(output[:, 0].sigmoid().numpy())
        return np.concatenate(boxes), np.concatenate(scores)


def train_spotter(
    encoder: Encoder, scenes: Sequence[Scene], skeleton: Skeleton, seed: int
) -> Spotter:
    shares = np.concatenate([sides(scene.boxes) / scene.size.max() for scene in scenes])
    torch.manual_seed(seed)
    spotter = Spotter(encoder, float(np.clip(_SUBJECTS_ACROSS * np.median(shares), _MIN_WINDOW, 1)))
    rng = np.random.default_rng(seed)
    device, grid = encoder.hardware.device, encoder.grid
    features = torch.empty(
        _VIEWS, spotter.channels, grid, grid, dtype=encoder.hardware.dtype, device=device
    )
    targets = torch.empty(_VIEWS, grid**2, 4, device=device)
    order = np.resize(rng.permutation(len(scenes)), _VIEWS // _VIEWS_PER_VISIT)
    for visit, number in enumerate(progress(order, "encoding windows")):
        image = read_image(scenes[number].image)
        examples = [
            _example(spotter, image, scenes[number], skeleton, rng) for _ in range(_VIEWS_PER_VISIT)
        ]
        rows = slice(visit * _VIEWS_PER_VISIT, (visit + 1) * _VIEWS_PER_VISIT)
        views, wanted = map(np.stack, zip(*examples, strict=True))
        features[rows], targets[rows] = spotter.encode(views), torch.from_numpy(wanted)

    optimizer = torch.optim.AdamW(spotter.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, _STEPS, pct_start=0.1)
    for _ in progress(range(_STEPS), "training the finder"):
        batch = torch.from_numpy(rng.choice(_VIEWS, _BATCH, replace=False))
        output, target = spotter(F.dropout2d(features[batch], 0.1)), targets[batch]
        near = target[..., 0]
        loss = F.binary_cross_entropy_with_logits(output[..., 0], near, reduction="sum")
        loss += ((output - target)[..., 1:].abs().sum(dim=-1) * near).sum()
        optimizer.zero_grad()
        (loss / near.sum().clamp(min=1)).backward()
        optimizer.step()
        schedule.step()
    return spotter


def _example(
    spotter: Spotter, image: Array, scene: Scene, skeleton: Skeleton, rng: np.random.Generator
) -> tuple[Array, Array]:
    """An augmented window, most often with a subject in it, and what each token should say."""
    side = spotter.window * scene.size.max()
    middle = rng.uniform(0, scene.size)
    if len(scene.boxes) and rng.random() < 0.75:
        middle = rng.choice(centres(scene.boxes)) + rng.uniform(-0.4, 0.4, 2) * side
    room = (scene.size - side).clip(min=0) / 2 + 0.1 * side
    window = around(middle.clip(scene.size / 2 - room, scene.size / 2 + room), np.array(side))
    plan = plan_views(f"{rng.integers(2**63):x}", 2 * MILD_VIEWS, skeleton)
    view = replace(plan[rng.integers(2, len(plan))], patch=None)
    target = np.zeros((len(spotter.tokens), 4), np.float32)
    if len(scene.boxes):
        seen = (
            to_frame(centres(scene.boxes) - 0.5, window) @ view.matrix[:, :2].T + view.matrix[:, 2]
        )
        radii = sides(scene.boxes) / side * np.linalg.norm(view.matrix[:, 0])
        ways = seen - spotter.tokens[:, None]
        reach = np.linalg.norm(ways, axis=-1) / (radii / 2).clip(min=1.5 / spotter.encoder.grid)
        own, rows = reach.argmin(axis=1), np.arange(len(ways))
        target[:] = np.column_stack(
            [reach[rows, own] < 1, ways[rows, own] / radii[own, None], np.log(radii[own])]
        )
    return render_views(image, window, [view], spotter.encoder.params.image_size)[0], target
