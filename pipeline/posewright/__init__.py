"""Pose models from a few hundred labels, with the lineage of every pseudo-label."""

import importlib
from typing import TYPE_CHECKING, Any

from posewright.errors import UserError

if TYPE_CHECKING:
    from posewright.models.prediction import Model
    from posewright.project import Project

__all__ = ["Model", "Project", "UserError"]
_HOMES = {"Model": "posewright.models.prediction", "Project": "posewright.project"}


def __getattr__(name: str) -> Any:
    """Import late: PyTorch takes seconds, and most commands do not need it."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
