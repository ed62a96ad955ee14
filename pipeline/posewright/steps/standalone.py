"""Inspecting data and predicting poses. Neither needs a project."""

import csv
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from posewright.data.dataset import Dataset, Picture
from posewright.data.formats import read_dataset
from posewright.data.formats.predictions import COLUMNS, predictions_rows
from posewright.data.poses import Array
from posewright.errors import UserError
from posewright.models.found import Found
from posewright.progress import progress
from posewright.store.files import replacing
from posewright.streams import mapped

if TYPE_CHECKING:
    from posewright.data.video.reading import Video
    from posewright.models.prediction import Model, Subjects

_SINGLE = ("image", "video")
_IMAGES_IN_PART = 256


class _Part(NamedTuple):
    """Of the CSV file."""

    names: list[str]
    frames: Array
    found: Subjects
    """Its `image` are positions in those two."""
    instances: Array


def inspect(path: Path) -> dict[str, Any]:
    """What `add` would read at `path`."""
    dataset = read_dataset(path)
    problems: list[str] = []
    stills = [picture for picture in dataset.pictures if not picture.is_video]
    sizes = [
        (pixels.shape[1], pixels.shape[0])
        for _, pixels in _opened(dataset, stills, Picture.pixels, problems, "reading images")
    ]
    clips, frames = [picture for picture in dataset.pictures if picture.is_video], len(sizes)
    for _, video in _opened(dataset, clips, _video, problems, "reading videos"):
        deque(progress(video.decode(), video.path.name, len(video)), maxlen=0)
        sizes.append(video.size)
        frames += len(video)
        problems += video.problems
    skeleton, instances = dataset.skeleton, dataset.instances
    report = {
        "format": dataset.format,
        "images": len(stills),
        "instances": len(instances),
        "boxes": sum(instance.box is not None for instance in instances),
        "joints": list(skeleton.joints) if skeleton else [],
        "pairs": [list(pair) for pair in skeleton.pairs] if skeleton else [],
        "labelled_joints": sum(instance.labelled_joints for instance in instances),
        "actions": sorted({picture.action for picture in dataset.pictures if picture.action}),
        "videos": len({picture.video for picture in dataset.pictures if picture.video})
        + len(clips),
        "problems": dataset.problems + problems,
    }
    if dataset.format in _SINGLE:
        report |= {"width": sizes[0][0], "height": sizes[0][1], "frames": frames}
    return report


def predict(model: Model, dataset: Dataset, out: Path, draw: Path | None = None) -> dict[str, Any]:
    """Write the poses to a CSV file, and a video with them drawn in to `draw`.

    An image or frame without a subject, or unreadable, gets NaN rows.
    """
    problems: list[str] = []
    counts = {"images": 0, "poses": 0, "without_pose": 0}
    with ExitStack() as stack:
        # A place that cannot be written should fail before the work, not after.
        partials = [stack.enter_context(replacing(path)) for path in (out, draw) if path]
        for file in partials:
            file.touch()
        opened = partials[0].open("w", encoding="utf-8", errors="replace", newline="")
        table = csv.writer(stack.enter_context(opened), lineterminator="\n")
        table.writerow(COLUMNS)

        def write(part: _Part) -> None:
            names, numbers, found, instances = part
            without = np.setdiff1d(np.arange(len(names)), found.image)
            none = np.full((len(without), len(model.skeleton.joints), 3), np.nan)
            places = np.concatenate([found.image, without])
            instances = np.concatenate([instances, np.zeros_like(without)])
            order = np.lexsort([instances, places])
            values = np.concatenate([np.dstack([found.poses, found.confidence]), none])[order]
            rows = (
                [names[place] for place in places[order]],
                numbers[places[order]],
                instances[order],
            )
            table.writerows(predictions_rows(*rows, values, model.skeleton))
            for key, count in zip(
                counts, (len(names), len(found.image), len(without)), strict=True
            ):
                counts[key] += count

        deque(mapped(write, _posed_images(model, dataset, problems), 1), maxlen=0)
        clips = [picture for picture in dataset.pictures if picture.is_video]
        for place, video in _opened(dataset, clips, _video, problems, "videos"):
            from posewright.steps.video_poses import draw_video, predict_video

            found, instances = predict_video(model, video)
            write(_Part([clips[place].name] * len(video), np.arange(len(video)), found, instances))
            problems += video.problems
            if draw:
                draw_video(partials[1], video, found, model.skeleton)
        if not counts["images"]:
            raise UserError(problems[0])
    return {"out": str(out), **counts, "problems": dataset.problems + problems}


def _posed_images(model: Model, dataset: Dataset, problems: list[str]) -> Iterator[_Part]:
    from posewright.models.prediction import Subjects

    stills = [picture for picture in dataset.pictures if not picture.is_video]
    scenes = (
        (
            partial(_tried, dataset, picture, Picture.pixels, problems),
            None if picture.boxes is None else Found.given(picture.boxes),
        )
        for picture in progress(stills, "predicting")
    )
    rows = model.stream(scenes)
    for start in range(0, len(stills), _IMAGES_IN_PART):
        names = [picture.name for picture in stills[start : start + _IMAGES_IN_PART]]
        found = Subjects.gather(islice(rows, len(names)), len(model.skeleton.joints))[0]
        instances = np.arange(len(found.image)) - found.image.searchsorted(found.image)
        yield _Part(names, np.zeros(len(names), int), found, instances)


def _video(picture: Picture) -> Video:
    from posewright.data.video.reading import Video

    return Video(Path(picture.path or picture.name))


def _opened[T](
    dataset: Dataset,
    pictures: list[Picture],
    read: Callable[[Picture], T],
    problems: list[str],
    what: str,
) -> Iterator[tuple[int, T]]:
    """Those that can be read, with the position of each."""
    for place, picture in enumerate(progress(pictures, what)):
        if (content := _tried(dataset, picture, read, problems)) is not None:
            yield place, content


def _tried[T](
    dataset: Dataset, picture: Picture, read: Callable[[Picture], T], problems: list[str]
) -> T | None:
    try:
        return read(picture)
    except UserError as problem:
        if dataset.format in _SINGLE:
            raise
        problems.append(str(problem))
        return None
