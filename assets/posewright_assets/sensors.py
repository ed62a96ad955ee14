"""Keeping the UI in step with work that was done elsewhere."""

import dagster as dg

from posewright import Project
from posewright_assets.events import VERSION_TAG, Outcome, asset_key


def outside_runs_sensor(project: Project) -> dg.SensorDefinition:
    @dg.sensor(minimum_interval_seconds=15, default_status=dg.DefaultSensorStatus.RUNNING)
    def outside_runs(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Reports what `posewright run`, `dvc repro` or `dvc checkout` has put in the project."""
        # A run that was killed stays started, but holds no lock.
        started = dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])
        if project.busy and context.instance.get_runs_count(started):
            return dg.SensorResult(skip_reason="A run is reporting its own work.")
        outcomes = [Outcome(project.root, step) for step in project.runner().all_steps]
        latest = context.instance.get_latest_materialization_events(
            [asset_key(outcome.step) for outcome in outcomes]
        )
        events: list[dg.AssetMaterialization | dg.AssetCheckEvaluation] = []
        for outcome in outcomes:
            entry = latest.get(asset_key(outcome.step))
            shown = entry and entry.asset_materialization and entry.asset_materialization.tags
            if outcome.version and outcome.version != (shown or {}).get(VERSION_TAG):
                events += outcome.events()
        return dg.SensorResult(asset_events=[*events])

    return outside_runs
