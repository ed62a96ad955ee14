"""A general model with its action models: the folder that each round proposes poses from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter

GENERAL = "general"
_INDEX = "actions.json"


@dataclass(frozen=True)
class Choice:
    """Which model proposes poses for one action, and why."""

    folder: str
    note: str


@dataclass(frozen=True)
class ActionModels:
    root: Path
    choices: dict[str, Choice]

    @classmethod
    def read(cls, root: Path) -> Self:
        return cls(root, TypeAdapter(dict[str, Choice]).validate_json((root / _INDEX).read_bytes()))

    def write(self) -> None:
        text = TypeAdapter(dict[str, Choice]).dump_json(self.choices, indent=1)
        (self.root / _INDEX).write_bytes(text)

    def choice(self, action: str | None) -> Choice:
        return self.choices.get(action or "", Choice(GENERAL, "general model: no action tag"))
