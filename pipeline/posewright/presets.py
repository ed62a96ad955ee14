"""The recipes and presets. The command line lists them, so this imports nothing slow."""

from typing import Any

_SWITCHES = (
    "max_rounds",
    "actions.models",
    "selection.method",
    "clustering.accept",
    "retraining.stop",
)
RECIPES: dict[str, dict[str, Any]] = {
    name: dict(zip(_SWITCHES, values, strict=True))
    for name, values in {
        "default": (2, "validated", "learned", False, True),
        "supervised": (0, "never", "learned", False, True),
        "semi": (2, "never", "svm", False, False),
        "weak": (2, "always", "svm", False, False),
        "weakc": (6, "always", "svm", True, False),
    }.items()
}

STUDY_SOURCES = {
    "lsp": "Leeds Sports Pose",
    "backgrounds": "images without people",
    "extended": "LSP extended",
    "mpii": "MPII Human Pose",
    "coco": "COCO's people",
}
TRIALS = 12
"""Of `tune`, unless it is given another number."""
SMALL_ENCODER = "timm/vit_small_patch14_dinov2.lvd142m"
PRESETS: dict[str, dict[str, Any]] = {
    "fast": {
        "max_rounds": 1,
        "subjects.finder": "quick",
        "encoder.name": SMALL_ENCODER,
        "encoder.image_size": 168,
        "features.views": 6,
        "features.pool_views": 2,
        "training.steps": 550,
        "actions.steps": 5,
        "classifier.pose": False,
        "retraining.steps": 200,
        "final.steps": 1100,
    },
    "default": {},
    "best": {
        "encoder.name": "timm/vit_large_patch14_dinov2.lvd142m",
        "encoder.blocks": [20, 24],
        "features.pool_views": 3,
        "training.steps": 4000,
        "retraining.steps": 1000,
        "final.steps": 9000,
        "final.blocks": 4,
    },
}
