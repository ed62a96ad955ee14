"""A hold, as Kutálek annotates it, and which of its frames to learn from."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, pairwise, zip_longest
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from posewright.data.tags import normal_tag

MARKS = ("before", "start", "best", "end", "after")
_FEWEST = 20  # frames of a pose, however few another has

Mark = Annotated[int, Field(ge=0)]


class Hold(BaseModel):
    """The pose is held from `start` to `end`, both included. The way into it begins at `before`,
    and the way out ends at `after`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    pose: Annotated[str, Field(max_length=200), AfterValidator(normal_tag)]
    before: Mark
    start: Mark
    best: Mark
    end: Mark
    after: Mark

    @classmethod
    def at(cls, pose: str, marks: Sequence[int]) -> Self:
        return cls(pose=pose, **dict(zip(MARKS, marks, strict=True)))

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not self.pose:
            raise PydanticCustomError("pose", "a hold needs the name of its pose")
        for pair in pairwise(MARKS):
            if getattr(self, pair[0]) > getattr(self, pair[1]):
                first, second = (f"{mark.upper()} ({getattr(self, mark)})" for mark in pair)
                raise PydanticCustomError("order", f"{first} comes after {second}")
        return self


def balanced_frames(holds: Sequence[Hold], most: int) -> list[list[int]]:
    """For each hold, its share of its pose's frames: the best, and others spread evenly.

    All poses get as many as the one with the fewest, so none outweighs another.
    """
    members = defaultdict(list)
    for place, hold in enumerate(holds):
        members[hold.pose].append(place)
    lengths = [hold.end - hold.start + 1 for hold in holds]
    fewest = min((sum(lengths[place] for place in own) for own in members.values()), default=0)
    count, shares = min(most, max(fewest, _FEWEST)), [0] * len(holds)
    for own in members.values():
        turns = zip_longest(*([place] * min(count, lengths[place]) for place in own))
        for place in [place for place in chain(*turns) if place is not None][:count]:
            shares[place] += 1
    return [_spread(*each) for each in zip(holds, lengths, shares, strict=True)]


def _spread(hold: Hold, length: int, count: int) -> list[int]:
    numbers = [hold.start + (2 * n + 1) * length // (2 * count) for n in range(count)]
    nearest = min(numbers, key=lambda number: abs(number - hold.best), default=None)
    return [hold.best if number == nearest else number for number in numbers]
