"""DeepLabCut: `CollectedData*.csv`, with one animal or several, alone or in its project."""

import csv
import re
from collections import defaultdict
from pathlib import Path, PurePosixPath

import numpy as np
from ruamel.yaml import YAML

from posewright.data.dataset import Dataset, Instance
from posewright.data.formats.delimited import as_text, filled, from_text, numbers, read_rows
from posewright.data.formats.documents import Record, read_yaml
from posewright.data.formats.export import Export, Page, safe_name
from posewright.data.formats.locator import Locator
from posewright.data.skeleton import Skeleton
from posewright.errors import UserError

_FRAMES = "labeled-data"
_SCORER = "posewright"
_UNIQUE = "single"  # the individual that holds a scene's landmarks


class _Config(Record):
    skeleton: list[list[str]] | None = None


def read(file: Path, root: Path) -> Dataset:
    import pandas as pd

    header, rows = _header_and_rows(file)
    coords = [cell.lower() for cell in header["coords"]]
    places = [n for n, cell in enumerate(coords) if cell in ("x", "y")]  # a column of notes is none
    individuals = header.get("individuals", [""] * len(coords))
    keys = [(individuals[n], from_text(header["bodyparts"][n]), coords[n]) for n in places]
    columns = {key: number for number, key in enumerate(keys)}
    if len(columns) < len(places):
        raise UserError(f"{file}: two columns have the same body part and coordinate.")
    problems = []
    if _UNIQUE in individuals and len({key[0] for key in keys}) > 1:
        columns = {key: n for key, n in columns.items() if key[0] != _UNIQUE}
        problems.append(f"{file}: passed over the unique body parts, which are no animal's.")
    animals = list(dict.fromkeys(key[0] for key in columns))
    joints = list(dict.fromkeys(key[1] for key in columns))
    skeleton = Skeleton.named(file, joints, _edges(file, root))

    cells = pd.Series([row[n] for row in rows.values() for n in places], dtype=str)
    cells.index = pd.Index(np.repeat(list(rows), len(places)))
    values = numbers(file, cells).to_numpy().reshape(len(rows), len(places))
    poses = np.full((len(rows), len(animals), len(joints), 2), np.nan)
    for animal, joint in dict.fromkeys(key[:2] for key in columns):
        if not {(animal, joint, "x"), (animal, joint, "y")} <= columns.keys():
            raise UserError(f"{file}: the body part {joint!r} needs a column x and a column y.")
        both = [columns[animal, joint, axis] for axis in "xy"]
        poses[:, animals.index(animal), joints.index(joint)] = values[:, both]

    locator, pictures = Locator(file, root), []
    for (line, row), found in zip(rows.items(), poses, strict=True):
        name = PurePosixPath("/".join(filter(None, row[: places[0]])).replace("\\", "/"))
        if not name.name:
            raise UserError(f"{file}, line {line}: names no image.")
        instances = [Instance(pose) for pose in found if np.isfinite(pose).any()]
        # An export's own folders gather unrelated images.
        of_video = name.parent.parent.name == _FRAMES and not name.parent.name.startswith(_SCORER)
        pictures.append(
            locator.picture(
                str(name),
                instances=tuple(instances),
                video=name.parent.name if of_video else None,
                frame=int((re.findall(r"\d{1,9}", name.stem) or [0])[-1]) * of_video,
            )
        )
    return Dataset("deeplabcut", root, pictures, skeleton, problems=problems)


def _header_and_rows(file: Path) -> tuple[dict[str, list[str]], dict[int, list[str]]]:
    def starts(cells: list[str]) -> bool:
        return len(cells) > 2 and cells[0] in ("individuals", "bodyparts")

    lines = read_rows(file, starts, "that starts with `bodyparts`")
    header: dict[str, list[str]] = {}
    for _, cells in lines:
        header[cells[0].lower()] = cells
        if "coords" in header or len(header) == 3:
            break
    if not {"bodyparts", "coords"} <= header.keys() or "x" not in map(str.lower, header["coords"]):
        raise UserError(f"{file}: needs a line `bodyparts`, and then a line `coords`.")
    width = max(map(len, header.values()))
    if "likelihood" in map(str.lower, header["coords"]):
        raise UserError(f"{file}: holds DeepLabCut's predictions, not labels.")
    for name, cells in header.items():
        header[name] = cells + [""] * (width - len(cells))
        if name != "coords":  # a spreadsheet's merged cells name only their first column
            for place in range(2, width):
                header[name][place] = header[name][place] or header[name][place - 1]
    again = ("scorer", *header)
    return header, {
        n: filled(file, n, row, width) for n, row in lines if row[0].lower() not in again
    }


def _edges(file: Path, root: Path) -> list[tuple[str, str]]:
    for folder in file.parents[:3]:
        if folder.is_relative_to(root) and (folder / "config.yaml").is_file():
            links = read_yaml(folder / "config.yaml", _Config).skeleton or []
            return [(link[0], link[1]) for link in links if len(link) == 2]
    return []


def write(export: Export, file: Path) -> None:
    """A project, in which images with a pseudo-label have the folder `posewright-pseudo`."""
    joints, most = list(export.skeleton.joints), max(len(page.labels) for page in export.pages)
    animals = [f"subject{number + 1}" for number in range(most)]
    folders: dict[str, list[Page]] = defaultdict(list)
    for page in export.pages:
        own = safe_name(page.video) if page.video else f"{_SCORER}-labels"
        folders[f"{_SCORER}-pseudo" if page.pseudo else own].append(page)
    columns = [(_SCORER, a, as_text(j), axis) for a in animals for j in joints for axis in "xy"]
    levels = zip(("scorer", "individuals", "bodyparts", "coords"), *columns, strict=True)
    header = [[name, "", "", *row] for name, *row in levels if most > 1 or name != "individuals"]
    for folder, pages in folders.items():
        rows = []
        for page in pages:
            name = export.place(page, file.parent, f"{_FRAMES}/{folder}")
            values = np.concatenate([label.pose for label in page.labels]).ravel().round(4)
            cells = ["" if np.isnan(value) else str(value) for value in values]
            rows.append(name.split("/") + cells + [""] * (len(columns) - len(cells)))
        table = file.parent / _FRAMES / folder / f"CollectedData_{_SCORER}.csv"
        with table.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream).writerows(header + rows)
    parts = {"bodyparts": "MULTI!", "individuals": animals, "multianimalbodyparts": joints}
    config = {
        "Task": _SCORER,
        "scorer": _SCORER,
        "date": "",
        "project_path": ".",
        "engine": "pytorch",
        "multianimalproject": most > 1,
        "video_sets": {
            f"videos/{folder}.mp4": {"crop": f"0, {pages[0].width}, 0, {pages[0].height}"}
            for folder, pages in folders.items()
        },
        "skeleton": [list(edge) for edge in export.skeleton.edges],
        "TrainingFraction": [0.95],
        "iteration": 0,
    } | (parts | {"uniquebodyparts": []} if most > 1 else {"bodyparts": joints})
    YAML(typ="safe").dump(config, file)
