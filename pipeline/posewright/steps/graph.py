"""The one list of steps. The Dagster assets and `dvc.yaml` are both made from it."""

from posewright.params import Params
from posewright.steps.step import Check, Step
from posewright.store.layout import (
    COPIES,
    DATA,
    ENTRIES,
    FRAMES,
    HISTORY,
    HOLDS,
    OUTPUTS,
    POOL,
    PROMOTIONS,
    REVIEWED,
    REVIEWS,
    SEALED,
    SKELETON,
    SUBJECTS,
)
from posewright.store.loop_state import STATE
from posewright.store.plan import EFFORT, PLAN

SOURCES = "The images, poses and tags as they were added. One row is one image in one role."
DISJOINT = Check("disjoint", "No image is in two splits.", blocking=True)
NO_WORSE = Check(
    "no_worse_on_validation", "Validation PCK is at least the previous model's.", blocking=False
)
SERVED = Check(
    "served", "The final model is no worse than the one that was served.", blocking=False
)
EXTRACTED = f"{OUTPUTS}/frames"
CLASSIFIER = f"{OUTPUTS}/classifier"
PROMOTED = f"{OUTPUTS}/promoted_model"
FINAL = f"{OUTPUTS}/final_model"
REPORT = f"{OUTPUTS}/final_report"

_SPLITS = f"{OUTPUTS}/splits"
_SEEING = {"skeleton": f"{OUTPUTS}/samples/{SKELETON}", "plan": f"{OUTPUTS}/features/{PLAN}"}
_FINDER = {"finder": f"{OUTPUTS}/finder"}
_POSED = {"labels exist": f"{_SPLITS}/poses/{STATE}"}
_LABELLED = {name: f"{_SPLITS}/{name}.parquet" for name in ("train", "validation")}
_TRAINING = _SEEING | _FINDER | _POSED | _LABELLED
_EFFORT = f"{OUTPUTS}/budget/{EFFORT}"
_COSTING = (
    *("recipe", "max_rounds", "encoder", "features", "head", "training"),
    *("actions", "candidates", "retraining", "final"),
)
_POOL = {"pool": f"{_SPLITS}/{POOL}"}
_TAGGED = {"pool": f"{OUTPUTS}/tags/{POOL}"}
_REVIEWED = {"reviews": f"{OUTPUTS}/reviews/{REVIEWED}"}
_LINEAGE = (
    "initial_model",
    "action_models",
    "held_out_models",
    "pseudo_labels",
    "retrained_models",
)

STUDENT_STEP = Step(
    "student",
    "distilling:distil_student",
    "A small convolutional network that has learned the served model's poses. It is built only on "
    "demand: alone, or by `posewright export model`.",
    "shipping",
    _SEEING | _LABELLED | _POOL | _REVIEWED | {"teacher": PROMOTED},
    ("seed", "student"),
)


def data_folder(params: Params) -> str:
    return f"{OUTPUTS}/sources" if params.render else DATA


def list_steps(params: Params) -> list[Step]:
    """Every step of a run, each after all that it reads."""
    data = data_folder(params)
    steps = _preparation(params) + _actions(data)
    # Only these inputs hold truth that training must not see, and only reports get them.
    reporting = (
        _SEEING
        | _POSED
        | {
            "validation": f"{_SPLITS}/validation.parquet",
            "test": f"{_SPLITS}/test.parquet",
            "sealed": f"{data}/{SEALED}",
            "entries": f"{data}/{ENTRIES}",
        }
    )
    labels, models = f"{_SPLITS}/start", f"{OUTPUTS}/action_models"
    first = Step(
        "report",
        "reporting:report_round",
        "PCK of the supervised model, which the rounds are compared with.",
        "initial",
        reporting | {"model": f"{OUTPUTS}/initial_model", "labels": labels},
        round=0,
    )
    steps.append(first)
    reports = {"report 0": first.output}
    resolved = params.resolved()
    learned = resolved.selection.method == "learned"
    for number in range(1, int(resolved.max_rounds) + 1):
        steps += _round(number, labels, models, reporting | reports, learned=learned)
        labels, models, reports[f"report {number}"] = (step.output for step in steps[-3:])
    lineage = {step.name: step.output for step in steps if step.kind in _LINEAGE}
    return steps + _ending(labels, models, reporting | reports, lineage)


def _preparation(params: Params) -> list[Step]:
    data = data_folder(params)
    weights = {"weights": params.encoder.weights} if params.encoder.weights else {}
    samples = {"samples": f"{OUTPUTS}/samples/samples.parquet", "skeleton": _SEEING["skeleton"]}
    limited = params.budget.minutes or params.budget.effort != "auto"
    rendering = Step("sources", "demo:render_sources", SOURCES, "data", {}, ("render",))
    return [
        *([rendering] if params.render else []),
        Step(
            "frames",
            "extracting:extract_frames",
            "One row is one frame of a hold that was marked in a video, with its pose as its tag.",
            "data",
            {"holds": HOLDS},
            ("frames",),
        ),
        Step(
            "samples",
            "preparation:list_samples",
            "One row is one annotated subject, or one image without boxes, with its role and "
            "action tag. What the leak guard holds back is listed beside them.",
            "data",
            {"entries": f"{data}/{ENTRIES}", "copies": f"{data}/{COPIES}", "frames": EXTRACTED},
            ("skeleton", "guard"),
        ),
        Step(
            "finder",
            "finder_fitting:fit_finder",
            "How subjects are found in an image without boxes, chosen on the labelled samples.",
            "data",
            samples | weights,
            ("seed", "subjects", "encoder"),
        ),
        Step(
            "budget",
            "budgeting:fit_budget",
            "The share of the steps, views and pool that fits the time budget on this machine.",
            "data",
            samples | _FINDER | weights,
            ("budget", *_COSTING) if params.budget.minutes else ("budget",),
            peeks=(*_COSTING, "selection"),
        ),
        Step(
            "subjects",
            "finding:find_subjects",
            "One row is one subject in one image, with its given or found box.",
            "data",
            samples | _FINDER | {"effort": _EFFORT} | ({"reviews": REVIEWS} if limited else {}),
        ),
        Step(
            "splits",
            "preparation:split_samples",
            "The samples to train on, to validate on, to pseudo-label (the pool) and to test on, "
            "and the backgrounds.",
            "data",
            samples | {"samples": f"{OUTPUTS}/subjects/{SUBJECTS}"},
            check=DISJOINT,
        ),
        Step(
            "reviews",
            "reviewing:list_reviews",
            "One row is a person's verdict on one sample of the pool, from the review page.",
            "data",
            _POOL | {"skeleton": _SEEING["skeleton"], "reviews": REVIEWS},
        ),
        Step(
            "features",
            "encoding:encode_views",
            "The encoder's tokens for augmented views of each sample. They are cached outside "
            "DVC, and encoded again if they are lost.",
            "data",
            {"skeleton": _SEEING["skeleton"], "splits": _SPLITS, "effort": _EFFORT} | weights,
            ("encoder", "features"),
        ),
        Step(
            "initial_model",
            "training:train_initial_model",
            "The pose model of round 0, trained on the labelled samples alone.",
            "initial",
            _TRAINING,
            ("seed", "head", "training"),
        ),
        Step(
            "action_models",
            "training:train_action_models",
            "The initial model, fine-tuned on each action that has enough labels.",
            "initial",
            _TRAINING | _POOL | {"model": f"{OUTPUTS}/initial_model"},
            ("seed", "training", "actions"),
        ),
    ]


def _actions(data: str) -> list[Step]:
    classifier = _SEEING | {"classifier": CLASSIFIER}
    return [
        Step(
            "classifier",
            "classifying:train_classifier",
            "Names the action in an image. It learns from every sample that has a tag.",
            "actions",
            _SEEING
            | _FINDER
            | {
                "subjects": f"{OUTPUTS}/subjects/{SUBJECTS}",
                "frames": f"{EXTRACTED}/{FRAMES}",
                "model": f"{OUTPUTS}/initial_model",
            },
            ("seed", "guard", "classifier"),
        ),
        Step(
            "tags",
            "tagging:tag_samples",
            "One row is one sample of the pool, with its given tag or a confident automatic one.",
            "actions",
            classifier | _POOL,
            ("tags",),
        ),
        Step(
            "classifier_report",
            "action_reporting:report_classifier",
            "The classifier's accuracy, the actions that it confuses, and the images it got wrong.",
            "actions",
            classifier
            | {
                "classifier exists": f"{CLASSIFIER}/{STATE}",
                "tags": f"{OUTPUTS}/tags",
                "test": f"{_SPLITS}/test.parquet",
                "sealed": f"{data}/{SEALED}",
            },
        ),
    ]


def _round(
    number: int, labels: str, models: str, reporting: dict[str, str], *, learned: bool
) -> list[Step]:
    """`labels` and `models` are the outputs of the round before."""
    here = f"{OUTPUTS}/round_{number}"

    def step(
        kind: str,
        function: str,
        description: str,
        inputs: dict[str, str],
        params: tuple[str, ...] = (),
        carries: str | None = None,
        check: Check | None = None,
    ) -> Step:
        # Each of these can end the loop.
        gates = {"labels' state": f"{labels}/{STATE}", "models' state": f"{models}/{STATE}"}
        if learned and kind != "held_out_models":
            gates["held-out state"] = f"{here}/held_out_models/{STATE}"
        inputs = _SEEING | inputs | {"previous": labels} | gates
        group = f"round_{number}"
        return Step(kind, function, description, group, inputs, params, number, carries, check)

    def earlier(kind: str) -> dict[str, str]:
        return {"earlier": f"{OUTPUTS}/round_{number - 1}/{kind}"} if learned and number > 1 else {}

    held_out = step(
        "held_out_models",
        "holding_out:train_held_out_models",
        "Models that each train on half of the samples. The selector learns from their mistakes "
        "on the other half.",
        _TRAINING | _POOL | earlier("held_out_models"),
        ("seed", "head", "training", "retraining"),
    )
    trials = _TRAINING | {"held out": held_out.output} if learned else {}
    return [
        *([held_out] if learned else []),
        step(
            "candidates",
            "proposing:propose_candidates",
            "One row is one proposed pose for a sample in the pool.",
            _TAGGED | trials | {"models": models},
            ("candidates",),
        ),
        step(
            "selector",
            "selecting:fit_selector",
            "What tells good candidates from bad: a calibrated model of each joint, or an SVM "
            "per action.",
            {
                "candidates": f"{here}/candidates",
                "models": models,
                "train": _TRAINING["train"],
                "backgrounds": f"{_SPLITS}/backgrounds.parquet",
            }
            | earlier("candidates"),
            ("seed", "candidates", "selection", "clustering"),
        ),
        step(
            "selected_poses",
            "selecting:select_poses",
            "One row is the selector's verdict on one candidate.",
            {"candidates": f"{here}/candidates", "selector": f"{here}/selector"},
            ("selection",),
        ),
        step(
            "cluster_partitions",
            "clustering:partition_poses",
            "One row is a sample's best candidate, its cluster within its action, and whether "
            "that cluster is an outlier.",
            {"selected": f"{here}/selected_poses"},
            ("seed", "clustering"),
        ),
        step(
            "pseudo_labels",
            "labelling:write_pseudo_labels",
            "One row is one pseudo-label to train on. Beside them is this round's ledger, with "
            "one row for each decision on a candidate.",
            {"selected": f"{here}/selected_poses", "clusters": f"{here}/cluster_partitions"}
            | _REVIEWED,
            ("selection", "clustering"),
            carries="previous",
        ),
        step(
            "retrained_models",
            "training:retrain_models",
            "The general model and the action models, trained on with the pseudo-labels.",
            _TRAINING | _POOL | {"labels": f"{here}/pseudo_labels", "models": models},
            ("seed", "training", "retraining", "actions"),
            carries="models",
        ),
        step(
            "report",
            "reporting:report_round",
            "PCK of this round's general model, and the precision of its pseudo-labels.",
            reporting | {"model": f"{here}/retrained_models", "labels": f"{here}/pseudo_labels"},
            check=NO_WORSE,
        ),
    ]


def _ending(
    labels: str, models: str, reporting: dict[str, str], lineage: dict[str, str]
) -> list[Step]:
    return [
        Step(
            "final_model",
            "training:train_final_model",
            "The last general model, trained on to the end on all labels and pseudo-labels. Its "
            "folder loads alone.",
            "final",
            _TRAINING | _POOL | _REVIEWED | {"labels": labels, "models": models},
            ("seed", "training", "final"),
        ),
        Step(
            "final_report",
            "reporting:report_final",
            "PCK of the final model for each joint and action, and of every round.",
            "final",
            reporting | {"model": FINAL, "labels": labels},
            check=NO_WORSE,
        ),
        Step(
            "promotion",
            "promotion:judge_model",
            "Whether the final model replaces the served one. Either way, it goes into the "
            "history with its lineage.",
            "final",
            lineage | {"model": FINAL},
            ("promotion",),
            check=SERVED,
            keeps=(HISTORY, PROMOTIONS),
        ),
        Step(
            "promoted_model",
            "serving:serve_model",
            "The model that `posewright predict` uses.",
            "final",
            {"promotions": PROMOTIONS},
        ),
    ]
