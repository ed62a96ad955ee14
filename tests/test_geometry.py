import numpy as np
import pytest
import torch
from helpers import JOINTS, SKELETON, generators
from hypothesis import given

from posewright.data.skeleton import Skeleton
from posewright.models.hardware import Hardware
from posewright.models.head import heatmap_loss
from posewright.models.heatmaps import best_poses, find_peaks, frame_heatmaps
from posewright.models.views import (
    is_mirrored,
    plan_views,
    render_views,
    to_frame,
    to_image,
    to_view,
)
from posewright.params import ComputeParams


def bells(points, side=64, sigma=0.04):
    """Heatmaps with a bell at each (..., 2) point of the square from -1 to 1."""
    centres = (2 * np.arange(side) + 1) / side - 1
    profile = np.exp(-0.5 * ((points[..., None] - centres) / sigma) ** 2)
    maps = profile[..., 1, :, None] * profile[..., 0, None, :]
    return torch.from_numpy(maps / maps.sum(axis=(-2, -1), keepdims=True)).float()


def matrices(sample, count, skeleton=SKELETON):
    return np.stack([view.matrix for view in plan_views(sample, count, skeleton)])


def test_flipping_swaps_left_and_right_joints():
    pose = np.zeros((1, 14, 2))
    pose[0, JOINTS.index("left_wrist")] = (0.5, 0.25)
    mirrored = to_view(pose, matrices("ab", 2)[1:], SKELETON)[0]
    assert mirrored[JOINTS.index("right_wrist")].tolist() == [-0.5, 0.25]
    assert mirrored[JOINTS.index("left_wrist")].tolist() == [0, 0]


def test_nothing_is_mirrored_without_pairs():
    assert not is_mirrored(matrices("ab", 20, Skeleton(joints=("a", "b")))).any()


def test_a_joint_pushed_out_of_the_view_is_missing():
    pose = np.zeros((1, 14, 2))
    pose[0, 0] = (0.9, 0)
    seen = to_view(pose, np.array([[[1, 0, 0.2], [0, 1, 0]]]), SKELETON)[0]
    assert np.isnan(seen[0]).all()
    assert seen[1].tolist() == [0.2, 0]


def test_more_views_leave_the_first_ones_as_they_were():
    assert (matrices("ab", 12)[:5] == matrices("ab", 5)).all()


@given(generators)
def test_a_joint_lands_on_its_pixel_in_every_view(rng):
    height, width = rng.integers(80, 600, 2)
    spot, box = rng.uniform(0.35, 0.65, 2) * (width, height), np.array([0.0, 0, width, height])
    y, x = np.mgrid[:height, :width]
    glow = np.exp(-((x - spot[0]) ** 2 + (y - spot[1]) ** 2) / (0.0005 * max(box) ** 2))
    image = np.zeros((height, width, 3), np.uint8)
    image[..., 1] = 255 * glow
    views = [v for v in plan_views(f"{rng.integers(1 << 60):x}", 8, SKELETON) if v.patch is None]
    framed = to_frame(np.tile(spot, (1, 14, 1)), box)
    for view, pixels in zip(views, render_views(image, box, views, 112), strict=True):
        green = (pixels[..., 1].astype(float) - pixels[..., 0] - 25).clip(min=0)
        seen = np.array([np.average(axis, weights=green) for axis in np.mgrid[:112, :112][::-1]])
        expected = (to_view(framed, view.matrix[None], SKELETON)[0, 0] + 1) * 56 - 0.5
        assert seen == pytest.approx(expected, abs=0.3)


@given(generators)
def test_heatmaps_of_many_views_agree_on_the_pose_in_the_image(rng):
    framed, box = rng.uniform(-0.45, 0.45, (1, 14, 2)), np.array([[10.0, 20, 110, 220]])
    views = matrices(f"{rng.integers(1 << 60):x}", 4)
    perfect = bells(to_view(framed, views, SKELETON))[:, None].clamp(min=1e-20).log()
    hardware = Hardware("cpu", "fp32")
    merged = frame_heatmaps(torch.nn.Identity(), perfect, views[None], SKELETON, hardware)
    poses, confidence = best_poses(merged, box)
    assert poses == pytest.approx(to_image(framed, box), abs=0.3)
    assert confidence.min() > 0.9


def test_peaks_come_with_their_share_of_the_heatmap():
    points = np.array([[0.3, -0.5], [-0.6, 0.1]])
    peaks = find_peaks((bells(points) * torch.tensor([0.3, 0.7])[:, None, None]).sum(dim=0), 3)
    assert peaks.points[:2] == pytest.approx(points[::-1], abs=0.002)
    assert peaks.probability == pytest.approx([0.7, 0.3, 0], abs=0.02)


def test_a_missing_joint_is_not_trained_on():
    logits = torch.zeros(1, 2, 2, 16, 16, requires_grad=True)
    heatmaps = logits.flatten(3).log_softmax(-1).view(logits.shape)
    loss = heatmap_loss(heatmaps, torch.tensor([[[0.5625, -0.4375], [np.nan, np.nan]]]))
    loss.backward()
    assert loss.item() == pytest.approx(np.log(256))
    assert not logits.grad[0, :, 1].any()
    assert np.unravel_index(logits.grad[0, 0, 0].argmin().item(), (16, 16)) == (4, 12)


@pytest.mark.parametrize(
    ("flags", "precision"), [({"avx2": True}, "fp32"), ({"avx512_bf16": True}, "bf16")]
)
def test_bf16_is_chosen_only_where_the_processor_has_it(monkeypatch, flags, precision):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: flags)
    assert Hardware.choose(ComputeParams(device="cpu")) == Hardware("cpu", precision)
