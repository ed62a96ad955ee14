"""Writing the labels and pseudo-labels in another tool's format."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from posewright.data.boxes import given_or_label_boxes
from posewright.data.formats import coco, deeplabcut, sleap, yolo
from posewright.data.formats.export import Export, Label, Page
from posewright.data.poses import BOX, poses_of
from posewright.errors import UserError
from posewright.steps.graph import EXTRACTED, data_folder
from posewright.steps.preflight import require_new
from posewright.steps.runner import Runner
from posewright.steps.task_data import after_reviews
from posewright.store.layout import PSEUDO_LABELS
from posewright.store.ledger import read_ledger
from posewright.store.sources import Sources

# The writer, the name of its main file in a folder, and the suffix of an `out` that is that file.
_FORMATS: dict[str, tuple[Callable[[Export, Path], None], str, str | None]] = {
    "coco": (coco.write, "annotations.json", ".json"),
    "yolo": (yolo.write, "data.yaml", None),
    "deeplabcut": (deeplabcut.write, "config.yaml", None),
    "sleap": (sleap.write, "labels.pkg.slp", ".slp"),
}
_TRACE = ["round", "rank", "model", "selector", "decision", "reviewer"]


@dataclass(frozen=True)
class Exported:
    out: str
    """The file to open."""
    images: int
    labels: int
    pseudo_labels: int
    problems: list[str]


def export_labels(runner: Runner, format: str, out: Path) -> Exported:
    """All that is trained and validated on. Test labels stay sealed, and nothing is overwritten."""
    if format.lower() not in _FORMATS:
        raise UserError(f"Labels are exported as one of {', '.join(_FORMATS)}, not {format!r}.")
    write, name, suffix = _FORMATS[format.lower()]
    single = out.suffix.lower() == suffix
    main = out if single else out / name
    require_new(out, folder=not single)
    export = _gather(runner)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as scratch:
        folder = Path(scratch, "export")
        folder.mkdir()
        write(export, folder / main.name)
        export.write_provenance(folder / f"{f'{out.name}.' * single}provenance.csv")
        moves = {item: main.parent / item.name for item in folder.iterdir()}
        if taken := [place for place in moves.values() if place.exists()]:
            raise UserError(f"{taken[0]}: is there already. Name a new place, or remove it.")
        for item, place in (moves if single or out.exists() else {folder: out}).items():
            item.rename(place)
    marks = [label.provenance["pseudo_label"] for page in export.pages for label in page.labels]
    return Exported(
        str(main), len(export.pages), marks.count(False), marks.count(True), export.problems
    )


def _gather(runner: Runner) -> Export:
    data, images = runner.root / data_folder(runner.params), runner.images
    sources = Sources.read(data).beside(Sources.read(runner.root / EXTRACTED))
    skeleton = sources.skeleton(runner.params.skeleton)
    if not skeleton.joints:
        raise UserError(f"{runner.root}: has no labelled samples, so there is no pose to export.")
    samples, joints = sources.samples(skeleton, runner.params.guard)[0], len(skeleton.joints)
    export = Export(skeleton, [])
    labels: dict[str, list[Label]] = {}

    given = samples[samples["role"] == "labelled"]
    poses = poses_of(given, joints)
    boxes = given_or_label_boxes(given, poses)
    for image, sample, pose, box in zip(given["image"], given["sample"], poses, boxes, strict=True):
        labels.setdefault(image, []).append(
            Label(pose, box, {"sample": sample, "pseudo_label": False})
        )
    pseudo = _pseudo_labels(runner, joints, export.problems)
    for row, pose in zip(pseudo.to_dict("records"), poses_of(pseudo, joints), strict=True):
        trace: dict[str, Any] = {"sample": row["sample"], "pseudo_label": True}
        box = np.array([row[side] for side in BOX])
        trace |= {key: row[key] for key in _TRACE if not pd.isna(row[key])}
        # Only the joints of a review can have come without a round.
        sure = np.ones(joints) if np.isscalar(row["probability"]) else row["probability"]
        label = Label(pose, box, trace, sure)
        labels.setdefault(row["image"], []).append(label)

    shown = samples[samples["image"].isin(labels)].drop_duplicates("image").sort_values("source")
    for row in shown.to_dict("records"):
        video = None if pd.isna(row["video"]) else row["video"]
        facts = (row["source"], row["width"], row["height"], video, row["validation"])
        export.pages.append(Page(images / row["image"], *facts, labels[row["image"]]))
    if not export.pages:
        raise UserError(f"{runner.root}: has no labels to export, but those that leak test data.")
    return export


def _pseudo_labels(runner: Runner, joints: int, problems: list[str]) -> pd.DataFrame:
    """What the final model trains on beside the labels, each with its row of the ledger."""
    final, none = runner.step("final_model"), pd.DataFrame(columns=["x", "y"])
    folder, reviews = (runner.root / final.inputs[name] for name in ("labels", "reviews"))
    if not folder.exists():
        return none
    if any(final.reads(step.output) for step in runner.stale()):
        problems.append(
            "The pseudo-labels are stale, and were left out. `posewright run` renews them."
        )
        return none
    labels = after_reviews(
        pd.read_parquet(folder / PSEUDO_LABELS), pd.read_parquet(reviews), joints
    )
    ledger = read_ledger(runner.root / step.output for step in runner.steps)
    kept = ledger[ledger["best"].astype(bool)].astype({"rank": object})
    kept = kept[["sample", "probability", *_TRACE]].drop(columns="reviewer")
    return labels.merge(kept, "left", on=["sample", "round"], validate="one_to_one")
