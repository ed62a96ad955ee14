"""Which model is served, how that came about, and what is kept of every final model.

`history/` only grows, so the project's present version refers to all of it and no `dvc gc` takes
any of it away.
"""

from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from posewright.errors import UserError
from posewright.store.files import write_text
from posewright.store.layout import HISTORY, PROMOTIONS

MODEL = "model"
"""Within a run's folder: its final model, without the pretrained parts."""
TRAINING_SETS = "training_sets.parquet"
_RUN = "run.json"


class Event(BaseModel):
    model: str
    event: Literal["promoted", "refused", "restored"]
    against: str | None
    """The model that was served until then."""
    reason: str
    by_hand: bool = False
    pck: float | None = None
    served_pck: float | None = None
    samples: int = 0
    """On which both were scored."""


class Log(BaseModel):
    """The contents of `promotions.json`."""

    version: Literal[1] = 1
    events: list[Event] = []

    @classmethod
    def parse(cls, text: str | bytes, where: object) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            raise UserError(f"{where}: damaged. `git checkout` restores it.") from error

    @property
    def last_switch(self) -> Event | None:
        """The event since which the served model is served."""
        return next((event for event in reversed(self.events) if event.event != "refused"), None)

    @property
    def served(self) -> str | None:
        return event.model if (event := self.last_switch) else None

    @property
    def models(self) -> list[str]:
        """The oldest first."""
        return list(dict.fromkeys(event.model for event in self.events))

    def latest(self, model: str) -> Event | None:
        """The last event that judged `model`, or in which a person replaced it."""
        concerned = (
            event
            for event in reversed(self.events)
            if event.model == model or (event.by_hand and event.against == model)
        )
        return next(concerned, None)

    def overruled(self, model: str) -> bool:
        """Whether a person has chosen another in its place, or has chosen since it was refused."""
        if (event := self.latest(model)) is None:
            return False
        since = takewhile(lambda other: other is not event, reversed(self.events))
        return event.model != model or (event.event == "refused" and any(e.by_hand for e in since))

    def before(self, model: str | None) -> str | None:
        """The model that this one replaced when it was last promoted."""
        promoted = (e for e in reversed(self.events) if (e.model, e.event) == (model, "promoted"))
        return next((event.against for event in promoted), None)


class Run(BaseModel):
    """The contents of `run.json`."""

    version: Literal[1] = 1
    pretrained: dict[str, str]
    """The hash of each part of the final model that is left out."""
    models: list[dict[str, Any]]
    """Every model of the run: `model`, `step`, `parent`, `validation_pck`."""

    def write(self, folder: Path) -> None:
        write_text(folder / _RUN, self.model_dump_json(indent=1) + "\n")


@dataclass(frozen=True)
class History:
    root: Path

    def log(self) -> Log:
        file = self.root / PROMOTIONS
        return Log.parse(file.read_bytes(), file) if file.exists() else Log()

    def write(self, log: Log) -> None:
        write_text(self.root / PROMOTIONS, log.model_dump_json(indent=1) + "\n")

    def append(self, event: Event) -> None:
        self.write(Log(events=[*self.log().events, event]))

    def folder(self, model: str) -> Path:
        return self.root / HISTORY / model

    def run(self, model: str) -> Run:
        return Run.model_validate_json((self.folder(model) / _RUN).read_bytes())

    def missing(self) -> list[str]:
        return [model for model in self.log().models if not (self.folder(model) / _RUN).exists()]

    def require_whole(self) -> None:
        """Going on would record a history without those, and `dvc gc` would then delete them."""
        if missing := self.missing():
            raise UserError(
                f"{self.folder(missing[0])}: is not here, though {PROMOTIONS} names it. Fetch it "
                f"with `dvc pull` or `dvc checkout`, or delete {PROMOTIONS} to start anew."
            )
