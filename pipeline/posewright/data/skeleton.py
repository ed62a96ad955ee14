"""The joints of a subject, and all that follows from their names."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

_HEAD = ("neck", "head_top")
_TORSO = ("left_shoulder", "right_hip")


class Skeleton(BaseModel):
    """Named joints, the limbs between them, and which of them mirror each other."""

    model_config = ConfigDict(frozen=True)

    joints: tuple[str, ...]
    edges: tuple[tuple[str, str], ...] = ()
    pairs: tuple[tuple[str, str], ...] = ()
    """(left, right). Without pairs, images are never mirrored."""

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())

    def write(self, path: Path) -> None:
        path.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")

    @property
    def limbs(self) -> list[tuple[int, int]]:
        """The edges, as joint indices."""
        return [(self.joints.index(a), self.joints.index(b)) for a, b in self.edges]

    @property
    def flip_order(self) -> list[int]:
        """For each joint, the index of the joint that it becomes in a mirror."""
        twin = {a: b for pair in self.pairs for a, b in (pair, pair[::-1])}
        return [self.joints.index(twin.get(joint, joint)) for joint in self.joints]

    @property
    def torso(self) -> tuple[int, int] | None:
        """The two joints whose distance is PCK's reference length, if there are such."""
        if not set(_TORSO) <= set(self.joints):
            return None
        return self.joints.index(_TORSO[0]), self.joints.index(_TORSO[1])

    @property
    def groups(self) -> dict[str, tuple[str, ...]]:
        """The columns of a results table: the head, each left-right pair, each other joint."""
        groups: dict[str, tuple[str, ...]] = {}
        if set(_HEAD) <= set(self.joints):
            groups["head"] = _HEAD
        for left, right in self.pairs:
            groups[left.removeprefix("left_")] = (left, right)
        grouped = {joint for members in groups.values() for joint in members}
        return groups | {joint: (joint,) for joint in self.joints if joint not in grouped}
