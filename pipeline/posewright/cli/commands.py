"""One function for each command that works on a project or a study."""

import os
import shlex
from argparse import Namespace
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from posewright.cli import text
from posewright.cli.text import Result
from posewright.errors import UserError
from posewright.project import Project
from posewright.store.params_file import parse_setting
from posewright.store.summary import plain


def demo(args: Namespace) -> Result:
    from posewright.cli.demo import run_demo

    project = run_demo(args.project / args.folder, _settings(args))
    state = project.status()
    where = str(args.project / args.folder)
    ledger = project.ledger()
    accepted = ledger["source"][ledger["decision"] != "rejected"]
    example = Path(accepted.iloc[-1]).name if len(accepted) else "im0001.jpg"
    return asdict(state), f"{text.status(state)}\n\n{text.where_to_look(where, example)}"


def init(args: Namespace) -> Result:
    folder = args.project / args.folder
    chosen = {"recipe": args.recipe, "head.kind": args.model}
    project = Project.create(folder, chosen | _settings(args), args.preset)
    hint = f"posewright -C {shlex.quote(str(folder))} add PATH --as labelled"
    return {"project": str(project.root)}, f"Made a project in {folder}. Next: {hint}"


def study(args: Namespace) -> Result:
    from posewright.cli.study import run_study

    return run_study(args, _settings(args))


def add(args: Namespace) -> Result:
    added = Project.open(args.project).add(args.path, args.role, args.range, args.actions)
    lines = [f"Added {added.added} samples as {args.role}."]
    lines += [f"{added.present} were there already."] if added.present else []
    leaks = [
        f"{copy} is {reason} {original}. It stays out of training."
        for (original, copy), reason in zip(added.leaks, added.reasons, strict=True)
    ]
    return asdict(added), "\n".join(lines + text.some(leaks) + text.some(added.problems))


def remove(args: Namespace) -> Result:
    removed = Project.open(args.project).remove(args.path, args.role, args.range)
    return {"removed": removed}, f"Removed {removed} samples. Models forget them in the next run."


def export(args: Namespace) -> Result:
    if (args.what == "model") != (args.format == "onnx"):
        raise UserError(
            "A model is exported as onnx, and labels as coco, yolo, deeplabcut or sleap."
        )
    if args.what == "model":
        shipped = Project.open(args.project).export_model(args.out)
        return asdict(shipped), text.shipped(shipped)
    done = Project.open(args.project).export_labels(args.format, args.out)
    counts = f"{done.labels} labels and {done.pseudo_labels} pseudo-labels in {done.images} images"
    return asdict(done), "\n".join([f"Wrote {counts} to {done.out}.", *done.problems])


def run(args: Namespace) -> Result:
    project = Project.open(args.project)
    budget = {} if args.budget is None else {"budget.minutes": args.budget}
    result = project.run(_settings(args) | budget)
    work = f"Ran {len(result.ran)} steps; {len(result.skipped)} were up to date."
    return asdict(result), f"{work}\n{text.status(project.status())}"


def tune(args: Namespace) -> Result:
    tuned = Project.open(args.project).tune(args.trials)
    lines = [f"  {key}: {value}" for key, value in tuned.best.items()]
    return asdict(tuned), "\n".join([tuned.summary().headline, *lines])


def step(args: Namespace) -> Result:
    project = Project.open(args.project)
    if project.update_pipeline():  # DVC has read the old one, and would run the wrong stages
        raise UserError("params.yaml has changed the graph, so dvc.yaml was rewritten. Run again.")
    ran = project.make(args.name)
    return {"ran": ran}, f"{args.name} is up to date."


def worker(args: Namespace) -> Result:
    if args.threads:
        os.environ["OMP_NUM_THREADS"] = str(args.threads)
    Project.open(args.project).work()
    return {}, "The worker has stopped."


def status(args: Namespace) -> Result:
    state = Project.open(args.project).status()
    return asdict(state), text.status(state)


def ui(args: Namespace) -> Result:
    from posewright.cli.ui import serve

    urls = serve(Project.open(args.project), args.host, args.review_port, args.port)
    return urls, "The UI has stopped."


def review(args: Namespace) -> Result:
    from posewright.cli.ui import serve

    return serve(Project.open(args.project), args.host, args.port, None), "The page has stopped."


def annotate(args: Namespace) -> Result:
    from posewright.cli.ui import serve

    project = Project.open(args.project)
    shown = [{"video": project.add_video(video).content} for video in args.videos] or [{}]
    if not project.busy:
        project.record()
    urls = serve(project, args.host, args.port, None, view="annotate", **shown[0])
    return urls, "The page has stopped. `posewright run` learns from the holds."


def frames(args: Namespace) -> Result:
    rows = Project.open(args.project).frames(args.out)
    counts = Counter((row["pose"], row["split"]) for row in rows)
    poses = sorted({pose for pose, _ in counts})
    table = [{"pose": p} | {s: counts[p, s] for s in ("train", "validation")} for p in poses]
    copied = f" Copies are in {args.out}." * bool(args.out)
    return {"frames": rows}, f"{text.table(table)}\n{len(rows)} frames are in the weak set.{copied}"


def highlights(args: Namespace) -> Result:
    found = Project.open(args.project).highlights(args.video, args.out)
    rows = [each.as_json() for each in found.highlights]
    shown = [{key: row[key] for key in ("pose", "frame", "second", "confidence")} for row in rows]
    said = f"{text.table(shown)}\nThe frames, a contact sheet and a timeline are in {found.out}."
    said = said if rows else "No pose that the classifier knows is held in this video."
    return vars(found) | {"highlights": rows}, "\n".join([said, *found.problems])


def explain(args: Namespace) -> Result:
    project = Project.open(args.project)
    if args.against:
        if args.image:
            raise UserError("--against compares two models, and takes no image.")
        difference = project.compare(args.model or "served", args.against)
        return vars(difference), text.difference(difference)
    if args.image:
        lineage = project.explain(args.image, args.model)
        return vars(lineage), text.lineage(lineage)
    model = project.labels_of(args.model or "served")
    return model, text.labels(model)


def query(args: Namespace) -> Result:
    rows = plain(Project.open(args.project).catalog().rows(args.sql))
    return {"rows": rows}, text.table(rows)


def queue(args: Namespace) -> Result:
    rows = Project.open(args.project).label_next(args.count)
    return {"samples": rows}, text.table(rows) if rows else "No candidate waits for a review."


def models(args: Namespace) -> Result:
    catalog = Project.open(args.project).catalog()
    events, served = catalog.rows("from promotions"), catalog.history.log().served
    shown = [{key: row[key] for key in ("number", "model", "event", "reason")} for row in events]
    said = f"{text.table(shown)}\nServed: {served}" if events else "No model has been trained yet."
    return {"served": served, "events": events, "models": catalog.models}, said


def promote(args: Namespace) -> Result:
    event = Project.open(args.project).promote(args.model)
    return event.model_dump(), f"Model {event.model} is served, in place of {event.against}."


def rollback(args: Namespace) -> Result:
    event = Project.open(args.project).rollback(args.model)
    return event.model_dump(), f"Model {event.model} is served again, in place of {event.against}."


def _settings(args: Namespace) -> dict[str, Any]:
    return dict(parse_setting(setting) for setting in args.set)
