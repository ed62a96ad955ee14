import json

import numpy as np
import pandas as pd
import pytest
from helpers import JOINTS, generators, shell
from hypothesis import given

from posewright import UserError
from posewright.evaluation.intervals import share_interval
from posewright.evaluation.metrics import shape_distances
from posewright.store.reviews import ConflictError, Edit, Reviews


def holding(project, condition="true"):
    query = f"from ledger where best and round = 2 and {condition} order by sample"
    return project.sql(query).to_dict("records")


def trained_on(project, folder="final_model"):
    return pd.read_parquet(project.root / "outputs" / folder / "training_set.parquet").set_index(
        "sample"
    )


def test_a_review_makes_only_what_follows_it_stale_and_undo_takes_that_back(project):
    sample = holding(project)[0]["sample"]
    project.review(sample, "rejected")
    stale = project.status().stale
    assert stale[:3] == ["reviews", "round_1_pseudo_labels", "round_1_retrained_models"]
    assert len(stale) == 16
    assert "reviews" in json.loads(shell(project.root, "dvc", "status", "--json"))
    project.undo_review(sample)
    assert project.status().stale == []


def test_reviews_outrank_the_selector_in_every_round(cli, project, tmp_path):
    surest = sorted(holding(project), key=lambda row: -row["kept"].sum())
    moved, bad, good = (row["sample"] for row in surest[:3])
    project.review(bad, "rejected", author="A")
    project.review(moved, "corrected", {"neck": (80, 41.5), "Head Top": None}, author="B")
    project.review(good, "accepted", author="C")
    (shown,) = holding(project, f"sample = '{good}'")
    assert "round_1_candidates" in project.run().skipped

    neck, top = JOINTS.index("neck"), JOINTS.index("head_top")
    for folder in ("round_1/retrained_models/general", "round_2/retrained_models/general", None):
        rows = trained_on(project, folder or "final_model")
        assert bad not in rows.index
        x, y = rows.loc[moved, ["x", "y"]]
        assert (x[neck], y[neck], np.isnan(x[top])) == (80, 41.5, True)
        assert np.isfinite(x).sum() > 3  # the others are still the selector's
        assert rows.loc[good, "x"] == pytest.approx(shown["x"], abs=0.01)
        assert rows.loc[[moved, good], "kind"].tolist() == ["pseudo-label", "accepted label"]
    decisions = [row for row in project.explain(bad).decisions if row["rank"] == 0]
    assert [(row["round"], row["best"], row["reviewer"]) for row in decisions] == [
        (number, *row) for number in (1, 2) for row in [(False, None), (True, "A")]
    ]
    assert "reviewed by B" in cli("-C", project.root, "explain", moved, text=True)
    project.export_labels("coco", tmp_path / "out")
    exported = pd.read_csv(tmp_path / "out/provenance.csv").dropna(subset="reviewer")
    assert dict(exported[["sample", "reviewer"]].to_numpy()) == {moved: "B", good: "C"}


def test_a_review_reaches_the_final_model_of_a_recipe_without_rounds(project, tmp_path):
    sample = holding(project)[0]["sample"]
    project.review(sample, "accepted")
    project.run({"recipe": "supervised", "final.steps": 5})
    assert trained_on(project)["kind"].value_counts().to_dict() == {
        "label": 27,
        "accepted label": 1,
    }
    assert project.export_labels("coco", tmp_path / "out").pseudo_labels == 1


def test_a_review_of_a_removed_sample_is_kept_and_not_used(project):
    sample = holding(project)[0]["sample"]
    project.review(sample, "accepted")
    project.remove(sample)
    project.make("reviews")
    assert pd.read_parquet(project.root / "outputs/reviews/reviews.parquet").empty
    assert project.sql("from reviews")["sample"].tolist() == [sample]


def test_a_change_on_an_outdated_revision_is_refused(tmp_path):
    reviews, sample = Reviews(tmp_path), "0" * 16
    reviews.add(sample, "a.jpg", Edit(verdict="rejected", author="A"), "")
    for change in (
        lambda: reviews.add(sample, "a.jpg", Edit(verdict="accepted", author="B"), ""),
        lambda: reviews.undo(sample, ""),
    ):
        with pytest.raises(ConflictError, match="A has changed"):
            change()
    assert [edit.author for edit in reviews.read(sample).edits] == ["A"]


@pytest.mark.parametrize(
    ("verdict", "joints", "cause"),
    [
        ("corrected", {"tail": (1, 2)}, "'tail' is none of the joints"),
        ("corrected", {"neck": (1, np.inf)}, "joints neck"),
        ("corrected", None, "needs joints"),
        ("good", {"neck": (1, 2)}, "verdict"),
    ],
)
def test_a_bad_review_is_named_and_not_saved(trained, verdict, joints, cause):
    with pytest.raises(UserError, match=cause):
        trained.review(holding(trained)[0]["sample"], verdict, joints)
    assert trained.sql("from reviews").empty


def test_a_test_sample_cannot_be_reviewed_into_training(trained):
    with pytest.raises(UserError, match="Only the pool's"):
        trained.review(trained.explain("im0080.jpg").sample, "corrected", {"neck": (1, 2)})


def test_a_review_file_with_a_merge_conflict_is_named(cli, project):
    (project.root / "reviews" / f"{'a' * 16}.json").write_text("<<<<<<< HEAD\n{}")
    assert f"{'a' * 16}.json: not a review" in cli("-C", project.root, "run", fails=True)


def test_the_queue_starts_with_poses_that_are_wrong_and_drops_those_with_a_verdict(cli, project):
    queue = cli("-C", project.root, "queue", "--count", 99)["samples"]
    sure = {row["sample"]: np.mean(row["probability"]) for row in holding(project)}
    first, last = ([sure[row["sample"]] for row in part] for part in (queue[:10], queue[-10:]))
    assert np.mean(first) < np.mean(last)
    project.review(queue[0]["sample"], "accepted")
    assert queue[0]["sample"] not in [row["sample"] for row in project.label_next(99)]


def test_a_spot_check_counts_the_verdicts_from_the_start_of_its_order(project):
    first, second, third, fourth = project.spot_check().next[:4]
    kept = {row["sample"]: row["kept"] for row in holding(project)}
    project.review(fourth, "accepted")
    assert project.spot_check().precision is None
    project.review(first, "accepted")
    project.review(second, "corrected", {JOINTS[np.argmax(kept[second])]: (-200, 0)})
    assert project.spot_check().checked == 1
    project.review(second, "accepted")
    project.review(third, "rejected")
    check, joints = project.spot_check(), sum(kept[s].sum() for s in (first, second, third, fourth))
    assert (check.checked, check.joints) == (4, joints)
    assert check.precision == pytest.approx(100 * (1 - (1 + kept[third].sum()) / joints), abs=0.06)
    assert check.low < check.precision < check.high


@pytest.mark.parametrize("poses", [10, 50, 200])
def test_the_interval_covers_the_truth_when_joints_go_wrong_together(poses):
    rng, covered, widths = np.random.default_rng(0), [], []
    for _ in range(300):
        counts = rng.integers(6, 15, poses)
        _, low, high = share_interval(rng.binomial(counts, rng.beta(2.7, 0.3, poses)), counts)
        covered.append(low <= 0.9 <= high)
        widths.append(high - low)
    assert np.mean(covered) >= 0.9
    assert np.mean(widths) < 1.3 / np.sqrt(poses)


@given(generators)
def test_a_pose_is_nearest_to_itself_moved_scaled_and_with_a_joint_missing(rng):
    pose, others = rng.normal(size=(14, 2)), rng.normal(size=(5, 14, 2))
    others[2] = pose * rng.uniform(0.1, 50) + rng.normal(size=2) * 100
    others[2, 3], others[4, 3:] = np.nan, np.nan
    distances = shape_distances(pose, others)
    assert distances[2] == pytest.approx(0, abs=1e-6)
    assert (np.nanargmin(distances), np.isnan(distances[4])) == (2, True)
