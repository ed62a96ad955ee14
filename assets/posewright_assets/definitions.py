"""What `workspace.yaml` loads: the project in the current folder, or in POSEWRIGHT_PROJECT."""

import os

import dagster as dg

from posewright import Project
from posewright_assets.assets import project_assets
from posewright_assets.automation import inbox_sensor, retraining_schedule
from posewright_assets.resources import project_resource
from posewright_assets.sensors import outside_runs_sensor
from posewright_assets.study import study_job
from posewright_assets.tuning import TUNE, tuning

_LOOP = dg.define_asset_job(
    "learning_loop",
    selection=dg.AssetSelection.all() - dg.AssetSelection.assets(tuning, "student"),
    description="Brings every asset up to date.",
    # Changes nothing, but shows in the Launchpad where parameters go.
    config={"resources": {"params": {"config": {"version": 1}}}},
)
_DISTIL = dg.define_asset_job("distil", "student", description="Distils the served model.")


def project_definitions(project: Project) -> dg.Definitions:
    inbox = [] if project.params.render else [inbox_sensor(project, _LOOP.name)]
    return dg.Definitions(
        assets=[*project_assets(project.runner()), tuning],
        jobs=[_LOOP, _DISTIL, TUNE, study_job],
        schedules=[retraining_schedule(project, _LOOP.name)],
        sensors=[outside_runs_sensor(project), *inbox],
        resources={"params": project_resource(project)},
        executor=dg.in_process_executor,  # a process per step would import PyTorch each time
    )


@dg.definitions
def definitions() -> dg.Definitions:
    return project_definitions(Project.open(os.environ.get("POSEWRIGHT_PROJECT", ".")))
