from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import generators, samples_of, write_noise
from hypothesis import given
from PIL import Image

from posewright.data import copies
from posewright.data.copies import find_copies, thumbnail
from posewright.data.images import read_image


def altered(image, rng):
    height, width = image.shape[:2]
    top, bottom, left, right = (rng.uniform(0, 0.08, 4) * [height, height, width, width]).astype(
        int
    )
    image = image[top : height - bottom, left : width - right, :][:, :: rng.choice([1, -1])]
    scale = rng.uniform(0.5, 1.5)
    image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 95))]
    return cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR)


@pytest.fixture(scope="module")
def photos(figures):
    return [read_image(file) for file in sorted((figures / "images").iterdir())]


def write_video(root, name, frames, seed):
    """A DeepLabCut folder."""
    rows = ["bodyparts,a,a,b,b", "coords,x,y,x,y"]
    for frame in frames:
        write_noise(root / f"labeled-data/{name}/img{frame:03}.png", [seed, frame])
        rows.append(f"labeled-data/{name}/img{frame:03}.png,1,2,30,40")
    (root / f"labeled-data/{name}/CollectedData_s.csv").write_text("\n".join(rows))
    return root / f"labeled-data/{name}"


@given(rng=generators)
def test_an_altered_copy_is_found_and_nothing_else(photos, rng):
    originals, chosen = np.stack([thumbnail(photo) for photo in photos[:40]]), rng.integers(40)
    others = [thumbnail(altered(photos[number], rng)) for number in (chosen + 40, chosen)]
    assert list(find_copies(originals, others)) == [(chosen, 1)]


def test_frames_of_a_fixed_camera_are_no_copies_of_each_other(photos):
    cage, rng = cv2.resize(photos[0], (640, 480)), np.random.default_rng(0)
    places = [(x, y) for x in range(60, 600, 45) for y in range(60, 440, 60)]
    frames = [cv2.circle(cage.copy(), place, 16, (0, 0, 0), -1) for place in places]
    others = [*frames[1::2], altered(frames[20], rng)]
    found = find_copies(np.stack([thumbnail(f) for f in frames[::2]]), map(thumbnail, others))
    assert list(found) == [(10, len(others) - 1)]


def test_each_image_is_compared_with_a_few_others_however_alike_they_are(photos, monkeypatch):
    calls, align = [], copies._align
    monkeypatch.setattr(copies, "_align", lambda *pair: calls.append(1) or align(*pair))
    frames = np.stack(
        [thumbnail(cv2.circle(photos[0].copy(), (n % 160, n // 4), 5, 0, -1)) for n in range(600)]
    )
    list(find_copies(frames[::2], frames[1::2]))
    assert 300 <= len(calls) <= 300 * 18


@pytest.mark.parametrize("test_first", [True, False])
def test_a_copy_of_a_test_image_is_reported_and_not_trained_on(
    cli, empty, figures, photos, tmp_path, test_first
):
    (tmp_path / "more").mkdir()
    for name, number in {"copy.jpg": 31, "other.jpg": 50}.items():
        Image.fromarray(altered(photos[number], np.random.default_rng(0))).save(
            tmp_path / "more" / name
        )
    empty.add(figures, "labelled", "1-10")
    adds = [(tmp_path / "more", "unlabelled"), (figures, "test", "31-40")]
    reports = [empty.add(*add).leaks for add in (adds[::-1] if test_first else adds)]
    assert reports == [[], [("figures/im0032.jpg", "more/copy.jpg")]]
    assert samples_of(empty).query("role == 'unlabelled'")["source"].tolist() == ["more/other.jpg"]
    lineage = cli("-C", empty.root, "explain", "copy.jpg")
    assert (lineage["role"], lineage["leak"]) == (
        "held back",
        "a copy of the test image figures/im0032.jpg",
    )
    empty.remove(figures, "test")
    assert (samples_of(empty)["role"] == "unlabelled").sum() == 2


def test_a_copy_of_a_validation_image_is_not_trained_on(empty, figures, tmp_path):
    empty.add(figures, "labelled", "1-10")
    (source,) = samples_of(empty).query("validation")["source"]
    image = read_image(figures / "images" / Path(source).name)
    Image.fromarray(image[3:, ::-1]).save(tmp_path / "mirror.png")
    assert empty.add(tmp_path / "mirror.png", "unlabelled").leaks[0][0] == source
    assert len(samples_of(empty)) == 10


def test_frames_of_one_video_stay_on_one_side(empty, tmp_path):
    for seed, name in enumerate("abcde"):
        write_video(tmp_path / "set", name, range(6), seed)
    empty.add(tmp_path / "set", "labelled")
    sides = samples_of(empty).groupby("video")["validation"].mean()
    assert sorted(sides) == [0, 0, 0, 0, 1]
    held, trained = sides.idxmax(), sides.idxmin()
    empty.add(write_video(tmp_path / "later", held, [10, 11], 7), "labelled")
    assert len(empty.add(write_video(tmp_path / "pool", held, [12], 7), "unlabelled").leaks) == 1
    assert len(empty.add(write_video(tmp_path / "test", trained, [10], 8), "test").leaks) == 6
    samples = samples_of(empty)
    assert samples.groupby("video")[["role", "validation"]].nunique().max().tolist() == [1, 1]
    assert samples["validation"].sum() == 8


def test_a_single_video_validates_on_its_last_frames_and_they_never_move_to_training(
    cli, empty, tmp_path
):
    video = write_video(tmp_path / "set", "a", range(22), 0)
    assert "one video" in empty.add(video, "labelled", "1-20").problems[0]
    assert sorted(samples_of(empty).query("validation")["frame"]) == [18, 19]
    empty.add(video, "test", "21-22")
    assert "set guard.videos=false" in cli("-C", empty.root, "run", fails=True)
    empty.remove(video, "test")
    empty.add(write_video(tmp_path / "set", "b", range(3), 1), "labelled")
    assert sorted(samples_of(empty).query("validation")["video"]) == ["a"] * 2 + ["b"] * 3


def test_the_known_duplicates_of_lsp_and_yoga_are_found(empty, real_data):
    empty.add(real_data / "lsp", "unlabelled", "1-1000")
    leaks = empty.add(real_data / "lsp", "test", "1001-2000").leaks
    found = {tuple(int(name[-8:-4]) for name in pair) for pair in leaks}
    assert found >= {(1100, 210), (1211, 483), (1233, 535), (1436, 492), (1622, 371), (1805, 670)}
    assert (1788, 737) not in found
    assert len(found) < 6 + 10  # 1% of the rest

    empty.add(real_data / "yoga10/test", "test")
    assert {copy for _, copy in empty.add(real_data / "yoga10/train", "weak").leaks} == {
        *(f"train/downwarddog/File{number}.jpg" for number in (82, 85, 90)),
        *(f"train/mountain/File{number}.jpg" for number in (159, 160)),
    }


def test_the_mouses_frames_are_no_copies(empty, real_data):
    mouse = real_data / "formats/deeplabcut/mirror-mouse"
    empty.add(mouse, "labelled", "1-45")
    assert empty.add(mouse, "test", "46-90").leaks == []
