"""The search for better parameters. It takes long, so it runs only where it is given trials."""

from typing import Any

import dagster as dg

from posewright import Project
from posewright.presets import TRIALS
from posewright_assets.events import metadata_of
from posewright_assets.resources import plain_failures


@dg.asset(
    deps=["features"],
    group_name="tuning",
    description="One row is one trial of other parameters, scored on validation. The winner "
    "becomes a DVC experiment.",
    config_schema={"trials": dg.Field(int, 0, description="In all, with those on record.")},
)
def tuning(
    context: dg.AssetExecutionContext, params: dg.ResourceParam[Project]
) -> dg.MaterializeResult[None]:
    if not (trials := context.op_execution_context.op_config["trials"]):
        return dg.MaterializeResult(metadata={"result": "No trials. Launch the job `tune`."})

    def show(trial: dict[str, Any]) -> None:
        context.log_event(dg.AssetObservation(context.asset_key, metadata=trial))

    with plain_failures():
        return dg.MaterializeResult(metadata=metadata_of(params.tune(trials, show).summary()))


TUNE = dg.define_asset_job(
    "tune",
    [tuning],
    description="Searches for better parameters.",
    config={"ops": {"tuning": {"config": {"trials": TRIALS}}}},
)
