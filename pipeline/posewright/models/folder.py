"""The files in a model's folder."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_SHOWN = ("parent", "validation_pck")
CARD = "model.json"
HEAD = "head.safetensors"
ENCODER = "encoder.safetensors"
BLOCKS = "blocks.safetensors"
STUDENT = "student.safetensors"
TRAINING_SET = "training_set.parquet"
VALIDATION = "validation.parquet"
LOSS = "loss.csv"
FINDER = "finder.json"
SPOTTER = "finder.safetensors"
DETECTOR = "detector"
CLASSIFIER_CARD = "classifier.json"
CLASSIFIER_WEIGHTS = "classifier.safetensors"
PRETRAINED = (ENCODER, DETECTOR)


def models_in(outputs: Mapping[str, Path]) -> list[dict[str, Any]]:
    """Each model within these steps' folders, where it stands first: later steps hold copies."""
    models: dict[str, dict[str, Any]] = {}
    for step, folder in outputs.items():
        for file in sorted(folder.rglob(CARD)):
            card = json.loads(file.read_bytes())
            facts = {"model": card["hash"], "step": step, "folder": str(file.parent)}
            models.setdefault(card["hash"], facts | {key: card[key] for key in _SHOWN})
    return list(models.values())
