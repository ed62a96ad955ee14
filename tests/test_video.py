"""Decoding, sampling and smoothing videos."""

import io

import av
import numpy as np
import pytest
from helpers import damage, generators, number_in, numbered, samples_of, write_clip, write_noise
from hypothesis import given
from PIL import Image

from posewright import UserError
from posewright.data.video.reading import Video
from posewright.data.video.sampling import varied_frames
from posewright.data.video.smoothing import follow, smooth

ODD = {
    "rotate-buck-bunny.mp4": (45, 1080, 1920),
    "cursed-vfr.mp4": (63, 3026, 1386),
    "video-h265.mp4": (300, 1920, 1080),
    "frames.webm": (100, 1080, 1080),
    "sar_2x1.mp4": (150, 1280, 360),
    "no-initial-keyframe.ts": (15, 626, 352),
}
KINDS = [
    ("mp4", "libx264", {}),
    ("mkv", "libx264", {"x264-params": "open-gop=1"}),
    ("ts", "libx264", {}),
    ("flv", "libx264", {}),
    ("avi", "libx264", {}),
    ("avi", "mpeg4", {"bf": "2"}),
    ("avi", "mjpeg", {}),
    ("mpg", "mpeg2video", {"bf": "2"}),
    ("wmv", "wmv2", {}),
]


@pytest.mark.parametrize("name", ODD)
def test_inspect_gives_the_frames_and_displayed_size_of_odd_videos(cli, real_data, name):
    report = cli("inspect", real_data / "videos/odd" / name)
    assert (report["frames"], report["width"], report["height"]) == ODD[name]
    assert report["problems"] == []


@pytest.mark.parametrize(("suffix", "codec", "options"), KINDS)
def test_frame_n_is_the_same_picture_in_order_and_after_any_seek(tmp_path, suffix, codec, options):
    video = Video(write_clip(tmp_path / f"a:b.{suffix}", numbered(60), codec, **options))
    assert [(f.number, number_in(video.pixels(f))) for f in video.decode()] == [
        (n, n) for n in range(60)
    ]
    assert all(f.number == number_in(video.pixels(f)) for f in video.decode(thin=True))
    for number in [*np.random.default_rng(0).permutation(60), 58, 59, 59, 0, 1]:
        assert number_in(video.pixels(video.frame(number))) == number
    assert (video.damaged, video.times[25]) == (set(), pytest.approx(1))


def test_two_recordings_joined_byte_by_byte_are_numbered_through(tmp_path):
    frames = numbered(48)
    parts = [write_clip(tmp_path / f"{n}.ts", frames[n : n + 24]).read_bytes() for n in (0, 24)]
    (tmp_path / "both.ts").write_bytes(b"".join(parts))
    video = Video(tmp_path / "both.ts")
    assert [number_in(video.pixels(video.frame(n))) for n in (40, 3, 24)] == [40, 3, 24]


@pytest.mark.parametrize(("degrees", "turns"), [(90, 1), (-90, 3), (180, 2)])
def test_a_turned_video_is_shown_as_players_show_it(tmp_path, degrees, turns):
    source = write_clip(tmp_path / "stored.mp4", numbered(6))
    with av.open(source) as stored, av.open(tmp_path / "turned.mp4", "w") as turned:
        stream = turned.add_stream_from_template(stored.streams.video[0])
        stream.set_display_rotation(degrees)  # anticlockwise
        for packet in (packet for packet in stored.demux() if packet.size):
            packet.stream = stream
            turned.mux(packet)
    plain, video = Video(source), Video(tmp_path / "turned.mp4")
    wanted = np.rot90(plain.pixels(plain.frame(5)), turns)
    assert np.array_equal(video.pixels(video.frame(5)), wanted)
    assert video.size == wanted.shape[1::-1]


@pytest.mark.parametrize(("suffix", "codec"), [("mp4", "libx264"), ("mkv", "mpeg4")])
def test_a_damaged_frame_is_reported_and_later_ones_keep_their_numbers(
    cli, tmp_path, suffix, codec
):
    file = damage(write_clip(tmp_path / f"clip.{suffix}", numbered(40), codec, g="1"), 17)
    video = Video(file)
    seen = {frame.number: number_in(video.pixels(frame)) for frame in video.decode()}
    assert seen == {n: n for n in range(40) if n != 17}
    with pytest.raises(UserError, match="frame 17 is damaged"):
        video.frame(17)
    assert number_in(video.pixels(video.frame(18))) == 18
    report = cli("inspect", file)
    assert report["frames"] == 40
    assert report["problems"] == [f"{file}: 1 damaged frames were skipped: 17."]


def test_what_is_not_a_video_gets_a_message(cli, tmp_path):
    real = write_clip(tmp_path / "real.mp4", numbered(20))
    contents = {
        "empty.mp4": b"",
        "text.mov": b"no video\n" * 100,
        "image.avi": write_noise(tmp_path / "image.png", 0).read_bytes(),
        "cut.mp4": real.read_bytes()[:5000],
        "playlist.mp4": b"ffconcat version 1.0\nfile real.mp4\n",
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
        assert f"{name}: not a video" in cli("inspect", tmp_path / name, fails=True)
    with av.open(tmp_path / "sound.mp4", "w") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 1024), np.float32), "fltp", "mono")
        sound.sample_rate = 8000
        container.mux([*stream.encode(sound), *stream.encode()])
    assert "holds no pictures" in cli("inspect", tmp_path / "sound.mp4", fails=True)


def scenes(tmp_path, lengths):
    """A still picture for each length, and then black."""
    stills = [
        Image.open(write_noise(tmp_path / "scene.png", n)).copy() for n in range(len(lengths))
    ]
    frames = [np.asarray(still) for still, n in zip(stills, lengths, strict=True) for _ in range(n)]
    return frames + [0 * frames[0]] * 20


def test_sampling_takes_each_scene_once_however_long_it_lasts(tmp_path):
    lengths = [200, 10, 10, 60]
    video = Video(write_clip(tmp_path / "clip.mp4", scenes(tmp_path, lengths)))
    chosen = varied_frames(video, 50)
    assert np.searchsorted(np.cumsum(lengths), chosen, "right").tolist() == [0, 1, 2, 3]
    assert len(varied_frames(video, 10)) <= 4


def test_videos_in_class_folders_are_added_as_tagged_frames_and_removed(cli, empty, tmp_path):
    frames = numbered(90)
    for action, part in {"Sit": frames[:45], "stand": frames[45:]}.items():
        (tmp_path / "clips" / action).mkdir(parents=True)
        write_clip(tmp_path / "clips" / action / "1.mp4", part)
    (tmp_path / "clips/stand/broken.mp4").write_text("no video")
    added = cli("-C", empty.root, "add", tmp_path / "clips", "--as", "weak")
    assert "broken.mp4: not a video" in added["problems"][0]
    rows = samples_of(empty)
    assert rows["video"].nunique() == 2
    for row in rows.itertuples():
        stored = Image.open(io.BytesIO((empty.root / "data/images" / row.image).read_bytes()))
        assert number_in(np.asarray(stored)) == row.frame + 45 * (row.action == "stand")
    removed = cli("-C", empty.root, "remove", tmp_path / "clips/Sit/1.mp4")["removed"]
    assert removed == (rows["action"] == "sit").sum() > 5


def test_a_video_with_labelled_test_frames_stays_out_of_training(empty, tmp_path):
    write_noise(tmp_path / "dlc/labeled-data/walk/img3.png", 1)
    rows = "scorer,a,a\nbodyparts,nose,nose\ncoords,x,y\nlabeled-data/walk/img3.png,5,6\n"
    (tmp_path / "dlc/labeled-data/walk/CollectedData_a.csv").write_text(rows)
    empty.add(tmp_path / "dlc", "test")
    same = empty.add(write_clip(tmp_path / "walk.mp4", numbered(30)), "unlabelled")
    other = empty.add(write_clip(tmp_path / "run.mp4", numbered(60)[30:]), "unlabelled")
    assert len(same.leaks) == same.added > 0
    assert other.leaks == []


@given(generators)
def test_smoothing_removes_jitter_and_jumps_without_lag(rng):
    times = np.cumsum(rng.uniform(0.8, 1.2, 90)) / 30
    truth = 60 * np.sin(2 * np.pi * times[:, None, None] + rng.uniform(0, 6, (4, 2)))
    seen = truth + rng.normal(0, 2, truth.shape)
    seen[40, 1] += 150
    boxes = np.tile([0.0, 0, 300, 300], (90, 1))
    errors = smooth(times, seen, np.ones((90, 4)), boxes) - truth
    assert errors.std() < 1.5
    assert np.abs(errors[40, 1]).max() < 8


def test_subjects_keep_their_numbers_and_a_cut_starts_anew():
    left, right, elsewhere = [0, 0, 50, 100], [200, 0, 250, 100], [90, 0, 160, 100]
    frames = [[left, right], [right, left], [right], [right, left], [elsewhere]]
    times = np.repeat(np.arange(5) / 25, list(map(len, frames)))
    tracks, instances = follow(times, np.concatenate(frames).astype(float))
    assert instances.tolist() == [0, 1, 1, 0, 1, 1, 0, 0]
    assert tracks.tolist() == [0, 1, 1, 0, 1, 1, 0, 7]
