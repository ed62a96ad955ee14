"""The step that makes the served model's folder whole, and changing that model by hand."""

import shutil
from pathlib import Path
from typing import Literal

from posewright.errors import UserError
from posewright.models.folder import CARD, DETECTOR, ENCODER
from posewright.params import EncoderParams
from posewright.steps.graph import FINAL, PROMOTED
from posewright.steps.runner import Runner
from posewright.steps.step import Task
from posewright.store.files import read_json
from posewright.store.history import MODEL, Event, History
from posewright.store.stamps import copy_content, hash_content
from posewright.store.summary import Summary


def serve_model(task: Task) -> Summary:
    history = History(task.root)
    history.require_whole()
    model = history.log().served
    if model is None:
        return Summary("No pose model has been trained.")
    copy_content(history.folder(model) / MODEL, task.out)
    for name, wanted in history.run(model).pretrained.items():
        copies = (task.root / folder / name for folder in (FINAL, PROMOTED))
        if same := next((path for path in copies if hash_content(path) == wanted), None):
            (shutil.copytree if same.is_dir() else shutil.copyfile)(same, task.out / name)
            continue
        _fetch(task, name)
        if hash_content(task.out / name) != wanted:
            raise UserError(
                f"Model {model} was trained with another {Path(name).stem} than the one of that "
                "name today. Check out the commit that promoted it, and run `dvc checkout`."
            )
    card = read_json(task.out / CARD)
    return Summary(
        f"Model {model} is in use.",
        {
            "model": model,
            "training set": card["training_set"],
            "validation PCK": card["validation_pck"],
        },
    )


def serve_by_hand(runner: Runner, name: str | None, kind: Literal["promoted", "restored"]) -> Event:
    """`name` is the start of a hash; without one, the latest final model or the one before."""
    history = History(runner.root)
    history.require_whole()
    log = history.log()
    if not log.events:
        raise UserError(f"{runner.root}: has no final model yet. Train one with `posewright run`.")
    latest = next(event.model for event in reversed(log.events) if not event.by_hand)
    name = name or (latest if kind == "promoted" else log.before(log.served))
    if name is None:
        raise UserError(f"Model {log.served} is the first that was served. Nothing was changed.")
    models = [model for model in log.models if model.startswith(name.lower())]
    if len(models) != 1:
        raise UserError(f"{name}: names {len(models)} final models. `posewright models` lists all.")
    if models[0] == log.served:
        raise UserError(f"Model {log.served} is served already.")
    reason = (
        f"{models[0]} was chosen by hand" if kind == "promoted" else f"{log.served} was rolled back"
    )
    event = Event(model=models[0], event=kind, against=log.served, reason=reason, by_hand=True)
    history.append(event)
    try:
        runner.run(runner.step("promoted_model"))
    except BaseException:
        history.write(log)
        raise
    if (stale := runner.stale()) and stale[0].kind == "promotion":
        for step in stale:
            runner.run(step)
    return event


def _fetch(task: Task, name: str) -> None:
    from posewright.models.encoder import pretrained_encoder
    from posewright.models.finder import Finder
    from posewright.models.hardware import Hardware

    params, now = EncoderParams(**read_json(task.out / CARD)["encoder"]), task.params.encoder
    params = params.model_copy(update={"weights": now.weights if now.name == params.name else None})
    encoder = pretrained_encoder(params, Hardware.choose(task.params.compute), task.root)
    if name == ENCODER:
        encoder.save(task.out / ENCODER)
    else:
        Finder.load(task.out, encoder, task.root).detector.save(task.out / DETECTOR)
