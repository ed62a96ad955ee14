"""Inspecting data and predicting poses. Neither needs a project."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from posewright.data.dataset import Dataset
from posewright.data.formats import read_dataset
from posewright.data.formats.predictions import predictions_table
from posewright.data.poses import Array
from posewright.errors import UserError
from posewright.progress import progress
from posewright.store.files import replacing

if TYPE_CHECKING:
    from posewright.models.model import Model


def inspect(path: Path) -> dict[str, Any]:
    """What `add` would read at `path`."""
    dataset = read_dataset(path)
    problems: list[str] = []
    sizes = [
        None if p is None else p.shape[:2] for p in _pixels(dataset, problems, "reading images")
    ]
    skeleton, instances = dataset.skeleton, dataset.instances
    report = {
        "format": dataset.format,
        "images": len(dataset.pictures),
        "instances": len(instances),
        "boxes": sum(instance.box is not None for instance in instances),
        "joints": list(skeleton.joints) if skeleton else [],
        "pairs": [list(pair) for pair in skeleton.pairs] if skeleton else [],
        "labelled_joints": sum(instance.labelled_joints for instance in instances),
        "actions": sorted({picture.action for picture in dataset.pictures if picture.action}),
        "videos": len({picture.video for picture in dataset.pictures if picture.video}),
        "problems": dataset.problems + problems,
    }
    if dataset.format == "image" and sizes[0]:
        report |= {"width": sizes[0][1], "height": sizes[0][0], "frames": 1}
    return report


def predict(model: "Model", dataset: Dataset, out: Path) -> dict[str, Any]:
    """Write the poses to a CSV file. An image without a subject, or unreadable, gets NaN rows."""
    problems: list[str] = []
    pictures, readable = dataset.pictures, []

    def images() -> Iterator[Array]:
        for position, pixels in enumerate(_pixels(dataset, problems, "predicting")):
            if pixels is not None:
                readable.append(position)
                yield pixels

    def boxes() -> Iterator[Array | None]:
        """Is asked after each image."""
        for position in readable:
            yield pictures[position].boxes

    with replacing(out) as partial:
        partial.touch()  # a place that cannot be written should fail before the work, not after
        found = model.predict(images(), boxes()).subjects
        posed = np.array(readable, int)[found.image]
        without = np.setdiff1d(np.arange(len(pictures)), posed)
        none = np.full((len(without), len(model.skeleton.joints), 3), np.nan)
        positions = np.concatenate([posed, without])
        order = np.argsort(positions, kind="stable")
        values = np.concatenate([np.dstack([found.poses, found.confidence]), none])[order]
        names = [pictures[position].name for position in positions[order]]
        table = predictions_table(names, values[..., :2], values[..., 2], model.skeleton)
        table.to_csv(partial, index=False, na_rep="NaN", errors="replace")
    counts = {"images": len(pictures), "poses": len(posed), "without_pose": len(without)}
    return {"out": str(out), **counts, "problems": dataset.problems + problems}


def _pixels(dataset: Dataset, problems: list[str], what: str) -> Iterator[Array | None]:
    """None for an image that cannot be read, which goes into `problems`."""
    for picture in progress(dataset.pictures, what):
        try:
            yield picture.pixels()
        except UserError as problem:
            if dataset.format == "image":
                raise
            problems.append(str(problem))
            yield None
