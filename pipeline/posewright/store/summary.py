"""What a step has to show a person. It lies in the step's output, and no other step reads it."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from posewright.store.files import read_json, write_json
from posewright.store.stamps import SUMMARY

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Verdict:
    passed: bool
    message: str


@dataclass
class Summary:
    headline: str
    facts: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, Rows] = field(default_factory=dict)
    figures: dict[str, bytes] = field(default_factory=dict)
    """By file name."""
    verdict: Verdict | None = None
    """Of the step's check, if it has one."""

    def write(self, output: Path) -> None:
        verdict = self.verdict and asdict(self.verdict)
        text = vars(self) | {"figures": list(self.figures), "verdict": verdict}
        write_json(output / SUMMARY / "summary.json", plain(text, digits=2))
        for name, figure in self.figures.items():
            (output / SUMMARY / name).write_bytes(figure)

    @classmethod
    def read(cls, output: Path) -> Self:
        text = read_json(output / SUMMARY / "summary.json")
        figures = {name: (output / SUMMARY / name).read_bytes() for name in text["figures"]}
        verdict = text["verdict"] and Verdict(**text["verdict"])
        return cls(text["headline"], text["facts"], text["tables"], figures, verdict)


def plain(value: Any, digits: int | None = None) -> Any:
    """`value` as JSON takes it: arrays become lists, and NaN becomes None."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: plain(item, digits) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, digits) for item in value]
    if isinstance(value, float):
        return (
            None if not math.isfinite(value) else value if digits is None else round(value, digits)
        )
    return value
