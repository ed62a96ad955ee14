"""What a reader returns, whatever the format."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from posewright.data.poses import Array
from posewright.data.skeleton import Skeleton
from posewright.errors import UserError


@dataclass(frozen=True)
class Instance:
    """One subject in one image."""

    path: Path
    name: str
    """The image's path within the dataset, as an actions or predictions file would give it."""
    pose: Array | None = None
    """(joints, 2)"""
    action: str | None = None
    action_by: str | None = None
    """Who or what gave the action tag."""


@dataclass(frozen=True)
class Dataset:
    format: str
    root: Path
    instances: list[Instance]
    skeleton: Skeleton | None = None
    action_aliases: dict[str, str] = field(default_factory=dict)
    """Tags that this dataset counts as another action."""

    def between(self, span: str | None) -> Self:
        """The instances in a span such as `1-500`, counted from 1 with both ends included."""
        if span is None:
            return self
        ends = span.split("-")
        if len(ends) > 2 or not all(end.strip().isdecimal() for end in ends):
            raise UserError(f"The range {span!r} is not of the form 1-500.")
        first, last = int(ends[0]), int(ends[-1])
        if not 1 <= first <= last <= len(self.instances):
            raise UserError(f"{self.root}: the range {span} is not within 1-{len(self.instances)}.")
        return replace(self, instances=self.instances[first - 1 : last])
