"""With a tiny cache, the passes made and the positions computed grow only as the job does. Nothing here is timed."""

import random
import re
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import tiny_models
import torch

import playground
from playground import service
from playground.base import caches, limits
from playground.base.errors import BusyError
from playground.model.backends import tree_pass
from playground.model.cache import kv_cache
from playground.model.cache.kv_cache import KVCache
from playground.model.interface import Cost
from playground.model.loading import weight_cache
from playground.model.registry import Models

ENDLESS = {"kind": "regex", "source": "[a-z]{5000}"}


class Bench:
    """Tiny models under a cache that holds so many tokens, and every pass that they make."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.patch, self.models, self.passes = folder, monkeypatch, Models(), []
        self.weights = {}
        KVCache.forget_all()
        monkeypatch.setattr(limits, "MIN_KV_TOKENS", 16)

    def load(self, name, architecture="llama"):
        path = str(self.folder / name)
        window = {} if architecture == "bloom" else {"max_position_embeddings": 2048}
        self.weights[path] = tiny_models.save(path, architecture, **window)
        tree = self.tree_pass(path)
        tree.layers = lambda rows, layers=tree.layers: self.passes.append(rows) or layers(rows)
        return path

    def hold(self, path, tokens):
        size = (tokens + 0.5) * self.models.model(path).kv_capacity.token_bytes
        self.patch.setattr(caches.BUDGET, "cache_bytes", size / caches.SHARES["kv_cache"])
        self.patch.setitem(caches.SHARES, "logits", 100)  # so that only the keys are short of room
        self.patch.setattr(caches.BUDGET, "is_capped", True)

    def run(self, path, prompt_tokens, letter="c", **fields):
        scenario = {"model": path, "prompt": letter * (prompt_tokens - 2), "constraint": ENDLESS}
        return service.run(self.models, scenario | fields)

    @property
    def sizes(self):
        return [sum(len(row.tokens) for row in rows) for rows in self.passes]

    def tree_pass(self, path):
        return self.models.model(path).forward.network.backends.tree_pass

    @property
    def cached_bytes(self):
        return sum(self.tree_pass(path).kv_cache.nbytes for path in self.weights)

    def expected(self, path, tokens):
        with torch.inference_mode():
            return self.weights[path](torch.tensor([tokens])).logits[0, -1].numpy()


@pytest.fixture
def bench(tmp_path, monkeypatch):
    return Bench(tmp_path, monkeypatch)


def ids(tokens):
    return tuple(token.token_id for token in tokens)


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "mistral", "gemma2", "gpt_neo", "bloom"])
def test_a_long_prompt_is_read_once_in_short_passes(bench, architecture):
    """The last four cannot take a tree-shaped mask at this length."""
    name = bench.load("model", architecture)
    bench.hold(name, 720)
    trace = bench.run(name, 700, max_tokens=10)
    assert sum(bench.sizes) == 709 and max(bench.sizes) == limits.PASS_TOKENS and trace.model_passes == 6 + 9
    path = ids(trace.prompt_tokens) + ids(trace.steps[:-1])
    np.testing.assert_allclose(
        bench.models.model(name).logits([path], Cost())[0], bench.expected(name, path), atol=5e-4
    )


def test_what_cannot_fit_is_refused_before_any_pass_with_a_size_that_will_do(bench, monkeypatch):
    name = bench.load("model")
    bench.hold(name, 300)
    with pytest.raises(playground.InputError, match=r"1,500 tokens.*room for 300") as refusal:
        bench.run(name, 1500)
    assert not bench.passes
    monkeypatch.setattr(
        caches.BUDGET, "cache_bytes", limits.MB * int(re.search(r"--cache-mb (\d+)", str(refusal.value))[1])
    )
    assert len(bench.run(name, 1500, max_tokens=3).steps) == 3 and sum(bench.sizes) == 1502


def test_a_reply_that_outgrows_the_cache_is_kept_and_names_a_size_that_will_do(bench, monkeypatch):
    name = bench.load("model")
    bench.hold(name, 300)
    trace = bench.run(name, 290, max_tokens=400)
    assert (trace.finish, len(trace.steps), sum(bench.sizes)) == ("length", 11, 300)
    monkeypatch.setattr(
        caches.BUDGET, "cache_bytes", limits.MB * int(re.search(r"--cache-mb (\d+)", trace.notes[0])[1])
    )
    trace = bench.run(name, 290, max_tokens=400)
    assert len(trace.steps) == 400 and not trace.notes


def test_an_audit_marks_the_row_that_cannot_fit(bench):
    name = bench.load("model")
    bench.hold(name, 300)
    audit = service.audit(
        bench.models, {"model": name, "prompt": "{input}", "max_tokens": 2}, ["a", "c" * 400, "b"], {}
    )
    assert [bool(case.token_ids) for case in audit.cases] == [True, False, True]
    assert "room for 300" in audit.cases[1].error


def test_an_audit_reads_each_long_input_once_however_many_there_are(bench):
    name = bench.load("model")
    bench.hold(name, 2400)
    scenario = {"model": name, "prompt": "{input}", "constraint": {"source": ["yes", "no"]}}
    service.audit(bench.models, scenario, [letter * 400 for letter in "abcdefghijklmnop"], {"fixes": []})
    assert 16 * 400 < sum(bench.sizes) < 1.1 * 16 * 400


def test_with_no_cap_set_a_long_path_takes_what_it_needs(bench, monkeypatch):
    name = bench.load("model")
    bench.hold(name, 100)
    monkeypatch.setattr(caches.BUDGET, "is_capped", False)
    assert len(bench.run(name, 400, max_tokens=200).steps) == 200 and sum(bench.sizes) == 599


def test_an_architecture_with_no_cache_has_a_limit_of_its_own(bench):
    name = bench.load("model", "phi3")
    bench.hold(name, 2000)
    with pytest.raises(playground.InputError, match=r"cannot be cached.*limit is 1,024"):
        bench.run(name, 1100)


def test_best_of_n_takes_turns_when_its_replies_do_not_fit_together(bench):
    tight, roomy = bench.load("tight"), bench.load("roomy")
    job = {"strategy": {"kind": "best_of_n", "n": 32}, "max_tokens": 40}
    expected = bench.run(roomy, 20, **job)
    needed = sum(bench.sizes)
    bench.passes.clear()
    bench.tree_pass(roomy).kv_cache.clear()
    bench.hold(tight, 300)
    trace = bench.run(tight, 20, **job)
    assert needed > 3 * 300 and sum(bench.sizes) < 2 * needed
    assert [one.token_ids for one in trace.samples] == [one.token_ids for one in expected.samples]
    assert (trace.model_calls, trace.positions) == (expected.model_calls, expected.positions)


def test_many_long_replies_do_not_each_attend_to_all_the_others(bench):
    model, rng = bench.models.model(bench.load("model")), random.Random(0)
    paths = [(1, *rng.choices(range(4, 200), k=300)) for _ in range(16)]
    model.logits(paths, Cost())
    model.logits([(*path, 5) for path in paths], Cost())
    assert bench.sizes[-1] == 16 and sum(row.visible.size for row in bench.passes[-1]) < 3 * 16 * 302


def test_two_long_runs_that_do_not_fit_together_take_turns(bench):
    name = bench.load("model")
    bench.hold(name, 1000)
    with ThreadPoolExecutor(2) as visitors:
        runs = [visitors.submit(bench.run, name, 800, letter, max_tokens=40) for letter in "cd"]
    assert [len(run.result().steps) for run in runs] == [40, 40]
    assert sum(bench.sizes) < 3 * 2 * 840  # evicting each other for every token would take 15 times that


def test_a_step_shares_the_next_pass_with_a_long_prompt(bench):
    model = bench.models.model(bench.load("model"))
    tree, begun, queued = model.forward.network.backends.tree_pass, threading.Event(), threading.Event()
    tree.layers = lambda rows, layers=tree.layers: (begun.set(), queued.wait(), layers(rows))[-1]
    with ThreadPoolExecutor(2) as visitors:
        visitors.submit(model.logits, [(7,) * 2000], Cost())
        begun.wait()
        step = visitors.submit(model.logits, [(9, 9)], cost := Cost())
        while model.inbox.empty():
            queued.wait(0.001)
        queued.set()
    assert step.result() and cost.passes == 1 and bench.sizes[1] <= limits.BUSY_PASS_TOKENS


def test_the_cache_goes_to_the_model_that_is_in_demand(bench, monkeypatch):
    for module in (kv_cache, tree_pass):
        monkeypatch.setattr(module, "IN_USE_SECONDS", 0)
    first, second = bench.load("first"), bench.load("second", "qwen3")
    bench.hold(first, 1000)
    for name, letter in ((first, "c"), (second, "c"), (first, "d")):
        bench.passes.clear()
        trace = bench.run(name, 900, letter, max_tokens=20)
        assert sum(bench.sizes) <= 919 and bench.cached_bytes <= caches.share_bytes("kv_cache")
        expected = torch.tensor(bench.expected(name, ids(trace.prompt_tokens))).log_softmax(0)
        assert trace.steps[0].logprob == pytest.approx(float(expected[trace.steps[0].token_id]), abs=1e-3)
    with pytest.raises(playground.InputError, match="room for 500"):  # a draft and its target need it at once
        bench.run(first, 900, strategy={"kind": "speculative", "draft_model": second})


@pytest.mark.parametrize(("models", "requests", "steps"), [(1, 4, 0), (2, 1, 0), (3, 2, 0), (2, 1, 1)])
def test_paths_that_do_not_fit_together_all_finish_however_slow_the_passes(bench, monkeypatch, models, requests, steps):
    """By each model's next turn, all that it has read looks unused."""
    for module in (kv_cache, tree_pass):
        monkeypatch.setattr(module, "IN_USE_SECONDS", 0)
    names = [bench.load(f"model-{number}") for number in range(models)]
    bench.hold(names[0], 100 + 16 * models)
    waiting = {name: [[(1, *[4 + number] * 99)] for number in range(requests)] for name in names}
    for _ in range(25 * models * requests):
        for name, groups in waiting.items():
            tree = bench.tree_pass(name)
            rows = tree([*groups, *[[(1, 9)]] * steps], 16, True) if groups else None
            for path, row in (rows or {}).items():
                groups[:] = [paths for paths in groups if paths != [path]]
                np.testing.assert_allclose(row, bench.expected(name, path), atol=2e-4)
    assert not any(waiting.values())


def test_a_pool_takes_its_last_few_slots_for_a_path_that_needs_them(bench):
    name = bench.load("model")
    bench.hold(name, 110)
    tree = bench.tree_pass(name)
    tree.kv_cache.resize(104)
    beams = [(*[4] * 106, last) for last in range(10, 70)]
    assert beams[0] in (tree([beams], 128) or {})


def test_a_path_that_its_caller_left_does_not_hold_the_cache_for_ever(bench, monkeypatch):
    monkeypatch.setattr(kv_cache, "IN_USE_SECONDS", 0)
    first, second = (bench.tree_pass(bench.load(name)) for name in "ab")
    bench.hold(str(bench.folder / "a"), 120)
    path = (4,) * 100
    assert first([[path]], 16) == {} and second([[path]], 128) is None
    monkeypatch.setattr(kv_cache, "RESERVE_SECONDS", 0)
    assert path in second([[path]], 128)


def test_tiny_caches_and_many_visitors_on_two_models_change_no_logit(bench, monkeypatch):
    for module in (kv_cache, tree_pass):
        monkeypatch.setattr(module, "IN_USE_SECONDS", 0.01)
    names = [bench.load("first"), bench.load("second", "mistral")]
    bench.hold(names[0], 90)
    monkeypatch.setitem(caches.SHARES, "logits", 0.1)

    def visit(seed):
        rng, name = random.Random(seed % 7), names[seed % 2]
        paths = [(1,)]
        for _ in range(12):
            paths.append((rng.choice(paths) + tuple(rng.choices(range(4, 8), k=rng.randint(1, 20))))[:60])
        return [(name, *pair) for pair in zip(paths, bench.models.model(name).logits(paths, Cost()), strict=True)]

    with ThreadPoolExecutor(6) as visitors:
        answers = [answer for answers in visitors.map(visit, range(24)) for answer in answers]
    for name, path, row in answers:
        np.testing.assert_allclose(row, bench.expected(name, path), atol=2e-4)


def test_under_a_cap_on_memory_an_idle_model_makes_way_and_comes_back(tmp_path, monkeypatch):
    names = [str(tmp_path / name) for name in "ab"]
    size = max(sum(weight.nbytes for weight in tiny_models.save(name).parameters()) for name in names)
    monkeypatch.setattr(limits, "MODEL_IDLE_SECONDS", 0.05)
    monkeypatch.setattr(caches.BUDGET, "weight_bytes", size * 3 // 2)
    models = Models()
    first = models.model(names[0])
    [before], unloaded = first.logits([(5, 6)], Cost()), weakref.ref(first.forward.network)
    second = models.model(names[1])
    assert unloaded() is None
    np.testing.assert_array_equal(first.logits([(5, 6)], Cost(uncached=True))[0], before)
    assert second.forward.network is None

    first.forward.used = float("inf")  # as it is during a pass
    with pytest.raises(BusyError, match="other models are in use"):
        second.logits([(5, 6)], Cost())
    with pytest.raises(playground.InputError, match=r"Loading .* and .* --memory-mb"):
        models.load_all(names)
    monkeypatch.setattr(caches.BUDGET, "weight_bytes", size // 2)
    with pytest.raises(playground.InputError, match="--memory-mb"):
        Models().model(names[0])


def test_those_queued_behind_a_refusal_do_not_each_wait_again(monkeypatch):
    pauses, full = [], weight_cache.WeightCache(10)
    clock = SimpleNamespace(monotonic=lambda: sum(pauses), sleep=pauses.append)
    monkeypatch.setattr(weight_cache, "time", clock)
    with full.room_for("one", 10):
        for _ in range(30):
            with pytest.raises(BusyError), full.room_for("another", 10):
                pass
    assert sum(pauses) == pytest.approx(2 * limits.MODEL_IDLE_SECONDS, abs=0.2)
