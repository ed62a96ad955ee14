"""Whether the loop goes on. It lies beside the pseudo-labels of each round."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Self

from posewright.store.files import read_json, write_json

_FILE = "state.json"


@dataclass(frozen=True)
class LoopState:
    next: Literal["select", "cluster", "stop"]
    """What the next round does: `cluster` also accepts the poses outside outlier clusters."""
    reason: str = ""
    """Why the loop stopped."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(**read_json(folder / _FILE))

    def write(self, folder: Path) -> None:
        write_json(folder / _FILE, asdict(self))
