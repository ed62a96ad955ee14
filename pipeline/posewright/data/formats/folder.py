"""Images and videos without poses: one file, a folder, or a folder of action folders."""

from dataclasses import replace
from pathlib import Path

from posewright.data.dataset import Dataset, Picture
from posewright.data.images import SUFFIXES, find_files
from posewright.data.tags import normal_tag
from posewright.data.video import VIDEO_SUFFIXES, is_video
from posewright.errors import UserError

_NO_ACTION = ("train", "val", "test", "image", "label", "pseudo")


def read(path: Path) -> Dataset:
    """An image in a subfolder is tagged with the name of the folder that holds it."""
    if path.is_file():
        return Dataset(
            "video" if is_video(path) else "image", path.parent, [Picture(path.name, path)]
        )
    files = find_files(path, SUFFIXES | VIDEO_SUFFIXES)
    pictures = [Picture(file.relative_to(path).as_posix(), file) for file in files]
    if not pictures:
        raise UserError(f"{path}: holds no images ({', '.join(sorted(SUFFIXES))}) or videos.")
    return Dataset("images", path, [_tagged(p) if "/" in p.name else p for p in pictures])


def with_folder_tags(dataset: Dataset) -> Dataset:
    """Annotated images are tagged too, if they are sorted into folders that can be actions."""
    pictures = dataset.pictures
    folders = {Path(picture.name).parent.name.lower() for picture in pictures if picture.path}
    plain = any(p.action or p.video or p.extract for p in pictures)
    if (
        plain
        or len(folders) < 2
        or any(name.startswith(_NO_ACTION) or not name for name in folders)
    ):
        return dataset
    return replace(dataset, pictures=[_tagged(p) if p.path else p for p in pictures])


def _tagged(picture: Picture) -> Picture:
    tag = normal_tag(Path(picture.name).parent.name)
    return replace(picture, action=tag, action_by="folder name")
