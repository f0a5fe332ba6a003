"""Models whose layers share keys or carry a state: what each request computes, and that its logits are right."""

import random

import numpy as np
import pytest
import tiny_models
from tiny_models import RECURRENT, plain, random_tree

from playground.base import caches, limits
from playground.model.batching import SharedModel
from playground.model.cache.kv_cache import KVCache
from playground.model.interface import Cost
from playground.model.network import Network

PROMPT = tuple(random.Random(0).choices(range(4, 200), k=150))


class Counted:
    def __init__(self, folder, architecture):
        KVCache.forget_all()
        self.weights = tiny_models.save(folder, architecture, max_position_embeddings=2048)
        self.network = Network(lambda: self.weights, "none")
        self.model, self.tree = SharedModel(self.network, None, 2048, ""), self.network.backends.tree_pass
        self.states, self.rows = getattr(self.tree.layers, "states", None), []
        self.tree.layers = lambda rows, layers=self.tree.layers: self.rows.extend(rows) or layers(rows)

    def __call__(self, *paths):
        """The positions that it computes for them."""
        self.rows.clear()
        for path, row in zip(paths, self.model.logits(paths, Cost(uncached=True)), strict=True):
            np.testing.assert_allclose(row, plain(self.weights, path), atol=1e-3)
        return sum(len(row.tokens) for row in self.rows)

    def hold(self, monkeypatch, states):
        monkeypatch.setattr(KVCache, "room_for_states", states)


@pytest.mark.parametrize("architecture", ["gemma3n_text", "gemma4_text", *RECURRENT])
def test_going_on_and_branching_cost_one_position_each(tmp_path, architecture):
    computed, reply = Counted(tmp_path, architecture), (7, 8, 9, 10)
    assert computed(PROMPT) == len(PROMPT)
    assert [computed(PROMPT + reply[:length]) for length in range(1, 5)] == [1] * 4
    assert computed((*PROMPT, 7, 8, 11)) == computed((*PROMPT, 12)) == 1
    assert computed(*[(*PROMPT, 7, first, *more) for more in ((), (5,), (6,)) for first in (20, 21)]) == 6
    assert computed((*PROMPT, 30, 31, 32, 1), (*PROMPT, 30, 31, 32, 2)) == 5

    # Inside a prompt, a state is kept only where a pass ended; and then at the fork, for its other branches.
    assert computed((*PROMPT[:140], 3)) == 1 + (140 - limits.PASS_TOKENS if computed.states else 0)
    assert computed((*PROMPT[:140], 2)) == 1


@pytest.mark.parametrize("architecture", ["gemma4_text", "lfm2"])
def test_a_server_takes_a_path_of_more_than_1024_tokens(tmp_path, monkeypatch, architecture):
    monkeypatch.setattr(caches.BUDGET, "is_capped", True)
    computed = Counted(tmp_path, architecture)
    computed.network.kv_capacity.check(2000)
    assert (computed(PROMPT * 8), computed((*PROMPT * 8, 5))) == (1200, 1)


def test_a_long_reply_keeps_within_the_room_and_keeps_its_prompts_state(tmp_path, monkeypatch):
    computed = Counted(tmp_path, "lfm2")
    computed.hold(monkeypatch, 8)
    computed(PROMPT)
    assert [computed(PROMPT + (5,) * length) for length in range(2, 12)] == [2] + [1] * 9
    assert len(computed.states._entries) <= 8
    assert computed((*PROMPT, 5, 5, 6)) == 3


def test_a_long_reply_evicts_its_own_past_and_not_the_ends_of_other_replies(tmp_path, monkeypatch):
    computed = Counted(tmp_path, "lfm2")
    computed.hold(monkeypatch, 20)
    others = [(first, 4, 4, 4) for first in range(10, 20)]
    computed(*others)
    for length in range(1, 30):
        computed((30,) * length)
    assert [computed((*path, 5)) for path in others] == [1] * 10


def test_many_paths_at_once_stay_within_the_room(tmp_path, monkeypatch):
    computed, held = Counted(tmp_path, "lfm2"), []
    computed.hold(monkeypatch, 24)

    def counting(rows, layers=computed.tree.layers):
        held.append(len(computed.states._entries) + 2 * len(rows))
        return layers(rows)

    computed.tree.layers = counting
    computed(*[(7, token) for token in range(4, 68)])
    assert 20 < max(held) <= 24


@pytest.mark.parametrize("architecture", ["lfm2", "granitemoehybrid"])
def test_with_no_room_for_states_and_few_slots_every_request_still_ends_right(tmp_path, monkeypatch, architecture):
    computed, rng = Counted(tmp_path, architecture), random.Random(0)
    computed.hold(monkeypatch, 0)
    monkeypatch.setattr(limits, "MIN_KV_TOKENS", 48)
    monkeypatch.setattr(caches.BUDGET, "cache_bytes", 0)
    waiting = [random_tree(rng, 10, 24) for _ in range(3)]
    for _ in range(300):
        for path, row in (computed.tree(waiting, 7) or {}).items():
            np.testing.assert_allclose(row, plain(computed.weights, path), atol=1e-3)
            waiting = [left for paths in waiting if (left := [one for one in paths if one != path])]
        if not waiting:
            break
    assert not waiting


def test_states_and_slots_share_one_budget(tmp_path, monkeypatch):
    computed = Counted(tmp_path, "qwen3_5_text")
    cache = computed.tree.kv_cache
    monkeypatch.setattr(caches.BUDGET, "cache_bytes", 1.1 * 528 * cache.slot_bytes / caches.SHARES["kv_cache"])
    computed.model.logits([(PROMPT * 2)[:length] for length in range(1, 300)], Cost())
    states = sum(tensor.nbytes for entry in computed.states._entries.values() for tensor in entry.state)
    assert states + sum(tensor.nbytes for tensor in cache.tensors) <= caches.share_bytes("kv_cache")
    assert 20 < len(computed.states._entries) < 200


def test_llama_4_is_not_given_a_tree_since_it_scales_queries_by_the_caches_length(tmp_path):
    computed = Counted(tmp_path, "llama4_text")
    assert computed(*[(5, first, last) for first in range(10, 20) for last in range(10, 14)]) == 10 + 40


def test_a_model_that_drops_its_state_gets_no_cache_even_where_rounding_would_hide_it(tmp_path, caplog):
    layers = {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 1, "use_mamba_kernels": False}
    weights = tiny_models.save(tmp_path, "jamba", initializer_range=0.1, **layers).bfloat16()
    assert Network(lambda: weights, "none").backends.tree_pass is None
    assert "do not go on from their recurrent state" in caplog.text
