"""A pretrained DETR, which was trained on COCO's boxes and has seen no keypoints."""

import shutil
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.nn.utils.fusion import fuse_conv_bn_weights

from posewright.data.boxes import around
from posewright.data.poses import Array
from posewright.errors import UserError
from posewright.models.hardware import Hardware
from posewright.models.hub import download

CLASSES = {
    "people": ("person",),
    # Their probabilities are summed: a jaguar is a little cat, a little giraffe, and an animal.
    "animals": (
        "bird",
        "cat",
        "dog",
        "horse",
        "sheep",
        "cow",
        "elephant",
        "bear",
        "zebra",
        "giraffe",
    ),
}
_FILES = ("config.json", "model.safetensors")
_SMALLEST = 320  # the side of a square with as many pixels as the network is shown
_STRIDE, _LONGEST = 32, 1344
_MEAN, _STD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)


class Detector:
    def __init__(self, folder: Path, hardware: Hardware) -> None:
        import transformers

        self.folder, self.hardware = folder, hardware
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            network, report = transformers.DetrForObjectDetection.from_pretrained(
                folder, local_files_only=True, use_safetensors=True, output_loading_info=True
            )
            if report["missing_keys"]:
                raise ValueError(f"it lacks {min(report['missing_keys'])}")
        except Exception as error:  # transformers passes on what its backends raise
            reason = str(error).partition("\n")[0]
            raise UserError(f"{folder}: does not hold a DETR detector ({reason}).") from error
        _fold_norms(network.model.backbone)
        self._network = network.to(
            hardware.device, hardware.dtype, memory_format=torch.channels_last
        ).eval()
        labels = network.config.id2label.items()
        self._classes = {
            kind: [number for number, label in labels if label in names]
            for kind, names in CLASSES.items()
        }

    def save(self, folder: Path) -> None:
        folder.mkdir()
        for name in _FILES:
            shutil.copyfile(self.folder / name, folder / name)

    @torch.no_grad()
    def __call__(self, image: Array, largest: int) -> tuple[Array, dict[str, Array]]:
        """(100, 4) boxes, and for each kind in `CLASSES` the probability that each holds one."""
        size = np.array(image.shape[1::-1])
        side = np.sqrt(size.prod())
        scale = min(max(2 * side, _SMALLEST), largest) / side
        shown = ((size * scale / _STRIDE).round() * _STRIDE).clip(_STRIDE, _LONGEST).astype(int)
        image = cv2.resize(
            image, shown, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        )
        pixels = (torch.from_numpy(image) - torch.tensor(_MEAN)) / torch.tensor(_STD)
        batch = pixels[None].permute(0, 3, 1, 2).to(self.hardware.device, self.hardware.dtype)
        output = self._network(pixel_values=batch)
        chances = output.logits[0].float().softmax(dim=-1).cpu().numpy()
        boxes = output.pred_boxes[0].float().cpu().numpy()
        scores = {kind: chances[:, numbers].sum(axis=1) for kind, numbers in self._classes.items()}
        return around(boxes[:, :2] * size, boxes[:, 2:] * size), scores


@torch.no_grad()
def _fold_norms(backbone: torch.nn.Module) -> None:
    """Each frozen batch norm follows a convolution, which can do its work at no cost."""
    layers = [(name, layer) for name, layer in backbone.named_modules() if layer.state_dict()]
    for (_, before), (name, norm) in pairwise(layers):
        if isinstance(before, torch.nn.Conv2d) and "FrozenBatchNorm" in type(norm).__name__:
            facts = (norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias)
            before.weight, before.bias = fuse_conv_bn_weights(before.weight, before.bias, *facts)
            backbone.set_submodule(name, torch.nn.Identity())


@lru_cache(maxsize=1)
def pretrained_detector(name: str, hardware: Hardware, root: Path) -> Detector:
    """`name` is a folder, from `root`, or else a model on the hub."""
    if (root / name).is_dir():
        return Detector(root / name, hardware)
    remedy = (
        "set subjects.detector to a folder with its files, or subjects.finder to learned or whole"
    )
    files = [download("detector", name, file, remedy) for file in _FILES]
    return Detector(files[0].parent, hardware)
