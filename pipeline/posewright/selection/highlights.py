"""From a video's motion and the classifier's looks at it to holds, each with its best frame."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from posewright.data.poses import Array
from posewright.data.video.holds import Hold

STILL = 0.15
"""A subject is still if no limb moves by more than this share of its size in a second."""
_TREMBLE = 0.05  # the same
_SAME_POSE = 0.15  # sizes by which limbs travel between two looks
_SETTLED = 1.5  # seconds
_LONGEST_WAY = 3.0  # seconds into or out of a pose


class Look(NamedTuple):
    place: int
    """Among the glances."""
    scores: Array
    """For each action; all 0 where there is no subject."""
    sharpness: float


class Motion(NamedTuple):
    """One value for each glance."""

    frames: Array
    seconds: Array
    speeds: Array
    """Infinite in a blank frame."""


def find_holds(
    motion: Motion, looks: Sequence[Look], actions: Sequence[str], least: float, seconds: float
) -> Iterator[tuple[Hold, float]]:
    """Each hold that lasts these `seconds` and has the `least` confidence, with its confidence."""
    if not looks:
        return
    padded = np.pad(motion.speeds, 1, "edge")
    speeds = np.median([padded[:-2], padded[1:-1], padded[2:]], axis=0)  # a cut is not a motion
    still = speeds < STILL
    stretches = list(_stretches(motion, looks, least))
    # Neighbours with one name are one hold, through a cut, a wobble or a moved arm.
    runs = [list(run) for _, run in groupby(stretches, _name)]
    middles = [(a[-1][-1].place + b[0][0].place) // 2 + 1 for a, b in pairwise(runs)]
    for run, low, high in zip(runs, [0, *middles], [*middles, len(still)], strict=True):
        number, spans = _name(run[0]), []
        for stretch in run if number >= 0 else ():
            if (calm := [look for look in stretch if still[look.place]]) and (
                confidence := float(np.mean([look.scores[number] for look in calm]))
            ) >= least:
                start, end = _around(still, calm[0].place, calm[-1].place, low, high)
                if motion.seconds[end] - motion.seconds[start] >= seconds:
                    spans.append((start, end, confidence, calm))
        if spans:
            start, end = spans[0][0], spans[-1][1]
            best = _best([look for span in spans for look in span[3]], number, motion, speeds)
            before, after = _around(~still & np.isfinite(speeds), start, end, 0, len(still))
            near = motion.seconds[[start, end]] + [-_LONGEST_WAY, _LONGEST_WAY]
            before = max(before, int(motion.seconds.searchsorted(near[0])))
            after = min(after, int(motion.seconds.searchsorted(near[1], "right")) - 1)
            marks = motion.frames[[before, start, best, end, after]].tolist()
            yield Hold.at(actions[number], marks), min(1, max(span[2] for span in spans))


def _stretches(motion: Motion, looks: Sequence[Look], least: float) -> Iterator[list[Look]]:
    """Looks between which next to nothing has moved. They vote together on their pose."""
    steps = np.diff(motion.seconds, prepend=motion.seconds[0])
    travel = np.cumsum((motion.speeds.clip(_TREMBLE, 10) - _TREMBLE) * steps)
    stretch = [looks[0]]
    for look in looks[1:]:
        last = stretch[-1]
        # However slowly one pose turns into another, their scores come to differ by this much.
        other = np.ptp(look.scores - np.mean([each.scores for each in stretch[:5]], axis=0))
        if travel[look.place] - travel[last.place] > _SAME_POSE or other > least:
            yield stretch
            stretch = []
        stretch.append(look)
    yield stretch


def _name(stretch: list[Look]) -> int:
    scores = np.mean([look.scores for look in stretch], axis=0)
    return int(scores.argmax()) if scores.any() else -1


def _around(allowed: Array, start: int, end: int, low: int, high: int) -> tuple[int, int]:
    """Wider, over the `allowed` places from `low` up to `high`."""
    while start > low and allowed[start - 1]:
        start -= 1
    while end + 1 < high and allowed[end + 1]:
        end += 1
    return start, end


def _best(looks: list[Look], number: int, motion: Motion, speeds: Array) -> int:
    """Confident, still and sharp, and neither just after a move nor just before one."""
    places, sharpness = np.array([look.place for look in looks]), [look.sharpness for look in looks]
    ends = motion.seconds[[0, -1]] + [-0.1, 0.1]
    moves = np.sort(np.append(motion.seconds[speeds >= STILL], ends))
    now = motion.seconds[places]
    following = moves.searchsorted(now)
    settled = np.minimum(now - moves[following - 1], moves[following] - now).clip(max=_SETTLED)
    merit: Array = np.array([look.scores[number] for look in looks])
    sharpest = max(*sharpness, 1e-6)
    merit -= 0.2 / STILL * speeds[places]
    merit += 0.5 / sharpest * np.array(sharpness)
    merit += 0.3 / _SETTLED * settled
    return int(places[merit.argmax()])
