"""A tree of parts joined by springs (section 3.1 of Ukita and Uematsu), and its exact search.

A joint's states are the local maxima of its unary score. A spring has several types, one for each
direction of its limb, and the best one counts (Yang and Ramanan, CVPR 2011).
"""

import numpy as np
import torch
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from torch import Tensor, nn

from posewright.data.poses import Array, Poses
from posewright.data.skeleton import Skeleton

STATES = 12
_TYPES = 8
_PRIOR = 4  # limbs that a type's earlier shape counts as
_SLACK = 0.02  # the least standard deviation, in frame coordinates
_FLOOR = 1e-12


class Springs(nn.Module):
    """Row j holds the spring from joint j's parent to joint j. Joint 0 is the root."""

    parents: Tensor
    order: Tensor
    """Each joint comes after its parent."""
    means: Tensor
    variances: Tensor
    shares: Tensor

    def __init__(self, joints: int, weight: float) -> None:
        super().__init__()
        self.weight = weight
        self.register_buffer("parents", torch.zeros(joints, dtype=torch.long))
        self.register_buffer("order", torch.arange(joints))
        self.register_buffer("means", torch.zeros(joints, _TYPES, 2))
        self.register_buffer("variances", torch.ones(joints, _TYPES, 2))
        self.register_buffer("shares", torch.full((joints, _TYPES), 1 / _TYPES))

    def grow(self, poses: Poses, skeleton: Skeleton) -> None:
        """Join the joints by limbs, and else by nearness, with springs that know only a length."""
        lengths = np.stack([_mean_lengths(poses - poses[:, [j]]) for j in range(poses.shape[1])])
        costs = lengths + 100
        for a, b in skeleton.limbs:
            costs[a, b] = costs[b, a] = lengths[a, b] + 1
        order, parents = breadth_first_order(minimum_spanning_tree(costs), 0, directed=False)
        parents[0] = 0
        own = lengths[parents, np.arange(len(parents))][:, None, None]
        angles = 2 * np.pi * np.arange(_TYPES) / _TYPES
        means = own * np.column_stack([np.cos(angles), np.sin(angles)])
        self._set(parents=parents, order=order, means=means, variances=(own / 2) ** 2 + _SLACK**2)

    def fit(self, poses: Poses, skeleton: Skeleton) -> None:
        """Re-optimise on poses in frame coordinates. The fewer they are, the less changes."""
        if skeleton.pairs:
            poses = np.concatenate([poses, poses[:, skeleton.flip_order] * (-1, 1)])
        parents, means, variances, shares = self._get("parents", "means", "variances", "shares")
        offsets = poses - poses[:, parents]
        sectors = np.round(np.arctan2(offsets[..., 1], offsets[..., 0]) * _TYPES / (2 * np.pi))
        members = (sectors[..., None] % _TYPES == np.arange(_TYPES)).astype(float)
        counts, offsets = members.sum(axis=0), np.nan_to_num(offsets)

        def blend(values: Array, before: Array) -> Array:
            total = np.einsum("njt,njd->jtd", members, values) + _PRIOR * before
            return np.asarray(total / (counts[..., None] + _PRIOR))

        mean, square = blend(offsets, means), blend(offsets**2, variances + means**2)
        counts += _PRIOR * _TYPES * shares
        shares = counts / counts.sum(axis=1, keepdims=True)
        self._set(means=mean, variances=(square - mean**2).clip(min=_SLACK**2), shares=shares)

    def pairwise(self, points: Array) -> Array:
        """(joints, states, 2) to (joints, its parent's states, its own) scores."""
        parents, means, variances, shares = self._get("parents", "means", "variances", "shares")
        offsets = points[:, None, None] - points[parents][:, None, :, None]
        stretch = (offsets - means[:, :, None, None]) ** 2 / variances[:, :, None, None]
        biases = np.log(shares.clip(min=_FLOOR)) - np.log(variances).sum(axis=-1) / 2
        scores = biases[..., None, None] - stretch.sum(axis=-1) / 2
        return np.asarray(self.weight * scores.max(axis=1))

    def search(
        self, points: Array, probability: Array, least: float = np.inf, limit: int = 1
    ) -> Array:
        """(candidates, joints) states, the best pose first.

        The others are diverse: each is the best pose that puts one joint on another of its
        maxima, of a probability of `least` or more.
        """
        unary = np.where(probability > 0, np.log(probability.clip(min=_FLOOR)), -1e6)
        joints, states = np.nonzero(probability >= max(least, _FLOOR))
        problems, rows = np.repeat(unary[None], 1 + len(joints), axis=0), 1 + np.arange(len(joints))
        problems[rows, joints] = -np.inf
        problems[rows, joints, states] = unary[joints, states]
        found, scores = best_states(problems, self.pairwise(points), *self._get("parents", "order"))
        firsts = np.unique(found, axis=0, return_index=True)[1]
        return np.asarray(found[sorted(firsts, key=lambda row: (row > 0, -scores[row]))[:limit]])

    def _get(self, *names: str) -> list[Array]:
        return [self.get_buffer(name).cpu().numpy() for name in names]

    def _set(self, **values: Array) -> None:
        for name, value in values.items():
            self.get_buffer(name).copy_(torch.from_numpy(value))


def best_states(unary: Array, pairwise: Array, parents: Array, order: Array) -> tuple[Array, Array]:
    """By dynamic programming: the (problems, joints) states that maximise equation 1, and that sum.

    `unary` is (problems, joints, states).
    """
    below, answers, rows = unary.copy(), {}, np.arange(len(unary))
    for joint in order[:0:-1]:
        scores = pairwise[joint] + below[:, joint, None]
        answers[joint] = scores.argmax(axis=-1)
        below[:, parents[joint]] += scores.max(axis=-1)
    states = np.empty(unary.shape[:2], int)
    states[:, order[0]] = below[:, order[0]].argmax(axis=-1)
    for joint in order[1:]:
        states[:, joint] = answers[joint][rows, states[:, parents[joint]]]
    return states, below[:, order[0]].max(axis=-1)


def _mean_lengths(offsets: Poses) -> Array:
    """(joints,) over the poses that have them; half a frame where none has."""
    lengths = np.linalg.norm(offsets, axis=-1)
    counts = np.isfinite(lengths).sum(axis=0)
    return np.where(counts, np.nansum(lengths, axis=0) / counts.clip(min=1), 1)
