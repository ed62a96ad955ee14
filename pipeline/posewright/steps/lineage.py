"""Where a sample's label came from, and which models learned from it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from posewright.data.names import NameIndex
from posewright.data.splits import one_role_each
from posewright.errors import UserError
from posewright.models.folder import CARD, TRAINING_SET
from posewright.steps.graph import data_folder
from posewright.steps.runner import Runner
from posewright.store.files import hash_file, read_json
from posewright.store.ledger import read_ledger
from posewright.store.sources import read_entries
from posewright.store.summary import Rows, plain


@dataclass(frozen=True)
class Lineage:
    sample: str
    source: str
    role: str
    """As it was added, or `validation`."""
    action: str | None
    action_by: str | None
    decisions: Rows
    """Its ledger rows, with `x` and `y` joined as `keypoints`."""
    trained: Rows
    """For each model that trained on it: `model`, `step`, `folder`, and the `round` whose
    pseudo-label it used, which is 0 for a given label."""


def explain(runner: Runner, image: str) -> Lineage:
    entries = read_entries(runner.root / data_folder(runner.params))
    found = one_role_each(entries[entries["sample"] == _find(entries, image)]).iloc[0]
    ledger = read_ledger((runner.root / step.output for step in runner.steps), found["sample"])
    decisions = [
        {str(key): value for key, value in row.items() if key not in ("x", "y")}
        | {"keypoints": np.column_stack([row["x"], row["y"]])}
        for row in ledger.to_dict("records")
    ]
    role = "validation" if found["validation"] else found["role"]
    facts = [found["sample"], found["source"], role, found["action"], found["action_by"]]
    return Lineage(*plain([*facts, decisions, _trained(runner, found["sample"])]))


def _find(entries: pd.DataFrame, image: str) -> str:
    """A file counts by its content, so that a namesake is never explained in its place."""
    if Path(image).is_file():
        matches = entries["sample"][entries["image"] == hash_file(Path(image))]
    elif (matches := entries["sample"][entries["sample"] == image]).empty:
        names = entries.drop_duplicates(["sample", "source"])
        position = NameIndex(names["source"].tolist()).find(image, "explain")
        same = [] if position is None else [names["source"].iloc[position]]
        matches = names["sample"][names["source"].isin(same)]
    if matches.nunique() > 1:
        raise UserError(f"{image}: names {matches.nunique()} samples. Give the image file itself.")
    if matches.empty:
        raise UserError(f"{image}: no sample of this project has this content, name or id.")
    return str(matches.iloc[0])


def _trained(runner: Runner, sample: str) -> Rows:
    models: dict[str, dict[str, Any]] = {}
    for step in runner.steps:
        for file in sorted((runner.root / step.output).rglob(TRAINING_SET)):
            rounds = pd.read_parquet(file, columns=["round"], filters=[("sample", "==", sample)])
            if len(rounds):
                model = read_json(file.with_name(CARD))["hash"]
                place = {"step": step.name, "folder": str(file.parent)}
                # Later steps hold copies; the first is where the model was trained.
                models.setdefault(
                    model, {"model": model, **place, "round": rounds["round"].iloc[0]}
                )
    return list(models.values())
