"""The commands that need no project, and so start without importing one."""

from argparse import Namespace
from dataclasses import asdict

from posewright.cli import text
from posewright.cli.text import Result
from posewright.data.formats import read_dataset
from posewright.errors import UserError
from posewright.steps import standalone


def inspect(args: Namespace) -> Result:
    report = standalone.inspect(args.path)
    shown = report | {"pairs": ["/".join(pair) for pair in report["pairs"]], "problems": []}
    lines = [
        f"{key.replace('_', ' ')}: {', '.join(value) if isinstance(value, list) else value}"
        for key, value in shown.items()
        if value
    ]
    return report, "\n".join(lines + text.some(report["problems"]))


def predict(args: Namespace) -> Result:
    if args.out.suffix.lower() != ".csv":
        raise UserError(f"{args.out}: predictions are written as CSV, so it must end in .csv.")
    dataset = read_dataset(args.path, span=args.range, posed=False)
    if args.draw and (dataset.format != "video" or args.draw.suffix.lower() != ".mp4"):
        raise UserError(f"{args.draw}: --draw writes one video again, to a file that ends in .mp4.")
    if args.draw and args.draw.exists() and args.draw.samefile(args.path):
        raise UserError(f"{args.draw}: is the video itself. Name a new file.")
    if args.model:
        from posewright.models.prediction import Model

        model = Model.load(args.model)
    else:
        from posewright.project import Project

        model = Project.open(args.project).model()
    report = standalone.predict(model, dataset, args.out, args.draw)
    unit = "frames" if dataset.format == "video" else "images"
    done = f"Wrote {report['poses']} poses in {report['images']} {unit} to {args.out}."
    done += f" {report['without_pose']} {unit} have none." * bool(report["without_pose"])
    return report, "\n".join([done, *text.some(report["problems"])])


def evaluate(args: Namespace) -> Result:
    from posewright.steps import scoring

    score = scoring.evaluate(args.truth, args.predictions)
    return asdict(score), text.score(score)
