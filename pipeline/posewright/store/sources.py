"""The data folder: images named by their hash, one table of entries, and the sealed truth."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from posewright.data.dataset import Dataset, Instance
from posewright.data.images import read_image
from posewright.data.poses import BOX
from posewright.data.roles import ROLES, Role
from posewright.data.skeleton import Skeleton
from posewright.data.splits import choose_validation, one_role_each, sample_id
from posewright.errors import UserError
from posewright.progress import progress
from posewright.store.files import hash_file, replacing
from posewright.store.layout import ENTRIES, IMAGES, SEALED, SKELETON

_VERSION = 1
_KEY = ["sample", "role"]
_TAG = ["action", "action_by"]
_SEALED = ["sample", "action", "x", "y"]
_ENTRY = [*_KEY, "image", "source", "width", "height", *BOX, *_TAG, "validation", "x", "y"]


@dataclass(frozen=True)
class Added:
    added: int
    """Samples that did not have this role before."""
    present: int
    """Samples that had. They take the new pose and tag."""
    leaks: list[tuple[str, str]]
    """(test image, its copy). The copy stays out of training."""
    problems: list[str]


def read_entries(data: Path) -> pd.DataFrame:
    """One row for each sample and each role that it was added in."""
    return _read(data / ENTRIES, _ENTRY)


def read_sealed(path: Path) -> pd.DataFrame:
    """The true poses of samples that are not labelled ones. For reports, and nothing else."""
    return _read(path, _SEALED).set_index("sample")


def require_labels(data: Path) -> None:
    samples = one_role_each(read_entries(data))
    if not (samples["role"][~samples["validation"].astype(bool)] == "labelled").any():
        raise UserError(
            f"{data.parent}: has no labelled samples to train on. "
            "Add some with `posewright add PATH --as labelled`."
        )


def add_dataset(data: Path, dataset: Dataset, role: Role) -> Added:
    """Copy `dataset` in. All is checked first, and the entries are written last, in one rename."""
    if role not in ROLES:
        raise UserError(f"Data is added as one of {', '.join(ROLES)}, not {role!r}.")
    _check_role(dataset, role)
    present = Skeleton.read(data / SKELETON) if (data / SKELETON).exists() else None
    if present and dataset.skeleton and present != dataset.skeleton:
        raise UserError(f"{dataset.root}: its skeleton is not the project's. Nothing was added.")
    rows, problems = _scan(dataset, role)
    old = read_entries(data)
    entries = _merge(old, rows)
    truth = rows[rows["x"].notna() & (role not in ("labelled", "background"))]
    sealed = pd.concat([_read(data / SEALED, _SEALED), truth[_SEALED]])

    for path, image in zip(rows["path"], rows["image"], strict=True):
        if not (data / IMAGES / image).exists():
            with replacing(data / IMAGES / image) as partial:
                shutil.copyfile(path, partial)
    if dataset.skeleton:
        with replacing(data / SKELETON) as partial:
            dataset.skeleton.write(partial)
    _write(data / SEALED, sealed.drop_duplicates("sample", keep="last").sort_values("sample"))
    _write(data / ENTRIES, entries)

    touched = entries[entries["sample"].isin(rows["sample"])]
    is_test = touched["role"] == "test"
    pairs = touched[is_test].merge(touched[~is_test], on="sample")
    leaks = list(zip(pairs["source_x"], pairs["source_y"], strict=True))
    added = len(entries) - len(old)
    return Added(added, len(rows) - added, leaks, problems)


def _check_role(dataset: Dataset, role: Role) -> None:
    if role in ("labelled", "test") and dataset.skeleton is None:
        raise UserError(
            f"{dataset.root}: has no poses, so it cannot be {role}. "
            "Add it as weak or unlabelled. Nothing was added."
        )
    if role == "weak" and not any(instance.action for instance in dataset.instances):
        raise UserError(
            f"{dataset.root}: has no action tags, so it cannot be weak. Give --actions, sort the "
            "images into a folder per action, or add them as unlabelled. Nothing was added."
        )


def _scan(dataset: Dataset, role: Role) -> tuple[pd.DataFrame, list[str]]:
    """A row for each distinct, usable instance, and a sentence for each that was not as asked."""
    rows: dict[str, dict[str, object]] = {}
    problems = []
    root = dataset.root.resolve().name
    for instance in progress(dataset.instances, "reading images"):
        try:
            row = _row(
                instance, role, f"{root}/{instance.path.relative_to(dataset.root).as_posix()}"
            )
        except UserError as problem:
            problems.append(f"{problem} It was left out.")
            continue
        if (first := rows.setdefault(str(row["sample"]), row)) is not row:
            problems.append(
                f"{instance.path}: the same file as {first['source']}. It was left out."
            )
        elif row["role"] != role:
            problems.append(f"{instance.path}: has no action tag, so it was added as unlabelled.")
    if not rows:
        raise UserError(f"{dataset.root}: has no usable image. Nothing was added. {problems[0]}")
    return pd.DataFrame(list(rows.values())), problems


def _row(instance: Instance, role: Role, source: str) -> dict[str, object]:
    pose = instance.pose
    if pose is not None and not np.isfinite(pose).any():
        pose = None
    if pose is None and role in ("labelled", "test"):
        raise UserError(f"{instance.path}: has no labelled joint.")
    height, width = read_image(instance.path).shape[:2]
    digest, box = hash_file(instance.path), (0.0, 0.0, float(width), float(height))
    return dict(zip(BOX, box, strict=True)) | {
        "sample": sample_id(digest, box),
        "role": "unlabelled" if role == "weak" and not instance.action else role,
        "image": digest,
        "source": source.encode(errors="replace").decode(),
        "path": instance.path,
        "width": width,
        "height": height,
        "action": instance.action,
        "action_by": instance.action_by,
        "validation": False,
        "x": None if pose is None else pose[:, 0],
        "y": None if pose is None else pose[:, 1],
    }


def _merge(old: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    new = rows[_ENTRY].astype(dict.fromkeys(_TAG, "str"))
    new.loc[new["role"] != "labelled", ["x", "y"]] = None
    new.loc[~new["role"].isin(["labelled", "weak"]), _TAG] = None
    entries = pd.concat([old, new], ignore_index=True) if len(old) else new
    same = entries.groupby(_KEY)
    entries[_TAG] = same[_TAG].transform("last")  # which passes over a missing tag
    entries["validation"] = same["validation"].transform("any")
    entries = entries.drop_duplicates(_KEY, keep="last").sort_values(_KEY, ignore_index=True)

    tested = entries["sample"].isin(entries["sample"][entries["role"] == "test"])
    labelled = entries[(entries["role"] == "labelled") & ~tested]
    fresh = labelled["sample"][~labelled["sample"].isin(old["sample"][old["role"] == "labelled"])]
    chosen = choose_validation(fresh.tolist(), len(labelled), labelled["validation"].sum())
    entries.loc[labelled.index[labelled["sample"].isin(chosen)], "validation"] = True
    return entries


def _read(path: Path, columns: list[str]) -> pd.DataFrame:
    if not path.exists():
        return pd.DataFrame(columns=columns)
    try:
        table = pd.read_parquet(path)
    except ValueError as error:
        raise UserError(f"{path}: damaged. `dvc checkout --force` restores it.") from error
    if table.attrs.pop("version", _VERSION) != _VERSION:
        raise UserError(f"{path}: written by a newer Posewright. Upgrade to read it.")
    return table


def _write(path: Path, table: pd.DataFrame) -> None:
    table.attrs["version"] = _VERSION
    with replacing(path) as partial:
        table.to_parquet(partial, index=False)
