"""Staying up: budgets, jobs and a full queue."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from toy import BYTES

import playground
from playground.base import caches, limits
from playground.model.batching import SharedModel
from playground.model.function import Cost
from playground.model.registry import SERVED_MODELS, Models
from playground.server import jobs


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
