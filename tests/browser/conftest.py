import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pytest
from driving import Server, new_context, settle, toy_app
from places import CASES, ROOT
from playwright.sync_api import expect

expect.set_options(timeout=30_000)  # the other tests share the cores


SLOW_TO_LOAD = """
import os, sys, time
from playground import cli
from playground.model.registry import Models
def load(self, *arguments, load=Models.model):
    while not os.path.exists(sys.argv[1]):
        time.sleep(0.05)
    return load(self, *arguments)
Models.model = load
cli.main([])
"""


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(items):
    """Whatever order was asked for, a test of the server while it loads comes before those that let it finish."""
    yield
    users = [place for place, item in enumerate(items) if "loading_server" in item.fixturenames]
    ordered = sorted((items[place] for place in users), key=lambda item: "server" in item.fixturenames)
    for place, item in zip(users, ordered, strict=True):
        items[place] = item


@pytest.fixture(scope="session")
def loading_server(tmp_path_factory):
    """The real server, installed from a wheel. It loads no model until its folder has a file called go."""
    folder, python = tmp_path_factory.mktemp("wheel"), sys.executable
    subprocess.run([python, "-m", "build", "--no-isolation", "-o", folder, ROOT], check=True, capture_output=True)
    [wheel] = folder.glob("*.whl")
    subprocess.run([python, "-m", "pip", "install", "-q", "--no-deps", "-t", folder / "site", wheel], check=True)
    # -S skips the editable install's .pth file, so only the wheel can supply the package.
    paths = {"PYTHONPATH": os.pathsep.join([str(folder / "site"), sysconfig.get_path("purelib")])}
    with Server(command=(python, "-S", "-c", SLOW_TO_LOAD, str(folder / "go")), cwd=folder, env=paths) as running:
        yield running
    assert "Traceback" not in running.output, running.output


@pytest.fixture(scope="session")
def server(loading_server):
    (loading_server.cwd / "go").touch()
    return loading_server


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
