"""What speaks for and against each joint of a proposed pose. All is (samples, joints, signs)."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from posewright.data.poses import Array, Poses
from posewright.models.heatmaps import Peaks
from posewright.selection.calibration import logit

HEATMAP_SIGNS = {"heatmap": 6, "views": 3}
"""The groups that `heatmap_evidence` gives, in order, and how many signs each has."""


def heatmap_evidence(heatmaps: Tensor, peaks: Peaks, radii: Array, twins: Array) -> Array:
    """From (samples, views, joints, side, side) heatmaps, and the peaks of their mean.

    `radii` is how far each sample's joints may be off and still be right, in frame coordinates.
    `twins` gives each joint's mirror image.
    """
    points, mean = peaks.points[:, :, 0], heatmaps.mean(dim=1, keepdim=True)
    by_view = _mass(heatmaps, points, radii)
    twin = _mass(mean[:, :, twins], points, radii)[:, 0] * (twins != np.arange(len(twins)))
    signs = [
        logit(by_view.mean(axis=1)),
        logit(_mass(mean, points, radii / 2)[:, 0]),
        logit(_mass(mean, points, radii * 2)[:, 0]),
        logit(peaks.probability[:, :, 1:].sum(axis=-1)),
        logit(twin),
        np.broadcast_to(np.log(radii)[:, None], twin.shape),
        logit(by_view.min(axis=1)),
        logit(by_view).mean(axis=1),
        by_view.std(axis=1),
    ]
    return np.stack(signs, axis=-1)


def _mass(heatmaps: Tensor, points: Array, radii: Array) -> Array:
    """(samples, maps, joints): the share of each heatmap in a soft-edged square round its point."""
    side = heatmaps.shape[-1]
    offsets = np.abs((2 * np.arange(side) + 1) / side - 1 - points[..., None])
    inside = ((0.9 * radii[:, None, None, None] - offsets) * side + 0.5).clip(0, 1)
    across, down = torch.from_numpy(inside).to(heatmaps)[:, None].unbind(dim=-2)
    shares = ((heatmaps * across[..., None, :]).sum(dim=-1) * down).sum(dim=-1)
    return shares.cpu().numpy().astype(np.float64)


def agreement(poses: Poses, others: Poses, confidence: Array, radii: Array) -> Array:
    """Whether another model puts each joint in the same place, and how sure of its own it is."""
    distance = np.linalg.norm(poses - others, axis=-1) / radii[:, None]
    close = np.exp(-(distance**2) / 2)
    return np.stack([np.log(distance.clip(0.1, 10)), close, close * logit(confidence)], axis=-1)


def surroundings(confidence: Array, limbs: Array) -> Array:
    """How sure the model is of the joints next to each one, and of the whole pose."""
    linked = np.eye(confidence.shape[1])
    linked[limbs[:, 0], limbs[:, 1]] = linked[limbs[:, 1], limbs[:, 0]] = 1
    sure = logit(confidence)
    whole = np.broadcast_to(sure.mean(axis=1, keepdims=True), sure.shape)
    return np.stack([sure @ linked / linked.sum(axis=0), whole], axis=-1)


def cluster_evidence(partition: pd.DataFrame, joints: int) -> Array:
    """From the clusters of one action's poses: their Bayes factor, size, and outlier test."""
    excess = (partition["log_bayes_factor"] - partition["log_bound"]).fillna(0)
    share = partition["cluster"].map(partition["cluster"].value_counts(normalize=True))
    signs = np.column_stack([np.arcsinh(excess), np.log(share), partition["outlier"]])
    return np.repeat(signs[:, None].astype(np.float64), joints, axis=1)
