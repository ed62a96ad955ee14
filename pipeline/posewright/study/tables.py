"""Tables 1 to 5."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from posewright.data.formats.human import LSP
from posewright.data.poses import BOX, Array
from posewright.data.tags import is_automatic
from posewright.evaluation.intervals import paired_gain
from posewright.evaluation.metrics import pckh_hits, percent
from posewright.study import paper
from posewright.study.outcomes import Outcome, Outcomes
from posewright.study.page import Section
from posewright.study.paper import ROWS
from posewright.study.plan import SETS

NOT_RUN = "not run"


def titled(key: str) -> str:
    return f"({key}) " * bool(ROWS[key].pck) + ROWS[key].title


def gain(hits: Array, others: Array) -> str:
    mean, margin = paired_gain(hits, others)
    return f"{mean:+.1f} ± {margin:.1f}"


def stand_ins(outcomes: Outcomes, *keys: str) -> str:
    """A sentence for each of these rows that could not run."""
    pairs = [(key, outcomes.standing_in(key)) for key in keys]
    return "".join(
        f" Without MPII, {titled(own)} stands for ({key})." for key, own in pairs if own != key
    )


def counts(outcomes: Outcomes) -> Section:
    lsp = outcomes.of("j")
    labelled = pd.concat([lsp.table(f"splits/{name}") for name in ("train", "validation")])
    weak = lsp.table("splits/pool").dropna(subset="action")
    tags = {
        "LSP, labelled": labelled["action"],
        "LSP, weak": weak["action"],
        "LSP, test": lsp.truth("test")["action"],
    }
    if "s" in outcomes.rows:
        pool = outcomes.of("s").table("tags/pool")
        main = pool["sample"].isin(outcomes.of("s").truth("unlabelled").index)
        tags["LSP extended"] = pool["action"][main]
    if "y" in outcomes.rows:
        pool = outcomes.of("y").table("tags/pool")
        given = ~is_automatic(pool["action_by"]) & ~pool["sample"].isin(weak["sample"])
        tags["MPII"] = pool["action"][given].dropna()
    rows = []
    for name, theirs in paper.COUNTS.items():
        own = tags.get(name)
        ours = None if own is None else [int((own == action).sum()) for action in paper.ACTIONS]
        other = "" if own is None else str((~own.isin(paper.ACTIONS)).sum())
        rows.append({"set": name} | _beside(paper.ACTIONS, ours, theirs, 0) | {"no tag": other})
    text = (
        "Subjects by action, with the paper's in brackets. The paper's tags are not public. Ours "
        "for LSP are model-labelled, and the leak guard holds back the copies of test images. LSP "
        "extended has no tags, so the classifier gives those that it is sure of."
    )
    return Section("Table 1: the data", text, rows)


def by_joint(outcomes: Outcomes) -> Section:
    text = (
        "PCK@0.2 on LSP's test set, with the paper's in brackets, and for the heatmap model unless "
        'a row says "tree". "Half" is the initial model, from 500 labels. "Equal steps" trains it '
        "on for as many steps as the final models of the other rows have: it is the control that "
        "the paper lacks. The last column is the gain over that control, with its 95% interval, "
        "paired over the test images. The paper's joints in row (x) average 78.8."
    )
    return Section("Table 2: by joint", text, [_joints(outcomes, k) for k in ROWS if k != "z"])


def by_action(outcomes: Outcomes) -> Section:
    rows, half = [], outcomes.rows["j"]
    members = [(half.truth["action"] == action).to_numpy() for action in paper.ACTIONS]
    for key, theirs in paper.BY_ACTION.items():
        own = outcomes.standing_in(key)
        ours = [percent(outcomes.rows[own].hits[each]) for each in members]
        rows.append({"model": titled(own)} | _beside(paper.ACTIONS, ours, theirs))
    best = outcomes.standing_in("y")
    for key in ("j", "control"):
        gains = {
            action: gain(outcomes.rows[best].hits[each], outcomes.rows[key].hits[each])
            for action, each in zip(paper.ACTIONS, members, strict=True)
            if each.any()
        }
        rows.append({"model": f"({best}) over {titled(key)}"} | gains)
    text = "PCK@0.2, with the paper's (j), (v) and (y) in brackets." + stand_ins(outcomes, "v", "y")
    return Section("Table 3: by action", text, rows)


def more_data(outcomes: Outcomes) -> Section:
    keys = dict.fromkeys(["l", *map(outcomes.standing_in, "vw"), *"vwz"])
    text = "As Table 2. Row (z) adds COCO, unlabelled, to the data of (w)."
    rows = [_joints(outcomes, key) for key in keys]
    return Section("Table 4: more unlabelled data", text + stand_ins(outcomes, "v", "w"), rows)


def by_head(outcomes: Outcomes) -> Section:
    best, rows = outcomes.standing_in("y"), []
    lsp = [
        pckh_hits(t.poses, t.true_poses, LSP)
        for t in map(outcomes.rows.get, ("control", best))
        if t
    ]
    runs = [outcomes.runs.get(f"mpii-half-heatmap-{recipe}") for recipe in paper.PCKH]
    mpii = [_mpii_hits(outcomes, run) for run in runs if run]
    models = {"LSP": (titled("control"), titled(best)), "MPII": ("half", "half, weakc")}
    for (name, titles), hits in zip(models.items(), (lsp, mpii), strict=True):
        for place, theirs in enumerate(paper.PCKH.values()):
            ours = _groups(hits[place]) if hits else None
            cells = _beside((*paper.JOINTS, "mean"), ours, [])
            cells["mean"] += f" ({theirs})" * (name == "MPII")
            cells["gain"] = gain(hits[1], hits[0]) if hits and place else ""
            rows.append({"test set": name, "model": titles[place]} | cells)
    text = (
        "PCKh@0.5. Our copy of the paper lacks this table's body, and its text gives two means. "
        "MPII's test poses are not public, so every fifth video of its training set is tested on. "
        "LSP has no head boxes, so there the head's size is the distance from neck to head top."
    )
    return Section("Table 5: PCKh", text + stand_ins(outcomes, "y"), rows)


def _mpii_hits(outcomes: Outcomes, run: Outcome) -> Array:
    tested = run.tested()
    dataset = outcomes.study.read(SETS["mpii-half"][0])
    heads = {
        (f"{dataset.root.name}/{picture.name}", *one.box): one.head
        for picture in dataset.pictures
        for one in picture.instances
        if one.box is not None
    }
    samples = run.table("splits/test").set_index("sample").reindex(tested.truth.index)
    keys = samples[["source", *BOX]].itertuples(index=False, name=None)
    sizes = np.array([heads.get(key, np.nan) for key in keys])
    return pckh_hits(tested.poses, tested.true_poses, LSP, sizes)


def _joints(outcomes: Outcomes, key: str) -> dict[str, str]:
    tested, columns = outcomes.rows.get(key), (*paper.JOINTS, "mean")
    ours = _groups(tested.hits) if tested else None
    control = "tree control" if "-tree-" in ROWS[key].run else "control"
    over = gain(tested.hits, outcomes.rows[control].hits) if tested and key != control else ""
    return {"model": titled(key)} | _beside(columns, ours, ROWS[key].pck) | {"gain": over}


def _groups(hits: Array) -> list[float | None]:
    members = ([LSP.joints.index(joint) for joint in LSP.groups[name]] for name in paper.JOINTS)
    return [*(percent(hits[:, joints]) for joints in members), percent(hits)]


def _beside(
    columns: Sequence[str],
    ours: Sequence[float | None] | None,
    theirs: Sequence[float],
    digits: int = 1,
) -> dict[str, str]:
    """`ours` is None for what did not run."""
    cells = ["-" if value is None else f"{value:.{digits}f}" for value in ours or ()]
    brackets = iter([f" ({value:.{digits}f})" for value in theirs])
    return {
        column: cell + next(brackets, "")
        for column, cell in zip(columns, cells or [NOT_RUN] * len(columns), strict=True)
    }
