"""Pictures of actions: contact sheets, the confusion matrix and a video's timeline."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont, ImageOps

from posewright.data.images import encode_jpeg
from posewright.data.poses import Array
from posewright.data.video.holds import Hold
from posewright.evaluation.figures import as_png

_CAPTION, _GAP = 40, 6  # pixels
_CONFUSED = 30  # actions


def captioned(
    images: Sequence[Array], captions: Sequence[str], side: int = 200, columns: int = 5
) -> bytes:
    """A JPEG of the images, each over its caption of up to two lines."""
    shape = float(np.median([image.shape[0] / image.shape[1] for image in images]))
    tile = (side, round(side * min(max(shape, 0.5), 1.5)))
    columns, width, height = min(columns, len(images)), side + _GAP, tile[1] + _CAPTION
    page = Image.new("RGB", (columns * width, math.ceil(len(images) / columns) * height), "white")
    for number, (pixels, caption) in enumerate(zip(images, captions, strict=True)):
        card = Image.new("RGB", (side, height), "white")
        card.paste(ImageOps.pad(Image.fromarray(pixels), tile, color="#eee"))
        ImageDraw.Draw(card).text((2, tile[1] + 2), caption, "black", _font(), spacing=2)
        page.paste(card, (number % columns * width, number // columns * height))
    return encode_jpeg(np.asarray(page), 85)


def errors_matrix(counts: pd.DataFrame) -> bytes:
    """A PNG of how often each true action, in the rows, was taken for each other one."""
    worst = (counts.sum(axis=0) + counts.sum(axis=1)).nlargest(_CONFUSED).index.sort_values()
    values, names = counts.loc[worst, worst].to_numpy(), [name[:24] for name in worst]
    figure = Figure(figsize=(2.5 + 0.35 * len(names),) * 2, layout="constrained")
    axes = figure.subplots()
    axes.imshow(values, cmap="Reds", vmin=0, vmax=1.5 * max(1, values.max()))
    for row, column in np.argwhere(values).tolist():
        axes.text(column, row, values[row, column], ha="center", va="center")
    axes.set_xticks(range(len(names)), names, rotation=90, parse_math=False)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="taken for", ylabel="true action")
    return as_png(figure)


def timeline(holds: Sequence[Hold], times: Array) -> bytes:
    """A PNG with a row for each pose: its holds, the ways in and out, and the best frames."""
    poses = list(dict.fromkeys(hold.pose for hold in holds))
    figure = Figure(figsize=(10, 1.2 + 0.35 * len(poses)), layout="constrained")
    axes = figure.subplots()
    for hold in holds:
        row = poses.index(hold.pose)
        marks = times[[hold.before, hold.start, hold.end, hold.after]]
        axes.fill(marks, row + np.array([0.3, -0.3, -0.3, 0.3]), color=f"C{row % 10}", lw=0.5)
        axes.plot(times[hold.best], row, "o", color="black", markersize=4)
    axes.set_yticks(range(len(poses)), [pose[:24] for pose in poses], parse_math=False)
    axes.set(xlabel="seconds", xlim=(0, max(times[-1], 0.1)), ylim=(len(poses) - 0.4, -0.6))
    axes.grid(axis="x", alpha=0.3)
    return as_png(figure)


@cache
def _font() -> ImageFont.FreeTypeFont:
    """Pillow's own has no letters beyond Latin-1."""
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 13)
