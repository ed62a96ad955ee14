import json

import numpy as np
import pytest
from helpers import JOINTS, SKELETON, generators, table_of, write_coco
from hypothesis import given
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from posewright.data.formats import human
from posewright.data.skeleton import Skeleton
from posewright.evaluation.metrics import (
    pck,
    pckh_hits,
    percent,
    precision,
    strict_pcp,
    whole_pose_hits,
)


@pytest.fixture
def truth():
    """One pose whose left shoulder and right hip are 50 pixels apart."""
    pose = np.column_stack([np.arange(14) * 20.0, np.full(14, 100.0)])
    pose[JOINTS.index("left_shoulder")] = pose[JOINTS.index("right_hip")] + (30, 40)
    return pose[None]


def test_the_bound_is_inclusive(truth):
    assert pck(truth + np.array([6, 8]), truth, SKELETON).pck == 100
    assert pck(truth + np.array([6, 8.01]), truth, SKELETON).pck == 0


def test_head_is_the_mean_of_neck_and_head_top(truth):
    predicted = truth.copy()
    predicted[0, JOINTS.index("neck")] = np.nan
    score = pck(predicted, truth, SKELETON)
    assert score.pck == pytest.approx(100 * 13 / 14)
    assert (score.pck_per_joint["neck"], score.pck_per_group["head"]) == (0, 50)


def test_a_truth_without_a_torso_is_left_out_and_counted(truth):
    both = np.concatenate([truth, truth])
    both[1, JOINTS.index("right_hip")] = np.nan
    score = pck(np.concatenate([truth, truth + 99]), both, SKELETON)
    assert (score.pck, score.samples, score.left_out) == (100, 1, 1)


def test_a_skeleton_without_a_torso_is_scored_by_its_size():
    skeleton, truth = Skeleton(joints=("nose", "tail")), np.array([[[0.0, 0], [90, 120]]])
    assert pck(truth + np.array([[9, 0], [11, 0]]), truth, skeleton).pck == 50


def test_precision_counts_only_kept_joints(truth):
    kept = np.full_like(truth, np.nan)
    kept[0, :4] = truth[0, :4] + np.array([[0], [0], [0], [40]])
    assert precision(kept, truth, SKELETON) == 75


def test_one_wrong_limb_spoils_a_whole_pose(truth):
    off = truth.copy()
    off[0, JOINTS.index("right_ankle")] += (0, 11)  # its shin is 20 long
    assert whole_pose_hits(np.concatenate([truth, off]), truth[[0, 0]], SKELETON).tolist() == [1, 0]


@given(generators)
def test_pck_does_not_depend_on_scale_or_position(rng):
    truth = rng.uniform(0, 200, (5, 14, 2))
    predicted = truth + rng.normal(0, 15, truth.shape)
    scale, shift = rng.uniform(0.1, 10), rng.uniform(-99, 99, 2)
    assert pck(predicted * scale + shift, truth * scale + shift, SKELETON) == pck(
        predicted, truth, SKELETON
    )


def test_published_predictions_get_their_published_score(cli, real_data):
    file = real_data / "scoring" / "yang2016-lsp-test.csv"
    score = cli("evaluate", "--truth", real_data / "lsp", "--predictions", file)
    published = {"head": 90.6, "shoulder": 78.1, "elbow": 73.8, "wrist": 68.8}
    published |= {"hip": 74.8, "knee": 69.9, "ankle": 58.9}
    assert round(score["pck"], 2) == 73.56
    assert score["pck_per_group"] == pytest.approx(published, abs=0.0501)


def test_pckh_takes_the_given_head_size_or_else_the_head_segment(truth):
    off = truth + np.array([0, 11])  # neck to head top is 20
    assert percent(pckh_hits(off, truth, SKELETON)) == 0
    assert percent(pckh_hits(off, truth, SKELETON, np.array([22.0]))) == 100
    assert percent(pckh_hits(truth[:, :2], truth[:, :2], Skeleton(joints=("a", "b")))) is None


def test_strict_pcp_counts_a_missing_prediction_but_not_a_missing_label(truth):
    predicted = truth.copy()
    predicted[0, JOINTS.index("right_ankle")] += (0, 11)
    predicted[0, JOINTS.index("left_ankle")] = np.nan
    truth[0, JOINTS.index("head_top")] = np.nan
    assert strict_pcp(predicted, truth, SKELETON) == pytest.approx(100 * 10 / 12)


def test_several_subjects_are_matched_whatever_their_order(cli, tmp_path):
    subjects = [{"keypoints": [x, 0, 2, x, 90, 2]} for x in (0, 100, 200)]
    truth = write_coco(tmp_path, ["nose", "tail"], {"a.png": subjects})
    poses = np.array([[[x, 0.0], [x, 90]] for x in (200, 900, 3)])
    skeleton = Skeleton(joints=("nose", "tail"))
    table_of(["a.png"] * 3, poses, np.ones((3, 2)), skeleton).to_csv(tmp_path / "p.csv")
    score = cli("evaluate", "--truth", truth, "--predictions", tmp_path / "p.csv")
    assert (score["samples"], score["pck"]) == (3, pytest.approx(200 / 3))


@pytest.mark.parametrize("seed", range(3))
def test_oks_ap_is_that_of_pycocotools(cli, real_data, tmp_path, seed):
    file, rng = (
        real_data / "formats/coco/person/annotations/test_coco.json",
        np.random.default_rng(seed),
    )
    content = json.loads(file.read_text())
    names = {image["id"]: image["file_name"] for image in content["images"]}
    people = content["annotations"] * 2
    poses = np.array([np.reshape(one["keypoints"], (17, 3))[:, :2] for one in people], float)
    poses = (poses + rng.normal(size=poses.shape) * rng.uniform(0, 12, (len(poses), 1, 1))).round(3)
    scores = rng.random(len(poses)).round(4)
    images = [one["image_id"] for one in people]
    confidence = np.repeat(scores[:, None], 17, axis=1)
    table_of([names[n] for n in images], poses, confidence, human.COCO).to_csv(tmp_path / "p.csv")
    results = [
        {
            "image_id": n,
            "category_id": 1,
            "score": s,
            "keypoints": np.c_[p, np.ones(17)].ravel().tolist(),
        }
        for n, p, s in zip(images, poses, scores, strict=True)
    ]
    run = COCOeval(COCO(file), COCO(file).loadRes(results), "keypoints")
    run.evaluate()
    run.accumulate()
    run.summarize()
    assert 0.1 < run.stats[0] < 0.9
    score = cli("evaluate", "--truth", file, "--predictions", tmp_path / "p.csv")
    assert score["oks_ap"] == pytest.approx(100 * run.stats[0])
