import cv2
import numpy as np
import pytest
from helpers import write_coco
from PIL import Image

from posewright import UserError
from posewright.data import images
from posewright.data.formats import read_dataset

DISPLAYED = {
    "png-named.jpg": (248, 248),
    "cmyk.jpg": (850, 1276),
    "rgba.png": (900, 675),
    "palette.png": (376, 484),
    "grey.jpg": (500, 669),
    "photo.webp": (1300, 817),
    **dict.fromkeys(("16bit-rgb.png", "16bit-grey.png", "exif-6-person.jpg"), (213, 320)),
    **{f"exif-{number}.jpg": (360, 240) for number in range(1, 9)},
}


def test_inspect_gives_the_displayed_size_of_odd_images(cli, real_data):
    files = list((real_data / "odd-images").iterdir())
    reports = {file.name: cli("inspect", file) for file in files}
    assert {name: (r["width"], r["height"]) for name, r in reports.items()} == DISPLAYED
    assert {file.name: images.read_header(file)[0] for file in files} == DISPLAYED


def test_real_deep_images_keep_their_contrast(real_data):
    original = images.read_image(real_data / "yoga10/train/tree/File55.jpg")
    deep = images.read_image(real_data / "odd-images/16bit-rgb.png")
    grey = images.read_image(real_data / "odd-images/16bit-grey.png")
    assert np.abs(deep.astype(int) - original).mean() < 1
    assert grey.std() == pytest.approx(original.mean(axis=-1).std(), rel=0.1)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".jpg"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_keypoints_land_on_their_pixels_under_each_orientation(tmp_path, orientation, suffix):
    stored, exif, file = Image.new("L", (40, 20)), Image.Exif(), tmp_path / f"a{suffix}"
    stored.putpixel((7, 3), 255)
    exif[0x0112] = orientation
    stored.save(file, exif=exif, quality=100) if suffix == ".jpg" else stored.save(file, exif=exif)
    shown = [(7, 3), (32, 3), (32, 16), (7, 16), (3, 7), (16, 7), (16, 32), (3, 32)][
        orientation - 1
    ]
    # A tool that shows the image upright; and one that does not, which its size gives away.
    ways = [((40, 20), shown)] if orientation < 5 else [((20, 40), shown), ((40, 20), (7, 3))]
    for size, (x, y) in ways:
        subject = {"keypoints": [x, y, 2], "bbox": [x, y, 1, 1]}
        picture = read_dataset(
            write_coco(tmp_path, ["dot"], {file.name: [subject]}, size)
        ).pictures[0]
        assert picture.instances[0].pose.tolist() == [list(shown)]
        assert picture.instances[0].box.tolist() == [*shown, shown[0] + 1, shown[1] + 1]
        assert picture.pixels()[shown[1], shown[0]].min() > 240


def test_an_image_of_another_size_than_was_annotated_is_not_used(cli, tmp_path):
    Image.new("L", (40, 20)).save(tmp_path / "a.png")
    write_coco(tmp_path, ["dot"], {"a.png": [{"keypoints": [1, 1, 2]}]}, (80, 40))
    assert (
        "is 40 x 20 pixels, but was annotated as 80 x 40" in cli("inspect", tmp_path)["problems"][0]
    )


def test_a_deep_colour_image_that_fills_ten_bits_keeps_its_contrast(tmp_path):
    cv2.imwrite(tmp_path / "a.png", np.array([[[0, 341, 1023]]], np.uint16))
    assert images.read_image(tmp_path / "a.png").tolist() == [[[255, 85, 0]]]


def test_a_deep_grey_image_keeps_its_contrast(tmp_path):
    Image.fromarray(np.array([[0, 1365, 4095]], np.uint16)).save(tmp_path / "a.png")
    assert images.read_image(tmp_path / "a.png")[0, :, 0].tolist() == [0, 85, 255]


def test_an_image_past_the_pixel_limit_is_refused(tmp_path):
    Image.new("1", (13_000, 12_000)).save(tmp_path / "a.png")
    with pytest.raises(UserError, match="more than 150,000,000 pixels"):
        images.read_image(tmp_path / "a.png")
