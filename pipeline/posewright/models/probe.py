"""A linear classifier on the encoder's tokens, which keeps where on the body each one lies."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from posewright.data.poses import Array, Poses
from posewright.data.skeleton import Skeleton
from posewright.models.bank import Seen
from posewright.models.lens import halves, token_centres
from posewright.models.views import is_mirrored

_COMPONENTS, _CELLS = 384, 3
_DIRECTIONS = 8
_POSE_WEIGHT = 0.7
_PENALTY = 0.1


class Probe(nn.Module):
    def __init__(self, channels: int, grid: int) -> None:
        super().__init__()
        self.grid, self.width = grid, min(channels, _COMPONENTS) * _CELLS**2
        self.mean, self.body = (nn.Buffer(torch.zeros(channels)) for _ in range(2))
        self.whitening = nn.Buffer(torch.zeros(channels, min(channels, _COMPONENTS)))

    def adapt(self, samples: Iterable[tuple[Seen, Array]]) -> None:
        """Find the tokens' principal components, and what tells a body's from its background's."""
        moments = torch.zeros(2 * [len(self.mean) + 2], dtype=torch.float64)
        for seen, boxes in samples:
            reach = np.abs(self._places(seen, boxes)).max(axis=-1, keepdims=True)
            marks = np.dstack([1.0 * (reach < 0.5) - (reach > 1.05), np.ones_like(reach)])
            rows = torch.cat([seen.features.float().cpu(), torch.from_numpy(marks).float()], dim=-1)
            moments += rows.flatten(0, 1).T @ rows.flatten(0, 1)
        means = moments[-1] / moments[-1, -1]
        spread = (moments / moments[-1, -1] - means.outer(means))[:-2]
        values, vectors = torch.linalg.eigh(spread[:, :-2])
        whitening = (vectors / values.clamp(min=1e-4).sqrt())[:, -self.whitening.shape[1] :]
        self.mean.copy_(means[:-2])
        self.whitening.copy_(whitening)
        self.body.copy_(whitening @ F.normalize(spread[:, -2] @ whitening, dim=0))

    def forward(self, seen: Seen, boxes: Array) -> Tensor:
        """(views, width): the body's tokens, pooled on a grid that is stretched over each box."""
        cells, tokens = _cells(self._places(seen, boxes)), seen.features - self.mean
        shares = torch.from_numpy(cells / cells.sum(axis=1, keepdims=True).clip(min=1e-9))
        weights = shares.to(tokens) * torch.sigmoid(3 * tokens @ self.body)[..., None]
        return F.normalize((weights.mT @ tokens @ self.whitening).flatten(1)).cpu()

    def _places(self, seen: Seen, boxes: Array) -> Array:
        centres = token_centres(seen.tokens.cpu().numpy(), self.grid) - seen.matrices[:, None, :, 2]
        framed = centres @ np.linalg.inv(seen.matrices[..., :2]).transpose(0, 2, 1)
        return _as_shown(framed, seen.matrices, boxes)


def describe_poses(framed: Poses, matrices: Array, boxes: Array, skeleton: Skeleton) -> Tensor:
    """(views, features): where each joint lies in the box, and which way each limb points."""
    framed = np.where(is_mirrored(matrices)[:, None, None], framed[:, skeleton.flip_order], framed)
    places = _as_shown(framed, matrices, boxes)
    ends = places[:, np.array(skeleton.limbs, int).reshape(-1, 2)]
    angles = np.arctan2(*np.moveaxis(ends[:, :, 0] - ends[:, :, 1], -1, 0))[..., None]
    pointing = np.exp(4 * (np.cos(angles - 2 * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS) - 1))
    parts = np.hstack([part.reshape(len(places), -1) for part in (_cells(places), pointing)])
    return _POSE_WEIGHT * F.normalize(torch.from_numpy(parts).float())


def solve(described: Tensor, actions: Array, count: int) -> nn.Linear:
    """Ridge regression from (samples, views, features) to 1 for the action and 0 for the others.

    Each action weighs the same. Unlike a softmax, it scores low on all where it knows none.
    """
    rows, wanted = described.flatten(0, 1), torch.tensor(actions.repeat(described.shape[1]))
    weights = 1 / wanted.bincount()[wanted]
    weights = (weights / weights.mean())[:, None]
    targets = F.one_hot(wanted, count).float()
    centre, prior = ((weights * part).mean(dim=0) for part in (rows, targets))
    rows, targets = (rows - centre).mul_(weights.sqrt()), (targets - prior) * weights.sqrt()
    few = len(rows) < rows.shape[1]
    gram = rows @ rows.T if few else rows.T @ rows
    gram.diagonal().add_(_PENALTY * described.shape[1])
    solved = torch.cholesky_solve(targets if few else rows.T @ targets, torch.linalg.cholesky(gram))
    layer = nn.Linear(rows.shape[1], count).requires_grad_(False)
    layer.weight.copy_((rows.T @ solved if few else solved).T)
    layer.bias.copy_(prior - layer.weight @ centre)
    return layer


def _as_shown(points: Array, matrices: Array, boxes: Array) -> Array:
    """From frame coordinates to the box's, from -1 to 1, and mirrored where the view is."""
    mirror = np.where(is_mirrored(matrices)[:, None], [-1, 1], 1)
    scale = mirror / halves(boxes).clip(min=0.1)
    placed: Array = points * scale[:, None]
    return placed


def _cells(places: Array) -> Array:
    """(..., 2) to (..., cells): how near each cell's centre is."""
    offsets = places[..., None, :] - token_centres(np.arange(_CELLS**2), _CELLS)
    return np.asarray(np.exp(-0.5 * ((offsets * _CELLS) ** 2).sum(axis=-1)))
