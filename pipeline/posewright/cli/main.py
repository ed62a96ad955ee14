"""Parsing the command line, and printing a result or a mistake."""

import argparse
import atexit
import gc
import io
import json
import logging
import os
import sys
from contextlib import redirect_stdout, suppress
from importlib import import_module
from pathlib import Path

from posewright.data.roles import ROLES
from posewright.errors import UserError
from posewright.presets import PRESETS, RECIPES, STUDY_SOURCES, TRIALS
from posewright.web import PAGES_PORT

_STANDALONE = ("inspect", "predict", "evaluate")


def program() -> None:
    """As a process, in which collecting and freeing PyTorch's million objects takes seconds."""
    gc.set_threshold(200_000)
    status = None

    @atexit.register  # first, so that it runs last
    def leave() -> None:
        if status is not None:
            os._exit(status)

    status = main()
    sys.exit(status)


def main(argv: list[str] | None = None) -> int:
    args = _parser().parse_args(argv, argparse.Namespace(project=Path(), json=False))
    log = logging.getLogger("posewright")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        with redirect_stdout(sys.stderr):  # standard output is for the result alone
            home = "standalone" if args.command in _STANDALONE else "commands"
            result, text = getattr(import_module(f"posewright.cli.{home}"), args.command)(args)
    except (UserError, OSError) as error:
        print(f"posewright: {error}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        remedy = "posewright-predict runs exported models; all else needs the package posewright"
        print(f"posewright: {error.name} is not installed. {remedy}.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("posewright: interrupted. Finished steps are kept.", file=sys.stderr)
        return 130
    finally:
        log.handlers.clear()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # file names can hold any byte
    with suppress(BrokenPipeError):  # as after `| head`
        print(json.dumps(result, allow_nan=False, default=str) if args.json else text, flush=True)
    return 0


def _parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    common.add_argument("-C", dest="project", type=Path, metavar="DIR", help="the project's folder")
    common.add_argument("--json", action="store_true", help="print one JSON object")
    parser = argparse.ArgumentParser(
        prog="posewright",
        description="Pose models from a few hundred labels, with the lineage of each pseudo-label.",
        parents=[common],
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, what: str, *, ranged: bool = False) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=what, description=what, parents=[common])
        if ranged:
            sub.add_argument("path", type=Path, metavar="PATH")
            sub.add_argument("--range", metavar="1-500", help="only these images, counted from 1")
        return sub

    def settable(sub: argparse.ArgumentParser) -> None:
        what = "write a parameter to params.yaml first, such as selection.precision=0.9"
        sub.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=what)

    demo = command("demo", "run the whole loop on rendered figures")
    demo.add_argument("folder", nargs="?", type=Path, default="posewright-demo", metavar="DIR")
    settable(demo)

    init = command("init", "make a new project, under git and DVC")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.add_argument("--recipe", choices=list(RECIPES), default="default")
    init.add_argument("--model", choices=["heatmap", "tree"], default="heatmap")
    init.add_argument("--preset", choices=list(PRESETS), default="default")
    settable(init)

    add = command("add", "copy data into the project", ranged=True)
    add.add_argument("--as", dest="role", choices=ROLES, required=True)
    add.add_argument("--actions", type=Path, metavar="FILE", help="a CSV of image and action")

    remove = command("remove", "take data out: a path as for add, or a name or id", ranged=True)
    remove.add_argument("--as", dest="role", choices=ROLES, help="only in this role")

    inspect = command("inspect", "show what `add` would read")
    inspect.add_argument("path", type=Path, metavar="PATH")

    run = command("run", "bring every asset up to date")
    run.add_argument("--budget", type=float, metavar="MINUTES", help="sets budget.minutes")
    settable(run)

    tune = command("tune", "search for better parameters on the validation samples")
    tune.add_argument("--trials", type=int, default=TRIALS, help="in all, with those on record")

    study = command("study", "run every experiment of Ukita and Uematsu, and write a report")
    study.add_argument("folder", nargs="?", type=Path, default="posewright-study", metavar="DIR")
    for name, what in STUDY_SOURCES.items():
        study.add_argument(f"--{name}", type=Path, metavar="PATH", help=what)
    trial = "a few images and steps, to try it out"
    study.add_argument("--quick", action=argparse.BooleanOptionalAction, help=trial)
    study.add_argument("--workers", type=int, help="runs at a time; default: the cores, up to 4")
    settable(study)

    command("status", "show where the project stands")

    def served(name: str, what: str) -> argparse.ArgumentParser:
        sub = command(name, what)
        host = "of the review page; any other than 127.0.0.1 is guarded by a token"
        sub.add_argument("--host", default="127.0.0.1", help=host)
        return sub

    ui = served("ui", "serve the Dagster UI and the review page")
    ui.add_argument("--port", type=int, default=3000, help="Dagster's")
    ui.add_argument("--review-port", type=int, help="default: the next port, if that is free")
    served("review", "serve the review page alone").add_argument(
        "--port", type=int, default=PAGES_PORT
    )

    annotate = served("annotate", "mark the holds in videos, on a page")
    annotate.add_argument("videos", nargs="*", type=Path, metavar="VIDEO", help="is copied in")
    annotate.add_argument("--port", type=int, default=PAGES_PORT)

    frames = command("frames", "take the frames of the holds, as a weak set")
    frames.add_argument("--out", type=Path, metavar="DIR", help="a new folder for copies")

    highlights = command("highlights", "write the best frame of each hold in a video")
    highlights.add_argument("video", type=Path, metavar="VIDEO")
    highlights.add_argument("--out", type=Path, metavar="DIR", help="default: in the project")

    explain = command("explain", "show where a label came from, or which labels made a model")
    image = "a file, a file's name or a sample's id"
    explain.add_argument("image", nargs="?", metavar="IMAGE", help=image)
    explain.add_argument("--model", metavar="HASH", help="of any run; or `served`")
    explain.add_argument("--against", metavar="HASH", help="compare the two training sets")

    command("query", "ask the ledgers and training sets in SQL").add_argument("sql", metavar="SQL")
    queue = command("queue", "list the samples whose correction would help most")
    queue.add_argument("--count", type=int, default=20)
    command("models", "list the final models, and what the gate said of each")
    for name, what in {
        "promote": "serve the latest final model, whatever the gate said",
        "rollback": "serve the model before again",
    }.items():
        command(name, what).add_argument("model", nargs="?", metavar="HASH", help="another one")

    predict = command("predict", "write poses for an image, a video or a folder", ranged=True)
    predict.add_argument("--out", type=Path, required=True, metavar="FILE", help="a .csv file")
    predict.add_argument("--model", type=Path, metavar="DIR", help="default: the promoted model")
    predict.add_argument("--draw", type=Path, metavar="FILE", help="an .mp4 with the skeletons")

    evaluate = command("evaluate", "score predictions by PCK, PCKh, PCP and OKS AP")
    evaluate.add_argument("--truth", type=Path, required=True, metavar="PATH")
    evaluate.add_argument("--predictions", type=Path, required=True, metavar="FILE")

    export = command("export", "write the labels for another tool, or a fast model to ship")
    export.add_argument("what", choices=["labels", "model"])
    formats = ["coco", "yolo", "deeplabcut", "sleap", "onnx"]
    export.add_argument("--format", type=str.lower, choices=formats, required=True)
    export.add_argument("--out", type=Path, required=True, metavar="PATH", help="a new folder")

    worker = command("worker", "do shards of this project's runs; see compute.broker")
    worker.add_argument("--threads", type=int, help="default: one for each core")

    command("step", "bring one step up to date, as dvc.yaml does").add_argument("name")
    return parser
