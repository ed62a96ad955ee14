"""The demo's data and parameters. The checkout's own `params.yaml` has the same."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from posewright.data.figures import ACTIONS_FILE, write_figures
from posewright.data.formats import read_dataset
from posewright.data.roles import Role
from posewright.params import GuardParams, RenderParams
from posewright.presets import SMALL_ENCODER
from posewright.steps.step import Task
from posewright.store.adding import add_dataset
from posewright.store.layout import THUMBNAILS
from posewright.store.summary import Summary

DEMO_PARAMS: dict[str, Any] = {
    "subjects.finder": "whole",
    "encoder.name": SMALL_ENCODER,
    "encoder.image_size": 126,
    "training.steps": 600,
    "actions.min_labels": 5,
    "actions.steps": 10,
    "selection.precision": 0.9,
    "retraining.steps": 300,
    "final.steps": 1600,
    "student.image_size": 96,
    "student.steps": 1500,
}


def rendered_parts(counts: RenderParams) -> Iterator[tuple[Path, Role, str, Path]]:
    """Render the figures, and give the arguments of one `add` for each role."""
    sizes: dict[Role, int] = {"labelled": counts.labelled, "weak": counts.weak, "test": counts.test}
    with tempfile.TemporaryDirectory() as scratch:
        folder, done = Path(scratch, "figures"), 0
        write_figures(folder, sum(sizes.values()))
        for role, size in sizes.items():
            if size:
                yield folder, role, f"{done + 1}-{done + size}", folder / ACTIONS_FILE
            done += size


def render_sources(task: Task) -> Summary:
    counts = {}
    for folder, role, span, actions in rendered_parts(task.params.render or RenderParams()):
        dataset = read_dataset(folder, actions, span)
        counts[str(role)] = add_dataset(
            task.out, task.root / THUMBNAILS, dataset, role, GuardParams()
        ).added
    return Summary(f"Rendered {sum(counts.values())} figures.", counts)
