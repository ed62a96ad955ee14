"""Retraining without a person: on a schedule, and when data arrives."""

import dagster as dg

from posewright import Project

_NIGHTLY = "0 3 * * *"
_AT_WORK = dg.SkipReason("Another run or command is at work in the project.")


def retraining_schedule(project: Project, job: str) -> dg.ScheduleDefinition:
    """Without `schedule.cron` it is nightly, and off until someone turns it on."""
    params, status = project.params.schedule, dg.DefaultScheduleStatus

    @dg.schedule(
        cron_schedule=params.cron or _NIGHTLY,
        execution_timezone=params.timezone,
        job_name=job,
        default_status=status.RUNNING if params.cron else status.STOPPED,
    )
    def retraining() -> dg.RunRequest | dg.SkipReason:
        """Runs the loop if data, reviews, parameters or code have changed."""
        if project.busy:
            return _AT_WORK
        if project.runner().stale() or project.inbox.waiting():
            return dg.RunRequest()
        return dg.SkipReason("Nothing has changed.")

    return retraining


def inbox_sensor(project: Project, job: str) -> dg.SensorDefinition:
    @dg.sensor(
        job_name=job, minimum_interval_seconds=10, default_status=dg.DefaultSensorStatus.RUNNING
    )
    def inbox() -> dg.RunRequest | dg.SkipReason:
        """Runs the loop once new files in `inbox/` are whole."""
        if project.busy:
            return _AT_WORK
        if files := project.inbox.waiting():
            return dg.RunRequest(run_key=files)  # a run that fails is not tried again and again
        return dg.SkipReason(" ".join(["No new files are whole.", *project.inbox.problems()[:5]]))

    return inbox
