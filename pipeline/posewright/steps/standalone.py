"""The work that needs no project: inspecting data, predicting poses, and scoring them."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from posewright.data.formats import read_dataset
from posewright.data.formats.predictions import predictions_table, read_predictions
from posewright.data.images import read_image
from posewright.data.poses import Array, known
from posewright.errors import UserError
from posewright.evaluation.metrics import Score, pck
from posewright.progress import progress
from posewright.store.files import replacing

if TYPE_CHECKING:
    from posewright.data.dataset import Dataset
    from posewright.models.model import Model


def inspect(path: Path) -> dict[str, Any]:
    """What `add` would read at `path`."""
    dataset = read_dataset(path)
    problems: dict[int, str] = {}
    sizes = [image.shape[:2] for image in _readable(dataset, problems, "reading images")]
    poses = [instance.pose for instance in dataset.instances if instance.pose is not None]
    report = {
        "format": dataset.format,
        "images": len({instance.path for instance in dataset.instances}),
        "instances": len(poses),
        "joints": list(dataset.skeleton.joints) if dataset.skeleton else [],
        "labelled_joints": sum(int(known(pose).sum()) for pose in poses),
        "actions": sorted({instance.action for instance in dataset.instances if instance.action}),
        "problems": list(problems.values()),
    }
    if dataset.format == "image":
        report |= {"width": sizes[0][1], "height": sizes[0][0], "frames": 1}
    return report


def predict(model: "Model", dataset: "Dataset", out: Path) -> dict[str, Any]:
    """Write a pose for each image to a CSV file; one that cannot be read gets NaN rows."""
    problems: dict[int, str] = {}
    with replacing(out) as partial:
        partial.touch()  # a place that cannot be written should fail before the work, not after
        found = model.predict(_readable(dataset, problems, "predicting"))
        shape = (len(dataset.instances), len(model.skeleton.joints))
        poses, confidence = np.full((*shape, 2), np.nan), np.full(shape, np.nan)
        readable = [row for row in range(shape[0]) if row not in problems]
        poses[readable], confidence[readable] = found
        names = [instance.name for instance in dataset.instances]
        table = predictions_table(names, poses, confidence, model.skeleton)
        table.to_csv(partial, index=False, na_rep="NaN", errors="replace")
    return {"out": str(out), "images": shape[0], "problems": list(problems.values())}


def evaluate(truth: Path, predictions: Path) -> Score:
    """PCK@0.2 over the images that `predictions` lists."""
    dataset = read_dataset(truth)
    if dataset.skeleton is None:
        raise UserError(f"{truth}: has no poses to compare with.")
    positions, predicted = read_predictions(predictions, dataset, dataset.skeleton)
    poses = np.array([dataset.instances[position].pose for position in positions])
    return pck(predicted, poses, dataset.skeleton)


def _readable(dataset: "Dataset", problems: dict[int, str], what: str) -> Iterator[Array]:
    """The images that can be read. The others go into `problems`, by position."""
    for position, instance in enumerate(progress(dataset.instances, what)):
        try:
            yield read_image(instance.path)
        except UserError as problem:
            if len(dataset.instances) == 1:
                raise
            problems[position] = str(problem)
