"""Marking holds, taking their frames, and the pages for both."""

import io
import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import (
    DEEP,
    ROUTINE,
    TINY,
    cloned,
    number_in,
    numbered,
    server,
    shape,
    shell,
    write_clip,
)
from PIL import Image
from playwright.sync_api import expect

from posewright import Project, UserError
from posewright.data.video.holds import MARKS
from posewright.data.video.reading import Video


def hold(pose, *marks):
    return {"pose": pose} | dict(zip(MARKS, marks, strict=True))


def pixels(content):
    return np.asarray(Image.open(io.BytesIO(content)))


@pytest.mark.parametrize(
    ("holds", "cause"),
    [
        ([hold("a", 0, 9, 5, 12, 14)], r"START \(9\) comes after BEST \(5\)"),
        ([hold("a", 0, 1, 5, 12, 30)], r"AFTER \(30\) is past the end: the last frame is 29"),
        ([hold(" ", 0, 1, 5, 12, 14)], "needs the name of its pose"),
        (
            [hold("a", 0, 1, 5, 12, 14), hold("b", 9, 9, 9, 20, 20)],
            "inside the hold that ends at 12",
        ),
    ],
)
def test_bad_marks_are_named_and_not_saved(empty, tmp_path, holds, cause):
    clip = write_clip(tmp_path / "clip.mp4", numbered(30))
    empty.mark(clip, [hold("Sit", 1, 2, 3, 4, 5)])
    with pytest.raises(UserError, match=cause):
        empty.mark("clip.mp4", holds)
    saved = json.loads((empty.root / "holds/clip.mp4.json").read_text())
    assert saved["holds"] == [hold("sit", 1, 2, 3, 4, 5)]


def test_frames_are_balanced_split_by_video_and_traceable(cli, empty, tmp_path):
    frames = numbered(256)
    for number in range(4):
        clip = write_clip(tmp_path / f"{number}.mp4", frames[64 * number : 64 * number + 64])
        empty.mark(clip, [hold("long", 0, 2, 7, 41, 44), hold("short", 44, 50, 52, 55, 63)])
    listed = cli("-C", empty.root, "frames", "--out", tmp_path / "out")["frames"]
    rows = pd.DataFrame(listed)
    assert rows["pose"].value_counts().to_dict() == {"long": 24, "short": 24}
    assert sorted(rows.groupby("video")["split"].unique().explode()) == 3 * ["train"] + [
        "validation"
    ]
    for row in rows.itertuples():
        assert row.frame in {"long": range(2, 42), "short": range(50, 56)}[row.pose]
        assert number_in(np.asarray(Image.open(row.file))) == 64 * int(row.video[0]) + row.frame
        assert f"out/{row.split}/{row.pose}/" in row.file
    assert (rows["frame"] == 7).sum() == 4


def test_holds_alone_train_a_classifier_that_a_clone_gets(routine, tmp_path):
    project = Project.create(tmp_path / "project", TINY | DEEP)
    for number in range(4):
        turns = np.linspace(-0.2, 0.2, 10)
        frames = [shape(name, 100 * number + len(name), t) for name in ROUTINE for t in turns]
        holds = [
            hold(name, *(10 * n + m for m in (0, 0, 5, 9, 9))) for n, name in enumerate(ROUTINE)
        ]
        project.mark(write_clip(tmp_path / f"{number}.mp4", frames), holds)
    project.run({"frames.per_pose": 12})
    assert project.status().classifier["validation_samples"] == 9
    lineage = project.explain(project.frames()[0]["file"])
    assert (lineage.role, lineage.action_by) == ("weak", "holds/0.mp4.json")
    clone = cloned(project, tmp_path / "clone")
    shell(clone.root, "dvc", "pull")
    assert clone.status().stale == []
    assert [each.pose for each in clone.highlights(routine).highlights] == list(ROUTINE)


def test_predict_gives_each_frame_its_number_and_draws_them(cli, trained, figures, tmp_path):
    stills = [Image.open(figures / f"images/im000{n}.jpg").resize((128, 160)) for n in (1, 2)]
    frames = [np.asarray(stills[n >= 12]) for n in range(24)]
    clip, out, drawn = (tmp_path / name for name in ("clip.mp4", "poses.csv", "drawn.mp4"))
    cli("-C", trained.root, "predict", write_clip(clip, frames), "--out", out, "--draw", drawn)
    poses = pd.read_csv(out).set_index("frame")[["x", "y"]]
    assert poses.index.value_counts().to_dict() == dict.fromkeys(range(24), 14)
    for number, wanted in zip((5, 18), trained.model().predict(frames[::12]).poses, strict=True):
        assert np.median(np.abs(poses.loc[number].to_numpy() - wanted)) < 2
    video, (x, y) = Video(drawn), poses.loc[18].to_numpy()[8].round().astype(int)
    assert (len(video), video.size) == (24, (128, 160))
    assert np.abs(video.pixels(video.frame(18))[y, x].astype(int) - frames[18][y, x]).max() > 40


def test_a_hold_marked_in_the_browser_survives_a_reload_and_gives_frames(
    cli, page, empty, tmp_path
):
    clip = write_clip(tmp_path / "clip.avi", numbered(100), "mpeg4")  # which no browser plays
    name, screen = "<b>Tree</b>", page.locator(".screen img")
    with server(empty, "annotate", clip) as (url,):
        page.goto(f"{url}/?view=annotate")
        page.locator(".tile").click()
        page.get_by_label("Pose").fill(name)
        page.keyboard.press("Enter")
        for keys in ("→→→1", "→→2", "⇒←3", "⇒4", "→5"):
            for key in keys:
                arrows = {"→": "ArrowRight", "←": "ArrowLeft", "⇒": "Shift+ArrowRight"}
                page.keyboard.press(arrows.get(key, key))
        expect(page.locator(".marks output")).to_have_text(["3", "5", "29", "54", "55"])
        expect(screen).to_have_attribute("data-frame", "55")
        page.keyboard.press("2")
        expect(page.get_by_role("alert")).to_contain_text("START (55) comes after BEST (29)")

        page.reload()
        page.get_by_role("button", name=f"{name.lower()} 5\u201354").click()
        expect(screen).to_have_attribute("data-frame", "29")
        assert number_in(pixels(page.request.get(screen.evaluate("img => img.src")).body())) == 29
        assert page.locator("main b").count() == 0
        page.get_by_label("Speed").select_option("4")
        page.get_by_role("button", name="Play").click()
        expect(screen).to_have_attribute("data-frame", "99")
    rows = cli("-C", empty.root, "frames")["frames"]
    assert [number_in(np.asarray(Image.open(row["file"]))) for row in rows] == list(range(5, 55))


def test_a_phone_gets_highlights_and_the_classifier_proposes_holds(
    page, classified, routine, tmp_path
):
    project = Project.open(shutil.copytree(classified.root, tmp_path / "copy"))
    (tmp_path / "text.mp4").write_text("no video")
    page.set_viewport_size({"width": 360, "height": 740})
    with server(project, "review") as (url,):
        page.goto(f"{url}/?view=highlights")
        page.locator("[type=file]").set_input_files(tmp_path / "text.mp4")
        expect(page.get_by_role("alert")).to_contain_text("text.mp4: not a video")
        page.locator("[type=file]").set_input_files(routine)
        expect(page.locator("figure strong")).to_have_text(list(ROUTINE), timeout=120_000)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        with page.expect_download() as download:
            page.get_by_role("link", name="Save all").click()
        assert len(zipfile.ZipFile(download.value.path()).namelist()) == 3 + 3
        assert list((project.root / "holds").glob("*.json")) == []

        page.get_by_role("link", name="Annotate").click()
        expect(page.get_by_role("heading", name="Annotate")).to_be_visible()
        page.locator("[type=file]").set_input_files(routine)
        page.get_by_role("button", name="Propose holds").click()
        page.get_by_role("button", name="Accept all").click()
        expect(page.get_by_role("heading", name="3 holds")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    saved = json.loads((project.root / "holds/routine.mp4.json").read_text())["holds"]
    assert [each["pose"] for each in saved] == list(ROUTINE)
