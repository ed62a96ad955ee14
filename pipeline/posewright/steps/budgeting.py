"""The step that estimates a run's time, and fits the run into its budget."""

import logging
import math
from typing import NamedTuple, Self

import numpy as np

from posewright.data.boxes import given_or_label_boxes
from posewright.data.poses import BOX, poses_of
from posewright.data.roles import POOL_ROLES
from posewright.errors import UserError
from posewright.models.finder import Finder
from posewright.models.head import Head
from posewright.models.lens import Lens
from posewright.models.speed import Speeds, measure
from posewright.models.views import PLAIN_VIEWS, averaged_views
from posewright.params import Params
from posewright.steps.encoding import open_encoder
from posewright.steps.holding_out import STEPS_SHARE
from posewright.steps.step import Task
from posewright.steps.task_data import skeleton_of, table
from posewright.store.files import write_json
from posewright.store.plan import EFFORT, Plan, final_steps, images_at, views_at
from posewright.store.summary import Summary

log = logging.getLogger("posewright")

_EFFORTS = [twentieths / 20 for twentieths in range(20, 1, -1)]
_SUBJECTS_FOUND = 1.4  # in an image without boxes
_DETECTOR_FLOP = 2.5e10
_READ_PER_STEP = 12  # views that a head reads and decodes in the time of one step on 16
_SAMPLE_SECONDS = 0.02  # features, clusters and tables, for each sample in each round
_STEP_SECONDS = 1.0  # figures, files and DVC


class Work(NamedTuple):
    """Counts of samples."""

    labelled: int
    pool: float
    test: int
    actions: int
    searches: float
    """The finder's work outside the pool, in views."""
    pool_searches: float
    pool_images: int

    def at(self, effort: float) -> Self:
        """With the part of the pool that such a run takes, as if all its images cost the same."""
        images = images_at(effort, self.pool_images, posed=self.labelled > 0)
        share = images / max(self.pool_images, 1)
        return self._replace(
            pool=share * self.pool, pool_searches=share * self.pool_searches, pool_images=images
        )


def fit_budget(task: Task) -> Summary:
    """Times stay out of the output unless there is a budget: equal runs give equal files."""
    budget = task.params.budget
    work, speeds = _survey(task)
    minutes = {
        effort: estimate(task.params, work.at(effort), speeds, effort) / 60
        for effort in (_EFFORTS if budget.effort == "auto" else [budget.effort])
    }
    fitting = [effort for effort in minutes if minutes[effort] <= (budget.minutes or math.inf)]
    if not fitting:
        raise UserError(
            f"budget.minutes is {budget.minutes:g}, but the shortest run on this data takes about "
            f"{min(minutes.values()):.1f} minutes here. Give it more, or null for no limit. "
            "Nothing was trained."
        )
    effort = fitting[0]
    write_json(task.out / EFFORT, effort)
    log.info("A run from nothing takes about %.1f minutes here.", minutes[effort])
    facts = {"effort": effort}
    if budget.minutes:
        facts |= {"budget (minutes)": budget.minutes, "estimate (minutes)": minutes[effort]}
    headline = f"The run does {100 * effort:.0f}% of the steps in params.yaml"
    if (images := work.at(effort).pool_images) < work.pool_images:
        headline += f", on {images} of the pool's {work.pool_images} images"
    return Summary(f"{headline}.", facts)


def estimate(params: Params, work: Work, speeds: Speeds, effort: float) -> float:
    """Seconds for all steps, with nothing cached and no round passed through."""
    plan = Plan(*views_at(params.features, effort, work.pool), 0, effort, "")
    rounds = int(params.max_rounds) if work.pool else 0
    actions = 0 if params.actions.models == "never" else work.actions
    encoded = PLAIN_VIEWS * work.test + work.searches + work.pool_searches
    if not work.labelled:
        return (encoded + PLAIN_VIEWS * work.pool) * speeds.view + 12 * _STEP_SECONDS
    encoded += plan.views * work.labelled + plan.pool_views * work.pool
    initial = plan.steps(params.training.steps, work.labelled, 0, params.training)
    again, final = (
        plan.steps(section.steps, work.labelled, work.pool, params.training)
        for section in (params.retraining, params.final)
    )
    steps: float = initial + rounds * again
    steps += final_steps(final, int(steps)) + (rounds + 1) * actions * params.actions.steps * effort
    proposed = rounds * work.pool
    if rounds and params.selection.method == "learned":
        steps += STEPS_SHARE * (initial + (rounds - 1) * again)
        proposed += rounds * work.labelled
    read = proposed * (averaged_views(params.candidates.views, plan.pool_views) + PLAIN_VIEWS)
    read += PLAIN_VIEWS * ((rounds + 2) * work.test + (rounds + 1) * 6 * work.labelled / 10)
    if params.final.blocks:
        tuned = min(1, params.final.blocks / max(params.encoder.blocks))
        seen = params.final.block_steps * final / params.final.steps * params.training.batch_size
        encoded += seen * (1 + 4 * tuned) + 1.5 * PLAIN_VIEWS * work.test
    reading = read / _READ_PER_STEP * 16 / params.training.batch_size
    return (
        encoded * speeds.view
        + (steps + reading) * speeds.step
        + proposed * _SAMPLE_SECONDS
        + (12 + 8 * rounds) * _STEP_SECONDS
    )


def _survey(task: Task) -> tuple[Work, Speeds]:
    samples, skeleton, params = table(task, "samples"), skeleton_of(task), task.params
    encoder = open_encoder(task)
    finder = Finder.load(task.inputs["finder"], encoder, task.root).card
    role, whole = samples["role"], finder.kind == "whole"
    labelled, pool = samples[role == "labelled"], samples[role.isin(POOL_ROLES)]
    boxes = (labelled if len(labelled) else pool)[BOX].to_numpy(float)
    if len(labelled) and not whole:
        boxes = given_or_label_boxes(labelled, poses_of(labelled, len(skeleton.joints)))
    tokens = Lens.choose(params.features.tokens, boxes, encoder.grid).tokens
    # In views: a detector's pass, or the windows of a learned finder.
    search = _DETECTOR_FLOP / (tokens * encoder.flop_per_token)
    if not finder.detector:
        search = (
            0 if whole else encoder.grid**2 / tokens * math.ceil(1.2 / finder.window - 0.2) ** 2
        )
    searched = samples[~samples["boxed"]].drop_duplicates("image")["role"]
    work = Work(
        len(labelled),
        np.where(pool["boxed"] | whole | labelled.empty, 1, _SUBJECTS_FOUND).sum(),
        (role == "test").sum(),
        (labelled["action"].value_counts() >= params.actions.min_labels).sum(),
        search * searched.isin(["labelled", "test"]).sum(),
        search * searched.isin(POOL_ROLES).sum(),
        pool["image"].nunique(),
    )
    head = Head(params.head, encoder.channels, encoder.grid, len(skeleton.joints) or 1)
    return work, measure(encoder, head, tokens, params.training.batch_size)
