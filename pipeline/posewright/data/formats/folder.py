"""Images without poses: one file, a folder, or a folder of action folders."""

from pathlib import Path

from posewright.data.dataset import Dataset, Instance
from posewright.data.formats.actions import normal_tag
from posewright.data.images import SUFFIXES, find_images
from posewright.errors import UserError


def recognises(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in SUFFIXES


def read(path: Path) -> Dataset:
    """An image in a subfolder is tagged with the name of the folder that holds it."""
    if path.is_file():
        return Dataset("image", path.parent, [Instance(path, path.name)])
    instances = []
    for image in find_images(path):
        name = image.relative_to(path).as_posix()
        tag = (
            (None, None) if image.parent == path else (normal_tag(image.parent.name), "folder name")
        )
        instances.append(Instance(image, name, None, *tag))
    if not instances:
        raise UserError(f"{path}: holds no images ({', '.join(sorted(SUFFIXES))}).")
    return Dataset("images", path, instances)
