"""The action classifier, automatic tags and highlights."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROUTINE, SHAPES, shape, shell, write_clip, write_shapes
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from posewright import Project, UserError
from posewright.data.video.motion import glances
from posewright.data.video.reading import Video
from posewright.models.networks import new_network
from posewright.selection.highlights import STILL, Look, Motion, find_holds
from posewright.steps.tagging import least_confidence
from posewright.store.summary import Summary


@pytest.fixture
def copy(classified, tmp_path):
    return Project.open(shutil.copytree(classified.root, tmp_path / "copy"))


def test_class_folders_alone_train_a_classifier(cli, classified, tmp_path):
    status = cli("-C", classified.root, "status")
    assert (status["model"], status["stale"]) == (None, [])
    assert (status["classifier"]["test_accuracy"], status["classifier"]["test_samples"]) == (
        100,
        12,
    )
    tags = classified.classifier().predict(shape(name, 5000) for name in SHAPES)
    assert [tag.action for tag in tags] == list(SHAPES)
    assert "up to date" in shell(classified.root, "dvc", "status")
    Image.fromarray(shape("star", 1)).save(tmp_path / "a.png")
    arguments = ("predict", tmp_path / "a.png", "--out", tmp_path / "a.csv")
    assert "no promoted model" in cli("-C", classified.root, *arguments, fails=True)


def test_wrong_test_tags_change_only_the_report_which_shows_them(classified, copy, tmp_path):
    folder = write_shapes(tmp_path / "more", [30, 31])
    (folder / "star/30.png").rename(folder / "post/odd.png")
    copy.add(folder, "test")
    copy.run()
    assert copy.classifier_card() == classified.classifier_card()
    report = Summary.read(copy.root / "outputs/classifier_report")
    (wrong,) = report.tables["wrong on test"]
    assert (wrong["source"], wrong["action"], wrong["named"]) == (
        "more/post/odd.png",
        "post",
        "star",
    )
    assert {"test-errors.png", "wrong-on-test-sheet.jpg"} <= report.figures.keys()


def test_actions_that_are_mirror_images_are_told_apart(copy, tmp_path):
    for name, turn in {"left": 0.7, "right": -0.7}.items():
        (tmp_path / "leaning" / name).mkdir(parents=True)
        for seed in range(16):
            leaning = shape("post", 7000 + 100 * len(name) + seed, turn)
            Image.fromarray(leaning).save(tmp_path / "leaning" / name / f"{seed}.png")
    assert copy.classifier_card()["params"]["mirror"]
    copy.add(tmp_path / "leaning", "weak")
    copy.make("classifier")
    tags = copy.classifier().predict(shape("post", 1, turn) for turn in (0.7, -0.7))
    assert [tag.action for tag in tags] == ["left", "right"]


@pytest.mark.parametrize("loss", ["sigmoid", "softmax"])
def test_the_light_network_learns_and_logs_to_tensorboard(copy, loss):
    settings = {"network": "light", "loss": loss, "epochs": 25, "crop_chance": 0}
    copy.configure({f"classifier.{key}": value for key, value in settings.items()})
    copy.make("classifier_report")
    assert copy.status().classifier["test_accuracy"] > 70  # by chance, 33
    (folder,) = (copy.root / ".posewright/tensorboard").glob("*-light")
    rates = [
        event.value for event in EventAccumulator(str(folder)).Reload().Scalars("learning rate")
    ]
    assert len(rates) == 25
    assert rates[0] < max(rates) > 10 * rates[-1]
    assert copy.classifier().predict([shape("post", 5000)])[0].action == "post"


@pytest.mark.parametrize(("name", "millions"), [("cnn", 7.7), ("light", 0.2), ("alexnet", 57.1)])
def test_the_networks_have_the_published_sizes(name, millions):
    count = sum(weights.numel() for weights in new_network(name, 22).parameters())
    assert count / 1e6 == pytest.approx(millions, abs=0.08)


def test_a_classifier_of_another_encoder_is_refused(copy):
    copy.configure({"encoder.image_size": 84})
    with pytest.raises(UserError, match="trained on another encoder"):
        copy.classifier()


def test_untagged_samples_get_confident_tags_and_the_ledger_names_the_tagger(project):
    weak = project.ledger().drop_duplicates("source").set_index("source")["action"]
    sources = pd.read_parquet(project.root / "data/entries.parquet").set_index("source")["image"]
    folder = project.root.parent / "untagged"
    folder.mkdir()
    for source in weak.index[:12]:
        name = source.rpartition("/")[2]
        shutil.copy(project.root / "data/images" / sources[source], folder / name)
        project.remove(name)
    project.add(folder, "unlabelled")
    project.configure({"tags.precision": 0.5, "classifier.pose": True})
    project.make("round_1_pseudo_labels")
    tags = pd.read_parquet(project.root / "outputs/tags/tags.parquet")
    assert 0 < tags["used"].sum() < len(tags) == 12
    assert tags["confidence"][tags["used"]].min() > tags["confidence"][~tags["used"]].max()
    card = project.classifier_card()
    assert card["params"]["pose"]
    for row in tags.itertuples():
        found = project.explain(row.sample)
        wanted = (row.named, f"classifier {card['hash']}") if row.used else (None, None)
        assert (found.decisions[0]["action"], found.decisions[0]["action_by"]) == wanted
        assert (found.action, found.action_by) == wanted
    images = [project.root / "data/images" / image for image in tags["image"]]
    assert [tag.action for tag in project.classifier().predict(images)] == tags["named"].tolist()


def test_tags_need_validation_to_show_their_precision():
    rows = pd.DataFrame(
        {"action": "a", "named": list("aaaaaaaaaabb"), "confidence": range(12, 0, -1)}
    )
    assert least_confidence(rows, 0.9) == 3
    assert least_confidence(rows.head(5), 0.9) == least_confidence(rows.head(0), 0.9) == np.inf


def test_each_hold_gets_one_highlight_and_nothing_else_does(cli, classified, routine, tmp_path):
    found = cli("-C", classified.root, "highlights", routine, "--out", tmp_path)["highlights"]
    assert [row["pose"] for row in found] == list(ROUTINE)
    video = Video(routine)
    for row in found:
        first, last = ROUTINE[row["pose"]]
        assert first <= row["frame"] <= last
        assert (row["start"], row["end"]) == pytest.approx((first, last), abs=12)
        saved = np.asarray(Image.open(tmp_path / row["file"]), float)
        assert np.abs(saved - video.pixels(video.frame(row["frame"]))).mean() < 2
    assert json.loads((tmp_path / "highlights.json").read_text())["highlights"] == found

    (tmp_path / "mine.jpg").write_text("mine")
    black = write_clip(tmp_path / "black.mp4", [0 * shape("star", 0)] * 40)
    assert classified.highlights(black, tmp_path).highlights == []
    left = {file.name for file in tmp_path.iterdir()}
    assert left == {"mine.jpg", "black.mp4", "highlights.json", "timeline.png"}


def test_highlights_name_what_is_in_their_way(cli, classified, empty, routine, tmp_path):
    assert "has no classifier" in cli("-C", empty.root, "highlights", routine, fails=True)
    (tmp_path / "sheet.jpg").write_text("mine")
    command = ("-C", classified.root, "highlights")
    assert "is not from `highlights`" in cli(*command, routine, "--out", tmp_path, fails=True)
    assert "not a video" in cli(*command, tmp_path / "sheet.jpg", fails=True)


def test_a_moving_camera_is_no_motion_and_a_moving_limb_is(tmp_path):
    ground = np.kron(np.random.default_rng(0).integers(0, 256, (50, 70, 1)), np.ones((8, 8, 3)))
    panning, waving = [], []
    for n in range(30):
        panning.append(ground[n : n + 240, 2 * n : 2 * n + 320].astype(np.uint8))
        waving.append(panning[-1].copy())
        waving[-1][60:140, 80 + 2 * n : 130 + 2 * n] = ground[300:380, :50]
    box = np.array([0.2, 0.1, 0.8, 0.9])
    pan, wave = (
        np.median([each.speed(box) for each in glances(Video(write_clip(tmp_path / name, clip)))])
        for name, clip in {"pan.mp4": panning, "wave.mp4": waving}.items()
    )
    assert pan < STILL / 3
    assert wave == pytest.approx(25 * np.hypot(4, 1) / 192, rel=0.3)


def holds_in(speeds, scores):
    """One look a second, each with these scores, and five glances."""
    places = np.arange(5 * len(speeds))
    looks = [Look(5 * n + 2, np.array(row, float), 1) for n, row in enumerate(scores)]
    motion = Motion(places, places / 5, np.repeat(speeds, 5).astype(float))
    return [
        (hold.pose, hold.start, hold.end) for hold, _ in find_holds(motion, looks, "ab", 0.5, 1)
    ]


def test_a_hold_survives_a_doubtful_look_and_ends_with_another_pose():
    a, b, rather_b = (0.8, 0.1), (0.1, 0.8), (0.5, 0.55)
    assert holds_in([0] * 4, [(0.6, 0.4), (0.6, 0.4), rather_b, (0.6, 0.4)]) == [("a", 0, 19)]
    assert holds_in([0, 0, 1, 0, 0], [a] * 5) == [("a", 0, 24)]
    assert holds_in([0, 0, 1, 1, 0, 0], [a, a, b, b, a, a]) == [("a", 0, 9), ("a", 20, 29)]
    assert holds_in([0] * 4, [a, a, b, b]) == [("a", 0, 9), ("b", 10, 19)]
    assert holds_in([0] * 4, [(0.4, 0.3)] * 4) == holds_in([1, 0, 1], [a] * 3) == []
