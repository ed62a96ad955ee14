"""Inspecting data and predicting poses. Neither needs a project."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from posewright.data.dataset import Dataset, Picture
from posewright.data.formats import read_dataset
from posewright.data.formats.predictions import predictions_table
from posewright.data.poses import Array
from posewright.errors import UserError
from posewright.progress import progress
from posewright.store.files import replacing

if TYPE_CHECKING:
    from posewright.data.video.reading import Video
    from posewright.models.model import Model, Subjects

T = TypeVar("T")
_SINGLE = ("image", "video")
_CSV: dict[str, Any] = {"index": False, "na_rep": "NaN", "errors": "replace"}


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


def predict(
    model: "Model", dataset: Dataset, out: Path, draw: Path | None = None
) -> dict[str, Any]:
    """Write the poses to a CSV file, and a video with them drawn in to `draw`.

    An image or frame without a subject, or unreadable, gets NaN rows.
    """
    problems: list[str] = []
    counts = {"images": 0, "poses": 0, "without_pose": 0}
    with ExitStack() as stack:
        # A place that cannot be written should fail before the work, not after.
        partials = [stack.enter_context(replacing(path)) for path in (out, draw) if path]
        for partial in partials:
            partial.touch()

        def write(names: list[str], numbers: Array, found: "Subjects", instances: Array) -> None:
            """`found.image` are positions in `names` and their frames' `numbers`."""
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
            predictions_table(*rows, values, model.skeleton).to_csv(
                partials[0], mode="a", header=not counts["images"], **_CSV
            )
            for key, count in zip(
                counts, (len(names), len(found.image), len(without)), strict=True
            ):
                counts[key] += count

        if stills := [picture for picture in dataset.pictures if not picture.is_video]:
            found = _predict_images(model, dataset, stills, problems)
            instances = np.arange(len(found.image)) - found.image.searchsorted(found.image)
            write([each.name for each in stills], np.zeros(len(stills), int), found, instances)
        clips = [picture for picture in dataset.pictures if picture.is_video]
        for place, video in _opened(dataset, clips, _video, problems, "videos"):
            from posewright.steps.video_poses import draw_video, predict_video

            found, instances = predict_video(model, video)
            write([clips[place].name] * len(video), np.arange(len(video)), found, instances)
            problems += video.problems
            if draw:
                draw_video(partials[1], video, found, model.skeleton)
        if not counts["images"]:
            raise UserError(problems[0])
    return {"out": str(out), **counts, "problems": dataset.problems + problems}


def _predict_images(
    model: "Model", dataset: Dataset, pictures: list[Picture], problems: list[str]
) -> "Subjects":
    readable: list[int] = []

    def images() -> Iterator[Array]:
        for place, pixels in _opened(dataset, pictures, Picture.pixels, problems, "predicting"):
            readable.append(place)
            yield pixels

    # `readable` grows while this reads it, since each image's boxes are asked for after it.
    found = model.predict(images(), (pictures[place].boxes for place in readable)).subjects
    return found._replace(image=np.array(readable, int)[found.image])


def _video(picture: Picture) -> "Video":
    from posewright.data.video.reading import Video

    return Video(Path(picture.path or picture.name))


def _opened(
    dataset: Dataset,
    pictures: list[Picture],
    read: Callable[[Picture], T],
    problems: list[str],
    what: str,
) -> Iterator[tuple[int, T]]:
    """With the position of each. One that cannot be read goes into `problems`."""
    for place, picture in enumerate(progress(pictures, what)):
        try:
            yield place, read(picture)
        except UserError as problem:
            if dataset.format in _SINGLE:
                raise
            problems.append(str(problem))
