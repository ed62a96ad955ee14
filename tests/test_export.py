import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sleap_io
from helpers import generators, snapshot, write_coco, write_noise
from hypothesis import given, settings
from PIL import Image
from pycocotools.coco import COCO

from posewright.data.formats import read_dataset
from posewright.data.poses import poses_of
from posewright.params import GuardParams, Params
from posewright.steps.exporting import export_labels
from posewright.steps.runner import Runner
from posewright.store.adding import add_dataset

FORMATS = ["coco", "yolo", "deeplabcut", "sleap"]
NAMES = ["nose", "left ear", "right ear", "=1+1", "tail, tip", "7", "Schwänzchen", "no", 'a "b"']


def by_pixels(dataset, joints):
    """Each image's poses in the order of `joints`, whatever the image is now called."""
    order = [dataset.skeleton.joints.index(joint) for joint in joints]
    return {
        picture.pixels().tobytes(): sorted(
            np.nan_to_num(one.pose[order], nan=-99).ravel().tolist() for one in picture.instances
        )
        for picture in dataset.pictures
    }


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=12)
@given(rng=generators)
def test_export_and_import_return_the_same_joints(format, rng):
    with tempfile.TemporaryDirectory() as scratch:
        root, subjects = Path(scratch), {}
        joints = rng.permutation(NAMES)[: rng.integers(1, len(NAMES) + 1)].tolist()
        for number in range(rng.integers(1, 4)):
            name, size = (
                f"{number}/same.{rng.choice(['png', 'jpg', 'bmp'])}",
                rng.integers(20, 900, 2),
            )
            file = write_noise(root / "set" / name, rng, tuple(size))
            if rng.random() < 0.3 and file.suffix == ".jpg":
                exif = Image.Exif()
                exif[0x0112] = 6
                Image.open(file).rotate(90, expand=True).save(file, exif=exif)
            points = rng.uniform(0, size - 1, (rng.integers(1, 4), len(joints), 2))
            flags = 2 * (rng.random((*points.shape[:2], 1)) < 0.7)
            flags[:, 0] = 2
            subjects[name] = [
                {"keypoints": one.ravel().tolist()} for one in np.dstack([points, flags])
            ]
        original = read_dataset(
            write_coco(root / "set", joints, subjects, skeleton=[[1, len(joints)]])
        )
        add_dataset(root / "data", root / "cache", original, "labelled", GuardParams())
        export_labels(Runner(root, Params()), format, root / "out")
        again = read_dataset(root / "out")
        before, after = by_pixels(original, joints), by_pixels(again, joints)
    assert again.skeleton == original.skeleton
    assert after.keys() == before.keys()
    for image, poses in before.items():
        np.testing.assert_allclose(after[image], poses, atol=0.01, rtol=0)


@pytest.mark.parametrize("format", FORMATS)
def test_every_pseudo_label_is_marked_and_leads_to_its_row_in_the_ledger(
    cli, trained, tmp_path, format
):
    done = cli("-C", trained.root, "export", "labels", "--format", format, "--out", tmp_path)
    assert (done["labels"], done["pseudo_labels"]) == (30, trained.status().final["pseudo_labels"])
    provenance = pd.read_csv(tmp_path / "provenance.csv", dtype={"sample": str, "model": str})
    assert not provenance["source"].str.contains("im0080").any()  # a test image
    pseudo = provenance[provenance["pseudo_label"]]
    rows = pseudo.merge(
        trained.ledger(), on=["sample", "round", "rank", "model"], suffixes=("", " ")
    )
    assert len(rows) == done["pseudo_labels"] > 0
    kept = np.where(np.stack(rows["kept"])[..., None], poses_of(rows, 14), np.nan)
    exported = {picture.name: picture for picture in read_dataset(tmp_path).pictures}
    found = [exported[name].instances[0].pose for name in rows["image"]]
    inside = ((kept > 0) & (kept < 160)).all(axis=-1) | np.isnan(kept).all(axis=-1)
    np.testing.assert_allclose(np.array(found)[inside], kept[inside], atol=0.01)


def test_the_peers_open_the_exports(trained, tmp_path):
    done = trained.export_labels("coco", tmp_path / "poses.json")
    coco = COCO(done.out)
    marks = [annotation["posewright"]["pseudo_label"] for annotation in coco.anns.values()]
    assert (marks.count(False), marks.count(True)) == (30, done.pseudo_labels)
    assert all((tmp_path / image["file_name"]).is_file() for image in coco.imgs.values())

    file = trained.export_labels("sleap", tmp_path / "poses.slp").out
    labels = sleap_io.load_slp(str(shutil.move(file, tmp_path / "moved.slp")))
    assert (labels.n_user_instances, labels.n_pred_instances) == (30, done.pseudo_labels)
    assert (labels[0].image.shape, len(labels.skeleton.symmetries)) == ((160, 160, 3), 6)

    project = sleap_io.load_file(trained.export_labels("deeplabcut", tmp_path / "dlc").out)
    assert sum(len(frame.instances) for frame in project) == 30 + done.pseudo_labels
    assert len(sleap_io.load_coco(done.out).labeled_frames) == done.images


def test_an_export_overwrites_nothing_and_has_no_stale_pseudo_labels(cli, project, tmp_path):
    export = ("-C", project.root, "export", "labels", "--format", "coco", "--out", tmp_path / "out")
    project.remove("im0040.jpg")
    done = cli(*export)
    assert (done["pseudo_labels"], "stale" in done["problems"][0]) == (0, True)
    before = snapshot(tmp_path / "out")
    assert "is there already" in cli(*export, fails=True)
    assert snapshot(tmp_path / "out") == before
