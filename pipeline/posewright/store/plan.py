"""How much of each sample is encoded, and how long models train. Later steps all follow it."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from posewright.params import FeatureParams, TrainingParams
from posewright.store.files import read_json, write_json

PLAN = "plan.json"
EFFORT = "effort.json"
_FEWEST_VIEWS = (4, 2)
_POOL_VIEWS = 24_000  # the default steps read no more of a pool than that
_PLAIN_AND_HARD = 4
_FEWEST_IMAGES = 500


@dataclass(frozen=True)
class Plan:
    views: int
    pool_views: int
    tokens: int
    effort: float
    """The share of each parameter's steps that is done."""
    key: str
    """Of the encoder, so that a new one makes all later steps stale."""

    @classmethod
    def read(cls, file: Path) -> Self:
        return cls(**read_json(file))

    def write(self, folder: Path) -> None:
        write_json(folder / PLAN, asdict(self))

    def steps(self, wanted: float, labelled: float, pool: float, params: TrainingParams) -> int:
        """How many of the `wanted` steps a model does, given so many samples."""
        views = labelled * self.views + pool * self.pool_views
        return max(1, round(min(wanted * self.effort, params.passes * views / params.batch_size)))


def views_at(params: FeatureParams, effort: float, samples: float) -> tuple[int, int]:
    """Of a labelled sample, and in a pool of so many. They fall more slowly than the steps."""
    labelled, pool = (
        max(min(wanted, fewest), round(wanted * math.sqrt(effort)))
        for wanted, fewest in zip((params.views, params.pool_views), _FEWEST_VIEWS, strict=True)
    )
    return labelled, min(labelled, pool, max(_PLAIN_AND_HARD, int(_POOL_VIEWS / max(samples, 1))))


def images_at(effort: float, images: int, *, posed: bool) -> int:
    """How many of a pool's images a run takes. A pose model's fewer steps would not read them all.

    A project without poses only trains a classifier, which does.
    """
    return min(images, max(_FEWEST_IMAGES, round(effort * images))) if posed else images


def final_steps(total: int, done: int) -> int:
    """The final model's own: what the loop has left of `total`, but no less than a fifth."""
    return max(total - done, math.ceil(total / 5))
