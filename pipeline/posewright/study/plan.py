"""The study's data sets, its runs, and their parameters."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from posewright.data.roles import Role
from posewright.presets import SMALL_ENCODER

ROUNDS, QUICK_ROUNDS = 5, 3
RECIPES = ("semi", "weak", "weakc")
EPSILONS = (0.3, 0.5, 0.9)
"""Besides the default, which is the paper's."""

SETTINGS: dict[str, Any] = {
    "subjects.finder": "people",
    "subjects.side": 288,
    "encoder.name": SMALL_ENCODER,
    "encoder.image_size": 224,
    "features.views": 8,
    "features.pool_views": 2,
    "head.width": 64,
    "training.steps": 1000,
    "training.pseudo_share": 0.5,
    "actions.steps": 6,
    "classifier.pose": False,
    "candidates.per_sample": 5,
    "selection.backgrounds": 60,
    "selection.jitters": 3,
    "retraining.steps": 100,
    "final.steps": 2400,
}
"""Smaller than the preset `default`, since some twenty runs share two hours."""
QUICK_IMAGES = 24
QUICK: dict[str, Any] = {
    "subjects.finder": "whole",
    "encoder.image_size": 84,
    "encoder.blocks": [2],
    "features.views": 2,
    "head.stages": 1,
    "training.steps": 40,
    "training.batch_size": 8,
    "actions.steps": 1,
    "actions.min_labels": 5,
    "candidates.per_sample": 2,
    "selection.backgrounds": 4,
    "selection.jitters": 1,
    "retraining.steps": 2,
    "final.steps": 50,
}


BY_RUN = {"recipe", "head.kind", "max_rounds", "selection.epsilon", "skeleton.joints"}


class Part(NamedTuple):
    source: str
    role: Role
    span: str | None = None
    """A range of LSP, or one of `MPII_SPANS`."""
    optional: bool = False


MPII_SPANS = ("held out", "first half", "second half")
_TEST = Part("lsp", "test", "1001-2000")
_LSP = (
    Part("lsp", "labelled", "1-500"),
    Part("lsp", "weak", "501-1000"),
    Part("backgrounds", "background"),
)
_EXTENDED = (*_LSP, Part("extended", "unlabelled"))
_FULL = (_TEST, Part("lsp", "labelled", "1-1000"))
SETS = {
    "lsp": (_TEST, *_LSP),
    "lsp-full": _FULL,
    "extended": (_TEST, *_EXTENDED),
    "extended-full": (*_FULL, Part("extended", "labelled")),
    "mpii": (_TEST, *_EXTENDED, Part("mpii", "weak")),
    "mpii-full": (*_FULL, Part("extended", "labelled"), Part("mpii", "labelled")),
    "coco": (_TEST, *_EXTENDED, Part("mpii", "weak", optional=True), Part("coco", "unlabelled")),
    "mpii-half": (
        Part("mpii", "test", MPII_SPANS[0]),
        Part("mpii", "labelled", MPII_SPANS[1]),
        Part("mpii", "weak", MPII_SPANS[2]),
        *_EXTENDED,
    ),
}
SET_SETTINGS: dict[str, dict[str, Any]] = {
    name: {"features.views": 2} for name in ("extended-full", "mpii-full")
}
"""So many labels have more views between them than the steps can read."""


class Run(NamedTuple):
    data: str
    recipe: str
    model: str = "heatmap"
    after: str | None = None
    """A run that does some of the same steps. This one waits, and then copies them."""
    longer: bool = False
    """It goes on for as many rounds as weakc may, and has no final model."""
    epsilon: float | None = None

    @property
    def name(self) -> str:
        ending = "-longer" * self.longer + f"-{self.epsilon}" * bool(self.epsilon)
        return f"{self.data}-{self.model}-{self.recipe}{ending}"

    def settings(self, rounds: int) -> dict[str, Any]:
        own: dict[str, Any] = {"recipe": self.recipe, "head.kind": self.model}
        own |= {"max_rounds": rounds} if self.longer or self.recipe == "weakc" else {}
        return own | ({"selection.epsilon": self.epsilon} if self.epsilon else {})


def _runs() -> Iterator[Run]:
    """The slowest come first, so that the workers end together."""
    heatmap, tree = Run("lsp", "supervised"), Run("lsp", "supervised", "tree")
    yield from (heatmap, tree)
    for data, base in (("mpii", heatmap), ("extended", heatmap), ("lsp", tree), ("lsp", heatmap)):
        semi, weak, weakc = (base._replace(data=data, recipe=r, after=base.name) for r in RECIPES)
        yield from (weak, weakc._replace(after=weak.name), semi)
        if base == tree:
            yield from (run._replace(longer=True, after=run.name) for run in (semi, weak))
            yield from (weakc._replace(epsilon=value, after=weak.name) for value in EPSILONS)
    yield from (Run(data, "default", after=heatmap.name) for data in ("extended", "lsp"))
    yield Run("coco", "semi", after=heatmap.name)
    yield (half := Run("mpii-half", "supervised"))
    yield half._replace(recipe="weakc", after=half.name)
    yield from (Run(f"{data}-full", "supervised") for data in ("mpii", "extended", "lsp"))
    yield Run("lsp-full", "supervised", "tree")


RUNS = {run.name: run for run in _runs()}
