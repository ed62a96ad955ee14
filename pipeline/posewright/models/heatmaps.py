"""From a head's output to joint positions: averaging over views, and finding the peaks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from posewright.data.poses import Array, Poses
from posewright.data.skeleton import Skeleton
from posewright.models.bank import FeatureBank, Seen, Subject
from posewright.models.hardware import Hardware
from posewright.models.head import Head, on_grid
from posewright.models.tree import STATES, Springs
from posewright.models.views import PLAIN_VIEWS, is_mirrored, to_image
from posewright.progress import progress

PEAK_RADIUS = 0.1
"""How far a peak reaches, in frame coordinates: a twentieth of the frame's side."""
ALL_STAGES, LAST_STAGE = slice(None), slice(-1, None)


class Peaks(NamedTuple):
    """Local maxima, the most probable first."""

    points: Array
    """(..., peaks, 2) in frame coordinates."""
    probability: Array
    """(..., peaks): the share of the heatmap within `PEAK_RADIUS`; 0 where there is no peak."""


@torch.no_grad()
def frame_heatmaps(
    head: Head, seen: Seen, skeleton: Skeleton, hardware: Hardware, stages: slice = LAST_STAGE
) -> Tensor:
    """(views, stages, joints, side, side) probabilities over the frame of each view's sample."""
    with hardware.autocast():
        cells = head.eval()(seen.features, seen.tokens)[:, stages]
    # The floor keeps subnormal numbers out, which a CPU multiplies very slowly.
    maps = on_grid(cells.clamp(min=-30).exp(), seen.tokens, head.grid)
    mirrored = torch.from_numpy(is_mirrored(seen.matrices)).to(maps.device)
    maps[mirrored] = maps[mirrored][:, :, skeleton.flip_order]
    theta = torch.from_numpy(seen.matrices).to(maps)
    grid = F.affine_grid(theta, [len(theta), 1, *maps.shape[-2:]], align_corners=False)
    warped = F.grid_sample(maps.flatten(1, 2), grid, align_corners=False).view(maps.shape)
    return warped.div_(warped.sum(dim=(-2, -1), keepdim=True).clamp(min=1e-20))


def find_peaks(heatmaps: Tensor, count: int) -> Peaks:
    """Up to `count` local maxima of each (..., side, side) heatmap, refined below one cell."""
    return Peaks(*(part.cpu().numpy().astype(np.float64) for part in peak_tensors(heatmaps, count)))


def peak_tensors(heatmaps: Tensor, count: int) -> tuple[Tensor, Tensor]:
    side = heatmaps.shape[-1]
    maps = heatmaps.reshape(-1, side, side)
    reach = max(1, round(PEAK_RADIUS * side / 2))
    # A slight tilt, or two cells of equal height would both be peaks.
    tilted = maps * torch.linspace(1, 1.002, side**2, device=maps.device).view(side, side)
    # Two passes in one direction each cost far less than one over the square.
    highest = F.max_pool1d(tilted, 2 * reach + 1, 1, reach).mT.contiguous()
    highest = F.max_pool1d(highest, 2 * reach + 1, 1, reach).mT
    height, cell = (maps * (tilted == highest)).flatten(1).topk(count)
    offsets = torch.arange(-reach, reach + 1, device=maps.device)
    rows, columns = (cell // side)[..., None] + offsets, (cell % side)[..., None] + offsets
    which = torch.arange(maps.shape[0], device=maps.device)[:, None, None, None]
    padded = F.pad(maps, [reach] * 4)
    window = padded[which, rows[..., :, None] + reach, columns[..., None, :] + reach]
    weights = window**2  # squaring keeps a neighbouring mode from dragging the peak aside
    centre = torch.stack(
        [(weights.sum(dim=-2) * columns).sum(dim=-1), (weights.sum(dim=-1) * rows).sum(dim=-1)], -1
    ) / weights.sum(dim=(-2, -1))[..., None].clamp(min=1e-30)
    mass, order = (window.sum(dim=(-2, -1)).clamp(max=1) * (height > 0)).sort(descending=True)
    points = (2 * centre.gather(1, order[..., None].expand_as(centre)) + 1) / side - 1
    shape = (*heatmaps.shape[:-2], count)
    return points.reshape(*shape, 2), mass.reshape(shape)


def ranked_peaks(heatmaps: Tensor, count: int, springs: Springs | None) -> Peaks:
    """As `find_peaks`, on (..., joints, side, side). A tree has its states, its best pose first."""
    if springs is None:
        return find_peaks(heatmaps, count)
    points, probability = find_peaks(heatmaps, STATES)
    joints = np.arange(heatmaps.shape[-3])
    for sample in np.ndindex(heatmaps.shape[:-3]):
        best = springs.search(points[sample], probability[sample])[0]
        for part in (points[sample], probability[sample]):
            part[joints, 0], part[joints, best] = part[joints, best], part[joints, 0]
    return Peaks(points, probability)


def best_poses(
    heatmaps: Tensor, boxes: Array, springs: Springs | None = None
) -> tuple[Poses, Array]:
    """From (samples, views, stages, ...) heatmaps: poses in image pixels, and their confidence."""
    peaks = ranked_peaks(heatmaps[:, :, -1].mean(dim=1), 3, springs)
    return to_image(peaks.points[:, :, 0], boxes), peaks.probability[:, :, 0]


def cached_heatmaps(
    head: Head, bank: FeatureBank, subjects: list[Subject], views: int, stages: slice = LAST_STAGE
) -> Iterator[tuple[Tensor, Array]]:
    """(samples, views, stages, joints, side, side) heatmaps and their boxes, batch by batch."""
    size = max(1, 4 * bank.encoder.hardware.batch // views)
    for start in progress(range(0, len(subjects), size), "heatmaps"):
        batch = subjects[start : start + size]
        with torch.no_grad():
            seen = bank.read([(subject, view) for subject in batch for view in range(views)])
        heatmaps = frame_heatmaps(head, seen, bank.skeleton, bank.encoder.hardware, stages)
        yield heatmaps.unflatten(0, (-1, views)), np.stack([subject.box for subject in batch])


def cached_poses(head: Head, bank: FeatureBank, subjects: list[Subject]) -> tuple[Poses, Array]:
    """The poses and confidences that `Model.predict` would give, from cached features."""
    found = bytearray()
    for batch in cached_heatmaps(head, bank, subjects, PLAIN_VIEWS):
        found += np.dstack(best_poses(*batch, head.springs)).tobytes()
    table = np.frombuffer(found, np.float64).reshape(-1, len(bank.skeleton.joints), 3)
    return table[..., :2], table[..., 2]
