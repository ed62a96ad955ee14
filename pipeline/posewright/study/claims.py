"""Whether each claim of the paper holds in these runs."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import ttest_ind

from posewright.data.formats.human import LSP
from posewright.data.poses import Array, poses_of
from posewright.evaluation.intervals import paired_gain
from posewright.evaluation.metrics import joint_hits
from posewright.study.novelty import BY_SVM, CLUSTERED, distances
from posewright.study.outcomes import JOINTS, Outcome, Outcomes
from posewright.study.page import Section
from posewright.study.plan import RECIPES

_FAMILIES = {"tree": "ghi", "heatmap": "lmn", "extended": "qrs", "MPII": "wxy"}
HELD, OPEN, CONTRADICTED = "held", "not shown", "contradicted"
Finding = tuple[str, str, str, str]
"""The claim, what was compared, its difference, and the verdict."""


def claims(outcomes: Outcomes) -> Section:
    families = {name: keys for name, keys in _FAMILIES.items() if keys[0] in outcomes.rows}
    findings = [
        *_order(outcomes, families),
        *_action_models(outcomes, families),
        *_clustering(outcomes, families),
        *_rounds(outcomes),
    ]
    text = (
        'A claim "held" if the 95% interval of its difference lies on its side of 0, and is '
        '"contradicted" if it lies on the other. Two rounds are enough unless later ones clearly '
        "gain. The intervals are over images, and leave out the spread between seeds."
    )
    columns = ("claim", "compared", "difference", "verdict")
    return Section("The claims", text, [dict(zip(columns, row, strict=True)) for row in findings])


def _order(outcomes: Outcomes, families: dict[str, str]) -> Iterator[Finding]:
    for name, keys in families.items():
        for low, high in ((0, 1), (1, 2)):
            hits = (outcomes.rows[keys[place]].hits for place in (high, low))
            what = f"{name}: test PCK, {RECIPES[high]} less {RECIPES[low]}"
            yield "semi < weak < weakc", what, *_judge(*paired_gain(*hits))


def _action_models(outcomes: Outcomes, families: dict[str, str]) -> Iterator[Finding]:
    """In round 1 the general model of semi is the very one that those of weak were tuned from."""
    for name in ("tree", "heatmap"):
        hits = (_proposed(outcomes.of(key)) for key in families[name][1::-1])
        what = f"{name}: PCK on the weak set in round 1, action models less the general one"
        yield "action models help", what, *_judge(*paired_gain(*hits))


def _proposed(outcome: Outcome) -> Array:
    first = outcome.judged(1).query("rank == 0")
    truth = outcome.truth("weak").loc[first["sample"]]
    return joint_hits(poses_of(first, JOINTS), poses_of(truth, JOINTS), LSP)


def _clustering(outcomes: Outcomes, families: dict[str, str]) -> Iterator[Finding]:
    for name, keys in families.items():
        found = distances(outcomes.of(keys[2]))
        added, selected = found[CLUSTERED], found[BY_SVM]
        what = (
            f"{name}: distance to the nearest label, of clustering's {len(added)} true positives "
            f"less the SVM's {len(selected)}"
        )
        verdict = ("too few", OPEN)
        if min(len(added), len(selected)) > 1:
            ends = ttest_ind(added, selected, equal_var=False).confidence_interval()
            verdict = _judge(float(np.mean(ends)), float(np.ptp(ends)) / 2)
        yield "clustering finds poses far from the labelled ones", what, *verdict


def _rounds(outcomes: Outcomes) -> Iterator[Finding]:
    for recipe in RECIPES:
        run = outcomes.longest(recipe)
        last = run.rounds[-1]
        mean, margin = paired_gain(run.tested(last).hits, run.tested(min(2, last)).hits)
        what = f"tree, {recipe}: test PCK, the last round ({last}) less round {min(2, last)}"
        difference, gained = _judge(mean, margin)
        yield "two rounds are enough", what, difference, CONTRADICTED if gained == HELD else HELD


def _judge(mean: float, margin: float) -> tuple[str, str]:
    verdict = HELD if mean > margin else CONTRADICTED if mean < -margin else OPEN
    return f"{mean:+.2f} ± {margin:.2f}", verdict
