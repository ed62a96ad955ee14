"""Poses for each frame of a video, and the video with them drawn in."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from posewright.data.poses import Array, positions_by
from posewright.data.skeleton import Skeleton
from posewright.data.video.reading import Video
from posewright.data.video.smoothing import follow, smooth
from posewright.data.video.writing import write_video
from posewright.evaluation.figures import draw_pose
from posewright.models.prediction import Model, Scene, Subjects
from posewright.progress import progress

_STALE = 1.0  # seconds, after which subjects are looked for again in any case
_GRID, _CHANGED = 24, 12  # cells a side; grey levels by which one must change


def predict_video(model: Model, video: Video) -> tuple[Subjects, Array]:
    """Its subjects, with the frame's number as `image`; and the instance that each one is."""
    numbers: list[int] = []

    def framed() -> Iterator[Scene]:
        searched, when = np.zeros((_GRID, _GRID, 3)), -np.inf
        for frame in progress(video.decode(), f"predicting {video.path.name}", len(video)):
            pixels, now = video.pixels(frame), video.times[frame.number]
            look = cv2.resize(pixels, (_GRID, _GRID), interpolation=cv2.INTER_AREA).astype(float)
            if now - when >= _STALE or np.abs(look - searched).max() > _CHANGED:
                found, searched, when = model.find(pixels), look, now
            numbers.append(frame.number)
            yield partial(np.asarray, pixels), found

    raw = Subjects.gather(model.stream(framed()), len(model.skeleton.joints))[0]
    frames = np.array(numbers, int)[raw.image]
    times, poses = video.times[frames], raw.poses.copy()
    tracks, instances = follow(times, raw.boxes)
    for rows in positions_by(tracks).values():
        poses[rows] = smooth(times[rows], poses[rows], raw.confidence[rows], raw.boxes[rows])
    return Subjects(frames, raw.boxes, poses, raw.confidence), instances


def draw_video(file: Path, video: Video, subjects: Subjects, skeleton: Skeleton) -> None:
    rows, width = positions_by(subjects.image), max(2, round(max(video.size) / 400))

    def drawn() -> Iterator[tuple[float, Array]]:
        for frame in progress(video.decode(), "drawing", len(video)):
            pixels = video.pixels(frame)
            for pose in subjects.poses[rows.get(frame.number, [])]:
                draw_pose(pixels, pose, skeleton, width)
            yield video.times[frame.number], pixels

    write_video(file, video.size, drawn())
