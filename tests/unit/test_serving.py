"""Staying up: budgets, jobs and a full queue."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from toy import BYTES, ToyModel
from toy_page import Explorer

import playground
from playground.base import caches, limits
from playground.model.batching import SharedModel
from playground.model.function import Cost
from playground.model.registry import SERVED_MODELS, Models
from playground.server import jobs
from playground.server.turns import Turns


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


def test_turns_never_overlap_and_a_failure_ends_one():
    turns, log = Turns(seconds=600), []

    def draw(n):
        with turns.take():
            log.append(n)
            time.sleep(0.001)  # lets any other thread in
            log.append(n)
            if n % 3 == 0:
                raise ValueError

    with ThreadPoolExecutor(8) as visitors:
        outcomes = [visitors.submit(draw, n) for n in range(30)]
    assert log[::2] == log[1::2] and len(log) == 60
    assert sum(bool(outcome.exception()) for outcome in outcomes) == 10


def test_a_screen_that_waits_for_the_model_holds_up_no_other():
    entered, release = threading.Event(), threading.Event()

    def stalls(_reply):
        entered.set()
        release.wait()
        return [0.5, 0.3, 0.2]

    slow, quick = Explorer(ToyModel("ab", stalls), {"tokens": [0, 1]}), Explorer(ToyModel("ab"), {"tokens": [0, 1]})
    with ThreadPoolExecutor(2) as visitors:
        waiting = visitors.submit(slow.paint)
        entered.wait()
        try:
            assert visitors.submit(quick.paint).result(timeout=60).panels["tree"] and not waiting.done()
        finally:
            release.set()
    assert waiting.result().panels["tree"]
