"""The command `study`, which hands a study's folder to its Dagster job."""

from argparse import Namespace
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any

from posewright.cli import text
from posewright.errors import UserError
from posewright.presets import STUDY_SOURCES
from posewright.store.files import read_json
from posewright.study.folder import REPORT, RESULTS, Study


def run_study(args: Namespace, settings: Mapping[str, Any]) -> text.Result:
    if args.workers is not None and args.workers < 1:
        raise UserError("--workers must be 1 or more.")
    sources = {name: path for name in STUDY_SOURCES if (path := getattr(args, name))}
    root = Study.configure(args.project / args.folder, sources, settings, args.quick).root
    entry_points(group="posewright.study")["dagster"].load()(root, args.workers)
    results = read_json(root / RESULTS) | {"report": str(root / REPORT)}
    return results, f"{text.table(results['rows'])}\n\nThe report is {results['report']}."
