import dagster as dg
import pytest
from helpers import snapshot

from posewright_assets.definitions import project_definitions
from posewright_assets.events import asset_key


def launch(project, instance=None, **params):
    job = project_definitions(project).resolve_job_def("learning_loop")
    return job.execute_in_process(
        {"resources": {"params": {"config": params}}},
        instance=instance,
        raise_on_error=False,
    )


def metadata(result):
    events = (event.materialization for event in result.get_asset_materialization_events())
    return {"_".join(event.asset_key.path): event.metadata for event in events}


def test_each_step_is_an_asset_below_all_that_it_reads(trained):
    graph, runner = project_definitions(trained).resolve_asset_graph(), trained.runner()
    assert len(graph.get_all_asset_keys()) == len(runner.steps) + 3  # sources, tuning, student
    for step in runner.steps:
        above = dg.AssetSelection.assets(asset_key(step)).upstream().resolve(graph)
        assert {asset_key(other) for other in runner.upstream(step)} < above


def test_selection_strings_parse_beside_dvc(trained):
    graph = project_definitions(trained).resolve_asset_graph()
    assert len(dg.AssetSelection.from_string('group:"round_1"').resolve(graph)) == 8


def test_the_launchpad_writes_params_and_only_what_they_touch_runs(project):
    result = launch(project, final={"steps": 4})
    assert result.success
    shown = metadata(result)
    ran = [name for name, entries in shown.items() if entries["work"].value == "ran"]
    assert sorted(ran) == ["final_model", "final_report", "promoted_model", "promotion"]
    assert (project.params.final.steps, project.status().stale) == (4, [])
    assert "steps: 4\n" in (project.root / "dvc.lock").read_text()

    assert shown["splits"]["train"].value == 27
    assert shown["round_1_pseudo_labels"]["pseudo-labels"].value > 20
    assert "](data:image/jpeg;base64," in shown["round_1_selected_poses"]["selected sheet"].value
    assert len(shown["final_report"]["by round"].records) == 4
    checks = {e.asset_key.to_user_string(): e.passed for e in result.get_asset_check_evaluations()}
    assert (checks["splits"], len(checks)) == (True, 5)
    assert checks["promotion"] == (project.status().promotion["event"] == "promoted")


@pytest.mark.parametrize("rounds", [1, 3])
def test_the_launchpad_may_change_the_number_of_rounds(project, rounds):
    changes = {"max_rounds": rounds, "final": {"steps": 4}}
    assert launch(project, **changes).success
    status = project.status()
    assert (status.rounds[-1]["round"], status.stale) == (rounds, [])


def test_a_bad_value_fails_the_run_and_changes_nothing(project):
    before = snapshot(project.root)
    result = launch(project, seed=-1)
    assert not result.success
    assert "seed cannot be -1" in str([event.event_specific_data for event in result.all_events])
    assert snapshot(project.root) == before


def test_the_sensor_reports_outside_work_once(project):
    sensor = project_definitions(project).resolve_sensor_def("outside_runs")
    with dg.DagsterInstance.ephemeral() as instance:

        def tick():
            events = sensor(dg.build_sensor_context(instance=instance)).asset_events
            for event in events:
                instance.report_runless_asset_event(event)
            return [e.asset_key.path[-1] for e in events if isinstance(e, dg.AssetMaterialization)]

        assert len(tick()) == 34
        assert tick() == []
        launch(project, instance, final={"steps": 4})
        assert tick() == []
        project.run({"final.steps": 15})
        assert tick() == ["final_model", "final_report", "promotion", "promoted_model"]
