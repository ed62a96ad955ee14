"""Figures 7 to 13. Our copy of the paper lacks its plots, so each says what the text claims."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.decomposition import PCA

from posewright.data.boxes import label_boxes, padded
from posewright.data.formats.human import LSP
from posewright.data.images import read_image
from posewright.data.poses import Array
from posewright.evaluation.figures import as_png, curves, sheet
from posewright.evaluation.metrics import percent
from posewright.params import SelectionParams
from posewright.study.novelty import described
from posewright.study.outcomes import Outcomes
from posewright.study.page import Section
from posewright.study.paper import ACTIONS
from posewright.study.plan import RECIPES
from posewright.study.tables import stand_ins, titled

_SHOWN = 5
_COLOURS = ("tab:blue", "tab:green", "tab:red", "skyblue")


def selection(outcomes: Outcomes) -> list[Section]:
    rates = {recipe: outcomes.runs[f"lsp-tree-{recipe}"].selection() for recipe in RECIPES}
    overall = pd.DataFrame({recipe: table.loc["all"] for recipe, table in rates.items()}).T
    found, kept = ["detected TP", "selected TP"], ["precision", "recall"]
    return [
        Section(
            "Figure 7: detected and selected true positives",
            "The tree model's last round on the weak set. A true positive (TP) has every limb "
            "right by PCP. It is detected if it is among an image's candidates. The paper selects "
            "more with weak and weakc than with semi, and few in gymnastics.",
            _cells(overall[found], "recipe"),
            {"figure-7.png": _bars(rates, found)},
        ),
        Section(
            "Figure 8: precision and recall",
            "Of the same selections. The paper finds a high precision and a lower recall.",
            _cells(overall[kept], "recipe"),
            {"figure-8.png": _bars(rates, kept)},
        ),
    ]


def convergence(outcomes: Outcomes) -> Section:
    lines = {}
    for recipe in RECIPES:
        run = outcomes.longest(recipe)
        scores = {number: percent(run.tested(number).hits) for number in (0, *run.rounds)}
        lines[recipe] = pd.Series(scores, dtype=float)
    text = (
        "Test PCK@0.2 of the tree model after each round, before its final steps. A line ends when "
        "a round brings no new image. The paper gains most in round 1, and nothing after round 2."
    )
    table = pd.DataFrame(lines).rename(index="round {}".format).T
    figure = {"figure-9.png": curves(lines, "round", "PCK@0.2")}
    return Section("Figure 9: convergence", text, _cells(table, "recipe"), figure)


def epsilon(outcomes: Outcomes) -> Section:
    found = {}
    for name, run in outcomes.study.runs.items():
        if (run.model, run.recipe) == ("tree", "weakc"):
            rates = outcomes.runs[name].selection().loc["all"]
            found[run.epsilon or SelectionParams().epsilon] = {
                "detected TP": rates["detected TP"],
                "selected TP": rates["selected TP"],
                "false among the selected": 100 - rates["precision"],
                "PCK@0.2": percent(outcomes.runs[name].tested().hits),
            }
    table = pd.DataFrame(found).T.sort_index()
    figure = curves({str(name): line for name, line in table.items()}, "epsilon", "percent")
    text = (
        "The tree model with weakc, by how far the SVM's positives are shifted. In the paper, "
        "false positives rise with epsilon, and PCK falls from 0.8."
    )
    return Section("Figure 10: epsilon", text, _cells(table, "epsilon"), {"figure-10.png": figure})


def feature_map(outcomes: Outcomes) -> Section:
    rows, features = described(outcomes.of("i"))
    soccer = (rows["action"] == "soccer").to_numpy()
    shown = soccer if soccer.sum() > 2 else np.ones(len(rows), bool)
    points, kinds = PCA(2, random_state=0).fit_transform(features[shown]), rows["kind"][shown]
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for kind, colour in zip(kinds.cat.categories, _COLOURS, strict=True):
        own = points[(kinds == kind).to_numpy()]
        axes.scatter(own[:, 0], own[:, 1], s=16, c=colour, label=f"{kind} ({len(own)})")
    axes.set(xticks=[], yticks=[])
    axes.legend()
    text = (
        f"The pose features of {'soccer' if shown is soccer else 'all actions'}, by PCA, for the "
        "tree model with weakc: the labelled poses, and the weak set's true positives. In the "
        "paper, those that clustering adds lie far from the labelled ones."
    )
    return Section("Figure 11: pose features", text, [], {"figure-11.png": as_png(figure)})


def examples(outcomes: Outcomes) -> list[Section]:
    key = outcomes.standing_in("y")
    before, after = outcomes.rows["j"], outcomes.rows[key]
    wrong, was_wrong = ((tested.hits == 0).sum(axis=1) for tested in (after, before))

    def both(places: Array) -> bytes:
        images = outcomes.of(key).images
        pixels = [read_image(images / name) for name in after.truth["image"].iloc[places]]
        boxes = padded(label_boxes(after.true_poses[places]), 0.05)
        poses = np.concatenate([before.poses[places], after.poses[places]])
        return sheet(2 * pixels, np.tile(boxes, (2, 1)), poses, LSP)

    text = f"Above is {titled('j')}, and below {titled(key)}. The subject's left is blue."
    text += stand_ins(outcomes, "y")
    improved = np.lexsort([wrong - was_wrong, wrong])[:_SHOWN]
    failed = np.argsort(-wrong, kind="stable")[:_SHOWN]
    return [
        Section(
            "Figure 12: improvements",
            f"Of the test images with the fewest wrong joints, those that gained most. {text}",
            figures={"figure-12.jpg": both(improved)},
        ),
        Section(
            "Figure 13: failures",
            f"The test images with the most wrong joints. {text}",
            figures={"figure-13.jpg": both(failed)},
        ),
    ]


def _bars(rates: dict[str, pd.DataFrame], columns: list[str]) -> bytes:
    figure, actions = Figure(figsize=(8, 4.6), layout="constrained"), [*ACTIONS, "all"]
    places = np.arange(len(actions))
    for axes, column in zip(figure.subplots(len(columns), sharex=True), columns, strict=True):
        for shift, (recipe, table) in enumerate(rates.items(), -1):
            axes.bar(places + 0.27 * shift, table[column].reindex(actions), 0.27, label=recipe)
        axes.set(ylabel=f"{column} (%)", ylim=(0, 105))
        axes.set_xticks(places, actions, fontsize=9)
        axes.grid(axis="y", alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(rates))
    return as_png(figure)


def _cells(table: pd.DataFrame, index: str) -> list[dict[str, str]]:
    return [
        {index: str(name)} | {str(c): "" if pd.isna(v) else f"{v:.1f}" for c, v in row.items()}
        for name, row in table.iterrows()
    ]
