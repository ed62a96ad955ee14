"""Results as text for a terminal."""

import shlex
import sys
from collections import Counter
from pathlib import Path
from shutil import which
from typing import TYPE_CHECKING, Any

from posewright.store.summary import Rows

if TYPE_CHECKING:
    from posewright.audit.lineage import Difference, Lineage
    from posewright.project import Status
    from posewright.steps.scoring import Evaluation
    from posewright.steps.shipping import Shipped

Result = tuple[dict[str, Any], str]
"""What a command returns: its result for `--json`, and for a person."""
_SHOWN = 10


def some(lines: list[str]) -> list[str]:
    more = len(lines) - _SHOWN
    return lines[:_SHOWN] + ([f"... and {more} more; --json lists all."] if more > 0 else [])


def status(state: Status) -> str:
    lines = [f"Recipe: {state.recipe}"]
    reports = state.rounds + ([state.final | {"round": "final"}] if state.final else [])
    if reports:
        lines.append("round  validation PCK  test PCK  pseudo-labels  their joints right")
    lines += [
        f"{row['round']:>5}  {_number(row['pck']):>14}  {_number(row.get('test_pck')):>8}  "
        f"{row['pseudo_labels']:>13}  {_number(row.get('joint_precision')):>18}"
        for row in reports
    ]
    lines.append(f"Model: {state.model or 'none yet'}")
    if state.classifier:
        shares = [
            f", {value:.1f}% right on {key.removesuffix('_accuracy').replace('_', ' ')}"
            for key, value in state.classifier.items()
            if key.endswith("_accuracy")
        ]
        lines.append(f"Classifier: {state.classifier['actions']} actions{''.join(shares)}")
    if state.promotion and state.promotion["event"] == "refused":
        lines.append(
            f"The latest, {state.promotion['model']}, is not served: {state.promotion['reason']}."
        )
    lines += some([f"Inbox: {problem}" for problem in state.inbox])
    stale = f"{len(state.stale)} steps are stale, from {''.join(state.stale[:1])} on."
    return "\n".join([*lines, stale if state.stale else "Everything is up to date."])


def score(result: Evaluation) -> str:
    lines = [f"PCK@0.2: {_number(result.pck, 2)} over {result.samples} subjects"]
    width = max(map(len, result.pck_per_group)) + 2
    lines += [f"  {name:<{width}}{_number(v, 2):>7}" for name, v in result.pck_per_group.items()]
    others = {"PCKh@0.5": result.pckh, "Strict PCP": result.pcp, "OKS AP": result.oks_ap}
    others["Mean error (px)"] = result.error
    lines += [f"{name}: {value:.2f}" for name, value in others.items() if value is not None]
    if result.left_out:
        lines.append(f"PCK leaves out {result.left_out} subjects that have no reference length.")
    return "\n".join(lines + some(result.problems))


def shipped(done: Shipped) -> str:
    return "\n".join(
        [
            f"Wrote the student {done.model} of {done.teacher} to {done.out}.",
            f"Its validation PCK is {_number(done.validation_pck)}. It runs in "
            f"{8 if done.int8 else 32} bits; 8 cost {_number(done.int8_loss)} points.",
            *done.problems,
        ]
    )


def lineage(found: Lineage) -> str:
    tag = f", tagged {found.action} by {found.action_by}" if found.action else ""
    lines = [f"{found.source} is the {found.role} sample {found.sample}{tag}."]
    lines += [f"It is {found.leak}."] if found.leak else []
    lines += ["The budget leaves it out of the pool."] if found.over_budget else []
    several = len(found.samples) > 1
    lines += [f"The image also holds {', '.join(found.samples[1:])}."] if several else []
    for row in found.decisions:
        if row["best"]:
            own = (o for o in found.decisions if o["sample"] == row["sample"])
            count = len({other["rank"] for other in own if other["round"] == row["round"]})
            which = f", sample {row['sample']}" * several
            outlier = ", an outlier" if row["outlier"] else ""
            lines += [
                f"Round {row['round']}{which}: {row['decision']}: {row['reason']}.",
                f"  candidate {row['rank'] + 1} of {count}, score {row['score']:.2f}",
                f"  proposed by {row['model']} ({row['model_note']})",
                f"  judged by selector {row['selector']}",
                f"  cluster {row['cluster']}{outlier}, "
                f"log Bayes factor {_number(row['log_bayes_factor'])}",
            ]
            lines += [f"  reviewed by {row['reviewer']}, {row['reviewed_at']}"] * bool(
                row["reviewer"]
            )
    lines.append("Trained on by:" if found.trained else "No model was trained on it.")
    for model in found.trained:
        label = f"its {model['kind']}" + f" of round {model['round']}" * bool(model["round"])
        label += f" for {model['sample']}" * several
        lines.append(
            f"  {model['model']}  {model['step']}, with {label}" + " (served)" * model["served"]
        )
    return "\n".join(lines)


def labels(model: dict[str, Any]) -> str:
    """Of `labels_of`."""
    keys = ("kind", "round", "proposed_by", "selector", "reviewer")
    counts = Counter(tuple(label[key] for key in keys) for label in model["labels"])
    rows = [dict(zip(keys, kind, strict=True)) | {"samples": n} for kind, n in counts.most_common()]
    parent = f" It started from {model['parent']}." * bool(model["parent"])
    head = f"Model {model['model']} is from the step {model['step']}.{parent} It trained on:"
    return f"{head}\n{table(rows)}\n--json lists each sample."


def difference(found: Difference) -> str:
    lines = [f"{found.model} against {found.against}: {found.same} labels are the same."]
    for name in ("added", "removed", "changed"):
        rows = getattr(found, name)
        listed = [
            f"  {row['source']}: {row['kind']}, {row['joints']} joints"
            + (f", moved up to {row['moved']:g} px" if row.get("moved") else "")
            for row in rows
        ]
        lines += [f"{len(rows)} {name}", *some(listed)]
    return "\n".join(lines)


def table(rows: Rows) -> str:
    if not rows:
        return "No rows."
    cells = [list(rows[0]), *(["-" if v is None else str(v) for v in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in cells)


def where_to_look(folder: str, image: str) -> str:
    from posewright.steps.graph import REPORT

    program = (
        "posewright" if which("posewright") else str(Path(sys.executable).with_name("posewright"))
    )
    command = f"{shlex.quote(program)} -C {shlex.quote(folder)}"
    return (
        "Where to look:\n"
        f"  the graph and review page   {command} ui\n"
        f"  one label's lineage         {command} explain {image}\n"
        f"  curves and skeletons        {Path(folder, REPORT, 'summary')}"
    )


def _number(value: float | None, digits: int = 1) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
