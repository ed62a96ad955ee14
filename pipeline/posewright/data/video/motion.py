"""How much moves in a video, apart from the camera."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from posewright.data.poses import Array
from posewright.data.video.reading import Frame, Video

_BLANK, _NOISE, _UNLIKE = 6, 4, 12  # grey levels
_SIDE, _SHORTEST, _FAR = 192, 32, 12  # pixels
_GAP, _LONGEST_GAP = 0.16, 0.3  # seconds between glances
_STRIDE = 12  # pixels between the points that the camera's motion is fitted to
_LIMB = 0.03  # of a box's area


def is_blank(grey: Array) -> bool:
    """Black, white, or so far into a fade that nothing shows."""
    return bool(np.std(grey) < _BLANK)


@dataclass(frozen=True)
class Glance:
    """A frame in small. Its boxes are in shares of the width and height."""

    frame: Frame
    second: float
    grey: Array
    motion: Array
    """Of each pixel since the glance before, in pixels a second."""

    def speed(self, box: Array) -> float:
        """Of the fastest limb in the box, in lengths of the box a second."""
        inside = _within(self.motion, box)
        rank = int((1 - _LIMB) * inside.size)
        return float(np.partition(inside.ravel(), rank)[rank] / max(inside.shape))

    def sharpness(self, box: Array) -> float:
        return float(cv2.Laplacian(_within(self.grey, box), cv2.CV_32F).std())

    def change(self, other: "Glance") -> float:
        """The most that any small patch differs, in grey levels."""
        return float(cv2.blur(cv2.absdiff(self.grey, other.grey), (9, 9)).max())


def glances(video: Video) -> Iterator[Glance]:
    """About six a second."""
    tracker = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    tracker.setFinestScale(1)
    last = None
    for frame in video.decode(thin=True):
        second = float(video.times[frame.number])
        if last and second - last.second < _GAP:
            continue
        grey = video.pixels(frame, _SIDE, grey=True)
        if min(grey.shape) < _SHORTEST:  # which the tracker needs
            grey = cv2.resize(grey, [max(side, _SHORTEST) for side in grey.shape[::-1]])
        motion = np.zeros(grey.shape, np.float32)
        # Where nothing has changed, any flow is the tracker's guess.
        if last and (changed := cv2.blur(cv2.absdiff(grey, last.grey), (3, 3)) > _NOISE).any():
            flow = tracker.calc(grey, last.grey, np.empty(0, np.float32))
            moved = np.maximum(_own_motion(flow), _FAR * _lost(grey, last.grey, flow))
            motion = moved * changed / min(second - last.second, _LONGEST_GAP)
        yield (last := Glance(frame, second, grey, motion))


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


def _lost(grey: Array, earlier: Array, flow: Array) -> Array:
    """Where the flow does not explain the picture: a thin limb soon outruns the tracker."""
    across, down = cv2.split(_places(*grey.shape) + flow)
    followed = cv2.remap(earlier, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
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
