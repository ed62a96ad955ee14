"""The review page, in a browser and by plain requests."""

import http.client
import json
import shutil

import pandas as pd
import pytest
from helpers import JOINTS, make_project, server, snapshot, wait_for
from playwright.sync_api import expect

from posewright import Project

BOLD = "<b>x</b>"
NAME = "<img src=x onerror=alert(1)>.jpg"


@pytest.fixture(scope="module")
def site(trained, tmp_path_factory):
    """For tests that leave no review behind."""
    project = Project.open(shutil.copytree(trained.root, tmp_path_factory.mktemp("site") / "copy"))
    with server(project, "review") as (url,):
        yield project, url


def ask(url, path, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection(url.removeprefix("http://"))
    headers = {"Content-Type": "application/json"} | {
        name.replace("_", "-"): value for name, value in headers.items()
    }
    connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
    reply = connection.getresponse()
    reply.content = reply.read()
    connection.close()
    return reply


def review_of(project, sample):
    file = project.root / "reviews" / f"{sample}.json"
    return json.loads(file.read_text())["edits"][-1] if file.exists() else None


def open_first(page, url, view="gallery"):
    page.goto(f"{url}/?view={view}")
    page.locator(".tile").first.click()
    expect(page.get_by_text("Not reviewed.")).to_be_visible()
    return page.url.rpartition("sample=")[2]


def test_filters_narrow_the_gallery_and_survive_a_reload(page, site):
    project, url = site
    rows = project.ledger().query("best and round == 1")
    action, decision = rows.value_counts(["action", "decision"]).index[0]
    wanted = rows.query("action == @action and decision == @decision")
    page.goto(url)
    expect(page.locator(".tile")).to_have_count(len(rows))
    page.get_by_label("Round").select_option("1")
    page.get_by_label("Action").select_option(f"{action} ({(rows['action'] == action).sum()})")
    page.get_by_label("Decision").select_option(f"{decision} ({len(wanted)})")
    page.reload()
    names = sorted(source.rpartition("/")[2] for source in wanted["source"])
    expect(page.locator(".tile strong")).to_have_text(names)
    reason, count = next(iter(wanted["reason"].value_counts().items()))
    page.get_by_label("Reason").select_option(f"{reason} ({count})")
    expect(page.locator(".tile")).to_have_count(count)


def test_the_map_opens_the_samples_behind_its_points(page, site):
    page.goto(f"{site[1]}/?view=map")
    point = page.locator(".map circle").last
    name = point.text_content().partition(",")[0]
    point.click()
    expect(page.get_by_role("heading", name=name)).to_be_visible()
    expect(page.locator(".round")).to_have_count(2)
    expect(page.locator("section", has_text="Nearest labelled").locator(".tile")).to_have_count(6)
    expect(page.get_by_role("row").filter(has_text="served")).to_contain_text("final model")
    page.go_back()
    cluster = page.locator(".clusters a").first
    count = int(cluster.text_content().split(": ")[1].partition(",")[0])
    cluster.click()
    expect(page.locator(".tile")).to_have_count(count)


def test_the_keyboard_corrects_and_undoes(page, site):
    project, url = site
    sample = open_first(page, url)
    row = project.ledger().query("best and sample == @sample").iloc[-1]
    x, y = (row[axis][JOINTS.index("neck")] for axis in "xy")
    page.get_by_role("button", name="neck").focus()
    for key in ("Shift+ArrowRight", "ArrowUp", "Tab", "Delete", "a"):
        page.keyboard.press(key)
    expect(page.locator(".status")).to_contain_text("accepted by")
    joints = review_of(project, sample)["joints"]
    assert joints["neck"] == pytest.approx([x + 10, y - 1], abs=0.01)
    assert (joints["head_top"], len(joints)) == (None, 14)
    page.keyboard.press("Escape")
    page.keyboard.press("s")
    wait_for(lambda: review_of(project, sample)["joints"]["left_knee"] == joints["right_knee"], 20)
    for key in ("u", "Control+z", "u", "u", "u"):
        page.keyboard.press(key)
    expect(page.get_by_text("Not reviewed.")).to_be_visible()
    assert (review_of(project, sample), project.status().stale) == (None, [])


def test_two_tabs_do_not_overwrite_each_other(page, site):
    project, url = site
    sample = open_first(page, url)
    other = page.context.new_page()
    other.goto(page.url)
    expect(other.get_by_text("Not reviewed.")).to_be_visible()
    page.get_by_role("button", name="Reject").click()
    expect(page.locator(".status")).to_contain_text("rejected by")
    other.get_by_role("button", name="Accept").click()
    expect(other.get_by_role("alert")).to_contain_text("Yours was not saved")
    expect(other.locator(".status")).to_contain_text("rejected by")
    assert review_of(project, sample)["verdict"] == "rejected"
    project.undo_review(sample)


def test_a_spot_check_moves_on_and_gives_a_precision(page, site):
    project, url = site
    sample = open_first(page, url, "check")
    page.keyboard.press("a")
    expect(page.get_by_text("100% of the kept joints are right (95% interval: 2.5")).to_be_visible()
    assert sample not in page.url
    project.undo_review(sample)


def test_a_dragged_joint_is_trained_on_after_a_rerun_and_names_stay_text(page, figures, tmp_path):
    project = make_project(tmp_path / "project", figures, max_rounds=1)
    project.remove("im0031.jpg")
    (tmp_path / "odd").mkdir()
    shutil.copy(figures / "images/im0031.jpg", tmp_path / "odd" / NAME)
    (tmp_path / "tags.csv").write_text(f"image,action\n{NAME},{BOLD}\n")
    project.add(tmp_path / "odd", "weak", actions=tmp_path / "tags.csv")
    project.run()
    with server(project, "review") as (url,):
        page.goto(f"{url}/?view=map")
        page.get_by_label("Action").select_option(f"{BOLD} (1)")
        expect(page.get_by_role("heading")).to_have_text(f"Clusters of {BOLD}")
        page.locator(".clusters a").click()
        expect(page.locator(".tile strong")).to_have_text(NAME)
        assert page.locator("main b, main img").count() == 0
        page.locator(".tile").click()
        expect(page.get_by_role("heading", name=NAME)).to_be_visible()
        page.get_by_label("Reviewing as").fill(BOLD)

        target = page.locator(".editable").evaluate(
            "svg => new DOMPoint(30, 120).matrixTransform(svg.getScreenCTM()).toJSON()"
        )
        page.get_by_role("button", name="head_top").hover()
        page.mouse.down()
        page.mouse.move(target["x"], target["y"], steps=3)
        page.mouse.up()
        expect(page.locator(".status")).to_contain_text(f"corrected by {BOLD}")
        page.get_by_role("button", name="Retrain").click()
        expect(page.locator("#state")).to_have_text("Up to date", timeout=180_000)
        page.reload()
        expect(page.locator(".round")).to_contain_text("corrected in a review")
        assert page.locator("main b, main img").count() == 0
        page.get_by_role("link", name="Models").click()
        page.get_by_role("link", name="What changed").click()
        page.get_by_text("1 changed").click()
        expect(page.get_by_role("row").filter(has_text=NAME)).to_contain_text(BOLD)
    rows = pd.read_parquet(project.root / "outputs/final_model/training_set.parquet")
    (row,) = rows.dropna(subset="reviewer").to_dict("records")
    assert [row["x"][-1], row["y"][-1]] == pytest.approx([30, 120], abs=0.5)


REJECT = {"revision": "", "verdict": "rejected"}


@pytest.mark.parametrize(
    ("status", "body", "headers"),
    [
        (403, REJECT, {"Origin": "http://example.invalid"}),
        (403, REJECT, {"Origin": "http://127.0.0.1:1"}),
        (403, REJECT, {"Origin": "null"}),
        (403, REJECT, {"Host": "example.invalid", "Origin": "http://example.invalid"}),
        (403, REJECT, {"Sec_Fetch_Site": "cross-site"}),
        (415, REJECT, {"Content_Type": "text/plain"}),
        (413, " " * 100_001, {}),
        (422, "{", {}),
        (400, b"\xff\xfe{", {}),
        (422, "[" * 20_000 + "]" * 20_000, {}),
        (422, {"verdict": "rejected"}, {}),
        (422, REJECT | {"verdict": "fine"}, {}),
        (422, REJECT | {"author": "\ud800"}, {}),
        (422, REJECT | {"verdict": "corrected", "joints": {"neck": [float("nan"), 1]}}, {}),
        (400, REJECT | {"verdict": "corrected", "joints": {"tail": [1, 1]}}, {}),
        (409, REJECT | {"revision": "other"}, {}),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_foreign_or_malformed_write_is_refused(site, status, body, headers):
    project, url = site
    before, sample = snapshot(project.root / "reviews"), project.label_next(1)[0]["sample"]
    reply = ask(url, f"/api/reviews/{sample}", "PUT", body, **headers)
    assert (reply.status, bool(json.loads(reply.content)["error"])) == (status, True)
    assert snapshot(project.root / "reviews") == before


@pytest.mark.parametrize(
    ("status", "path"),
    [
        (404, "/../app.py"),
        (404, "/%2e%2e/app.py"),
        (404, "/api/images/..%2fsealed.parquet?left=0&top=0&side=9"),
        (422, "/api/images/sealed.parquet?left=0&top=0&side=9"),
        (404, f"/api/images/{'0' * 64}?left=0&top=0&side=9"),
        (404, f"/api/samples/{'0' * 16}"),
        (422, "/api/gallery?round=x"),
        (422, "/api/gallery?order=1;drop"),
        (200, "/api/gallery?action=%27%20or%201=1--"),
        (200, "/api/gallery?reason=%00"),
    ],
)
def test_a_strange_request_finds_nothing(site, status, path):
    reply = ask(site[1], path)
    assert (reply.status, json.loads(reply.content).get("cards", [])) == (status, [])


def test_another_host_name_cannot_read(site):
    assert ask(site[1], "/api/gallery", Host="example.invalid").status == 403


def test_another_address_needs_the_token(empty, monkeypatch):
    monkeypatch.setenv("POSEWRIGHT_TOKEN", token := "t" * 20)
    with server(empty, "review", "--host", "0.0.0.0") as (url,):
        for path in ("/", "/api/project", "/?token=wrong"):
            assert ask(url, path).status == 401
        cookie = ask(url, f"/?token={token}").getheader("set-cookie").partition(";")[0]
        assert ask(url, "/api/project", Cookie=cookie, Host="lab-server").status == 200
        assert (
            ask(url, "/api/run", "POST", {}, Cookie=cookie, Origin="http://a.invalid").status == 403
        )
