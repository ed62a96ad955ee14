"""The step that trains the action classifier on every sample that has a tag."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import torch

from posewright.data.poses import Array
from posewright.data.splits import held_out_quarter
from posewright.evaluation.figures import curves
from posewright.evaluation.metrics import percent
from posewright.models.bank import FeatureBank, subjects_of
from posewright.models.classifier import Classifier, ClassifierCard, squares_of
from posewright.models.finder import Finder
from posewright.models.folder import CARD, TRAINING_SET, VALIDATION
from posewright.models.model import HeatmapModel
from posewright.models.network_training import EpochEnd, train_network
from posewright.models.networks import SIDES
from posewright.models.probe import Probe, solve
from posewright.models.views import PLAIN_VIEWS
from posewright.steps.encoding import open_bank
from posewright.steps.step import Task
from posewright.steps.task_data import SAMPLE, as_rows, named, table
from posewright.store.guarding import Thumbnails, copies_between
from posewright.store.layout import TENSORBOARD, THUMBNAILS
from posewright.store.loop_state import LoopState
from posewright.store.summary import Rows, Summary

_ADAPTED_TO = 200  # samples


def train_classifier(task: Task) -> Summary:
    rows, params = _tagged(task), task.params.classifier
    if rows["action"].nunique() < 2:
        LoopState("stop", "fewer than two actions have tagged samples").write(task.out)
        return Summary("There is no classifier: fewer than two actions have tagged samples.")
    rows = rows.assign(validation=_held_out(task, rows))
    actions, names = pd.factorize(rows["action"], sort=True)
    bank, held = open_bank(task), rows["validation"].to_numpy()
    card = ClassifierCard(
        actions=list(names),
        params=params.model_copy(update={"pose": False, "mirror": params.mirror is not False}),
        skeleton=bank.skeleton,
        tokens=bank.lens.tokens,
        encoder=bank.encoder.key,
    )
    torch.manual_seed(task.params.seed)
    finder = Finder.load(task.inputs["finder"], bank.encoder, task.root)
    classifier, train = Classifier.untrained(card, finder), _probe
    if params.network in SIDES:
        train = _network
    with _board(task) as (report, history):
        scores = train(task, classifier, bank, rows, actions, report)

    validation = named(rows[held][SAMPLE], scores, card.actions)
    right = (validation["named"] == validation["action"]).to_numpy()
    card.validation_accuracy = percent(right.astype(float))
    if right.any():
        usual = np.percentile(validation["confidence"][right], range(101))
        card.usual_confidence = usual.round(4).tolist()
    classifier.save(task.out)
    validation.to_parquet(task.out / VALIDATION, index=False)
    rows[[*SAMPLE, "validation"]].to_parquet(task.out / f"tagged_{TRAINING_SET}", index=False)
    LoopState("select").write(task.out)
    return _summary(card, rows, history)


def _tagged(task: Task) -> pd.DataFrame:
    """Not the samples that validate poses, which no model may learn anything from."""
    rows = table(task, "subjects")
    rows = rows[rows["action"].notna() & ~rows["validation"].astype(bool)]
    turn = rows.groupby("action").cumcount().sort_values(kind="stable")
    return rows.loc[turn.index[: task.params.classifier.samples]].sort_values("sample")


def _held_out(task: Task, rows: pd.DataFrame) -> pd.Series[bool]:
    """Frames of holds keep their split. An image that has a copy in training is no test."""
    split = rows["image"].map(table(task, "frames").set_index("image")["split"])
    others = rows[split.isna()]
    groups = (
        others["video"].fillna(others["image"]) if task.params.guard.videos else others["image"]
    )
    quarter = held_out_quarter(groups, others["action"])
    held = (split == "validation") | quarter.reindex(rows.index, fill_value=False)
    thumbnails = Thumbnails(task.images, task.root / THUMBNAILS)
    copies = copies_between(set(rows["image"][held]), set(rows["image"][~held]), thumbnails)
    return held & ~rows["image"].isin([image for image, _ in copies])


def _network(
    task: Task,
    classifier: Classifier,
    bank: FeatureBank,
    rows: pd.DataFrame,
    actions: Array,
    report: EpochEnd,
) -> Array:
    params, held = classifier.card.params, rows["validation"].to_numpy()
    shape = np.dtype((np.uint8, (SIDES[params.network], SIDES[params.network], 3)))
    train, validation = (
        np.fromiter(squares_of(bank, subjects_of(part), params.network), shape, len(part))
        for part in (rows[~held], rows[held])
    )

    def scores() -> Array:
        parts = [validation[start : start + 32] for start in range(0, len(validation), 32)]
        none = np.empty((0, len(classifier.card.actions)))
        return np.concatenate([none, *map(classifier.square_scores, parts)])

    train_network(
        classifier.parts["network"],
        train,
        actions[~held],
        params,
        bank.encoder.hardware,
        task.params.seed,
        lambda figures: report(figures | _accuracy(scores(), actions[held])),
    )
    return scores()


def _probe(
    task: Task,
    classifier: Classifier,
    bank: FeatureBank,
    rows: pd.DataFrame,
    actions: Array,
    report: EpochEnd,
) -> Array:
    """Chooses on the validation samples, and then learns from them too."""
    card, parts, asked = classifier.card, classifier.parts, task.params.classifier
    subjects, held, probe = subjects_of(rows), np.array(rows["validation"]), parts["probe"]
    assert isinstance(probe, Probe)
    probe.adapt((bank.read([(each, 0)]), each.box[None]) for each in subjects[:_ADAPTED_TO])
    if asked.pose is not False and (task.inputs["model"] / CARD).exists():
        model = HeatmapModel.read(task.inputs["model"], bank.encoder)
        parts["head"], card.head = model.head, model.card.head
    described = torch.cat([*classifier.described(bank, subjects, PLAIN_VIEWS)])
    wanted = np.eye(len(card.actions))[actions[held]]

    def using(choice: dict[str, bool]) -> torch.Tensor:
        return described[:, : 1 + choice["mirror"], : None if choice["pose"] else probe.width]

    def validate(choice: dict[str, bool]) -> Array:
        layer = solve(using(choice)[~held], actions[~held], len(card.actions))
        scores = np.asarray(layer(using(choice)[held].mean(dim=1)), float)
        report({name: float(on) for name, on in choice.items()} | _accuracy(scores, actions[held]))
        return scores

    def errors(scores: Array) -> Array:
        return np.array([(scores.argmax(1) != actions[held]).sum(), ((scores - wanted) ** 2).sum()])

    chosen = {"mirror": asked.mirror is not False, "pose": asked.pose is True and "head" in parts}
    scores = validate(chosen)
    for name in ("mirror", *["pose"] * ("head" in parts)):
        if getattr(asked, name) == "auto":
            others = validate(other := chosen | {name: not chosen[name]})
            if (errors(others) < errors(scores)).all():
                chosen, scores = other, others
    if "head" in parts and not chosen["pose"]:
        del parts["head"]
        card.head = None
    card.params = card.params.model_copy(update=chosen)
    parts["linear"] = solve(using(chosen), actions, len(card.actions))
    return scores


def _accuracy(scores: Array, actions: Array) -> dict[str, float]:
    right = scores.argmax(axis=1) == actions
    return {"validation accuracy": 100 * float(right.mean())} if len(right) else {}


@contextmanager
def _board(task: Task) -> Iterator[tuple[EpochEnd, Rows]]:
    """What reports an epoch or a trial to TensorBoard, and all that has been reported."""
    from torch.utils.tensorboard.writer import SummaryWriter

    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{task.params.classifier.network}"
    history: Rows = []
    with SummaryWriter(task.root / TENSORBOARD / name, flush_secs=10) as writer:

        def report(figures: dict[str, float]) -> None:
            history.append(figures)
            for figure, value in figures.items():
                writer.add_scalar(figure, value, len(history))

        yield report, history


def _summary(card: ClassifierCard, rows: pd.DataFrame, history: Rows) -> Summary:
    facts: dict[str, Any] = {
        "classifier": card.hash,
        "network": card.params.network,
        "uses the pose": card.params.pose,
        "mirrors": card.params.mirror,
        "validation accuracy": card.validation_accuracy,
    }
    split = rows["validation"].map({True: "validation", False: "train"}).rename("split")
    summary = Summary(
        f"Learned {len(card.actions)} actions from {len(rows)} samples.",
        facts,
        {"by action": as_rows(pd.crosstab(rows["action"], split))},
    )
    if card.params.network in SIDES:
        epochs = pd.DataFrame(history, range(1, len(history) + 1)).filter(like="accuracy")
        lines = {name: epochs[name] for name in epochs.columns}
        summary.figures["accuracy-curve.png"] = curves(lines, "epoch", "percent")
    else:
        summary.tables["trials"] = history
    return summary
