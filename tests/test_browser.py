import re
import socket

import pytest
from helpers import make_project, server
from playwright.sync_api import TimeoutError as BrowserTimeout
from playwright.sync_api import expect


@pytest.fixture
def served(tmp_path, figures):
    """A project that has never run, and the addresses of Dagster and of the review page."""
    project = make_project(tmp_path / "project", figures, max_rounds=1)
    with server(project, "ui", ports=("--port", "--review-port")) as urls:
        yield project, *urls


def open_launchpad(page, url, tries=6):
    """Its editor. The server answers before its definitions have loaded, and the first visit's
    dialog can swallow a click, so this starts over until the Launchpad is there."""
    editor = page.get_by_role("dialog").locator(".CodeMirror", has_text="params")
    for left in reversed(range(tries)):
        try:
            page.goto(f"{url}/locations/posewright/jobs/learning_loop")
            button = page.get_by_role("button", name="Materialize all")
            button.wait_for(timeout=15_000)
            page.wait_for_timeout(2000)
            button.click(modifiers=["Shift"], timeout=15_000)
            editor.wait_for(timeout=15_000)
            break
        except BrowserTimeout:
            if not left:
                raise
    return editor


def test_the_launchpad_materializes_every_asset_and_the_reports_show(page, served):
    project, url, pages = served
    page.add_locator_handler(page.get_by_role("button", name="Skip"), lambda skip: skip.click())
    config = "resources: {params: {config: {selection: {precision: 0.6}}}}"
    open_launchpad(page, url).evaluate("(box, text) => box.CodeMirror.setValue(text)", config)
    with page.expect_response(
        lambda reply: "launchPipelineExecution" in (reply.request.post_data or "")
    ):
        page.get_by_role("dialog").get_by_role("button", name="Materialize").click()

    page.goto(f"{url}/runs")
    expect(page.get_by_text(re.compile("^(Success|Failure)$")).first).to_have_text(
        "Success", timeout=300_000
    )
    assert (project.params.selection.precision, project.status().stale) == (0.6, [])
    assert "promoted_model" in (project.root / "dvc.lock").read_text()

    page.goto(f"{url}/assets/final_report")
    score = project.status().final["test_pck"]
    expect(page.get_by_text(f"{score:.1f} on test")).to_be_visible(timeout=60_000)
    page.goto(f"{url}/assets/round_1/selected_poses")
    page.get_by_text("Show Markdown").first.click()
    expect(page.get_by_role("img", name="selected-sheet")).to_have_js_property("naturalWidth", 800)
    page.goto(page.locator(f"a[href^='{pages}']").first.get_attribute("href"))
    expect(page.locator(".tile")).to_have_count(42)
    expect(page.get_by_label("Round")).to_have_value("1")


def test_a_port_in_use_is_named(cli, empty):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is not free" in cli("-C", empty.root, "ui", "--port", port, fails=True)
