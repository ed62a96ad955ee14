"""Adding what has arrived in the inbox. The caller holds the project's lock."""

import logging
from dataclasses import replace
from pathlib import Path

from posewright.data.video import VIDEO_SUFFIXES
from posewright.errors import UserError
from posewright.params import Params
from posewright.steps.preflight import require_pulled
from posewright.store.inbox import Delivery, Inbox
from posewright.store.layout import DATA, THUMBNAILS

log = logging.getLogger("posewright")

ACTIONS = "actions.csv"


def take_inbox(root: Path, params: Params) -> list[str]:
    """Returns what it has to tell. A delivery that cannot be added stops no other."""
    inbox, said = Inbox(root, params.inbox.settle_seconds), []
    for delivery in [] if params.render else inbox.deliveries():
        if not delivery.whole:
            said.append(f"{delivery.path}: is still being written to, and waits for the next run.")
        else:
            require_pulled(root)
            try:
                (added, problems), failed = _add(root, params, delivery), False
            except UserError as error:
                added, problems, failed = 0, [f"{error} Nothing of it was added."], True
            # One image that cannot be read says nothing against those that were taken before.
            inbox.mark(
                delivery,
                problems,
                failed=failed and not (delivery.known and _only_images(delivery)),
            )
            said += [f"{delivery.path}: added {added} samples as {delivery.role}.", *problems]
    for line in said:
        log.info("%s", line)
    return said


def _add(root: Path, params: Params, delivery: Delivery) -> tuple[int, list[str]]:
    from posewright.data.formats import read_dataset
    from posewright.data.video.sampling import with_frames
    from posewright.store.adding import add_dataset

    path, role = delivery.path, delivery.role
    tags = next((file for file in path.iterdir() if file.name.lower() == ACTIONS), None)
    dataset = read_dataset(path, tags, posed=role in ("labelled", "test"))
    if _only_images(delivery):
        # The rest is in the project already, or has been removed from it on purpose.
        new = [picture for picture in dataset.pictures if picture.path in delivery.changed]
        dataset = replace(dataset, pictures=new)
    if not dataset.pictures:
        return 0, [f"{min(delivery.changed)}: no annotations list it."]
    dataset = with_frames(dataset, params.frames.per_video)
    origin = path.relative_to(root).as_posix()
    added = add_dataset(root / DATA, root / THUMBNAILS, dataset, role, params.guard, origin)
    return added.added, added.problems


def _only_images(delivery: Delivery) -> bool:
    from posewright.data.images import SUFFIXES

    return all(file.suffix.lower() in SUFFIXES | VIDEO_SUFFIXES for file in delivery.changed)
