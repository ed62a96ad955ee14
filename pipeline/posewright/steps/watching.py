"""Going through a video once, and showing the classifier only the frames that could be a hold."""

import math
from array import array
from collections.abc import Callable
from concurrent.futures import Executor, Future, wait
from itertools import groupby

import numpy as np

from posewright.data.poses import Array
from posewright.data.video.motion import Glance, glances, is_blank
from posewright.data.video.reading import Video
from posewright.models.classifier import Classifier
from posewright.models.found import UNSEEN
from posewright.models.hardware import second_worker
from posewright.progress import progress
from posewright.selection.highlights import STILL, Look, Motion
from posewright.streams import ahead

Watch = Callable[[float], None]
"""Is told which share of the video is done."""

_WINDOW = 1.25  # seconds, of which the stillest glance is looked at
_CALM = 0.3  # of a window's glances must be still
_PATIENCE = 8.0  # seconds, after which a small change will do; after twice that, also in motion
_CHANGED, _SAME = 0.12, 0.02  # of the subject's surroundings, to look again; to trust the last look
_SIDE = 720  # pixels
_BATCH, _NOBODY = 4, -1
_BUFFER = 50_000_000  # pixels of the frames that may wait
_WHOLE = np.array([0.0, 0, 1, 1])


class _Scorer:
    """Finds each subject at once, and has a worker score them in batches."""

    def __init__(self, classifier: Classifier, worker: Executor) -> None:
        self.classifier, self.worker = classifier, worker
        self.waiting: list[tuple[Array, Array]] = []
        self.sent: list[Future[list[list[float]]]] = []

    def add(self, pixels: Array, box: Array | None) -> tuple[int, Array]:
        """The main subject's row in `scores`, and its box in shares of the frame."""
        size = np.tile(pixels.shape[1::-1], 2)
        if box is None:
            boxes, doubt = self.classifier.finder(pixels, quick=True)
            if not (doubt[:1] < UNSEEN).any():
                return _NOBODY, _WHOLE
            box = boxes[0] / size
        if len(self.waiting) == _BATCH:
            self._send()
        self.waiting.append((pixels, box * size))
        return _BATCH * len(self.sent) + len(self.waiting) - 1, box

    def scores(self) -> Array:
        if self.waiting:
            self._send()
        rows = [row for batch in self.sent for row in batch.result()]
        return np.array([*rows, [0.0] * len(self.classifier.card.actions)])

    def _send(self) -> None:
        wait(self.sent[-2:-1])
        batch, self.waiting = self.waiting, []
        self.sent.append(self.worker.submit(lambda: self.classifier.scores(batch, 1).tolist()))


def watch_video(
    video: Video, classifier: Classifier, watch: Watch | None = None
) -> tuple[Motion, list[Look]]:
    table, row, box, looked = array("d"), _NOBODY, _WHOLE, None
    looks: list[tuple[int, int, float]] = []  # glance, row of its scores, sharpness
    stream = ahead(glances(video), _BUFFER // max(math.prod(video.size), 10**6) + 1)
    with second_worker() as worker, progress(None, "watching", len(video)) as bar:
        scorer = _Scorer(classifier, worker)
        for _, members in groupby(stream, lambda glance: glance.second // _WINDOW):
            window = list(members)
            speeds = _speeds(window, box)
            padded = np.pad(speeds, 1, "edge")
            place = int((2 * padded[:-2] + 2 * padded[1:-1] + padded[2:]).argmin())
            glance, number = window[place], len(table) // 3 + place
            waited = (glance.second - looked.second) / _PATIENCE if looked else 2
            if np.isinf(speeds[place]):
                looks.append((number, _NOBODY, 0))
                looked = None
            elif waited >= 2 or (speeds < STILL).mean() >= _CALM:
                change, outside = glance.change(looked, box) if looked else (1, 1)
                if change >= max(_SAME, _CHANGED * (1 - waited)):
                    fits = row != _NOBODY and change < _CHANGED and outside < _SAME / 4
                    row, box = scorer.add(video.pixels(glance.frame, _SIDE), box if fits else None)
                    looked, speeds, change = glance, _speeds(window, box), 0
                if change < _SAME:
                    looks.append((number, row, glance.sharpness(box)))
            for each, speed in zip(window, speeds, strict=True):
                table.extend((each.frame.number, each.second, speed))
            bar.update(window[-1].frame.number + 1 - bar.n)
            if watch:
                watch(bar.n / len(video))
        scores = scorer.scores()
    frames, seconds, speeds = np.array(table).reshape(-1, 3).T
    motion = Motion(frames.astype(int), seconds, speeds)
    return motion, [Look(number, scores[row], sharpness) for number, row, sharpness in looks]


def _speeds(window: list[Glance], box: Array) -> Array:
    return np.array([np.inf if is_blank(each.grey) else each.speed(box) for each in window])
