"""Bayesian optimisation of selection, clustering and training parameters, on validation alone.

A trial repeats the first round from its candidates on, and trains the initial model on for as long
as a round does. It reads cached features, and leaves the project's outputs as they are.
"""

import logging
import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from bayes_opt import BayesianOptimization

from posewright.errors import UserError
from posewright.evaluation.figures import curves
from posewright.models.folder import CARD
from posewright.params import Params, locate
from posewright.steps.runner import Runner
from posewright.steps.step import Step
from posewright.store.files import hash_value, read_json, write_json
from posewright.store.layout import LOCAL, TUNING
from posewright.store.summary import Rows, Summary

log = logging.getLogger("posewright")

SCORE = "validation PCK"
_REPEATED = ("selector", "selected_poses", "cluster_partitions", "pseudo_labels")
_RANDOM_TRIALS = 4
_NOISE = 0.3  # of the scores' variance: a validation set is small

Space = dict[str, tuple[float, float]]
_TRAINING: Space = {
    "training.learning_rate": (1e-3, 2e-2),
    "training.weight_decay": (0.01, 0.6),
    "training.dropout": (0.02, 0.3),
}
_LOOP: Space = {
    "training.pseudo_share": (0.3, 0.9),
    "clustering.alpha": (0.05, 3.0),
    "clustering.dimensions": (2, 16),
}
_SELECTION: dict[str, Space] = {
    "learned": {"selection.precision": (0.8, 0.98)},
    "svm": {"selection.epsilon": (0.2, 1.0), "selection.svm_c": (1e-3, 1.0)},
}


@dataclass(frozen=True)
class Tuned:
    trials: Rows
    """Each has `trial`, its parameters and its validation PCK. Trial 0 is params.yaml's."""
    best: dict[str, Any]
    """The winner's parameters; empty if none beat params.yaml."""
    experiment: str | None
    """The DVC experiment that holds them."""

    def summary(self) -> Summary:
        scores = pd.Series([trial[SCORE] for trial in self.trials])
        headline = f"No trial beat params.yaml's validation PCK of {scores[0]:.1f}."
        if self.experiment:
            headline = (
                f"Trial {scores.idxmax()} has a validation PCK of {scores.max():.1f}, against "
                f"{scores[0]:.1f}. Take it with: dvc exp apply {self.experiment}"
            )
        figure = curves({"trial": scores, "best so far": scores.cummax()}, "trial", SCORE)
        return Summary(headline, self.best, {"trials": self.trials}, {"trials-curve.png": figure})


class Search:
    def __init__(self, runner: Runner) -> None:
        self.runner, self.root, self.params = runner, runner.root, runner.params
        first = [step for step in runner.steps if step.round == 1 and step.kind in _REPEATED]
        final = runner.step("final_model")
        self.steps: list[Step] = [
            *first,
            final.reading(labels=first[-1].output, models=runner.step("action_models").output)
            if first
            else final,
        ]
        self.start = runner.step("round_1_candidates" if first else "action_models")
        self.needs = [*runner.needed_for(self.start), runner.step("reviews")]
        self.space = _TRAINING | (_LOOP | _SELECTION[self.params.selection.method] if first else {})

    def trials(self, count: int) -> Iterator[dict[str, Any]]:
        """`count` trials or more: those on record for the same data, code and parameters first."""
        origins = [*map(self.runner.origin, self.needs[-2:]), *(step.code for step in self.steps)]
        file = self.root / TUNING / f"{hash_value([origins, self.params.model_dump_json()])}.json"
        done: Rows = read_json(file) if file.exists() else []
        yield from done
        while len(done) < count:
            changes = self._suggest(done) if done else self._current()
            done.append({"trial": len(done)} | changes | {SCORE: self._score(changes)})
            write_json(file, done)
            log.info("Trial %d: validation PCK %.1f", len(done) - 1, done[-1][SCORE])
            yield done[-1]

    def winner(self, trials: Rows) -> dict[str, Any]:
        best = max(trials, key=lambda trial: trial[SCORE])
        return {key: best[key] for key in self.space} if best["trial"] else {}

    def _current(self) -> dict[str, Any]:
        places = {key: locate(self.params.model_dump(), key) for key in self.space}
        return {key: section[name] for key, (section, name) in places.items()}

    def _suggest(self, done: Rows) -> dict[str, Any]:
        """On a logarithmic scale. It depends on `done` alone, so a resumed search goes on alike."""
        bounds = {key: (math.log(low), math.log(high)) for key, (low, high) in self.space.items()}
        seed = (self.params.seed + len(done)) % 2**32
        optimiser = BayesianOptimization(
            None, bounds, random_state=seed, verbose=0, allow_duplicate_points=True
        )
        optimiser.set_gp_params(alpha=_NOISE)
        for trial in done if len(done) > _RANDOM_TRIALS else []:
            point = {
                key: min(max(trial[key], low), high) for key, (low, high) in self.space.items()
            }
            optimiser.register({key: math.log(x) for key, x in point.items()}, trial[SCORE])
        found = {key: math.exp(float(x)) for key, x in optimiser.suggest().items()}
        return {
            key: round(x) if isinstance(self.space[key][0], int) else float(f"{x:.3g}")
            for key, x in found.items()
        }

    def _score(self, changes: dict[str, Any]) -> float:
        values = self.params.model_dump()
        steps = self.params.training.steps + self.params.retraining.steps
        brief = {"final.steps": steps, "final.blocks": 0}
        for key, value in (changes | brief).items():
            section, name = locate(values, key)
            section[name] = value
        with tempfile.TemporaryDirectory(dir=self.root / LOCAL) as scratch:
            model = Runner(self.root, Params(**values)).rehearse(self.steps, Path(scratch))
            score = read_json(model / CARD)["validation_pck"]
        if score is None:
            raise UserError("No validation sample can be scored, so nothing can be tuned.")
        return round(float(score), 2)
