"""Staying up: budgets, a full queue, running out of memory, ZeroGPU, the first screen and a restart."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tiny_models
import torch
from browser import ROOT, Server, click, reply
from playwright.sync_api import expect
from toy import BYTES, constraint

import playground
from playground.base import caches, limits
from playground.model.batching import SharedModel
from playground.model.function import Cost
from playground.model.registry import SERVED_MODELS, Models
from playground.server import jobs
from playground.server.explore import recorded


def test_all_the_caches_fit_the_operators_budget(monkeypatch):
    monkeypatch.setattr(caches, "_budget", 1000)
    assert sum(caches.SHARES.values()) == pytest.approx(1)
    assert sum(map(Models(SERVED_MODELS).cache_bytes, SERVED_MODELS)) <= caches.share_bytes("models")
    cache = caches.Budgeted("jobs", len)
    cache.update(dict.fromkeys(range(5), "x" * 60))
    assert list(cache) == [3, 4]
    cache["huge"] = "x" * 999
    assert list(cache) == ["huge"]


def test_a_job_works_only_while_it_is_asked_for():
    made = []
    items, done = jobs.advance("counting", lambda: (made.append(n) or n for n in range(9)), 1, at_least=3)
    assert (items, done, made) == ([0, 1, 2], False, [0, 1, 2])


def test_a_full_queue_says_busy_and_recovers(monkeypatch):
    monkeypatch.setattr(limits, "WAITING_REQUESTS", 1)
    entered, release = threading.Event(), threading.Event()

    def advance(groups):
        entered.set()
        release.wait()
        return [{path: np.zeros(1, np.float32) for paths in groups for path in paths}]

    model = SharedModel(advance, BYTES, 64, 10**6, "")
    with ThreadPoolExecutor(1) as visitor:
        visitor.submit(model.logits, [(1,)], Cost())
        entered.wait()
        with pytest.raises(playground.InputError, match="busy"):
            model.logits([(2,)], Cost())
        release.set()
    assert len(model.logits([(2,)], Cost())) == 1


def test_running_out_of_memory_is_retried_smaller_and_then_explained(tmp_path):
    tiny_models.save(tmp_path)
    model = Models().model(str(tmp_path))
    tree, most = model._advance.tree_pass, [8]
    expected = model.logits([tuple(range(4, 44))], Cost())[0]

    def cramped(batch, layers=tree.layers):
        if batch.tokens.numel() > most[0]:
            raise torch.OutOfMemoryError
        return layers(batch)

    tree.layers = cramped
    tree.tree.clear()
    np.testing.assert_allclose(model.logits([tuple(range(4, 44))], Cost(uncached=True))[0], expected, atol=1e-4)
    most[0] = 0
    with pytest.raises(playground.InputError, match="ran out of memory"):
        model.logits([(9, 9)], Cost())
    most[0] = 8
    assert len(model.logits([(9, 9)], Cost())) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="ZeroGPU forks, and runs only on Linux")
def test_on_zero_gpu_a_whole_run_is_one_call(tmp_path):
    tiny_models.save(tmp_path)
    base = {"model": str(tmp_path), "constraint": constraint("regex", "[abc]{6}"), "max_tokens": 8}
    strategies = [
        {"kind": "sample"},
        {"kind": "beam"},
        {"kind": "speculative", "draft_model": str(tmp_path)},
        {"kind": "sample"},
    ]
    scenarios = [{**base, "prompt": "ab" * n, "strategy": strategy} for n, strategy in enumerate(strategies, 1)]
    scenarios[-1]["constraint"] = None
    output = subprocess.check_output(
        [sys.executable, ROOT / "tests" / "fake_zero_gpu.py", json.dumps(scenarios)], timeout=200
    )
    *traces, stepped = map(playground.run, scenarios)
    expected = [[trace.text, calls, 0] for calls, trace in enumerate(traces, 1)]
    assert json.loads(output) == [*expected, [[step.token_id for step in stepped.steps], 4]]


def test_the_recorded_trace_is_what_the_model_gives_today():
    stored, live = recorded.recorded_trace(), recorded.record()
    again = "Record it again: python -m playground.server.explore.recorded"
    assert (stored.scenario, stored.text) == (live.scenario, live.text), again
    for old, new in zip(stored.steps, live.steps, strict=True):
        assert {c.token_id: pytest.approx(c.probability, rel=2e-3) for c in old.candidates[:4]} == {
            c.token_id: c.probability for c in new.candidates[:4]
        }, again
        assert (old.by, old.mask_kept, old.mask_mass) == (
            new.by,
            new.mask_kept,
            pytest.approx(new.mask_mass, rel=2e-3),
        ), again


SLOW_TO_LOAD = """
import os, sys, time
from playground import cli
from playground.model.registry import Models
def load(self, *arguments, load=Models._load):
    while not os.path.exists(sys.argv[1]):
        time.sleep(0.05)
    return load(self, *arguments)
Models._load = load
cli.main([])
"""


def test_the_first_screen_does_not_wait_and_a_restart_loses_nothing(visit, tmp_path):
    server = Server(command=(sys.executable, "-c", SLOW_TO_LOAD, str(tmp_path / "go")))
    with server:
        page = visit(server.url, wait=False)
        expect(page.locator("#idle")).to_contain_text("A recorded run", timeout=60_000)
        assert "77.8%" in page.inner_text("#caption")
        expect(page.locator("#stop")).to_be_enabled()
        page.locator("#reply .trap").click(force=True)  # must not cancel the live run
        (tmp_path / "go").touch()
        expect(page.locator("#status")).to_have_text("token 22 of 26 · finished", timeout=60_000)
        assert page.inner_text("#idle") == ""
        page.fill("#prompt", "My own words")
        before = reply(click(click(page, "#step"), "#step"))
    assert "cannot be reached" in click(page, "#step").inner_text("#page-error")
    with server:
        click(page, "#step")
        assert reply(page).startswith(before) and "token 3 of 3" in page.inner_text("#status")
        assert page.input_value("#prompt") == "My own words" and page.inner_text("#page-error") == ""
