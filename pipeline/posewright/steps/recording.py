"""Bringing DVC and git up to date with a project. The caller holds the project's lock."""

import shutil

from posewright.steps.graph import STUDENT_STEP
from posewright.steps.runner import Runner
from posewright.store import layout, versioning
from posewright.store.commits import commit_promotion
from posewright.store.files import hash_value, write_text
from posewright.store.history import History
from posewright.store.stamps import STAMP, hash_content

_WATCHED = (
    *(f"{layout.DATA}/{name}" for name in (layout.ENTRIES, layout.SEALED, layout.COPIES)),
    *layout.VERSIONED,
)


def record(runner: Runner) -> None:
    root, stale, served = runner.root, runner.stale(), runner.step("promoted_model")
    if not stale:
        _drop_old_rounds(runner)
    # The served model and the history stand on their own, however stale the rest is.
    in_use = runner.is_current(served)
    current = [step for step in runner.steps if step not in stale or (step == served and in_use)]
    whole = (root / layout.PROMOTIONS).exists() and not History(root).missing()
    alone = [layout.DATA] * (root / layout.DATA / layout.ENTRIES).exists()
    alone += [STUDENT_STEP.output] * (root / STUDENT_STEP.output / STAMP).exists()

    def state() -> str:
        watched = [*(f"{step.output}/{STAMP}" for step in (*current, STUDENT_STEP)), *_WATCHED]
        videos = sorted(file.name for file in (root / layout.DATA / layout.VIDEOS).glob("*"))
        return hash_value([{name: hash_content(root / name) for name in watched}, videos])

    # Starting DVC takes seconds, so remember how things stood when it last had them all.
    marker = root / layout.LOCAL / "recorded"
    if not marker.exists() or marker.read_text(encoding="utf-8") != state():
        kept = runner.step("promotion").keeps if whole else ()
        versioning.record(root, [step.name for step in current], kept, alone)
        write_text(marker, state())
    if in_use and runner.params.promotion.commit:
        commit_promotion(root)


def _drop_old_rounds(runner: Runner) -> None:
    """Those that the graph no longer has. A query over all ledgers would find them."""
    rounds = {f"round_{step.round}" for step in runner.steps}
    for folder in (runner.root / layout.OUTPUTS).glob("round_[0-9]*"):
        if folder.name not in rounds:
            shutil.rmtree(folder)
