import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import SKELETON, samples_of, snapshot, write_coco, write_noise

from posewright import Project
from posewright.data.poses import BOX, poses_of
from posewright.data.splits import backgrounds_from, one_role_each, overlaps
from posewright.store.sources import Sources, read_sealed


def samples(project):
    return one_role_each(Sources.read(project.root / "data").entries)


def test_adding_again_changes_nothing(cli, empty, figures):
    add = ("-C", empty.root, "add", figures, "--as", "labelled", "--range", "1-20")
    assert cli(*add, "--actions", figures / "actions.csv")["added"] == 20
    before = snapshot(empty.root)
    assert cli(*add) == {"added": 0, "present": 20, "leaks": [], "reasons": [], "problems": []}
    assert snapshot(empty.root) == before


def test_validation_is_a_tenth_and_nothing_changes_sides_as_data_grows(empty, figures):
    empty.add(figures, "labelled", "1-30")
    first = samples(empty).set_index("sample")["validation"]
    empty.add(figures, "labelled", "21-80")
    second = samples(empty).set_index("sample")["validation"]
    assert (first.sum(), second.sum()) == (3, 8)
    assert second[first.index].equals(first)


@pytest.mark.parametrize("roles", [("test", "labelled"), ("labelled", "test")])
def test_a_test_image_stays_out_of_training_whichever_came_first(empty, figures, roles):
    empty.add(figures, roles[0], "1-5")
    assert empty.add(figures, roles[1], "5-9").leaks == [("figures/im0005.jpg",) * 2]
    assert samples(empty)["role"].value_counts().to_dict() == {"test": 5, "labelled": 4}


def test_only_labelled_samples_have_poses_outside_the_seal(trained):
    entries = Sources.read(trained.root / "data").entries
    assert set(entries["role"][entries["x"].notna()]) == {"labelled"}
    assert entries["action"][entries["role"] == "test"].isna().all()
    files = (trained.root / "data" / f"{name}.parquet" for name in ("sealed", "entries"))
    assert len(read_sealed(*files, SKELETON)) == 42 + 12


def test_a_weak_sample_that_gets_a_pose_becomes_labelled_and_keeps_its_tag(empty, figures):
    empty.add(figures, "weak", "1", figures / "actions.csv")
    empty.add(figures, "labelled", "1")
    assert samples(empty)[["role", "action"]].to_numpy().tolist() == [["labelled", "running"]]


def test_unusable_images_are_reported_and_the_rest_added(empty, figures, tmp_path):
    folder = tmp_path / "photos"
    (folder / "golf").mkdir(parents=True)
    for name, number in {"golf/a.jpg": 1, "golf/twin.jpg": 1, "untagged.jpg": 2}.items():
        shutil.copy(figures / "images" / f"im000{number}.jpg", folder / name)
    (folder / "golf" / "cut.jpg").write_bytes((folder / "untagged.jpg").read_bytes()[:2000])
    problems = empty.add(folder, "weak").problems
    assert ["cut.jpg" in problems[0], "twin.jpg" in problems[1], "unlabelled" in problems[2]] == [
        True
    ] * 3
    assert sorted(samples(empty)["role"]) == ["unlabelled", "weak"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere", "--as", "weak"], "nowhere: no such file or folder"),
        (["cut", "--as", "labelled"], "joints.mat: cut off"),
        (["lsp", "--as", "labelled", "--range", "80-90"], "not within 1-84"),
        (["lsp", "--as", "labelled", "--range", "first"], "not of the form 1-500"),
        (["lsp", "--as", "weak"], "has no action tags"),
        (["lsp", "--as", "weak", "--actions", "none.csv"], "none.csv: No such file"),
        (["lsp/images", "--as", "labelled"], "has no poses"),
        (["lsp/actions.csv", "--as", "weak"], "not a format"),
    ],
)
def test_bad_data_is_named_and_nothing_is_added(
    cli, empty, figures, tmp_path, monkeypatch, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(figures, "lsp")
    mat = shutil.copytree(figures, tmp_path / "cut") / "joints.mat"
    mat.write_bytes(mat.read_bytes()[:5000])
    before = snapshot(empty.root)
    assert cause in cli("-C", empty.root, "add", *arguments, fails=True)
    assert snapshot(empty.root) == before


def test_init_never_overwrites_a_project(cli, empty):
    before = snapshot(empty.root)
    assert "already has" in cli("init", empty.root, "--recipe", "semi", fails=True)
    assert snapshot(empty.root) == before


def test_a_project_inside_a_repository_joins_it(empty):
    inner = Project.create(empty.root / "inner")
    assert (inner.root / ".dvc").is_dir()
    assert not (inner.root / ".git").exists()


def test_backgrounds_are_cut_away_from_the_subject(trained):
    labelled = samples(trained).query("role == 'labelled'")
    backgrounds = backgrounds_from(labelled, SKELETON)
    assert len(backgrounds) > 20
    boxes, poses = backgrounds[BOX].to_numpy(), poses_of(labelled.loc[backgrounds.index], 14)
    assert boxes.min() >= 0
    assert boxes.max() <= 160
    inside = (poses > boxes[:, None, :2] - 5) & (poses < boxes[:, None, 2:] + 5)
    assert not np.any(inside.all(axis=-1))


def test_an_image_in_two_splits_is_found():
    train, test = (pd.DataFrame({"image": list(n), "source": list(n)}) for n in ("ab", "bc"))
    assert overlaps({"train": train, "test": test}) == ["train and test share 1 images, such as b"]


def subject(x, box=None):
    return {"keypoints": [x, 5, 2, x + 9, 20, 2]} | ({"bbox": box} if box else {})


def test_each_box_is_a_sample_and_a_corrected_file_replaces_its_old_self(empty, tmp_path):
    write_noise(tmp_path / "set/a.png", 0)
    boxes = [subject(1, [0, 0, 20, 30]), subject(30, [28, 0, 20, 30])]
    assert empty.add(write_coco(tmp_path / "set", "ab", {"a.png": boxes}), "labelled").added == 2
    assert sorted(samples_of(empty)["right"]) == [20, 48]
    empty.add(
        write_coco(tmp_path / "set", "ab", {"a.png": [subject(2, [1, 0, 20, 30])]}), "labelled"
    )
    assert [x.tolist() for x in samples_of(empty)["x"]] == [[2, 11]]


def test_another_file_adds_subjects_and_joints_to_an_image(empty, tmp_path):
    write_noise(tmp_path / "set/a.png", 0)
    here, there = [0, 0, 20, 30], [28, 0, 20, 30]
    for name, joints, one in [
        ("1.json", "ab", subject(1, here)),
        ("2.json", "ab", subject(30, there)),
        ("3.json", "cd", subject(4, here)),
    ]:
        file = write_coco(tmp_path / "set", joints, {"a.png": [one]})
        empty.add(file.rename(file.with_name(name)), "labelled")
    found = samples_of(empty).sort_values("left")["x"].tolist()
    np.testing.assert_equal(found, [[1, 10, 4, 13], [30, 39, np.nan, np.nan]])
    assert empty.remove("3.json") == 1
    assert sorted(x.tolist() for x in samples_of(empty)["x"]) == [[1, 10], [30, 39]]


def test_an_add_that_dies_leaves_the_data_as_it_was(empty, figures, monkeypatch):
    empty.add(figures, "labelled", "1-10")
    before = snapshot(empty.root)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("posewright.store.adding.guarded", interrupt)
    with pytest.raises(KeyboardInterrupt):
        empty.add(figures, "test", "11-20")
    assert snapshot(empty.root) == before


def test_removing_undoes_adding(cli, empty, figures):
    empty.add(figures, "labelled", "1-20")
    before = snapshot(empty.root)
    empty.add(figures, "test", "18-30")
    assert (samples_of(empty)["role"] == "labelled").sum() == 17
    remove = ("-C", empty.root, "remove")
    assert cli(*remove, figures, "--as", "test", "--range", "11-40") == {"removed": 13}
    assert snapshot(empty.root) == before
    assert cli(*remove, "im0003.jpg") == {"removed": 1}
    assert "no such data. Nothing was removed" in cli(*remove, "im0003.jpg", fails=True)
    assert cli(*remove, "figures") == {"removed": 19}
    assert not any((empty.root / "data/images").iterdir())
    assert "no labelled samples" in cli("-C", empty.root, "run", fails=True)


def test_a_moved_project_without_its_sources_runs_and_forgets_what_was_removed(project, tmp_path):
    source = write_noise(tmp_path / "more/new.png", 0).parent
    project.add(source, "unlabelled")
    shutil.rmtree(source)
    shutil.rmtree(project.root / ".posewright")
    moved = Project.open(project.root.rename(tmp_path / "moved"))
    moved.remove("im0040.jpg")
    moved.run({"max_rounds": 1, "training.steps": 2, "final.steps": 2})
    assert {"more/new.png", "figures/im0040.jpg"} & set(moved.ledger()["source"]) == {
        "more/new.png"
    }


@pytest.mark.parametrize("order", [1, -1])
def test_boxes_in_the_pool_outlast_the_same_images_without_them(empty, tmp_path, order):
    image = write_noise(tmp_path / "a.png", 0)
    file = write_coco(tmp_path, "", {"a.png": [{"bbox": [0, 0, 60, 40]}]})
    for path in [image, file][::order]:
        empty.add(path, "unlabelled")
    assert samples(empty)[BOX].to_numpy().tolist() == [[0, 0, 60, 40]]


def test_truth_that_a_killed_add_left_without_its_entries_is_not_scored(empty, figures):
    empty.add(figures, "test", "1-3")
    sealed, entries = (empty.root / "data" / f"{name}.parquet" for name in ("sealed", "entries"))
    before = entries.read_bytes()
    empty.add(figures, "test", "4-6")
    entries.write_bytes(before)
    assert len(read_sealed(sealed, entries, SKELETON)) == 3
