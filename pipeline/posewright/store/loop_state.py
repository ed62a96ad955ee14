"""Whether the loop goes on. Each step that can end it leaves this in its output."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Self

from posewright.store.files import read_json, write_json

STATE = "state.json"


@dataclass(frozen=True)
class LoopState:
    next: Literal["select", "cluster", "stop"]
    """What the next round does: `cluster` also accepts the poses outside outlier clusters."""
    reason: str = ""
    """Why the loop stopped."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(**read_json(folder / STATE))

    def write(self, folder: Path) -> None:
        write_json(folder / STATE, asdict(self))
