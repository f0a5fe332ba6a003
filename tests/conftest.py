import gc
import json
import os

import chromium
import pytest
from places import CASES

from playground import service
from playground.formats.sampler_registry import SAMPLERS
from playground.formats.scorer_registry import SCORERS
from playground.model.registry import DEFAULT_MODEL


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collection imports torch, transformers and gradio. Unless they are frozen, every full GC walks them again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make test` runs the browser's tests beside the rest, so that no model or server is started twice.

    The unit tests need neither, and go file by file to whichever worker finishes first.
    """
    for item in items:
        folder = item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(item.path.stem if folder == "unit" else folder))


@pytest.fixture(autouse=True)
def _forget_users_code():
    built_in = dict(SAMPLERS), dict(SCORERS)
    yield
    for registry, entries in zip((SAMPLERS, SCORERS), built_in, strict=True):
        registry.clear()
        registry.update(entries)


@pytest.fixture(autouse=True)
def _freeze_what_lasts():
    """Loading a model ends with a full GC, which would walk every module and cache that earlier tests left."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def browser():
    """Chromium, or the Firefox that `make test-firefox` names."""
    from playwright.sync_api import sync_playwright

    firefox = os.environ.get("FIREFOX")
    path = firefox or chromium.require()
    with sync_playwright() as playwright:
        if firefox:
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=path)
        else:
            yield playwright.chromium.launch(executable_path=path, args=chromium.FLAGS)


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
