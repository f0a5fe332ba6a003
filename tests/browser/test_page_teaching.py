"""Lessons, presenting, links, exports, access and deployment, in Chromium."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

import httpx
import pytest
from axe_playwright_python.sync_playwright import Axe
from driving import choose, click, reply, settle, toy_app
from places import CASES
from playwright.sync_api import expect


def test_a_lesson_from_prediction_to_question(page):
    click(click(page, "#tabs [value=lessons]"), "text=Top-k, top-p and min-p")
    assert "adapt" not in page.inner_text("#dp")  # the lesson's claim
    assert "How many" in page.inner_text("#lesson-text") and not page.is_visible("#funnel")
    assert "needs 283 tokens" in click(page, "#lesson-next").inner_text("#lesson-text")
    assert page.input_value("#top_p") == "0.9" and "283 tokens" in page.inner_text(".pointed")
    for _ in range(4):
        click(page, "#lesson-next")
    page.fill("#lesson-answer", "3")
    verdict = click(page, "#lesson-form button").inner_text("#lesson-verdict")
    assert verdict.startswith("✕ Not quite")
    page.fill("#lesson-answer", page.inner_text("#lesson-verdict b"))
    assert click(page, "#lesson-form button").inner_text("#lesson-verdict").startswith("✓ Right")


def test_presenting_by_keyboard(page):
    click(click(page, "#present"), "#guess")
    assert not page.is_visible("#form") and "What comes next?" in page.inner_text("#caption")
    assert "77.8" not in page.inner_html("#explore") and not page.is_visible("#reply .trap")
    assert page.locator("#tree .node.shown").count() > 3 and "heavy rain" in page.inner_text("#chart")
    page.keyboard.press("r")
    assert "Grammar trap" in settle(page).inner_text("#caption") and reply(page).endswith('"s')
    assert "ny" not in page.locator("#tree text").all_text_contents()
    page.keyboard.press("ArrowLeft")
    assert "token 21" in settle(page).inner_text("#status") and "What comes next?" in page.inner_text("#caption")
    page.keyboard.press("p")
    expect(page.locator("#status")).to_contain_text("token 23")
    page.keyboard.press("p")
    expect(page.locator("#stop")).to_be_disabled()
    assert "Storm log" in page.inner_text("#shown-prompt") and "SKY" in page.inner_text("#shown-constraint")
    assert reply(click(page, "#present")).endswith("⟨end⟩")


def test_links(page, visit, server):
    page.locator('#chart [aria-label^="cloud:"]').press("Enter")
    click(settle(page), "#tabs [value=compare]").click("#copy-link")
    expect(page.locator("#link-note")).to_contain_text("nothing is stored")
    link = page.input_value("#link")
    other = visit(link)
    assert other.is_visible("#compare") and reply(other) == reply(page) and "cloudy" in reply(other)
    assert other.text_content("#caption") == page.text_content("#caption")

    other.goto(server.url + (CASES / "link-v2.txt").read_text().strip())
    expect(other.locator("#lesson-place")).to_have_text("Lesson 10 · card 1 of 4")
    assert "sunny" in settle(other).inner_text("#tried") and "You picked cloud" in other.inner_text("#caption")
    assert other.input_value("#seeds") == "5"
    other.goto(server.url + (CASES / "link-v1.txt").read_text().strip())
    expect(other.locator("#status")).to_contain_text("token 8 of 26")
    for bad, message in [
        (link[:-30], "damaged"),
        (link.replace("#v2.", "#v3."), "newer"),
        (link + "A" * 30_000, "too large"),
    ]:
        other.goto(bad)
        expect(other.locator("#page-error")).to_contain_text(message)
    assert "sunny" in reply(other)


def test_exports_open_again(page, visit, tmp_path):
    for what in ("scenario", "json", "csv", "html", "tree", "charts"):
        with page.expect_download() as download:
            click(page, "#export summary").click(f"#export [value={what}]")
        download.value.save_as(tmp_path / download.value.suggested_filename)
    assert len((tmp_path / "steps.csv").read_text(encoding="utf-8-sig").splitlines()) == 27
    assert all(
        "storm" in "".join(ElementTree.parse(tmp_path / name).getroot().itertext())
        for name in ("tree.svg", "chart.svg")
    )

    replay = visit((tmp_path / "replay.html").as_uri(), wait=False, offline=True)
    assert "Grammar trap" in replay.inner_text("#frame")
    replay.click("#step")
    assert "Forced by the grammar" in replay.inner_text("#frame")

    trace = json.loads((tmp_path / "trace.json").read_text())
    trace["scenario"]["model"] = "not/on-this-server"  # so no model can have drawn it
    (tmp_path / "trace.json").write_text(json.dumps(trace))
    choose(page, "peaky").set_input_files("#scenario-file", tmp_path / "trace.json")
    expect(page.frame_locator("#replay-frame").locator("#frame")).to_contain_text("77.8%")
    expect(page.frame_locator("#replay-frame").locator("#frame")).to_be_visible()
    page.set_input_files("#scenario-file", tmp_path / "scenario.json")
    expect(page.locator("#caption")).to_contain_text("77.8%")


# The sidebar is half of axe's work, so it is checked again only when it, or a class that styles it, has changed.
AXE = """async () => {
    const side = document.querySelector(".side");
    const now = [side.outerHTML, side.offsetHeight, document.querySelector("#dp").className].join();
    const exclude = window.checkedSidebar === now ? [side] : [];
    window.checkedSidebar = now;
    return (await axe.run({ include: ["#dp"], exclude }, { resultTypes: ["violations"] })).violations;
}"""


@pytest.mark.parametrize(("scheme", "width"), [("light", 1440), ("dark", 390)])
def test_axe_finds_nothing_serious(visit, server, scheme, width):
    page, found = visit(server.url, width, color_scheme=scheme), set()
    page.evaluate(Axe().axe_script)
    tour = [
        lambda: click(page, "#tree .node.masked.here"),
        lambda: click(click(page, "#selection >> text=Close"), "#funnel button"),
        lambda: click(click(page, ".ban button:visible"), "#sheet-sliders" if width < 800 else "#prompt"),
        lambda: click(click(page, "#chain summary:has-text('Penalties')"), "#grow"),
        lambda: click(page, "#whole"),
        lambda: click(page, "#tabs [value=lab]"),
        lambda: click(page, "#tabs [value=compare]"),
        lambda: click(click(page, "#tabs [value=lessons]"), "#lesson-list button"),
        lambda: choose(click(page, "#tabs [value=explore]"), "beam"),
    ]
    for go in tour:
        violations = go().evaluate(AXE)
        found |= {(v["id"], v["nodes"][0]["html"][:150]) for v in violations if v["impact"] in ("serious", "critical")}
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert found == set()


def test_in_a_frame_on_another_origin_under_a_path_prefix(visit):
    class Course(BaseHTTPRequestHandler):
        """A course site that frames the page, and a proxy that serves it under /tools/decoding/."""

        def do_GET(self):
            host = f"127.0.0.1:{self.server.server_port}"
            if self.path.startswith("/tools/decoding/"):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                headers = {"content-type": self.headers.get("content-type", ""), "x-forwarded-host": host}
                found = client.request(
                    self.command, self.path.removeprefix("/tools/decoding"), content=body, headers=headers
                )
                status, kind, body = found.status_code, found.headers.get("content-type", ""), found.content
            else:
                status, kind = 200, "text/html"
                body = f'<iframe src="http://{host}/tools/decoding/" width=1400 height=880></iframe>'.encode()
            self.send_response(status)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    site = ThreadingHTTPServer(("127.0.0.1", 0), Course)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    with (
        toy_app(env={"GRADIO_ROOT_PATH": "/tools/decoding", "HF_HUB_OFFLINE": "1"}) as app,
        httpx.Client(base_url=app.url, timeout=120) as client,
    ):
        frame = visit(f"http://localhost:{site.server_port}/", wait=False).frame_locator("iframe").first
        expect(frame.locator("#status")).to_contain_text("finished", timeout=60_000)
        frame.locator("#copy-link").click()
        expect(frame.locator("#link-note")).to_contain_text("Copy this link")
        assert "/tools/decoding/#v2." in frame.locator("#link").input_value()
    site.shutdown()


def test_a_password_own_lessons_and_no_other_file(locked_server):
    with httpx.Client(base_url=locked_server.url) as client:
        for route in ("gradio_api/component_server/", "gradio_api/call/run"):
            assert client.post(route, json={"data": []}).status_code == 401
        assert client.post("login", data={"username": "a", "password": "wrong"}).status_code == 400
        assert client.post("login", data={"username": "", "password": ""}).status_code == 400
        client.post("login", data={"username": "a", "password": "sésame"}).raise_for_status()
        assert client.get("config").json()["components"][0]["props"]["value"].count("Top-p and min-p adapt") == 2
        for route in (
            "gradio_api/file=lesson-v1.toml",
            f"gradio_api/file={CASES}/traps.json",
            "playground/js/%2e%2e/page.html",
        ):
            assert client.get(route).status_code in (403, 404)
        assert client.post("gradio_api/upload", files={"files": b"some bytes"}).status_code == 404
