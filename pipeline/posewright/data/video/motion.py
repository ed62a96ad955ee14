"""How much moves in a video, apart from the camera."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import cv2
import numpy as np

from posewright.data.boxes import padded
from posewright.data.poses import Array
from posewright.data.video.reading import Frame, Video

_BLANK, _NOISE, _UNLIKE = 6, 4, 12  # grey levels
_SIDE, _SHORTEST, _FAR = 176, 32, 12  # pixels
_GAP, _LONGEST_GAP = 0.19, 0.3  # seconds between glances
_STRIDE = 12  # pixels between the points that the camera's motion is fitted to
_LIMB = 0.03  # of a box's area, or of its side
_AROUND = 0.15


def is_blank(grey: Array) -> bool:
    """Black, white, or so far into a fade that nothing shows."""
    return bool(cv2.meanStdDev(grey)[1].item() < _BLANK)


@dataclass(frozen=True)
class Glance:
    """A frame in small. Its boxes are in shares of the width and height."""

    frame: Frame
    second: float
    grey: Array
    motion: Array
    """Of each pixel until the next glance, in pixels a second."""

    def speed(self, box: Array) -> float:
        """Of the fastest limb in the box, in lengths of the box a second."""
        inside = _within(self.motion, box)
        rank = int((1 - _LIMB) * inside.size)
        return float(np.partition(inside.ravel(), rank)[rank] / max(inside.shape))

    def sharpness(self, box: Array) -> float:
        return float(cv2.Laplacian(_within(self.grey, box), cv2.CV_32F).std())

    def change(self, earlier: Glance, box: Array) -> tuple[float, float]:
        """The share of the box and its surroundings that has moved since: in all, and outside."""
        moved, around = _moved(self.grey, earlier.grey), padded(box, _AROUND)
        moved = moved > _LIMB * max(_within(moved, around).shape)
        total = _within(moved, around)
        return float(total.mean()), float(total.mean() - _within(moved, box).sum() / total.size)


def glances(video: Video) -> Iterator[Glance]:
    """Up to five a second."""
    for (frame, second, grey), (_, then, later) in pairwise(_smalls(video)):
        yield Glance(frame, second, grey, _moved(grey, later) / min(then - second, _LONGEST_GAP))


def _smalls(video: Video) -> Iterator[tuple[Frame, float, Array]]:
    due = 0.0
    for frame in video.decode(thin=True):
        if (second := float(video.times[frame.number])) >= due:
            due, grey = second + _GAP, video.pixels(frame, _SIDE, grey=True)
            if min(grey.shape) < _SHORTEST:  # which the tracker needs
                grey = cv2.resize(grey, [max(side, _SHORTEST) for side in grey.shape[::-1]])
            yield frame, second, grey


def _moved(grey: Array, other: Array) -> Array:
    """How far off each pixel is in `other`. Where the two agree, any flow would be a guess."""
    if not (changed := cv2.blur(cv2.absdiff(grey, other), (3, 3)) > _NOISE).any():
        return np.zeros(grey.shape, np.float32)
    tracker = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    tracker.setFinestScale(1)
    flow = tracker.calc(grey, other, np.empty(0, np.float32))
    return np.asarray(np.maximum(_own_motion(flow), _FAR * _lost(grey, other, flow)) * changed)


def _own_motion(flow: Array) -> Array:
    """The length of what is left of each pixel's flow, without the camera's."""
    points, middle = _places(*flow.shape[:2]), _STRIDE // 2
    some = np.s_[middle::_STRIDE, middle::_STRIDE]
    start = points[some].reshape(-1, 2)
    camera, _ = cv2.estimateAffinePartial2D(
        start, start + flow[some].reshape(-1, 2), ransacReprojThreshold=0.5, maxIters=50
    )
    if camera is not None:
        flow = points + flow - cv2.transform(points, camera)
    return np.asarray(cv2.magnitude(*cv2.split(flow)))


def _lost(grey: Array, other: Array, flow: Array) -> Array:
    """Where the flow does not explain the picture: a thin limb soon outruns the tracker."""
    across, down = cv2.split(_places(*grey.shape) + flow)
    followed = cv2.remap(other, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    slip = (
        cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) // 4
    )  # half a pixel
    unexplained = cv2.blur(cv2.subtract(cv2.absdiff(grey, followed), slip), (5, 5))
    return np.asarray(unexplained > _UNLIKE, np.float32)


@lru_cache(maxsize=1)
def _places(height: int, width: int) -> Array:
    return np.dstack([*np.indices((height, width), np.float32)[::-1]])


def _within(picture: Array, box: Array) -> Array:
    size = np.array(picture.shape[::-1])
    left, top = near = (box[:2] * size).astype(int).clip(0, size - 1)
    right, bottom = np.ceil(box[2:] * size).astype(int).clip(near + 1, size)
    return picture[top:bottom, left:right]
