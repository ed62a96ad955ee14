"""Which samples, and which of their views, each training step reads."""

import math
from collections.abc import Sequence

import numpy as np

from posewright.data.poses import Array


def batches(
    pseudo: Array,
    shape: tuple[int, int],
    most_pseudo: float,
    seed: int,
    views: Sequence[int] = (0,),
    pseudo_views: Sequence[int] = (0,),
) -> Array:
    """(steps, batch, 2) rows and view numbers: every view of every row, in shuffled passes.

    The rows that `pseudo` marks get their share by number, up to `most_pseudo`.
    """
    rng, total = np.random.default_rng(seed), math.prod(shape)
    share = 1 if pseudo.all() else min(pseudo.mean(), most_pseudo)
    turns = np.diff((np.arange(total + 1) * share).astype(int)) > 0  # evenly spread
    drawn = np.empty((total, 2), int)
    for kind, shown in {False: views, True: pseudo_views}.items():
        rows, needed = np.flatnonzero(pseudo == kind), (turns == kind).sum()
        if needed:
            count = len(rows) * len(shown)
            passes = [rng.permutation(count) for _ in range(math.ceil(needed / count))]
            places, numbers = np.divmod(np.concatenate(passes)[:needed], len(shown))
            drawn[turns == kind] = np.column_stack([rows[places], np.take(shown, numbers)])
    return drawn.reshape(*shape, 2)
