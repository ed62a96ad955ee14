"""The demo: an ordinary project, filled with rendered figures, run and committed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from posewright.errors import UserError
from posewright.params import RenderParams
from posewright.project import Project
from posewright.steps.demo import DEMO_PARAMS, rendered_parts
from posewright.store import versioning
from posewright.store.params_file import defaults_with

_MARK = ".posewright-demo"


def run_demo(folder: Path, changes: Mapping[str, Any]) -> Project:
    """Make the demo in an empty `folder`, or bring the one that is there up to date."""
    counts = defaults_with(changes).render or RenderParams()
    # The figures are added, so that its user can add more.
    changes = {key: value for key, value in changes.items() if not key.startswith("render.")}
    if not (folder / _MARK).exists():
        if folder.exists() and any(folder.iterdir()):
            raise UserError(f"{folder}: is not empty, and is not a demo. Name a new folder.")
        Project.create(folder, DEMO_PARAMS | changes, own_git=True)
        (folder / _MARK).touch()
    project = Project.open(folder)
    for part in rendered_parts(counts):
        project.add(*part)
    project.run(changes)
    versioning.git(project.root, "add", "--all")
    versioning.git(
        project.root,
        *versioning.AUTHOR,
        "commit",
        "--no-gpg-sign",
        "-m",
        "Mark the folder as the demo's",
    )
    return project
