"""The step that gives untagged samples of the pool the classifier's tag, where it is confident."""

import numpy as np
import pandas as pd

from posewright.data.tags import TAGGER
from posewright.models.bank import subjects_of
from posewright.models.classifier import Classifier
from posewright.models.folder import CLASSIFIER_CARD, VALIDATION
from posewright.steps.encoding import open_bank
from posewright.steps.step import Task
from posewright.steps.task_data import as_rows, named, named_sheet, table
from posewright.store.layout import POOL, TAGS
from posewright.store.summary import Summary

_UNKNOWN = 0.05  # of the validation samples would count as an action that it does not know


def tag_samples(task: Task) -> Summary:
    pool, folder = table(task, "pool"), task.inputs["classifier"]
    untagged = pool[pool["action"].isna()]
    reasons = {
        "tags.automatic is off": not task.params.tags.automatic,
        "no sample of the pool lacks one": untagged.empty,
        "there is no classifier": not (folder / CLASSIFIER_CARD).exists(),
    }
    if reason := next((reason for reason, holds in reasons.items() if holds), None):
        pool.to_parquet(task.out / POOL, index=False)
        return Summary(f"No automatic tags: {reason}.")
    bank = open_bank(task)
    classifier = Classifier.load(folder, bank.encoder, task.root)
    card, precision = classifier.card, task.params.tags.precision
    least = max(
        least_confidence(pd.read_parquet(folder / VALIDATION), precision), card.familiar(_UNKNOWN)
    )
    rows = named(untagged, classifier.cached_scores(bank, subjects_of(untagged)), card.actions)
    rows = rows.assign(used=rows["confidence"] >= least, action_by=TAGGER + card.hash)
    rows.drop(columns="action").to_parquet(task.out / TAGS, index=False)
    used = rows[rows["used"]]
    pool = pool.astype({"action": "str", "action_by": "str"})
    pool.loc[used.index, ["action", "action_by"]] = used[["named", "action_by"]].to_numpy()
    pool.to_parquet(task.out / POOL, index=False)
    headline = f"Tagged {len(used)} of {len(rows)} untagged samples."
    if least > 1:
        headline += f" Validation does not show a precision of {100 * precision:g}%."
    return Summary(
        headline,
        {"tagged": len(used), "left untagged": len(rows) - len(used), "least confidence": least},
        {"by action": as_rows(used["named"].value_counts().rename_axis("action").to_frame())},
        named_sheet(task, "tagged", used),
    )


def least_confidence(validation: pd.DataFrame, precision: float) -> float:
    """From which on the tags are right that often, counting one more that is wrong."""
    rows = validation.sort_values("confidence", ascending=False)
    right = np.cumsum((rows["named"] == rows["action"]).to_numpy())
    enough = (right / np.arange(2, len(rows) + 2) >= precision) & ~rows["confidence"].duplicated(
        "last"
    )
    return float(rows["confidence"].to_numpy(float)[enough].min(initial=np.inf))
