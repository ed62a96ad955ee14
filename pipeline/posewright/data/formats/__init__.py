"""One module per format, behind one call."""

from pathlib import Path

from posewright.data.dataset import Dataset
from posewright.data.formats import folder, lsp
from posewright.data.formats.actions import with_actions
from posewright.errors import UserError

_READERS = (lsp, folder)  # the first that recognises a path reads it


def read_dataset(path: Path, actions: Path | None = None) -> Dataset:
    """The instances at `path`, with the tags in `actions`. Their images are named, not opened."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder.")
    for reader in _READERS:
        if reader.recognises(path):
            dataset: Dataset = reader.read(path)
            return with_actions(dataset, actions) if actions else dataset
    raise UserError(
        f"{path}: not a format that Posewright reads. Give an image, a folder of images, "
        "or an LSP folder with its joints.mat."
    )
