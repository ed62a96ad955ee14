"""Pictures for reports, as encoded image files."""

import io
import math
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from posewright.data.images import encode_jpeg
from posewright.data.poses import Array, Poses
from posewright.data.skeleton import Skeleton
from posewright.models.views import PLAIN, View, render_views, to_frame, to_view

SHEET_SIZE = 15
_TILE, _COLUMNS = 160, 5
_LEFT, _RIGHT, _MIDDLE = (0, 200, 255), (255, 120, 0), (255, 240, 90)
_MAX_MAPS = 12


def sheet(images: Sequence[Array], boxes: Array, poses: Poses | None, skeleton: Skeleton) -> bytes:
    """A JPEG of framed images with their poses: the subject's left is blue, its right orange."""
    tiles = [render_views(*pair, [PLAIN], _TILE)[0] for pair in zip(images, boxes, strict=True)]
    return _page(tiles, None if poses is None else to_frame(poses[: len(tiles)], boxes), skeleton)


def sheet_of_views(
    image: Array, box: Array, pose: Array, views: list[View], grid: int, skeleton: Skeleton
) -> bytes:
    """The same for one image as the model sees it in training. What is not encoded is white."""
    matrices = np.stack([view.matrix for view in views])
    poses = to_view(to_frame(pose[None], box), matrices, skeleton)
    tiles, along = render_views(image, box, views, _TILE), np.arange(_TILE) * grid // _TILE
    for tile, view in zip(tiles, views, strict=True):
        tile[~np.isin(grid * along[:, None] + along, np.asarray(view.tokens))] = 255
    return _page(list(tiles), poses, skeleton)


def _page(tiles: list[Array], poses: Poses | None, skeleton: Skeleton) -> bytes:
    rows = math.ceil(len(tiles) / _COLUMNS)
    page = np.full((rows * _TILE, _COLUMNS * _TILE, 3), 255, np.uint8)
    for number, tile in enumerate(tiles):
        if poses is not None:
            draw_pose(tile, (poses[number] + 1) * _TILE / 2 - 0.5, skeleton)
        top, left = (_TILE * place for place in divmod(number, _COLUMNS))
        page[top : top + _TILE - 2, left : left + _TILE - 2] = tile[:-2, :-2]
    return encode_jpeg(page, 85)


def draw_pose(tile: Array, pose: Array, skeleton: Skeleton, width: int = 2) -> None:
    sides = {
        joint: side
        for pair in skeleton.pairs
        for joint, side in zip(pair, (_LEFT, _RIGHT), strict=True)
    }
    colours = [sides.get(joint, _MIDDLE) for joint in skeleton.joints]
    points = {
        joint: (round(x), round(y))
        for joint, (x, y) in enumerate(pose.clip(-1e4, 1e4))
        if np.isfinite(x + y)
    }
    for a, b in skeleton.limbs:
        if a in points and b in points:
            colour = colours[a] if colours[a] == colours[b] else _MIDDLE
            cv2.line(tile, points[a], points[b], (0, 0, 0), width + 1, cv2.LINE_AA)
            cv2.line(tile, points[a], points[b], colour, width, cv2.LINE_AA)
    for joint, point in points.items():
        cv2.circle(tile, point, width + 1, (0, 0, 0), -1, cv2.LINE_AA)
        cv2.circle(tile, point, width, colours[joint], -1, cv2.LINE_AA)


def curves(lines: Mapping[str, pd.Series[float]], x_label: str, y_label: str) -> bytes:
    """A PNG with one line for each series, against its index."""
    figure = Figure(figsize=(7, 3.2))
    axes = figure.add_axes((0.1, 0.15, 0.88, 0.82))  # a layout engine would double the time
    for label, line in lines.items():
        axes.plot(line.index.tolist(), line.tolist(), marker="o", markersize=3, label=label)
    axes.set(xlabel=x_label, ylabel=y_label)
    if pd.api.types.is_integer_dtype(next(iter(lines.values())).index):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(alpha=0.3)
    axes.legend()
    return as_png(figure)


def cluster_maps(groups: Mapping[str, pd.DataFrame]) -> bytes:
    """A PNG of the largest groups' poses in two dimensions, by cluster, with outliers crossed."""
    names = sorted(groups, key=lambda name: -len(groups[name]))[:_MAX_MAPS]
    columns = min(4, len(names))
    rows = math.ceil(len(names) / columns)
    figure = Figure(figsize=(8, 2.1 * rows + 0.4), layout="constrained")
    for number, name in enumerate(names):
        axes = figure.add_subplot(rows, columns, number + 1)
        poses, outliers = groups[name], groups[name][groups[name]["outlier"]]
        colours = [f"C{cluster % 10}" for cluster in poses["cluster"]]
        axes.scatter(poses["map_x"], poses["map_y"], c=colours, s=10)
        axes.scatter(outliers["map_x"], outliers["map_y"], c="black", marker="x")
        axes.set_title(name[:30], fontsize=10, parse_math=False)
        axes.set(xticks=[], yticks=[])
    return as_png(figure)


def as_png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    return file.getvalue()
