"""`dvc.yaml`, made from the list of steps."""

import io
from pathlib import Path, PurePosixPath
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from posewright.errors import UserError
from posewright.models.folder import LOSS
from posewright.presets import RECIPES
from posewright.steps.graph import FINAL, REPORT
from posewright.steps.step import Step
from posewright.store.layout import METRICS, PROMOTIONS

_COMMAND = "posewright step"
_HEADER = f"# Posewright rewrites each `{_COMMAND}` stage from params.yaml, and keeps your own.\n"
_RECIPE_DECIDES = {key.partition(".")[0] for key in RECIPES["default"]}


def dvc_yaml(steps: list[Step], path: Path) -> str:
    """What the file at `path` should hold. All in it that is not Posewright's is kept."""
    yaml, wanted = YAML(), {step.name: _stage(step) for step in steps}
    try:
        text = path.read_text(encoding="utf-8") if path.exists() else ""
        stages = (YAML(typ="safe").load(text) or {}).get("stages", {})
        ours = {n: s for n, s in stages.items() if str(s.get("cmd")).startswith(_COMMAND)}
        if ours == wanted:
            return text
        document = yaml.load(text) or {}  # with its comments, which is slow
    except (YAMLError, AttributeError, UnicodeDecodeError) as error:
        raise UserError(f"{path}: not a valid DVC pipeline. Mend it, or delete it.") from error
    stages = document.get("stages", {})
    document["stages"] = wanted | {name: stages[name] for name in stages if name not in ours}
    document.setdefault("metrics", [f"{REPORT}/{METRICS}"])
    document.setdefault(
        "plots",
        [
            {f"{REPORT}/rounds.csv": {"x": "round", "y": "validation_pck"}},
            {
                f"{REPORT}/joints.csv": {
                    "x": "validation_pck",
                    "y": "joint",
                    "template": "bar_horizontal",
                }
            },
            {f"{FINAL}/{LOSS}": {"x": "step", "y": "loss"}},
        ],
    )
    dumped = io.StringIO()
    yaml.dump(document, dumped)
    return _HEADER + dumped.getvalue().removeprefix(_HEADER)


def _stage(step: Step) -> dict[str, Any]:
    recipe = ["recipe"] if _RECIPE_DECIDES & set(step.params) else []
    if step.kind == "samples":  # some stage must run to notice that the graph has changed
        recipe = ["recipe", "max_rounds", "selection.method", "budget"]
    paths = set(step.inputs.values())
    stage = {
        "cmd": f"{_COMMAND} {step.name}",
        "deps": sorted(
            path for path in paths if not paths & {str(p) for p in PurePosixPath(path).parents}
        ),
        "params": list(dict.fromkeys([*recipe, *step.params])),
        # DVC would otherwise delete the output first, and with it the stamp that allows a skip.
        "outs": [
            {path: {"persist": True} | ({"cache": False} if path == PROMOTIONS else {})}
            for path in (step.output, *step.keeps)
        ],
    }
    return {key: value for key, value in stage.items() if value}
