"""Results as text for a terminal."""

import shlex
import sys
from pathlib import Path
from shutil import which
from typing import TYPE_CHECKING

from posewright.steps.graph import REPORT
from posewright.steps.project import Status

if TYPE_CHECKING:
    from posewright.steps.lineage import Lineage
    from posewright.steps.scoring import Evaluation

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
    stale = f"{len(state.stale)} steps are stale, from {''.join(state.stale[:1])} on."
    return "\n".join([*lines, stale if state.stale else "Everything is up to date."])


def score(result: "Evaluation") -> str:
    lines = [f"PCK@0.2: {_number(result.pck, 2)} over {result.samples} subjects"]
    width = max(map(len, result.pck_per_group)) + 2
    lines += [f"  {name:<{width}}{_number(v, 2):>7}" for name, v in result.pck_per_group.items()]
    others = {"PCKh@0.5": result.pckh, "Strict PCP": result.pcp, "OKS AP": result.oks_ap}
    others["Mean error (px)"] = result.error
    lines += [f"{name}: {value:.2f}" for name, value in others.items() if value is not None]
    if result.left_out:
        lines.append(f"PCK leaves out {result.left_out} subjects that have no reference length.")
    return "\n".join(lines + some(result.problems))


def lineage(found: "Lineage") -> str:
    tag = f", tagged {found.action} by {found.action_by}" if found.action else ""
    lines = [f"{found.source} is the {found.role} sample {found.sample}{tag}."]
    lines += [f"It is {found.leak}."] if found.leak else []
    several = len(found.samples) > 1
    lines += [f"The image also holds {', '.join(found.samples[1:])}."] if several else []
    for row in found.decisions:
        if row["cluster"] is not None:  # the candidate that the selector liked most
            count = sum(
                (o["round"], o["sample"]) == (row["round"], row["sample"]) for o in found.decisions
            )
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
    lines.append("Trained on by:" if found.trained else "No model was trained on it.")
    for model in found.trained:
        label = f"the pseudo-label of round {model['round']}" if model["round"] else "its label"
        label += f" for {model['sample']}" * several
        lines.append(f"  {model['model']}  {model['step']}, with {label}")
    return "\n".join(lines)


def where_to_look(folder: str, image: str) -> str:
    program = (
        "posewright" if which("posewright") else str(Path(sys.executable).with_name("posewright"))
    )
    command = f"{shlex.quote(program)} -C {shlex.quote(folder)}"
    return (
        "Where to look:\n"
        f"  the graph and its reports   {command} ui\n"
        f"  one label's lineage         {command} explain {image}\n"
        f"  curves and skeletons        {Path(folder, REPORT, 'summary')}"
    )


def _number(value: float | None, digits: int = 1) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
