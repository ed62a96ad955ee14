"""What a step is, and what it is given when it runs."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from posewright.params import Params
from posewright.store.layout import OUTPUTS
from posewright.store.loop_state import STATE
from posewright.store.stamps import code_version

if TYPE_CHECKING:
    from posewright.data.images import ImageStore


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    blocking: bool


@dataclass(frozen=True)
class Step:
    """One Dagster asset and one DVC stage, with one output folder."""

    kind: str
    function: str
    """`module:name` within `posewright.steps`. It is imported only when the step has to run."""
    description: str
    group: str
    inputs: dict[str, str]
    """Paths within the project, by the name that the function knows them by."""
    params: tuple[str, ...] = ()
    """The top-level parameters that decide its result."""
    round: int | None = None
    carries: str | None = None
    """The input that is passed on once the loop has stopped; without one, the output is empty."""
    check: Check | None = None
    peeks: tuple[str, ...] = ()
    """Parameters that it may read, though a change to them does not make it stale."""
    keeps: tuple[str, ...] = ()
    """Paths outside its output that it adds to, run after run."""

    @property
    def name(self) -> str:
        return self.kind if self.round is None else f"round_{self.round}_{self.kind}"

    @property
    def output(self) -> str:
        folder = self.kind if self.round is None else f"round_{self.round}/{self.kind}"
        return f"{OUTPUTS}/{folder}"

    @property
    def module(self) -> str:
        return f"posewright.steps.{self.function.partition(':')[0]}"

    @property
    def gates(self) -> list[str]:
        """The inputs that are a `LoopState`'s file. If one says stop, the step passes through."""
        return [name for name, path in self.inputs.items() if Path(path).name == STATE]

    @property
    def code(self) -> str:
        return code_version(self.module)

    def reading(self, **inputs: str) -> Self:
        return replace(self, inputs=self.inputs | inputs)

    def reads(self, folder: str) -> bool:
        return any(f"{path}/".startswith(f"{folder}/") for path in self.inputs.values())


@dataclass(frozen=True)
class Task:
    """A step's function gets one of these, fills `out`, and returns a `Summary`."""

    inputs: dict[str, Path]
    params: Params
    """Only what the step declared, so that no parameter can change a result behind its stamp."""
    round: int
    out: Path
    root: Path
    images: ImageStore
    """Not among the inputs, because the tables name each image by the hash of its content."""
    checkpoints: Path | None = None
    """Outlives a kill, and is only ever given to the same step with the same inputs."""

    def reading(self, **inputs: Path) -> Self:
        return replace(self, inputs=self.inputs | inputs)
