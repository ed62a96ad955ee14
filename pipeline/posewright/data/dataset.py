"""What a reader returns, whatever the format."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from posewright.data.images import decode_image, read_content
from posewright.data.poses import Array, known
from posewright.data.skeleton import Skeleton
from posewright.data.video import is_video
from posewright.errors import UserError


@dataclass(frozen=True)
class Instance:
    """One subject, as its annotation gives it."""

    pose: Array | None = None
    """(joints, 2)"""
    box: Array | None = None
    """(left, top, right, bottom)"""
    head: float = np.nan
    """PCKh's reference length, where the format has one."""
    area: float = np.nan
    """OKS's, squared."""
    crowd: bool = False
    """A region with many subjects. It is no sample, and no prediction in it counts as wrong."""

    def __post_init__(self) -> None:
        if self.pose is not None:
            object.__setattr__(self, "pose", np.where(known(self.pose)[:, None], self.pose, np.nan))
        # Tools write a box of zeros for none.
        box = self.box
        if box is not None and not (np.isfinite(box).all() and (box[2:] > box[:2]).all()):
            object.__setattr__(self, "box", None)

    @property
    def labelled_joints(self) -> int:
        return 0 if self.pose is None else int(known(self.pose).sum())


@dataclass(frozen=True)
class Picture:
    """An image file or a video's frame, with the subjects that are annotated in it."""

    name: str
    """Its path within the dataset, as an actions or predictions file would give it."""
    path: Path | None
    """None if the annotations name a file that is not among the data."""
    instances: tuple[Instance, ...] = ()
    action: str | None = None
    action_by: str | None = None
    """Who or what gave the action tag."""
    size: tuple[int, int] | None = None
    """The width and height that the annotations state."""
    video: str | None = None
    frame: int = 0
    extract: Callable[[], bytes] | None = None
    """Gives the picture as an image file, where `path` holds more than one."""
    fault: str | None = None
    """Why it cannot be used."""

    def __str__(self) -> str:
        return f"{self.path}, {self.name}" if self.extract else str(self.path or self.name)

    def content(self) -> bytes:
        if self.fault or self.path is None:
            raise UserError(f"{self}: {self.fault or 'no such image among the data'}.")
        return self.extract() if self.extract else read_content(self.path)

    def pixels(self) -> Array:
        return decode_image(self.content(), self)

    @property
    def is_video(self) -> bool:
        """A whole one, in place of an image."""
        return is_video(self.path) and not (self.extract or self.instances or self.fault)

    @property
    def boxes(self) -> Array | None:
        """(subjects, 4), if the annotations give each subject a box."""
        boxes = [instance.box for instance in self.instances if not instance.crowd]
        return np.array(boxes) if boxes and all(box is not None for box in boxes) else None


@dataclass(frozen=True)
class Dataset:
    format: str
    root: Path
    pictures: list[Picture]
    skeleton: Skeleton | None = None
    action_aliases: dict[str, str] = field(default_factory=dict)
    """Tags that this dataset counts as another action."""
    problems: list[str] = field(default_factory=list)
    """What the reader passed over."""

    @property
    def instances(self) -> list[Instance]:
        return [instance for picture in self.pictures for instance in picture.instances]

    def between(self, span: str | None) -> Self:
        """The pictures in a span such as `1-500`, counted from 1 with both ends included."""
        if span is None:
            return self
        ends = span.split("-")
        if len(ends) > 2 or not all(end.strip().isdecimal() for end in ends):
            raise UserError(f"The range {span!r} is not of the form 1-500.")
        first, last = int(ends[0]), int(ends[-1])
        if not 1 <= first <= last <= len(self.pictures):
            raise UserError(f"{self.root}: the range {span} is not within 1-{len(self.pictures)}.")
        return replace(self, pictures=self.pictures[first - 1 : last])
