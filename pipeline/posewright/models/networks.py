"""The image classifiers that Kutálek trains from scratch, and his augmentations."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from posewright.data.poses import Array
from posewright.params import ClassifierParams

SIDES = {"cnn": 224, "light": 96, "alexnet": 227, "vgg16": 224}
# The filters of each convolution, grouped by the pooling after them; and the dense layers. The
# paper's figures do not show the groups, nor one layer of `cnn`, which its 7.7M parameters imply.
_PLAIN = {
    "cnn": ([[32], [32, 64], [128], [128, 128], [256, 256]], [512, 128]),
    "light": ([[8], [16], [32, 32], [64, 64]], [64]),
}
_DEGREES = 15


def new_network(name: str, actions: int) -> nn.Module:
    """From (n, 3, side, side) pixels between -1 and 1 to (n, actions) logits."""
    if name not in _PLAIN:
        from torchvision.models import get_model

        return nn.Sequential(get_model(name, weights=None, num_classes=actions))
    groups, dense = _PLAIN[name]
    layers: list[nn.Module] = []
    width = 3
    for group in groups:
        for filters in group:
            layers += [nn.Conv2d(width, filters, 3, padding=1), nn.ReLU(inplace=True)]
            width = filters
        layers.insert(-1, nn.MaxPool2d(2))  # before the ReLU: the same, on a quarter of the values
    layers += [nn.Dropout(0.2), nn.Flatten()]
    width *= (SIDES[name] >> len(groups)) ** 2
    for units in dense:
        layers += [nn.Linear(width, units), nn.ReLU(inplace=True)]
        width = units
    for layer in layers:
        if isinstance(layer, nn.Conv2d | nn.Linear):  # with PyTorch's own, the signal dies out
            nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(*layers, nn.Linear(width, actions))


def squared(image: Array, side: int) -> Array:
    """The whole image, in the middle of a grey square."""
    size = (np.array(image.shape[:2]) * side / max(image.shape[:2])).round().clip(min=1).astype(int)
    square, (top, left) = np.full((side, side, 3), 128, np.uint8), (side - size) // 2
    small = cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA)
    square[top : top + size[0], left : left + size[1]] = small
    return square


def as_input(squares: Array) -> Tensor:
    return torch.from_numpy(squares).permute(0, 3, 1, 2) / 127.5 - 1


def augmented(square: Array, params: ClassifierParams, rng: np.random.Generator) -> Array:
    """Turned, mirrored, cropped to its middle, and with other colours."""
    side, draw = len(square), rng.uniform(-1, 1, 6)
    zoom = 1 / params.crop if rng.random() < params.crop_chance else 1
    matrix = cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, _DEGREES * draw[0], zoom)
    square = cv2.flip(square, 1) if params.mirror is not False and draw[1] > 0 else square
    square = cv2.warpAffine(square, matrix, (side, side), borderValue=(128, 128, 128))
    grey, hue = np.full((3, 3), 1 / 3), cv2.Rodrigues(np.full(3, 0.2 * draw[2]))[0]
    contrast, saturation = 1 + 0.2 * draw[3], 1 + 0.3 * draw[4]
    colour = contrast * (grey + saturation * (hue - grey))
    brightness = np.full(3, 128 * (1 - contrast) + 15 * draw[5])
    return np.asarray(cv2.transform(square, np.column_stack([colour, brightness])))
