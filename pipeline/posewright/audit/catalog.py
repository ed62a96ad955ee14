"""A project's ledgers, training sets, models and reviews, as tables in SQL."""

import glob
import json
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb

from posewright.errors import UserError
from posewright.models.folder import TRAINING_SET, models_in
from posewright.steps.graph import data_folder
from posewright.steps.runner import Runner
from posewright.store.history import MODEL, TRAINING_SETS, History
from posewright.store.layout import ENTRIES, LEDGER, SUBJECTS
from posewright.store.reviews import Reviews
from posewright.store.schemas import LEDGER_COLUMNS, TEXT, TRAINING_COLUMNS
from posewright.store.summary import Rows

_WORD_OR_TEXT = re.compile(r"--.*|'[^']*'|\w+")
_SAMPLES = {
    **dict.fromkeys(("sample", "image", "source", "role", "action", "action_by"), TEXT),
    **dict.fromkeys(("left", "top", "right", "bottom"), "double"),
    **{"validation": "boolean", "x": "double[]", "y": "double[]"},
}
_MODELS = {
    **dict.fromkeys(("model", "run", "step", "folder", "parent"), TEXT),
    **{"validation_pck": "double", "served": "boolean"},
}
_PROMOTIONS = {
    **{"number": "bigint", "model": TEXT, "event": TEXT, "against": TEXT, "reason": TEXT},
    **{"by_hand": "boolean", "pck": "double", "served_pck": "double", "samples": "bigint"},
}
_REVIEWS = dict.fromkeys(("sample", "source", "verdict", "author", "time"), TEXT)


class BusyError(UserError):
    """A file was replaced while it was read."""


class Catalog:
    """Each table is set up when a query first names it. Make a new catalog to see a new run."""

    def __init__(self, runner: Runner) -> None:
        self.runner, self.root, self.history = runner, runner.root, History(runner.root)
        self.data = self.root / data_folder(runner.params)
        self._database = duckdb.connect(config={"autoinstall_known_extensions": False})
        self._waiting: dict[str, Callable[[], str]] = {
            "entries": lambda: parquet(
                [self.data / ENTRIES, self.output("frames") / ENTRIES], _SAMPLES
            ),
            "samples": lambda: parquet([self.output("subjects") / SUBJECTS], _SAMPLES),
            "ledger": lambda: parquet(self.ledgers(), LEDGER_COLUMNS),
            "past_ledgers": self._past_ledgers,
            "models": lambda: _listed(self.models, _MODELS),
            "training_sets": self._training_sets,
            "promotions": lambda: _listed(self._events(), _PROMOTIONS),
            "reviews": lambda: _listed(self._reviews(), _REVIEWS),
        }

    def execute(self, query: str, *values: object) -> duckdb.DuckDBPyConnection:
        """`values` stand for the query's question marks."""
        try:
            for name in self._waiting.keys() & set(_WORD_OR_TEXT.findall(query.lower())):
                self._database.execute(f"create view {name} as {self._waiting.pop(name)()}")
            return self._database.execute(query, values)
        except duckdb.IOException as error:
            raise BusyError(f"{error} If a run is writing it, try again.") from error
        except duckdb.Error as error:
            raise UserError(f"SQL: {error}") from error

    def rows(self, query: str, *values: object) -> Rows:
        result = self.execute(query, *values)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def output(self, step: str) -> Path:
        return self.root / self.runner.step(step).output

    def ledgers(self, run: str | None = None) -> list[Path]:
        """The files of an earlier run, or of the outputs as they are."""
        if run:
            return sorted(self.history.folder(run).glob(f"*_{LEDGER}"))
        rounds = (step for step in self.runner.steps if step.kind == "pseudo_labels")
        return [file for step in rounds if (file := self.root / step.output / LEDGER).exists()]

    @cached_property
    def models(self) -> Rows:
        """The oldest first. `run` is the final model of the first run in the history that had it.

        Of an earlier run, only the final model still has a folder.
        """
        log, missing = self.history.log(), self.history.missing()
        found: dict[str, dict[str, Any]] = {}
        for run in (model for model in log.models if model not in missing):
            for row in self.history.run(run).models:
                folder = str(self.history.folder(run) / MODEL) if row["model"] == run else None
                found.setdefault(row["model"], row | {"run": run, "folder": folder})
        steps = (step for step in self.runner.steps if step.kind != "promoted_model")
        for row in models_in({step.name: self.root / step.output for step in steps}):
            found[row["model"]] = row | {"run": found.pop(row["model"], {}).get("run")}
        return [row | {"served": model == log.served} for model, row in found.items()]

    def model(self, name: str) -> dict[str, Any]:
        """By the start of its hash, or as `served`."""
        name = (self.history.log().served or name) if name == "served" else name.lower()
        named = [row for row in self.models if row["model"].startswith(name)]
        if len(named) != 1:
            raise UserError(f"{name}: names {len(named)} models. `posewright models` lists all.")
        return named[0]

    def training_set(self, model: dict[str, Any]) -> Path:
        """A file that has this row of `models`, and maybe others."""
        if model["folder"]:
            return Path(model["folder"], TRAINING_SET)
        return self.history.folder(model["run"]) / TRAINING_SETS

    def _training_sets(self) -> str:
        own = [self.training_set(row) for row in self.models if row["folder"]]
        parts = [parquet(own, TRAINING_COLUMNS)]
        if earlier := [row for row in self.models if not row["folder"]]:
            # A run's file also has the models that it shares with other runs.
            files = sorted({self.training_set(row) for row in earlier})
            pairs = ", ".join(literal(f"{row['run']} {row['model']}") for row in earlier)
            table = parquet(files, TRAINING_COLUMNS, run=True)
            parts.append(
                f"select * exclude run from ({table}) where run || ' ' || model in ({pairs})"
            )
        return " union all ".join(parts)

    def _past_ledgers(self) -> str:
        files = [file for run in self.history.log().models for file in self.ledgers(run)]
        return parquet(files, LEDGER_COLUMNS, run=True)

    def _events(self) -> Rows:
        events = enumerate(self.history.log().events, start=1)
        return [{"number": number} | event.model_dump() for number, event in events]

    def _reviews(self) -> Rows:
        return [
            {"sample": sample, "source": review.source}
            | review.edits[-1].model_dump(exclude={"joints"})
            for sample, review in Reviews(self.root).read_all().items()
        ]


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "\ufffd") + "'"


def among(samples: list[str]) -> str:
    return f"(sample in ({', '.join(map(literal, samples or ['']))}))"


def parquet(files: Iterable[Path], columns: dict[str, str], *, run: bool = False) -> str:
    """A query for these columns of those files that exist. `run` is the name of each's folder."""
    names = ", ".join(literal(glob.escape(str(file))) for file in files if file.exists())
    if not names:
        return _listed([], ({"run": TEXT} if run else {}) | columns)
    listed = ["parse_path(filename)[-2] as run"] * run
    listed += [f'"{name}"::{kind} as "{name}"' for name, kind in columns.items()]
    options = "hive_partitioning = false, union_by_name = true"  # an empty table has no types
    return f"select {', '.join(listed)} from read_parquet([{names}], {options})"


def _listed(rows: Rows, columns: dict[str, str]) -> str:
    text, structure = literal(json.dumps(rows)), literal(json.dumps([columns]))
    return f"select unnest(from_json({text}, {structure}), max_depth := 2)"
