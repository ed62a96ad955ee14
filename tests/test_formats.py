import json

import cv2
import h5py
import numpy as np
import pytest
import sleap_io
from helpers import write_coco, write_noise
from scipy.io import savemat

from posewright import UserError
from posewright.data.formats import read_dataset

NAN = [np.nan, np.nan]
# Images, instances, joints and labelled joints, as counted without any pose library.
SAMPLES = {
    "coco/person": (4, 14, 17, 181),
    "coco/crowdpose": (2, 5, 14, 47),
    "coco/ap10k": (2, 2, 17, 32),
    "coco/animalpose": (2, 2, 20, 32),
    "coco/horse10": (3, 3, 22, 52),
    "coco/onehand10k": (4, 4, 21, 63),
    "coco/fly/annotations/test_fly.json": (2, 2, 32, 64),
    "mpii/json": (5, 5, 16, 76),
    "mpii/mat": (3, 4, 16, 64),
    "yolo/coco8-pose": (8, 21, 17, 208),
    "deeplabcut/mirror-mouse": (90, 90, 17, 1396),
    "cvat/pen-mouse": (2, 4, 6, 18),
    "cvat/for_images": (2, 2, 4, 6),
    "cvat/for_video": (3, 3, 4, 10),
    "label-studio/person": (1, 1, 17, 3),
    "label-studio/mixed": (1, 1, 2, 2),
    "sleap/minimal_instance.pkg.slp": (1, 2, 2, 4),
}
WITHOUT_FILE = {
    "cvat/pen-mouse": 2,
    "cvat/for_video": 1,
    "label-studio/person": 1,
    "label-studio/mixed": 1,
}


@pytest.fixture
def folder(tmp_path):
    """With one image of 200 by 100 pixels."""
    return write_noise(tmp_path / "set/images/a.png", 0, (200, 100)).parents[1]


def poses(path):
    return [instance.pose.tolist() for instance in read_dataset(path).instances]


@pytest.mark.parametrize("name", SAMPLES)
def test_inspect_gives_the_true_counts(cli, real_data, name):
    report = cli("inspect", real_data / "formats" / name)
    counts = report["images"], report["instances"], len(report["joints"]), report["labelled_joints"]
    assert (report["format"], counts) == (name.split("/")[0], SAMPLES[name])
    assert len(report["problems"]) == WITHOUT_FILE.get(name, 0)


def test_a_coco_joint_that_is_not_labelled_has_no_position(folder):
    subject = {"keypoints": [0, 0, 0, 0, 0, 2, 7, 8, 1, 9, 9, 0], "bbox": [1, 2, 30, 40]}
    (instance,) = read_dataset(write_coco(folder, "abcd", {"a.png": [subject]})).instances
    np.testing.assert_equal(instance.pose, [NAN, [0, 0], [7, 8], NAN])
    assert instance.box.tolist() == [1, 2, 31, 42]


def test_an_annotation_with_too_few_keypoints_is_named(cli, empty, folder):
    write_coco(folder, "abc", {"a.png": [{"id": 41, "keypoints": [1, 1, 2] * 2}]})
    message = cli("-C", empty.root, "add", folder, "--as", "labelled", fails=True)
    assert message.endswith(
        'labels.json: annotation 41 has 2 keypoints, but category "thing" names 3. '
        "Nothing was added.\n"
    )


def test_coco_categories_with_other_orders_are_matched_by_name(folder):
    subjects = [{"keypoints": [1, 1, 2, 2, 2, 2], "category_id": n} for n in (1, 2)]
    file = write_coco(folder, ["nose", "tail"], {"a.png": subjects})
    content = json.loads(file.read_text())
    content["categories"].append({"id": 2, "name": "other", "keypoints": ["Tail", "Nose"]})
    file.write_text(json.dumps(content))
    assert poses(file) == [[[1, 1], [2, 2]], [[2, 2], [1, 1]]]


def test_mpii_is_made_zero_based_and_gives_tags_heads_and_videos(folder):
    point = np.array([(31, 21, 9), (11, 12, 0)], [("x", "O"), ("y", "O"), ("id", "O")])
    person = {"annopoints": {"point": point}, "x1": 0, "y1": 0, "x2": 30, "y2": 40}
    entry = {"image": {"name": "a.png"}, "annorect": person, "vididx": 7}
    savemat(folder / "mpii.mat", {"RELEASE": {"annolist": entry, "act": {"act_id": 261}}})
    (picture,) = read_dataset(folder).pictures
    assert (picture.action, picture.video, picture.instances[0].head) == ("261", "MPII video 7", 30)
    np.testing.assert_equal(picture.instances[0].pose[[0, 1, 9]], [[10, 11], NAN, [30, 20]])


@pytest.mark.parametrize("train", ["images", "../images", "C:\\sets\\cats\\images", "list.txt"])
def test_yolo_shares_become_pixels(folder, train):
    (folder / "data.yaml").write_text(
        f"path: /elsewhere\ntrain: {train}\nkpt_shape: [2, 3]\nflip_idx: [1, 0]"
    )
    (folder / "list.txt").write_text("./images/a.png\n")
    (folder / "labels").mkdir()
    (folder / "labels/a.txt").write_text("\ufeff0 .5 .5 .2 .4  0.25 0.5 1\t0 0 0\r\n\r\n")
    dataset = read_dataset(folder)
    np.testing.assert_equal(dataset.instances[0].pose, [[50, 50], NAN])
    assert (dataset.instances[0].box.tolist(), dataset.skeleton.flip_order) == (
        [80, 30, 120, 70],
        [1, 0],
    )
    (folder / "labels/a.txt").write_text("0 100 50 20 20 90 40 2 0 0 0")
    with pytest.raises(UserError, match=r"a\.txt, line 1: .* not pixels"):
        read_dataset(folder)


@pytest.mark.parametrize(
    "text",
    [
        "scorer,s,s,s,s\nbodyparts,a,a,b,b\ncoords,x,y,x,y\nlabeled-data/v/7.png,1.5,2,,\n",
        "bodyparts,a,a,b,b,notes\ncoords,x,y,x,y\nlabeled-data/v/7.png,1.5,2,,,blurred\n",
        "scorer,,,s,s,s,s\nbodyparts,,,a,a,b,b\ncoords,,,x,y,x,y\nlabeled-data,v,7.png,1.5,2\n",
        "\ufeffMice\r\n\r\nBodyparts;a;;b;\r\nCoords;Y;X;X;Y\r\n;;;;\r\nlabeled-data\\v\\7.PNG;2;1,5;NaN;\r\n",
    ],
)
def test_deeplabcut_reads_the_same_however_it_was_saved(tmp_path, text):
    file = write_noise(tmp_path / "labeled-data/v/7.png", 0).with_name("CollectedData_s.csv")
    file.write_text(text, encoding="utf-8", newline="")
    (tmp_path / "config.yaml").write_text("skeleton: [[a, b]]")
    for path in (tmp_path, tmp_path / "config.yaml", file):
        (picture,) = read_dataset(path).pictures
        np.testing.assert_equal(picture.instances[0].pose, [[1.5, 2], NAN])
        assert (picture.path, picture.video, picture.frame) == (file.with_name("7.png"), "v", 7)
    assert read_dataset(tmp_path).skeleton.edges == (("a", "b"),)


def test_cvat_points_are_matched_by_name_and_a_box_by_its_group(folder):
    def skeleton(*points, group=0):
        tags = [f'<points label="{n}" outside="{o}" points="{x},5"/>' for n, o, x in points]
        return f'<skeleton label="cat" group_id="{group}">{"".join(tags)}</skeleton>'

    shapes = skeleton(("a", 0, 1), ("b", 0, 2), group=3) + skeleton(("b", 0, 3), ("a", 1, 4))
    box = '<box group_id="3" xtl="0" ytl="1" xbr="8" ybr="9"/>'
    (folder / "a.xml").write_text(
        f'<annotations><image name="a.png">{shapes}{box}</image></annotations>'
    )
    np.testing.assert_equal(poses(folder), [[[1, 5], [2, 5]], [NAN, [3, 5]]])
    first, second = read_dataset(folder).instances
    assert (first.box.tolist(), second.box) == ([0, 1, 8, 9], None)


def test_label_studio_percentages_become_pixels_of_the_right_subject(folder):
    def result(kind, value, **more):
        return {"type": kind, "value": value, "original_width": 200, "original_height": 100} | more

    def point(name, x, **more):
        return result("keypointlabels", {"x": x, "y": 50, "keypointlabels": [name]}, **more)

    def write(*results):
        older = {"result": [point("a", 99)], "updated_at": "2020"}
        annotations = [{"result": results, "updated_at": "2021"}, older]
        task = {"data": {"img": "/data/upload/3/0a1b2c3d-a.png"}, "annotations": annotations}
        (folder / "export.json").write_text(json.dumps([task]))

    boxes = [
        result("rectanglelabels", {"x": x, "y": 0, "width": 40, "height": 90}, id=f"r{x}")
        for x in (0, 50)
    ]
    write(
        *boxes,
        point("a", 10, parentID="r0"),
        point("b", 70, parentID="r50"),
        point("a", 60, parentID="r50"),
    )
    np.testing.assert_equal(poses(folder), [[[20, 50], NAN], [[120, 50], [140, 50]]])
    (picture,) = read_dataset(folder).pictures
    assert (picture.name, picture.boxes[1].tolist()) == ("images/a.png", [100, 0, 180, 90])
    write(point("a", 10), point("a", 60))
    with pytest.raises(UserError, match="has 'a' twice"):
        read_dataset(folder)


def test_sleap_takes_frames_from_a_video_beside_it_and_no_predictions(tmp_path):
    writer = cv2.VideoWriter(tmp_path / "clip.avi", cv2.VideoWriter_fourcc(*"MJPG"), 5, (32, 32))
    for frame in range(5):
        writer.write(np.full((32, 32, 3), (0, 0, 50 * frame), np.uint8))
    writer.release()
    skeleton, pose = sleap_io.Skeleton(["a", "b"]), np.array([[1.0, 2], NAN])
    video = sleap_io.Video("D:/lab/day1/clip.avi", open_backend=False)
    instances = [
        kind.from_numpy(pose, skeleton) for kind in (sleap_io.Instance, sleap_io.PredictedInstance)
    ]
    sleap_io.save_slp(
        sleap_io.Labels([sleap_io.LabeledFrame(video, 3, instances)]), str(tmp_path / "a.slp")
    )
    dataset = read_dataset(tmp_path / "a.slp")
    np.testing.assert_equal(poses(tmp_path), [pose])
    assert dataset.pictures[0].pixels()[0, 0].tolist() == pytest.approx([150, 0, 0], abs=4)
    assert (dataset.pictures[0].video, dataset.pictures[0].frame) == ("day1/clip", 3)
    assert "1 predicted" in dataset.problems[0]


def test_a_table_of_poses_is_labels_but_does_not_hide_its_folder(folder):
    write_noise(folder / "images/b.png", 1)
    rows = [
        "Joint;X;Y;Image;Instance",
        "nose;1,5;2;a.png;1",
        "Nose;3;4;a.png;0",
        "tail;5;6;a.png;0",
    ]
    (folder / "poses.csv").write_text("\n".join(rows))
    np.testing.assert_equal(poses(folder), [[[3, 4], [5, 6]], [[1.5, 2], NAN]])
    assert len(read_dataset(folder, posed=False).pictures) == 2


def test_annotated_images_take_tags_from_folders_that_are_no_splits(tmp_path):
    for folders, tags in [(("Golf", "ski"), ["golf", "ski"]), (("train", "val"), [None, None])]:
        names = [f"{name}/a.png" for name in folders]
        for seed, name in enumerate(names):
            write_noise(tmp_path / name, seed)
        file = write_coco(tmp_path, "a", {name: [] for name in names})
        assert [picture.action for picture in read_dataset(file).pictures] == tags


@pytest.mark.parametrize(
    "way",
    [
        "../secret.png",
        "images/../../secret.png",
        "..\\secret.png",
        "{}/secret.png",
        "file://{}/secret.png",
    ],
)
def test_a_name_never_leads_outside_the_data(folder, way):
    name = way.format(write_noise(folder.parent / "secret.png", 1).parent)
    table = folder / "a.csv"
    table.write_text(f"image,joint,x,y\n{name},a,1,1")
    pose = sleap_io.Instance.from_numpy(np.ones((1, 2)), sleap_io.Skeleton(["a"]))
    frame = sleap_io.LabeledFrame(sleap_io.Video(name, open_backend=False), 0, [pose])
    sleap_io.save_slp(sleap_io.Labels([frame]), str(folder / "a.slp"))
    for file in (write_coco(folder, "a", {name: []}), table, folder / "a.slp"):
        with pytest.raises(UserError, match="no such image among the data"):
            read_dataset(file).pictures[0].content()


def test_no_split_and_no_link_in_a_file_leads_outside_the_data(folder):
    write_noise(folder.parent / "other/secret.png", 1)
    (folder / "a.yaml").write_text(f"path: {folder.parent}\ntrain: ../other\nkpt_shape: [1, 2]")
    with pytest.raises(UserError, match=r"holds no \.\./other"):
        read_dataset(folder / "a.yaml")
    with h5py.File(folder / "a.slp", "w") as file:
        file["videos_json"] = h5py.ExternalLink(str(folder.parent / "other.h5"), "/")
    with pytest.raises(UserError, match="refers to data outside it"):
        read_dataset(folder / "a.slp")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (
            "a.xml",
            '<!DOCTYPE a [<!ENTITY e SYSTEM "other.txt">]><annotations><skeleton>&e;',
            "XML entity",
        ),
        ("a.xml", "<annotations>" + "<skeleton>" * 100_000, "nested deeper than the limit"),
        ("a.xml", "<annotations><skeleton", "not valid XML"),
        ("a.xml", "<annotations><type>skeleton</type></annotations>", "has no <skeleton>"),
        ("a.json", '{"images": [], "file_name": ' + "[" * 100_000, "nested deeper than the limit"),
        ("a.json", '{"images": [{"file_name": "a.png", "id"', "Invalid JSON.*line 1"),
        ("a.json", '{"images": [{"file_name": "a.png"}]}', r"images\[0\]\.id: Field required"),
        ("a.yaml", "kpt_shape: " + "[" * 5000, "nested deeper than the limit"),
        ("a.yaml", "kpt_shape: [1, 2]\n#" + "x" * 10**6, "larger than the limit of 1 MB"),
        ("a.yaml", "kpt_shape: [2, 2]\nflip_idx: [1, 1]", "must swap pairs"),
        ("a.csv", "bodyparts,a,a\ncoords,x,y\na.png,1,two", "line 3: 'two' is not a number"),
        ("a.slp", "text", "not a SLEAP file"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_cause(folder, name, text, cause):
    (folder / name).write_text(text)
    with pytest.raises(UserError, match=f"{name}.*{cause}"):
        read_dataset(folder)


def test_a_file_that_unpacks_past_the_limit_is_refused(folder, monkeypatch):
    savemat(folder / "joints.mat", {"joints": np.zeros((3, 14, 9000))}, do_compression=True)
    monkeypatch.setattr("posewright.data.formats.matlab.MAX_BYTES", 10**6)
    with pytest.raises(UserError, match="unpacks to more than the limit"):
        read_dataset(folder)
    with h5py.File(folder / "a.slp", "w") as file:
        file.create_dataset("points", (10**10,), "f8", chunks=True)
    with pytest.raises(UserError, match="points unpacks to"):
        read_dataset(folder / "a.slp")


def test_a_folder_with_two_formats_or_two_opinions_is_refused(folder):
    file = write_coco(folder, "a", {"a.png": []})
    (folder / "other.json").write_bytes(file.read_bytes())
    with pytest.raises(UserError, match=r"a\.png is annotated also in .*other\.json"):
        read_dataset(folder)
    (folder / "a.yaml").write_text("kpt_shape: [1, 2]")
    with pytest.raises(UserError, match=r"holds both a\.yaml and labels\.json"):
        read_dataset(folder)
