import re
import shutil
import socket
import subprocess
import time

import psutil
import pytest
from helpers import make_project
from playwright.sync_api import TimeoutError as BrowserTimeout
from playwright.sync_api import expect, sync_playwright

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def served(tmp_path, figures):
    """A project that has never run, and the address of its UI."""
    project = make_project(tmp_path / "project", figures)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = subprocess.Popen(["posewright", "-C", project.root, "ui", "--port", str(port)])
    try:
        deadline = time.monotonic() + 120
        while server.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.5)
        yield project, f"http://127.0.0.1:{port}"
    finally:
        children = psutil.Process(server.pid).children(recursive=True)
        server.terminate()
        server.wait(60)
    left = psutil.wait_procs(children, timeout=10)[1]
    assert [child for child in left if child.status() != psutil.STATUS_ZOMBIE] == []


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1600, "height": 1000})
        page.set_default_timeout(60_000)
        page.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), lambda route: route.abort())
        page.add_locator_handler(page.get_by_role("button", name="Skip"), lambda skip: skip.click())
        yield page
        browser.close()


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
    project, url = served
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


def test_a_port_in_use_is_named(cli, empty):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is not free" in cli("-C", empty.root, "ui", "--port", port, fails=True)
