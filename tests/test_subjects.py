import json
import os
import shutil
import subprocess

import cv2
import numpy as np
import pandas as pd
import pytest
from helpers import TINY, write_coco
from PIL import Image

from posewright import Project, UserError
from posewright.data.boxes import overlap
from posewright.data.formats import read_dataset
from posewright.data.poses import BOX
from posewright.models.finder import choose
from posewright.steps.reporting import as_framed

QUICK = TINY | {"subjects.finder": "auto", "max_rounds": 1, "actions.models": "never"}


def write_bugs(folder, count, seed, scramble=False):
    """Scenes with up to three small creatures that no detector knows, and no boxes."""
    folder.mkdir(parents=True)
    rng, subjects = np.random.default_rng(seed), {}
    for number in range(count):
        ground = rng.integers(150, 220, (6, 6, 3), np.uint8)
        image, found = cv2.resize(ground, (240, 240), interpolation=cv2.INTER_CUBIC), []
        for cell in rng.permutation(4)[: 1 + number % 3]:
            middle = np.array(divmod(cell, 2)) * 120 + rng.uniform(45, 75, 2)
            angle = rng.uniform(0, 2 * np.pi)
            head, tail = (middle + np.outer([24, -24], [np.cos(angle), np.sin(angle)])).astype(int)
            cv2.line(image, head, tail, (20, 20, 20), 12)
            cv2.circle(image, head, 11, (220, 30, 30), -1)
            points = np.c_[[head, tail], [2, 2]] + scramble * np.array([40, 9, 0])
            found.append({"keypoints": points.ravel().tolist()})
        Image.fromarray(image).save(folder / f"{seed}-{number}.png")
        subjects[f"{seed}-{number}.png"] = found
    return write_coco(folder, ["head", "tail"], subjects)


@pytest.fixture(scope="module")
def bugs(tmp_path_factory):
    root = tmp_path_factory.mktemp("bugs")
    project = Project.create(root / "project", QUICK | {"encoder.blocks": [4]})
    for seed, (role, count) in enumerate({"labelled": 20, "unlabelled": 6, "test": 9}.items()):
        project.add(write_bugs(root / role, count, seed), role)
    project.run()
    return project


@pytest.fixture(scope="module")
def people(tmp_path_factory, real_data):
    project = Project.create(tmp_path_factory.mktemp("people") / "project", QUICK)
    project.add(real_data / "lsp", "labelled", "1-16")
    folder = project.root.parent / "scenes" / "baseball"
    folder.mkdir(parents=True)
    shutil.copy(real_data / "formats/coco/person/images/000000196141.jpg", folder / "game.jpg")
    Image.new("RGB", (300, 200), "green").save(folder / "lawn.png")
    project.add(folder.parent, "weak")
    project.run({"training.steps": 5, "final.steps": 5})
    return project


def subjects_of(project):
    return pd.read_parquet(project.root / "outputs/subjects/subjects.parquet")


def test_the_main_subject_is_large_and_central_and_each_subject_is_found_once():
    boxes = np.array(
        [[0.0, 0, 60, 150], [150, 50, 250, 250], [152, 50, 252, 250], [300, 0, 310, 12]]
    )
    found = choose(boxes, np.array([0.99, 0.9, 0.9, 0.99]), np.array([400, 300]), "people")
    assert overlap(found.boxes, boxes[[1, 0]]).min() > 0.85
    assert len(choose(boxes, np.full(4, 0.1), np.array([400, 300]), "people").boxes) == 0


def test_a_pools_true_pose_scores_the_subject_that_it_belongs_to():
    images, line = ["pair", "missed", "whole"], [110.0, 140.0]
    truth = pd.DataFrame({"sample": images, "image": images, "boxed": False})
    truth = truth.assign(x=3 * [line], y=3 * [line])
    found = pd.DataFrame(
        [
            ("pair", "pair", 0, 0, 120, 300),
            ("bystander", "pair", 100, 100, 150, 150),
            ("missed", "missed", 0, 0, 50, 300),
            ("whole", "whole", 0, 0, 900, 900),
        ],
        columns=["sample", "image", *BOX],
    )
    assert as_framed(truth, found, 2)["sample"].tolist() == ["bystander", "", "whole"]


def test_unknown_creatures_are_found_posed_and_scored(cli, bugs, tmp_path):
    assert bugs.model().finder.card.kind == "learned"
    assert (subjects_of(bugs)["role"] == "unlabelled").sum() == 12
    images, out = bugs.root.parent / "test", tmp_path / "poses.csv"
    assert cli("-C", bugs.root, "predict", images, "--out", out)["poses"] == 18
    score = cli("evaluate", "--truth", images, "--predictions", out)
    assert (score["samples"], score["error"] < 5) == (18, True)
    assert score["pck"] == pytest.approx(bugs.status().final["test_pck"], abs=6)
    assert bugs.status().final["joint_precision"] > 30


def test_an_image_without_a_subject_gets_no_pose(cli, bugs, tmp_path):
    Image.new("RGB", (240, 240), (180, 190, 170)).save(tmp_path / "empty.png")
    cli("-C", bugs.root, "predict", tmp_path / "empty.png", "--out", tmp_path / "p.csv")
    table = pd.read_csv(tmp_path / "p.csv")
    assert (len(table), table[["x", "y"]].count().sum()) == (2, 0)


def test_no_box_of_a_test_or_pool_image_comes_from_its_true_keypoints(bugs, tmp_path):
    other = Project.open(shutil.copytree(bugs.root, tmp_path / "project"))
    (other.root / ".posewright/found.parquet").unlink()
    shutil.rmtree(other.root / "outputs/subjects")
    for seed, role, count in [(1, "unlabelled", 6), (2, "test", 9)]:
        other.add(write_bugs(tmp_path / role, count, seed, scramble=True), role)
    assert "subjects" in other.make("subjects")
    assert subjects_of(other)[BOX].equals(subjects_of(bugs)[BOX])


def test_given_boxes_are_used_as_they_are(bugs):
    image = bugs.root.parent / "test" / "2-2.png"
    model, boxes = bugs.model(), [[5, 5, 50, 50], [100, 100, 160, 200]]
    found = model.predict([image, image, image], [boxes, None, []])
    assert found.subjects.image.tolist() == [0, 0, 1, 1, 1]
    assert found.subjects.boxes[:2].tolist() == boxes
    assert np.isnan(found.poses[2]).all()
    with pytest.raises(UserError, match="for each image"):
        model.predict([image, image], [boxes])


def test_a_scene_gives_a_sample_for_each_person_and_its_tag_to_the_main_one(cli, people):
    pool = subjects_of(people).query("role != 'labelled'")
    assert set(pool["source"]) == {"scenes/baseball/game.jpg"}
    assert len(pool) >= 3
    assert pool["action"].dropna().tolist() == ["baseball"]
    lineage = cli("-C", people.root, "explain", "game.jpg")
    assert (
        {row["sample"] for row in lineage["decisions"]}
        == set(lineage["samples"])
        == set(pool["sample"])
    )
    assert cli("-C", people.root, "explain", lineage["samples"][1])["role"] == "unlabelled"


def test_the_detector_finds_the_annotated_people(people, real_data):
    finder = people.model().finder
    for picture in read_dataset(real_data / "formats/coco/person").pictures:
        large = [one.box for one in picture.instances if one.area > 2500 and one.labelled_joints]
        assert (
            overlap(np.array(large)[:, None], finder(picture.pixels()).boxes).max(axis=1).min()
            > 0.5
        )


def test_a_model_with_a_detector_loads_alone(people, real_data, tmp_path):
    shutil.copytree(people.status().model, tmp_path / "model")
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    image = real_data / "lsp/images/im0100.jpg"
    command = ["posewright", "predict", image, "--model", "model", "--out", "p.csv", "--json"]
    done = subprocess.run(command, cwd=tmp_path, env=offline, check=True, capture_output=True)
    assert json.loads(done.stdout)["without_pose"] == 0


@pytest.mark.parametrize(
    ("name", "kind"), [("coco/horse10", "animals"), ("deeplabcut/mirror-mouse", "whole")]
)
def test_the_finder_is_chosen_on_the_labelled_images(real_data, tmp_path, name, kind):
    project = Project.create(tmp_path, QUICK)
    project.add(real_data / "formats" / name, "labelled", "1-3")
    project.make("finder")
    assert json.loads((tmp_path / "outputs/finder/finder.json").read_text())["kind"] == kind


def test_a_detector_that_cannot_be_had_is_named(cli, empty, figures):
    empty.add(figures, "labelled", "1-3")
    (empty.root / "mine").mkdir()
    message = cli("-C", empty.root, "run", "--set", "subjects.detector=mine", fails=True)
    assert "mine: does not hold a DETR detector" in message
