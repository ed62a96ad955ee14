"""Reading the parts of the public sets that the study uses."""

from dataclasses import replace
from pathlib import Path

from posewright.data.dataset import Dataset
from posewright.data.formats import read_dataset
from posewright.data.formats.delimited import numbers, read_table, refuse
from posewright.data.tags import normal_tag
from posewright.errors import UserError
from posewright.study.plan import MPII_SPANS, Part

ACTIVITIES = Path(__file__).with_name("mpii-actions.csv")
GENERAL = "general"
_FORMATS = {"lsp": "lsp", "extended": "lspet", "mpii": "mpii"}
_HELD_OUT_OF = 5


def read_part(part: Part, path: Path, activities: Path, limit: int | None) -> Dataset:
    """At most `limit` images. `activities` maps MPII's activity ids to actions."""
    dataset = read_dataset(path, posed=part.role in ("labelled", "test"))
    if dataset.format != _FORMATS.get(part.source, dataset.format):
        raise UserError(f"{path}: is read as {dataset.format}, so it is no --{part.source}.")
    if part.source == "mpii":
        dataset = _mpii_span(_with_actions(dataset, read_activities(activities)), part.span)
    else:
        dataset = dataset.between(part.span)
    return replace(dataset, pictures=dataset.pictures[:limit])


def read_activities(file: Path) -> dict[str, str]:
    table, actions = read_table(file, ["activity", "action"]), dict[str, str]()
    ids = numbers(file, table["activity"])
    refuse(file, table["activity"][~(ids % 1 == 0)], "is not an activity's number")
    for line, activity, tag in zip(table.index, ids, map(normal_tag, table["action"]), strict=True):
        if tag and (first := actions.setdefault(f"{activity:.0f}", tag)) != tag:
            raise UserError(f"{file}, line {line}: {activity:.0f} is both {first} and {tag}.")
    return actions


def _with_actions(dataset: Dataset, actions: dict[str, str]) -> Dataset:
    pictures = [
        replace(
            picture, action=actions.get(picture.action or "", GENERAL), action_by=ACTIVITIES.name
        )
        for picture in dataset.pictures
    ]
    return replace(dataset, pictures=pictures)


def _mpii_span(dataset: Dataset, span: str | None) -> Dataset:
    """MPII's test poses are not public, so every fifth video of its training set stands in."""
    posed = [p for p in dataset.pictures if any(one.labelled_joints for one in p.instances)]
    videos = sorted({picture.video or picture.name for picture in posed})
    spans = {v: MPII_SPANS[1 + n % 2 if n % _HELD_OUT_OF else 0] for n, v in enumerate(videos)}
    return replace(dataset, pictures=[p for p in posed if span in (None, spans[p.video or p.name])])
