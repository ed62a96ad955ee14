"""A step's output, as Dagster shows it."""

import base64
import mimetypes
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import dagster as dg

from posewright.steps.step import Step
from posewright.store.stamps import STAMP, hash_content
from posewright.store.summary import Rows, Summary
from posewright.web import PAGES_PORT, PAGES_URL

VERSION_TAG = "dagster/data_version"
_VIEWS = {
    **dict.fromkeys(("reviews", "selected_poses", "pseudo_labels", "final_report"), "gallery"),
    **dict.fromkeys(("promotion", "promoted_model"), "models"),
    "cluster_partitions": "map",
}


def asset_key(step: Step) -> dg.AssetKey:
    """As its folder in `outputs`. The graph shows the last part, within the round's group."""
    return dg.AssetKey(Path(step.output).parts[1:])


@dataclass
class Outcome:
    root: Path
    step: Step

    @property
    def version(self) -> str | None:
        """None if the step has no output yet."""
        return hash_content(self.root / self.step.output / STAMP)

    @cached_property
    def summary(self) -> Summary:
        return Summary.read(self.root / self.step.output)

    def result(self, work: str) -> dg.MaterializeResult[None]:
        return dg.MaterializeResult(
            metadata=self._metadata(work),
            data_version=dg.DataVersion(str(self.version)),
            check_results=[dg.AssetCheckResult(**check) for check in self._checks()],
        )

    def events(self) -> list[dg.AssetMaterialization | dg.AssetCheckEvaluation]:
        """The same, for work that was done outside Dagster."""
        key, metadata = asset_key(self.step), self._metadata("ran outside Dagster")
        tags = {VERSION_TAG: str(self.version)}
        return [
            dg.AssetMaterialization(key, metadata=metadata, tags=tags),
            *(dg.AssetCheckEvaluation(asset_key=key, **check) for check in self._checks()),
        ]

    def _metadata(self, work: str) -> dict[str, Any]:
        folder = dg.MetadataValue.path(self.root / self.step.output)
        link = {}
        if (view := _VIEWS.get(self.step.kind)) is not None:
            pages = os.environ.get(PAGES_URL, f"http://127.0.0.1:{PAGES_PORT}")
            query = f"view={view}" + f"&round={self.step.round}" * bool(self.step.round)
            link["review page"] = dg.MetadataValue.url(f"{pages}/?{query}")
        return link | metadata_of(self.summary) | {"work": work, "folder": folder}

    def _checks(self) -> list[dict[str, Any]]:
        check, verdict = self.step.check, self.summary.verdict
        if check is None:
            return []
        severity = dg.AssetCheckSeverity.ERROR if check.blocking else dg.AssetCheckSeverity.WARN
        return [
            {
                "check_name": check.name,
                "passed": verdict.passed if verdict else True,  # a round that passed through
                "description": verdict.message if verdict else self.summary.headline,
                "severity": severity,
            }
        ]


def metadata_of(summary: Summary) -> dict[str, Any]:
    return {
        "result": summary.headline,
        **{name: value for name, value in summary.facts.items() if value is not None},
        **{
            Path(name).stem.replace("-", " "): _image(name, data)
            for name, data in summary.figures.items()
        },
        **{name: _table(rows) for name, rows in summary.tables.items() if rows},
    }


def _image(name: str, data: bytes) -> dg.MetadataValue[Any]:
    """Inline, because the UI blocks links to files."""
    address = f"data:{mimetypes.guess_type(name)[0]};base64,{base64.b64encode(data).decode()}"
    return dg.MetadataValue.md(f"![{Path(name).stem}]({address})")


def _table(rows: Rows) -> dg.MetadataValue[Any]:
    """Not as markdown, in which an action's name could be a link or an image."""
    cells = [{name: "" if value is None else value for name, value in row.items()} for row in rows]
    schema = dg.TableSchema([dg.TableColumn(name) for name in rows[0]])
    records = [dg.TableRecord({name: str(value) for name, value in row.items()}) for row in cells]
    return dg.MetadataValue.table(records, schema)
