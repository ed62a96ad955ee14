"""Varied frames from videos that have no annotations."""

import hashlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from posewright.data.dataset import Dataset, Picture
from posewright.data.video import video_name
from posewright.data.video.motion import is_blank
from posewright.data.video.reading import Video, open_video
from posewright.errors import UserError
from posewright.progress import progress

_SIDE = 48
_CANDIDATES = 10  # for each frame that is wanted
_CLOSEST = 0.1  # seconds between candidates
_ALIKE = 2.5  # grey levels, as a root mean square


def varied_frames(video: Video, count: int) -> list[int]:
    """Up to `count`, each as unlike the others as can be. None is blank, and no two are alike."""
    gap, due = max(_CLOSEST, video.times[-1] / (_CANDIDATES * count)), 0.0
    numbers, looks = [], bytearray()
    for frame in progress(video.decode(thin=True), f"sampling {video.path.name}"):
        if video.times[frame.number] >= due:
            due = video.times[frame.number] + gap
            if not is_blank(small := video.pixels(frame, _SIDE, grey=True)):
                numbers.append(frame.number)
                looks += small.tobytes()
    if not numbers:
        raise UserError(f"{video.path}: all its frames are blank.")
    pixels = np.frombuffer(looks, np.uint8).reshape(len(numbers), -1).astype(np.float32)
    pixels -= pixels.mean(axis=1, keepdims=True)
    chosen, nearest = [len(numbers) // 2], np.full(len(numbers), np.inf)
    while len(chosen) < count:
        nearest = np.minimum(nearest, (pixels - pixels[chosen[-1]]).std(axis=1))
        if nearest.max() < _ALIKE:
            break
        chosen.append(int(nearest.argmax()))
    return [numbers[place] for place in sorted(chosen)]


def frame_picture(file: Path, name: str, content: str, number: int) -> Picture:
    """One frame of the video that has this `name` in its dataset, and this hash."""
    return Picture(
        f"{name}/frame_{number:06}.jpg",
        file,
        video=video_name(name, content),
        frame=number,
        extract=partial(_jpeg, file, number),
    )


def with_frames(dataset: Dataset, count: int) -> Dataset:
    """With varied frames in place of each video. They take its tag."""
    pictures, problems = [], list(dataset.problems)
    for whole in dataset.pictures:
        if not (whole.path and whole.is_video):
            pictures.append(whole)
            continue
        try:
            numbers = varied_frames(video := Video(whole.path), count)
        except UserError as problem:
            if len(dataset.pictures) == 1:
                raise
            pictures.append(replace(whole, fault=str(problem).partition(": ")[2].rstrip(".")))
            continue
        with whole.path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        frames = (frame_picture(whole.path, whole.name, content, number) for number in numbers)
        pictures += [replace(f, action=whole.action, action_by=whole.action_by) for f in frames]
        problems += video.problems
    return replace(dataset, pictures=pictures, problems=problems)


def _jpeg(file: Path, number: int) -> bytes:
    return open_video(file).jpeg(number)
