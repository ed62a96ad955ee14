"""Action tags, from a table with the columns `image` and `action`."""

from dataclasses import replace
from pathlib import Path

from posewright.data.dataset import Dataset
from posewright.data.formats.delimited import read_table
from posewright.data.names import NameIndex
from posewright.data.tags import normal_tag
from posewright.errors import UserError

_ALIASES = dict.fromkeys(("file", "filename", "file_name", "file name", "path"), "image") | (
    dict.fromkeys(("tag", "label", "class", "activity"), "action")
)


def with_actions(dataset: Dataset, path: Path, by: str | None = None) -> Dataset:
    """`dataset` with the tags in `path` and no others. Rows about other images are passed over."""
    table = read_table(path, ["image", "action"], aliases=_ALIASES)
    index = NameIndex([picture.name for picture in dataset.pictures])
    tags: dict[int, str] = {}
    for line, image, action in table.itertuples():
        position, tag = index.find(image, f"{path}, line {line}"), normal_tag(action)
        if position is None or not tag:
            continue
        tag = dataset.action_aliases.get(tag, tag)
        if tags.setdefault(position, tag) != tag:
            raise UserError(f"{path}, line {line}: {image} is both {tags[position]} and {tag}.")
    if not tags:
        raise UserError(
            f"{path}: tags none of the images in {dataset.root}, such as "
            f"{dataset.pictures[0].name}."
        )
    pictures = [
        replace(picture, action=tags.get(n), action_by=by or path.name if n in tags else None)
        for n, picture in enumerate(dataset.pictures)
    ]
    return replace(dataset, pictures=pictures)
