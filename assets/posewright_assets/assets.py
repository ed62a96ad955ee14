"""One asset for each step, with the rounds unrolled."""

from collections.abc import Iterator

import dagster as dg

from posewright import Project
from posewright.steps.graph import SOURCES, STUDENT_STEP
from posewright.steps.runner import Runner
from posewright.steps.step import Step
from posewright.store.layout import DATA
from posewright_assets.events import Outcome, asset_key
from posewright_assets.resources import plain_failures

_SOURCES = dg.AssetSpec("sources", description=SOURCES, group_name="data", kinds={"dvc"})


def project_assets(runner: Runner) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    assets = [_asset(step, runner) for step in runner.all_steps]
    return [*assets] if runner.params.render else [_SOURCES, *assets]


def _asset(step: Step, runner: Runner) -> dg.AssetsDefinition:
    key, check = asset_key(step), step.check
    deps = [asset_key(other) for other in runner.direct_upstream(step)]
    checks = []
    if check:
        checks.append(
            dg.AssetCheckSpec(
                check.name, asset=key, description=check.description, blocking=check.blocking
            )
        )

    @dg.asset(
        key=key,
        deps=deps or ([_SOURCES.key] if step.reads(DATA) else []),
        description=step.description,
        group_name=step.group,
        check_specs=checks,
        output_required=step != STUDENT_STEP,
    )
    def materialize(
        context: dg.AssetExecutionContext, params: dg.ResourceParam[Project]
    ) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
        if step == STUDENT_STEP and {*context.job_def.asset_layer.executable_asset_keys} != {key}:
            context.log.info("The student is distilled only when it is materialized alone.")
            return
        if step.name not in [current.name for current in params.runner().all_steps]:
            context.log.warning("params.yaml no longer has this round. Reload the definitions.")
            if check:
                yield dg.AssetCheckResult(passed=True, description="The round does not exist.")
            yield dg.MaterializeResult(metadata={"result": "Not in params.yaml's graph."})
            return
        with plain_failures():
            ran = params.make(step.name)
        if others := [name for name in ran if name != step.name]:
            context.log.info("First brought up to date: %s", ", ".join(others))
        outcome = Outcome(params.root, step)
        context.log.info(outcome.summary.headline)
        yield outcome.result("ran" if step.name in ran else "skipped, as it was up to date")

    return materialize
