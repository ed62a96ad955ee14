import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import JOINTS, SKELETON, generators, table_of
from hypothesis import given
from scipy.io import savemat

from posewright import UserError
from posewright.data.formats import read_dataset
from posewright.data.formats.predictions import read_predictions
from posewright.data.names import NameIndex


def test_lsp_is_made_zero_based_and_its_occluded_joints_count(tmp_path):
    savemat(tmp_path / "joints.mat", {"joints": np.tile([[[11.0]], [[21]], [[1]]], (1, 14, 2))})
    dataset = read_dataset(tmp_path)
    assert (dataset.format, len(dataset.instances)) == ("lsp", 2)
    assert dataset.instances[1].pose.tolist() == [[10, 20]] * 14


def test_an_invisible_joint_of_lsp_extended_is_missing(tmp_path):
    joints = np.tile([[11.0], [21], [1]], (14, 1, 3))
    joints[2, :, 0] = (-5, 0, 0)
    savemat(tmp_path / "joints.mat", {"joints": joints})
    pose = read_dataset(tmp_path).instances[0].pose
    np.testing.assert_equal(pose[1:3], [[10, 20], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("name", "count", "joints"), [("lsp", 2000, 28000), ("lspet", 3000, 36984)]
)
def test_inspect_counts_the_real_sets(cli, real_data, name, count, joints):
    report = cli("inspect", real_data / name)
    assert (report["format"], report["images"], report["instances"]) == (name, count, count)
    assert (report["labelled_joints"], report["problems"]) == (joints, [])


def test_lsp_comes_with_tags_and_parkour_is_gymnastics(real_data):
    for actions in (None, real_data / "lsp-actions.csv"):
        tags = pd.Series([i.action for i in read_dataset(real_data / "lsp", actions).pictures])
        assert (tags.nunique(), (tags == "gymnastics").sum()) == (8, 53 + 197)


def test_another_set_in_lsps_layout_does_not_get_its_tags(figures):
    assert {picture.action for picture in read_dataset(figures).pictures} == {None}


def test_folders_name_actions_and_hidden_files_are_passed_over(tmp_path, figures):
    for name in ("Parkour/a.JPG", "loose.jpg", "Parkour/._a.jpg", ".cache/b.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(figures / "images" / "im0001.jpg", tmp_path / name)
    found = {picture.name: picture.action for picture in read_dataset(tmp_path).pictures}
    assert found == {"Parkour/a.JPG": "parkour", "loose.jpg": None}
    (tmp_path / "tags.csv").write_text("image,action\nloose.jpg,golf")
    assert [i.action for i in read_dataset(tmp_path, tmp_path / "tags.csv").pictures] == [
        None,
        "golf",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "image,action\nim0001.jpg,high jump\nim0002.jpg,golf\n",
        "\ufeffImage;Action\r\nim0001.jpg;High  Jump\r\n;\r\nim0002.jpg;golf\r\n",
        "My tags, 2027\n\naction\timage\tnote\nhigh jump\tIM0001.JPG\tok\n golf\x00 \tim0002\n",
        '"filename", "label",\n"C:\\lsp\\im0001.jpg", "high jump",\n./im0002.jpg,golf,\nx.jpg,ski',
    ],
)
def test_an_actions_file_reads_the_same_however_it_was_saved(tmp_path, figures, text):
    (tmp_path / "tags.csv").write_text(text, encoding="utf-8", newline="")
    pictures = read_dataset(figures, tmp_path / "tags.csv").pictures
    assert [picture.action for picture in pictures[:3]] == ["high jump", "golf", None]
    assert pictures[0].action_by == "tags.csv"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"im0001.jpg,golf\n", "no header line"),
        (b"image,action\nim0001.jpg,golf\nim0001.jpg,ski\n", "line 3: im0001.jpg is both golf"),
        (b"image,action\nim0001.jpg,golf, mini\n", "line 2: has more cells"),
        (b'image,action\nim0001.jpg,"golf\nim0002.jpg,ski\n', "unexpected end of data"),
        (b"image,action\nother.jpg,golf\n", "tags none of the images"),
        ("image,action\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_actions_file_is_refused_with_its_cause(tmp_path, figures, content, cause):
    (tmp_path / "tags.csv").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        read_dataset(figures, tmp_path / "tags.csv")


def test_a_name_that_fits_two_images_is_refused():
    index = NameIndex(["golf/1.jpg", "ski/1.jpg"])
    assert index.find("data/ski/1.jpg", "here") == 1
    with pytest.raises(UserError, match=r"could be golf/1\.jpg or ski/1\.jpg"):
        index.find("1.jpg", "here")


@given(rng=generators)
def test_predictions_come_back_in_any_order_and_notation(tmp_path_factory, figures, rng):
    poses = np.where(rng.random((3, 14, 1)) < 0.2, np.nan, rng.uniform(-50, 5000, (3, 14, 2)))
    names = ["im0002.jpg", "im0005.jpg", "im0009.jpg"]
    table = table_of(names, poses, np.ones((3, 14)), SKELETON).sample(frac=1, random_state=rng)
    file = tmp_path_factory.getbasetemp() / "predictions.csv"
    separator, decimal = [",.", ";,", "\t."][rng.integers(3)]
    table.to_csv(file, sep=separator, decimal=decimal, na_rep=rng.choice(["", "NaN"]), index=False)
    found = read_predictions(file, read_dataset(figures), SKELETON)
    assert found.picture.tolist() == [1, 4, 8]
    np.testing.assert_allclose(found.poses, poses, atol=0.001)


def test_evaluate_scores_the_main_subject_and_counts_absent_joints_as_misses(
    cli, tmp_path, figures
):
    pose = read_dataset(figures).instances[0].pose
    rows = [f"im0001.jpg,1,{joint},0,0" for joint in JOINTS]
    rows += [f"im0001.jpg,0,{joint},{x},{y}" for joint, (x, y) in zip(JOINTS, pose, strict=True)]
    (tmp_path / "p.csv").write_text("\n".join(["image,instance,joint,x,y", *rows[:21]]))
    score = cli("evaluate", "--truth", figures, "--predictions", tmp_path / "p.csv")
    assert (score["pck"], score["pck_per_joint"]["neck"]) == (50, 0)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("im9999.jpg,neck,1,2", "is not an image of"),
        ("im0001.jpg,head_top,1,2", "stands twice"),
        ("im0001.jpg,neck,one,2", "is not a number"),
        ('im0001.jpg,neck,"1,234",2', "is ambiguous"),
    ],
)
def test_bad_predictions_are_refused_by_line(cli, tmp_path, figures, row, cause):
    (tmp_path / "p.csv").write_text(f"image,joint,x,y\nim0001.jpg,head_top,1,2\n{row}\n")
    message = cli("evaluate", "--truth", figures, "--predictions", tmp_path / "p.csv", fails=True)
    assert "p.csv, line 3" in message
    assert cause in message


def test_a_file_name_cannot_become_a_formula():
    table = table_of(["=1+1.jpg"], np.ones((1, 14, 2)), np.ones((1, 14)), SKELETON)
    assert set(table["image"]) == {"./=1+1.jpg"}


def test_joints_that_the_truth_lacks_are_named_and_passed_over(cli, tmp_path, figures):
    x, y = read_dataset(figures).instances[0].pose[JOINTS.index("left_knee")]
    file, command = tmp_path / "p.csv", ("evaluate", "--truth", figures, "--predictions")
    file.write_text(f"image,joint,x,y\nim0001.jpg,nose,1,2\nim0001.jpg,L Knee,{x},{y}\n")
    score = cli(*command, file)
    assert score["pck_per_joint"]["left_knee"] == 100
    assert "does not have the joints nose" in score["problems"][0]
    file.write_text("image,joint,x,y\nim0001.jpg,nose,1,2\n")
    assert "is none of the joints" in cli(*command, file, fails=True)
