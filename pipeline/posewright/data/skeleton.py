"""The joints of a subject, and all that follows from their names."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from posewright.data.joint_names import is_sided, joint_key, pairs_from_names
from posewright.data.poses import Poses
from posewright.errors import UserError
from posewright.params import SkeletonParams

MAX_JOINTS = 300
_HEAD = ("neck", "head_top")
_TORSO = ("left_shoulder", "right_hip")

Links = Iterable[tuple[str, str]]


class Skeleton(BaseModel):
    """Named joints, the limbs between them, and which of them mirror each other."""

    model_config = ConfigDict(frozen=True)

    joints: tuple[str, ...]
    edges: tuple[tuple[str, str], ...] = ()
    pairs: tuple[tuple[str, str], ...] = ()
    """(left, right). Without pairs, images are never mirrored."""

    @classmethod
    def named(
        cls, where: object, joints: Iterable[str], edges: Links = (), pairs: Links = ()
    ) -> Self:
        """`pairs` and those that the names show, or none if a sided joint is left without twin."""
        joints = tuple(joints)
        if len(joints) > MAX_JOINTS:
            raise UserError(f"{where}: {len(joints)} joints, past the limit of {MAX_JOINTS}.")
        if twice := [joint for joint, count in Counter(joints).items() if count > 1]:
            raise UserError(f"{where}: two joints are named {twice[0]!r}.")
        found: list[tuple[str, str]] = []
        alone = set(joints)
        for pair in (*pairs, *pairs_from_names(joints)):
            if len(alone.intersection(pair)) == 2:
                found.append(pair[::-1] if joint_key(pair[0]).startswith("right ") else pair)
                alone.difference_update(pair)
        limbs = {frozenset(edge): edge for edge in edges if len(set(edge) & set(joints)) == 2}
        known = not any(map(is_sided, alone))
        return cls(joints=joints, edges=tuple(limbs.values()), pairs=tuple(found) * known)

    @classmethod
    def combined(cls, where: object, skeletons: Sequence[Skeleton]) -> Skeleton:
        """All their joints, each spelt as in the first that has it."""
        first, *others = dict.fromkeys(skeletons)
        if not others:
            return first
        joints, edges, pairs = list(first.joints), list(first.edges), list(first.pairs)
        for other in others:
            places = Skeleton(joints=tuple(joints)).find(other.joints)
            spelt = dict(zip(other.joints, places, strict=True))
            name = {joint: joint if at is None else joints[at] for joint, at in spelt.items()}
            joints += [joint for joint, at in spelt.items() if at is None]
            edges += [(name[a], name[b]) for a, b in other.edges]
            pairs += [(name[a], name[b]) for a, b in other.pairs]
        union = cls.named(where, joints, edges, pairs)
        # A set that could not be mirrored alone stays so, unless another accounts for its joints.
        vouched = {joint_key(j) for one in skeletons if one.pairs for j in one.joints}
        vouched |= {joint_key(joint) for pair in union.pairs for joint in pair}
        known = all(joint_key(joint) in vouched for joint in joints)
        return union if known else union.model_copy(update={"pairs": ()})

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())

    def write(self, path: Path) -> None:
        path.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")

    def declared(self, params: SkeletonParams) -> Skeleton:
        """This skeleton of the data's, with what the project declares in place of its parts."""
        skeleton = self
        if params.joints is not None:
            bare = Skeleton.named("skeleton.joints", params.joints)
            places = zip(bare.joints, bare.places_in(self), strict=True)
            name = {self.joints[at]: joint for joint, at in places if at is not None}
            if len(name) < len(bare.joints):
                unknown = next(joint for joint in bare.joints if joint not in name.values())
                raise UserError(self._lacks("skeleton.joints", unknown))
            edges, pairs = (
                [(name[a], name[b]) for a, b in links if a in name and b in name]
                for links in (self.edges, self.pairs)
            )
            skeleton = Skeleton.named("skeleton.joints", bare.joints, edges, pairs)
        for part, links in {"edges": params.edges, "pairs": params.pairs}.items():
            if links is not None:
                spelt = tuple(skeleton._spelt(f"skeleton.{part}", link) for link in links)
                skeleton = skeleton.model_copy(update={part: spelt})
        if len({joint for pair in skeleton.pairs for joint in pair}) < 2 * len(skeleton.pairs):
            raise UserError("skeleton.pairs: a joint can have only one twin.")
        return skeleton

    def _spelt(self, where: str, names: Sequence[str]) -> tuple[str, ...]:
        places = self.find(names)
        if None in places:
            raise UserError(self._lacks(where, names[places.index(None)]))
        return tuple(self.joints[place] for place in places if place is not None)

    def _lacks(self, where: str, joint: str) -> str:
        return f"{where}: {joint!r} is none of the labelled joints, {', '.join(self.joints)}."

    def find(self, names: Sequence[str]) -> list[int | None]:
        """The index of each of these joints, by its exact name or else by its meaning."""
        exact = {joint: index for index, joint in enumerate(self.joints)}
        asked = set(names)
        loose = {joint_key(joint): index for joint, index in exact.items() if joint not in asked}
        return [exact[n] if n in exact else loose.pop(joint_key(n), None) for n in names]

    def places_in(self, source: Skeleton) -> list[int | None]:
        """Where `source` has each joint. Joints that it only numbers go by their order."""
        places = source.find(self.joints)
        numbered = all(map(str.isdecimal, source.joints)) and set(places) == {None}
        return [*range(len(places))] if numbered and len(source.joints) == len(places) else places

    def take(self, poses: Poses, source: Skeleton) -> Poses:
        """(..., joints, 2) poses of `source`, with this skeleton's joints; NaN for any it lacks."""
        if source.joints == self.joints:
            return poses
        padded = np.concatenate([poses, np.full((*poses.shape[:-2], 1, 2), np.nan)], axis=-2)
        return padded[..., [-1 if at is None else at for at in self.places_in(source)], :]

    @property
    def mirrors(self) -> bool:
        """Whether an image may be mirrored: no joint would end on a side that is not known."""
        return bool(self.pairs or not self.joints)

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
        return self._segment(_TORSO)

    @property
    def head(self) -> tuple[int, int] | None:
        """The same for PCKh."""
        return self._segment(_HEAD)

    def _segment(self, ends: tuple[str, str]) -> tuple[int, int] | None:
        first, second = self.find(ends)
        return None if first is None or second is None else (first, second)

    @property
    def groups(self) -> dict[str, tuple[str, ...]]:
        """The columns of a results table: the head, each left-right pair, each other joint."""
        groups: dict[str, tuple[str, ...]] = {}
        if self.head and "head" not in self.joints:
            groups["head"] = tuple(self.joints[end] for end in self.head)
        for left, right in self.pairs:
            short = left.removeprefix("left_")
            groups[f"{left}/{right}" if short in self.joints else short] = (left, right)
        grouped = {joint for members in groups.values() for joint in members}
        return groups | {joint: (joint,) for joint in self.joints if joint not in grouped}
