"""Where a sample's label came from, and which models learned from it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from posewright.data.guard import leaks
from posewright.data.names import NameIndex
from posewright.data.splits import one_role_each
from posewright.errors import UserError
from posewright.models.folder import CARD, TRAINING_SET
from posewright.steps.graph import data_folder
from posewright.steps.runner import Runner
from posewright.store.files import hash_file, read_json
from posewright.store.layout import SUBJECTS
from posewright.store.ledger import read_ledger
from posewright.store.sources import Sources
from posewright.store.summary import Rows, plain


@dataclass(frozen=True)
class Lineage:
    """Of one sample, or of all in an image. The first four fields are then its first one's."""

    sample: str
    source: str
    action: str | None
    action_by: str | None
    role: str
    """As it was added, or `validation`, or `held back`."""
    leak: str | None
    """Why the leak guard holds the image back."""
    samples: list[str]
    decisions: Rows
    """The ledger rows, with `x` and `y` joined as `keypoints`."""
    trained: Rows
    """For each model and `sample`: `model`, `step`, `folder`, and the `round` whose
    pseudo-label it used, which is 0 for a given label."""


def explain(runner: Runner, image: str) -> Lineage:
    sources = Sources.read(runner.root / data_folder(runner.params))
    entries, file = sources.entries, runner.root / runner.step("subjects").output / SUBJECTS
    known = entries[["sample", "image", "source"]]
    if file.exists():  # it also has the subjects that were found beside an image's main one
        found = pd.read_parquet(file, columns=["sample", "image", "source"])
        known = pd.concat([known, found[found["image"].isin(entries["image"])]])
    rows = _find(known, image)
    roles = one_role_each(entries[entries["image"] == rows["image"].iloc[0]])
    samples = list(
        dict.fromkeys([*roles["sample"][roles["sample"].isin(rows["sample"])], *rows["sample"]])
    )
    ledger = read_ledger((runner.root / step.output for step in runner.steps), samples)
    decisions = [
        {str(key): value for key, value in row.items() if key not in ("x", "y")}
        | {"keypoints": np.column_stack([row["x"], row["y"]])}
        for row in ledger.to_dict("records")
    ]
    first, leak = roles.iloc[0], None
    role = "validation" if first["validation"] else first["role"]
    tag = [first["action"], first["action_by"]]
    if role == "weak" and samples[0] not in set(roles["sample"]):
        role, tag = "unlabelled", [None, None]
    held_back = leaks(entries, sources.copies, runner.params.guard).set_index("image")
    if role != "test" and first["image"] in held_back.index:
        role, leak = "held back", " ".join(held_back.loc[first["image"], ["reason", "original"]])
    facts = [samples[0], first["source"], *tag, role, leak, samples]
    return Lineage(*plain([*facts, decisions, _trained(runner, samples)]))


def _find(known: pd.DataFrame, image: str) -> pd.DataFrame:
    """A file counts by its content, so that a namesake is never explained in its place."""
    if Path(image).is_file():
        rows = known[known["image"] == hash_file(Path(image))]
    elif (rows := known[known["sample"] == image]).empty:
        names = known["source"].unique().tolist()
        position = NameIndex(names).find(image, "explain")
        rows = known[known["source"].isin([] if position is None else [names[position]])]
    if rows["image"].nunique() > 1:
        raise UserError(f"{image}: names {rows['image'].nunique()} images. Give the file itself.")
    if rows.empty:
        raise UserError(f"{image}: no sample of this project has this content, name or id.")
    return rows


def _trained(runner: Runner, samples: list[str]) -> Rows:
    models: dict[tuple[str, str], dict[str, Any]] = {}
    for step in runner.steps:
        for file in sorted((runner.root / step.output).rglob(TRAINING_SET)):
            used = pd.read_parquet(
                file, columns=["sample", "round"], filters=[("sample", "in", samples)]
            )
            for sample, number in used.itertuples(index=False):
                model = read_json(file.with_name(CARD))["hash"]
                place = {"step": step.name, "folder": str(file.parent)}
                # Later steps hold copies; the first is where the model was trained.
                models.setdefault(
                    (model, sample), {"model": model, **place, "sample": sample, "round": number}
                )
    return list(models.values())
