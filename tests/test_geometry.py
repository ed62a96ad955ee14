import numpy as np
import pytest
import torch
from helpers import JOINTS, SKELETON, generators
from hypothesis import given

from posewright.data.skeleton import Skeleton
from posewright.models.bank import Seen
from posewright.models.hardware import Hardware
from posewright.models.head import Head, heatmap_loss, on_grid
from posewright.models.heatmaps import best_poses, find_peaks, frame_heatmaps
from posewright.models.lens import Lens, token_centres
from posewright.models.views import (
    is_mirrored,
    plan_views,
    render_views,
    to_frame,
    to_image,
    to_view,
)
from posewright.params import ComputeParams, HeadParams


def bells(points, side=64, sigma=0.04):
    """Heatmaps with a bell at each (..., 2) point of the square from -1 to 1."""
    centres = (2 * np.arange(side) + 1) / side - 1
    profile = np.exp(-0.5 * ((points[..., None] - centres) / sigma) ** 2)
    maps = profile[..., 1, :, None] * profile[..., 0, None, :]
    return torch.from_numpy(maps / maps.sum(axis=(-2, -1), keepdims=True)).float()


class Echo(torch.nn.Module):
    grid = 20

    def forward(self, features, tokens):
        return features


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
    framed, box = rng.uniform(-0.4, 0.4, (1, 14, 2)), np.array([[10.0, 20, 110, 220]])
    views = Lens(20, 240).views(f"{rng.integers(1 << 60):x}", box[0], range(4), SKELETON)
    tokens = torch.tensor(np.array([view.tokens for view in views]))
    turns = np.stack([view.matrix for view in views])
    cells = bells(to_view(framed, turns, SKELETON), 80, 0.03).view(4, 14, 20, 4, 20, 4)
    cells = cells.transpose(3, 4).reshape(4, 1, 14, 400, 16)
    perfect = cells.take_along_dim(tokens[:, None, None, :, None], dim=3).log()
    seen, hardware = Seen(perfect, tokens, turns), Hardware("cpu", "fp32")
    poses, confidence = best_poses(frame_heatmaps(Echo(), seen, SKELETON, hardware)[None], box)
    assert poses == pytest.approx(to_image(framed, box), abs=0.3)
    assert confidence.min() > 0.9


def test_peaks_come_with_their_share_of_the_heatmap():
    points = np.array([[0.3, -0.5], [-0.6, 0.1]])
    peaks = find_peaks((bells(points) * torch.tensor([0.3, 0.7])[:, None, None]).sum(dim=0), 3)
    assert peaks.points[:2] == pytest.approx(points[::-1], abs=0.002)
    assert peaks.probability == pytest.approx([0.7, 0.3, 0], abs=0.02)


def test_a_joint_that_is_missing_or_off_the_tokens_is_not_trained_on():
    logits, tokens = torch.zeros(1, 2, 3, 8, 16, requires_grad=True), torch.arange(8)[None]
    heatmaps = logits.flatten(3).log_softmax(-1).view(logits.shape)
    poses = torch.tensor([[[0.5625, -0.4375], [np.nan, np.nan], [0.0, 0.8]]])
    loss = heatmap_loss(heatmaps, tokens, 4, poses)
    loss.backward()
    assert loss.item() == pytest.approx(np.log(128))
    assert not logits.grad[0, :, 1:].any()
    pulled = on_grid(logits.grad, tokens, 4)[0, 0, 0].argmin().item()
    assert np.unravel_index(pulled, (16, 16)) == (4, 12)


@given(generators)
def test_the_tokens_of_a_plain_view_cover_the_box_whatever_its_shape(rng):
    size = rng.uniform(20, 500, 2)
    box, corners = np.array([0, 0, *size]), np.array([[[0, 0], [1, 0], [0, 1], [1, 1]]]) * size
    (view,) = Lens(20, 160).views("ab", box, range(1), SKELETON)
    seen = to_frame(corners - 0.5, box)[0] @ view.matrix[:, :2].T
    gaps = np.abs(seen[:, None] - token_centres(view.tokens, 20)).max(axis=-1).min(axis=-1)
    assert len(set(view.tokens)) == 160
    assert gaps.max() < 2 / 20  # a corner is at most half a token outside


def test_slim_subjects_take_fewer_tokens_than_square_ones():
    slim, square = (Lens.choose("auto", np.array([[0, 0, w, 100.0]]), 20) for w in (40, 100))
    assert (slim.tokens, square.tokens) == (144, 336)
    assert Lens.choose(999, np.zeros((1, 4)), 20).tokens == 400


def test_the_head_does_not_mind_the_order_of_tokens_or_the_rest_of_its_batch():
    torch.manual_seed(0)
    head, features = Head(HeadParams(), 8, 6, 3), torch.randn(2, 20, 8)
    tokens, order = torch.stack([torch.randperm(36)[:20] for _ in range(2)]), torch.randperm(20)
    alone = head(features[1:, order], tokens[1:, order])
    assert torch.allclose(alone, head(features, tokens)[1:, :, :, order], atol=1e-4)


@pytest.mark.parametrize(
    ("flags", "asked", "chosen"),
    [
        ([], "auto", ("fp32", False)),
        (["avx2"], "auto", ("fp32", True)),
        (["avx2"], "fp32", ("fp32", False)),
        (["avx512_bf16"], "auto", ("bf16", False)),
        (["avx2", "avx512_bf16", "avx512_vnni"], "auto", ("bf16", True)),
    ],
)
def test_the_arithmetic_is_what_the_processor_is_fast_in(monkeypatch, flags, asked, chosen):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(flags, True))
    assert Hardware.choose(ComputeParams(device="cpu", precision=asked)) == Hardware("cpu", *chosen)
