import json
import re
from pathlib import Path

import chromium
import pytest
from browser import Server, settle
from playwright.sync_api import sync_playwright

from playground import service
from playground.model.registry import DEFAULT_MODEL

CASES = Path(__file__).parent / "cases"


@pytest.fixture(scope="session")
def traps():
    return json.loads((CASES / "traps.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="session")
def smol():
    return service.ANY_MODEL.model(DEFAULT_MODEL)


@pytest.fixture(scope="session")
def reference():
    """The default model as transformers alone runs it."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    network = AutoModelForCausalLM.from_pretrained(DEFAULT_MODEL, dtype=torch.float32).eval()
    return network, AutoTokenizer.from_pretrained(DEFAULT_MODEL)


@pytest.fixture(scope="session")
def server():
    with Server() as running:
        yield running
    assert "Traceback" not in running.output, running.output


@pytest.fixture(scope="session")
def chromium_browser():
    path = chromium.find_or_install()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture
def visit(chromium_browser):
    """Opens a page, and fails the test if it throws or asks anything of another host."""
    contexts, faults = [], []

    def open_page(url, width=1440, height=900, wait=True, **options):
        contexts.append(chromium_browser.new_context(viewport={"width": width, "height": height}, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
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
