"""Checking annotations against the size of their image, and turning them with it if need be."""

from dataclasses import replace

import numpy as np

from posewright.data.dataset import Instance, Picture
from posewright.data.images import read_header
from posewright.data.poses import Array
from posewright.errors import UserError

_ROUNDING = 1  # pixel
# After rows and columns are swapped: whether x, and whether y, then run backwards.
_BACKWARDS = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


def as_displayed(picture: Picture) -> Picture:
    """A tool that ignores EXIF states the stored size, and its points are in stored pixels."""
    if not (picture.size and all(picture.size) and picture.path and picture.instances):
        return picture
    try:
        size, orientation = read_header(picture.path)
    except UserError:
        return picture  # it is reported when its pixels are read
    if np.abs(np.subtract(size, picture.size)).max() <= _ROUNDING:
        return picture
    if size[::-1] == picture.size and orientation in _BACKWARDS:
        turned = tuple(_turned(one, size, orientation) for one in picture.instances)
        return replace(picture, instances=turned, size=size)
    stated, real = (" x ".join(map(str, pair)) for pair in (picture.size, size))
    return replace(picture, fault=f"is {real} pixels, but was annotated as {stated}")


def _turned(instance: Instance, size: tuple[int, int], orientation: int) -> Instance:
    def turn(points: Array, far: Array) -> Array:
        return np.where(_BACKWARDS[orientation], far - points[:, ::-1], points[:, ::-1])

    pose, box = instance.pose, instance.box
    if pose is not None:
        pose = turn(pose, np.subtract(size, 1))
    if box is not None:
        box = np.sort(turn(box.reshape(2, 2), np.array(size)), axis=0).ravel()
    return replace(instance, pose=pose, box=box)
