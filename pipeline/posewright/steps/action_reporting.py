"""The classifier's report. It reads the sealed tags, and no step learns from what it writes."""

import pandas as pd

from posewright.evaluation.metrics import percent
from posewright.evaluation.sheets import errors_matrix
from posewright.models.bank import subjects_of
from posewright.models.classifier import Classifier
from posewright.models.folder import VALIDATION
from posewright.steps.encoding import open_bank
from posewright.steps.step import Task
from posewright.steps.task_data import as_rows, named, named_sheet, table
from posewright.store.files import write_json
from posewright.store.layout import ACCURACY, TAGS
from posewright.store.sources import read_sealed_tags
from posewright.store.summary import Summary, plain

_LISTED = 50


def report_classifier(task: Task) -> Summary:
    bank, truth = open_bank(task), read_sealed_tags(task.inputs["sealed"])
    classifier = Classifier.load(task.inputs["classifier"], bank.encoder, task.root)
    actions = classifier.card.actions

    def with_truth(rows: pd.DataFrame) -> pd.DataFrame:
        """An image's tag is not known to be that of each of its subjects."""
        rows = rows.drop_duplicates("image", keep=False)
        return rows.assign(action=rows["image"].map(truth)).dropna(subset="action")

    test = with_truth(table(task, "test"))
    scored = {
        "validation": pd.read_parquet(task.inputs["classifier"] / VALIDATION),
        "test": named(test, classifier.cached_scores(bank, subjects_of(test)), actions),
    }
    if (file := task.inputs["tags"] / TAGS).exists():
        scored["automatic tags"] = with_truth(pd.read_parquet(file)).query("used")
    summary, metrics = Summary(""), {"actions": len(actions)}
    by_action = {}
    for split, rows in ((split, rows) for split, rows in scored.items() if len(rows)):
        right, key = rows["named"] == rows["action"], split.replace(" ", "_")
        metrics |= plain({f"{key}_accuracy": percent(right.to_numpy(float))}, digits=2)
        metrics |= {f"{key}_samples": len(rows)}
        by_action[split] = 100 * right.groupby(rows["action"]).mean()
        wrong = rows[~right].sort_values("confidence", ascending=False)
        wrong.to_parquet(task.out / f"{key}_errors.parquet", index=False)
        if len(wrong):
            names = sorted({*actions, *wrong["action"]})
            counts = pd.crosstab(wrong["action"], wrong["named"])
            counts = counts.reindex(index=names, columns=names, fill_value=0)
            summary.figures[f"{split}-errors.png".replace(" ", "-")] = errors_matrix(counts)
            listed = wrong.set_index("source")[["action", "named", "confidence"]]
            summary.tables[f"wrong on {split}"] = as_rows(listed.head(_LISTED))
            summary.figures |= named_sheet(task, f"wrong on {split}", wrong)
    write_json(task.out / ACCURACY, metrics)
    summary.facts = {name.replace("_", " "): value for name, value in metrics.items()}
    summary.tables["right (%)"] = as_rows(pd.DataFrame(by_action).rename_axis("action"))
    shares = [f"{v:.1f}% on {k[:-9]}" for k, v in summary.facts.items() if k.endswith("accuracy")]
    summary.headline = f"Accuracy is {' and '.join(shares) or 'unknown: nothing is held out'}."
    return summary
