"""Going through a video once, and showing the classifier only the frames that could be a hold."""

from array import array
from collections.abc import Callable
from itertools import groupby

import numpy as np

from posewright.data.poses import Array
from posewright.data.video.motion import Glance, glances, is_blank
from posewright.data.video.reading import Video
from posewright.models.classifier import Classifier
from posewright.models.finder import UNSEEN
from posewright.progress import progress
from posewright.selection.highlights import STILL, Look, Motion

Watch = Callable[[float], None]
"""Is told which share of the video is done."""

_WINDOW = 1.25  # seconds, of which the stillest glance is looked at
_PATIENCE = 5.0  # seconds, after which it looks whatever moves or has changed
_CHANGED = 20  # grey levels
_SIDE = 960  # pixels
_WHOLE = np.array([0.0, 0, 1, 1])


def watch_video(
    video: Video, classifier: Classifier, watch: Watch | None = None
) -> tuple[Motion, list[Look]]:
    table, looks = array("d"), []
    box, scores, looked = _WHOLE, np.zeros(len(classifier.card.actions)), None
    with progress(None, "watching", len(video)) as bar:
        for _, members in groupby(glances(video), lambda glance: glance.second // _WINDOW):
            window = list(members)
            speeds = _speeds(window, box)
            padded = np.pad(speeds, 1, "edge")
            place = int((padded[:-2] + 2 * padded[1:-1] + 2 * padded[2:]).argmin())
            glance = window[place]
            due = looked is None or glance.second - looked.second > _PATIENCE
            if np.isinf(speeds[place]):
                looks.append(Look(len(table) // 3 + place, 0 * scores, 0))
            elif due or speeds[place] < 1.5 * STILL:
                if due or (looked and glance.change(looked) > _CHANGED):
                    looked, (box, scores) = glance, _look(video, glance, classifier)
                    speeds = _speeds(window, box)
                looks.append(Look(len(table) // 3 + place, scores, glance.sharpness(box)))
            for each, speed in zip(window, speeds, strict=True):
                table.extend((each.frame.number, each.second, speed))
            bar.update(window[-1].frame.number + 1 - bar.n)
            if watch:
                watch(bar.n / len(video))
    frames, seconds, speeds = np.array(table).reshape(-1, 3).T
    return Motion(frames.astype(int), seconds, speeds), looks


def _speeds(window: list[Glance], box: Array) -> Array:
    return np.array([np.inf if is_blank(each.grey) else each.speed(box) for each in window])


def _look(video: Video, glance: Glance, classifier: Classifier) -> tuple[Array, Array]:
    """The main subject's box, in shares of the frame, and its scores."""
    pixels = video.pixels(glance.frame, _SIDE)
    boxes, doubt = classifier.finder(pixels, quick=True)
    if not (doubt[:1] < UNSEEN).any():
        return _WHOLE, np.zeros(len(classifier.card.actions))
    return boxes[0] / np.tile(pixels.shape[1::-1], 2), classifier.scores(pixels, boxes[0], views=1)
