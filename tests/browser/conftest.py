import re
import shutil

import pytest
from driving import Server, new_context, settle, toy_app
from places import CASES
from playwright.sync_api import expect

expect.set_options(timeout=30_000)  # the other tests share the cores


@pytest.fixture(scope="session")
def server():
    with Server() as running:
        yield running
    assert "Traceback" not in running.output, running.output


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test if it throws or asks anything of another host."""
    contexts, faults = [], []

    def open_page(url, width=1440, height=900, wait=True, **options):
        contexts.append(new_context(browser, viewport={"width": width, "height": height}, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request",
            lambda r: re.match(r"http://(127\.0\.0\.1|localhost)|data:|blob:|file:", r.url) or faults.append(r.url),
        )
        page.goto(url)
        return settle(page) if wait else page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(visit, server):
    return visit(server.url)


@pytest.fixture(scope="session")
def toy_server():
    with toy_app("--samplers", str(CASES / "samplers")) as running:
        yield running
    assert "Traceback" not in running.output, running.output


@pytest.fixture(scope="session")
def locked_server(tmp_path_factory):
    """With the password "sésame", and started in a folder that holds a teacher's own lesson."""
    shutil.copy(CASES / "lesson-v1.toml", folder := tmp_path_factory.mktemp("lessons"))
    with toy_app("--password", "sésame", "--lessons", str(folder), cwd=folder) as running:
        yield running


@pytest.fixture
def toy_page(visit, toy_server):
    """For tests of interaction, which need no real weights."""
    return visit(toy_server.url)
