"""The step that hands the final model to its users."""

from posewright.models.folder import CARD
from posewright.steps.step import Task
from posewright.store.files import read_json
from posewright.store.stamps import copy_content
from posewright.store.summary import Summary


def promote_model(task: Task) -> Summary:
    copy_content(task.inputs["model"], task.out)
    card = read_json(task.out / CARD)
    return Summary(
        f"Model {card['hash']} is in use.",
        {
            "model": card["hash"],
            "training set": card["training_set"],
            "validation PCK": read_json(task.inputs["score"])["pck"],
        },
    )
