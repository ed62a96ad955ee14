"""The gate: the step that keeps the final model's lineage, and decides whether to serve it."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from posewright.data.poses import Poses, poses_of
from posewright.data.skeleton import Skeleton
from posewright.evaluation.metrics import joint_hits, percent
from posewright.models.folder import CARD, PRETRAINED, TRAINING_SET, VALIDATION, models_in
from posewright.steps.step import Task
from posewright.store.files import read_json, replacing_folder, write_json
from posewright.store.history import MODEL, TRAINING_SETS, Event, History, Run
from posewright.store.layout import HISTORY, LEDGER, OUTPUTS
from posewright.store.schemas import ROWS_IN_GROUP
from posewright.store.stamps import copy_content, hash_content
from posewright.store.summary import Summary, Verdict


def judge_model(task: Task) -> Summary:
    """Each of its effects is skipped if it is there, so a killed step can be done again."""
    history = History(task.root)
    history.require_whole()
    if not (task.inputs["model"] / CARD).exists():
        (task.root / HISTORY).mkdir(exist_ok=True)  # DVC needs each output to be there
        history.write(history.log())
        return Summary("There is no model to judge: no pose is labelled.")
    model = read_json(task.inputs["model"] / CARD)["hash"]
    if not history.folder(model).exists():
        with replacing_folder(history.folder(model)) as folder:
            _archive(task, folder)
    log = history.log()
    event = log.latest(model)
    if event is None or not (model == log.served or log.overruled(model)):
        judged = _judge(task, history, model, log.served)
        if judged != event:
            history.append(judged)
        event = judged
    served = history.log().served
    write_json(task.out / "decision.json", {"model": model, "served": served})
    headline = f"Model {model} is {'served' if served == model else 'not served'}: {event.reason}."
    if served != model:
        headline += f" {served} stays in use. `posewright promote` serves the new one all the same."
    facts = {
        "model": model,
        "served": served,
        "validation samples compared": event.samples,
        "PCK": event.pck,
        "PCK of the model served before": event.served_pck,
    }
    return Summary(headline, facts, verdict=Verdict(served == model, headline))


def _judge(task: Task, history: History, model: str, served: str | None) -> Event:
    """On the served model's validation samples, with the labels that they had then.

    A tenth of any bad labels validate too, and there they would favour the model that learned them.
    """
    if served is None:
        return Event(model=model, event="promoted", against=None, reason="it is the first model")
    (own, new), (skeleton, old) = map(
        _validated, (task.inputs["model"], history.folder(served) / MODEL)
    )
    shared = old.index.intersection(new.index)
    truth, before = _poses(old.loc[shared], skeleton)
    labels, after = (skeleton.take(poses, own) for poses in _poses(new.loc[shared], own))
    joints = [place is not None for place in skeleton.places_in(own)]
    hits = [joint_hits(poses, truth, skeleton)[:, joints] for poses in (after, before)]
    (pck, served_pck), count = map(percent, hits), int(np.isfinite(hits[0]).any(axis=1).sum())
    if pck is None or served_pck is None:
        reason = "it shares no validation sample that can be scored with the served model"
        return Event(model=model, event="refused", against=served, reason=reason)
    reason = (
        f"its PCK is {pck:.2f}, against {served_pck:.2f} on the same {count} validation samples"
    )
    same = np.isclose(labels, truth, equal_nan=True)[:, joints].all(axis=(1, 2))
    reason += f", with the labels that {(~same).sum()} of them had before" * (not same.all())
    return Event(
        model=model,
        event="promoted" if pck >= served_pck - task.params.promotion.tolerance else "refused",
        against=served,
        reason=reason,
        pck=round(pck, 2),
        served_pck=round(served_pck, 2),
        samples=count,
    )


def _validated(folder: Path) -> tuple[Skeleton, pd.DataFrame]:
    skeleton = Skeleton.model_validate(read_json(folder / CARD)["skeleton"])
    return skeleton, pd.read_parquet(folder / VALIDATION).set_index("sample")


def _poses(rows: pd.DataFrame, skeleton: Skeleton) -> tuple[Poses, Poses]:
    """The true and the predicted."""
    truth = rows.assign(x=rows["true_x"], y=rows["true_y"])
    return poses_of(truth, len(skeleton.joints)), poses_of(rows, len(skeleton.joints))


def _archive(task: Task, folder: Path) -> None:
    final = task.inputs["model"]
    copy_content(final, folder / MODEL, *PRETRAINED)
    outputs = {
        "_".join(path.relative_to(task.root / OUTPUTS).parts): path for path in task.inputs.values()
    }
    for path in outputs.values():
        if (path / LEDGER).exists():
            shutil.copyfile(path / LEDGER, folder / f"{path.parent.name}_{LEDGER}")
    models = models_in(outputs)
    sets = pd.concat([pd.read_parquet(Path(row.pop("folder"), TRAINING_SET)) for row in models])
    sets.sort_values(["sample", "model"]).to_parquet(
        folder / TRAINING_SETS, index=False, row_group_size=ROWS_IN_GROUP
    )
    hashes = {name: found for name in PRETRAINED if (found := hash_content(final / name))}
    Run(pretrained=hashes, models=models).write(folder)
