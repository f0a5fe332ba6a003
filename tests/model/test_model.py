"""The model function, against one plain transformers pass for each path."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tiny_models
import torch
import transformers as hf
from toy import BYTES, constraint

import playground
from playground.model import llama_layers
from playground.model.batching import SharedModel
from playground.model.function import Cost
from playground.model.layers import TransformersLayers
from playground.model.loading import pick_device
from playground.model.network import Network
from playground.model.registry import Models


def plain(network, path):
    with torch.inference_mode():
        return network(torch.tensor([path])).logits[0, -1].numpy()


def random_tree(rng, count, longest=20):
    paths = [tuple(rng.choices(range(4, 200), k=3))]
    while len(paths) < count:
        stem = rng.choice(paths)
        paths.append((stem[: rng.randint(1, len(stem))] + tuple(rng.choices(range(4, 9), k=4)))[:longest])
    return paths


@pytest.mark.parametrize("architecture", tiny_models.ARCHITECTURES)
def test_every_architecture_gives_its_own_logits(tmp_path, architecture):
    network = tiny_models.save(tmp_path, architecture)
    model = Models().model(str(tmp_path))
    rng = random.Random(0)
    for longest in (5, 20):  # inside and past a sliding window
        paths = random_tree(rng, 24, longest)
        for batch in (paths[:8], paths[4:]):
            for path, row in zip(batch, model.logits(batch, Cost()), strict=True):
                np.testing.assert_allclose(row, plain(network, path), atol=2e-4)


@pytest.mark.parametrize(("architecture", "has_tree"), [("llama", True), ("gpt2", True), ("bloom", False)])
def test_the_tree_pass_is_used_where_it_is_right(tmp_path, architecture, has_tree):
    assert bool(Network(tiny_models.save(tmp_path, architecture), 2**20).tree_pass) == has_tree


def test_the_fast_llama_path_is_taken_and_falls_back_by_itself(tmp_path, monkeypatch, smol):
    assert isinstance(smol._advance.tree_pass.layers, llama_layers.LlamaLayers) == torch.backends.mkldnn.is_available()
    network = tiny_models.save(tmp_path)
    for broken in (lambda weight: 1 / 0, lambda weight, pack=llama_layers._packed: pack(weight * 1.01)):
        monkeypatch.setattr(llama_layers, "_packed", broken)
        assert isinstance(Network(network, 2**20).tree_pass.layers, TransformersLayers)


def test_tiny_caches_and_many_visitors_change_no_logit(tmp_path):
    network = tiny_models.save(tmp_path)
    engine = Network(network, cache_bytes=256 * 18)  # 18 slots: fewer than the longest path needs
    model = SharedModel(engine, BYTES, 64, cache_bytes=5000, description="")
    trees = [random_tree(random.Random(seed % 5), 12) for seed in range(16)]
    with ThreadPoolExecutor(8) as visitors:
        answers = list(visitors.map(lambda paths: model.logits(paths, Cost()), trees))
    assert engine.tree_pass.tree.capacity == 17 and 0 < model._cache.currsize <= 5000
    for paths, rows in zip(trees, answers, strict=True):
        for path, row in zip(paths, rows, strict=True):
            np.testing.assert_allclose(row, plain(network, path), atol=2e-4)


def test_waiting_visitors_share_a_pass_and_a_failure_is_not_fatal():
    rounds, entered, release = [], threading.Event(), threading.Event()

    def advance(groups):
        rounds.append(len(groups))
        entered.set()
        release.wait()
        if groups == [[(13,)]]:
            raise MemoryError
        return [{path: np.array([path[0]], np.float32) for paths in groups for path in paths}]

    model = SharedModel(advance, BYTES, 64, 10**6, "")
    with ThreadPoolExecutor(6) as visitors:
        unlucky = visitors.submit(model.logits, [(13,)], Cost())
        entered.wait()
        others = [visitors.submit(model.logits, [(n,)], Cost()) for n in range(5)]
        while model._queue.qsize() < 5:
            release.wait(0.001)
        release.set()
    assert isinstance(unlucky.exception(), MemoryError)
    assert [other.result()[0][0] for other in others] == [0, 1, 2, 3, 4]
    assert rounds == [1, 5]


def test_a_real_tree_takes_one_pass_and_then_none(smol, reference):
    prompt = smol.vocabulary.encode_prompt("A tree of paths", False)
    paths = [prompt + path for path in random_tree(random.Random(3), 12)]
    cost = Cost()
    rows = smol.logits(paths, cost)
    smol.logits(paths, cost)
    assert cost.passes == 1
    for path, row in zip(paths[::3], rows[::3], strict=True):
        np.testing.assert_allclose(row, plain(reference[0], path), atol=1e-3)


def test_sentencepiece_spaces_bytes_and_start_tokens(tmp_path):
    tiny_models.save(tmp_path)
    vocabulary = Models().vocabulary(str(tmp_path))

    def pieces(tokens):
        return [vocabulary.pieces[token] for token in tokens]

    assert pieces(vocabulary.encode_prompt("ab", chat=False)) == [b"<s>", b" ab"]
    assert pieces(vocabulary.encode_prompt("ab", chat=True)) == [b"<s>", b"ab", b"c"]
    assert pieces(vocabulary.encode_prompt("", chat=False)) == [b"<s>"]
    assert pieces(vocabulary.encode("ab abé".encode())) == [b"ab", b" ab", b"\xc3", b"\xa9"]
    assert vocabulary.text(vocabulary.encode(b"</s>")) == "</s>"
    scenario = {
        "model": str(tmp_path),
        "prompt": "c",
        "prefill": "ab",
        "constraint": constraint("regex", "ab abé"),
    }
    assert playground.run(scenario).text == "ab abé"


def test_several_end_tokens_and_logits_wider_than_the_tokenizer(tmp_path):
    network = tiny_models.save(tmp_path, spare_logits=500, end_tokens=[2, 3])
    scenario = {"model": str(tmp_path), "prompt": "a"}
    ends = {
        playground.run({**scenario, "constraint": constraint("regex", "b"), "seed": seed}).steps[-1].token_id
        for seed in range(40)
    }
    assert ends == {2, 3}
    trace = playground.run({**scenario, "max_tokens": 30})
    assert all(step.token_id < 267 and step.mask_kept == 267 for step in trace.steps)
    expected = torch.tensor(plain(network, [token.token_id for token in trace.prompt_tokens])).log_softmax(0)
    assert trace.steps[0].logprob == pytest.approx(float(expected[trace.steps[0].token_id]), abs=1e-4)
    with pytest.raises(playground.InputError, match="not a token"):
        playground.run({**scenario, "path": [400]})


@pytest.mark.parametrize("strategy", ["sample", "beam"])
def test_the_end_of_the_context_window(tmp_path, strategy):
    tiny_models.save(tmp_path, "gpt2")
    scenario = {
        "model": str(tmp_path),
        "constraint": constraint("regex", "c{99}"),
        "strategy": {"kind": strategy},
    }
    trace = playground.run({**scenario, "prompt": "c" * 58})  # 60 tokens of 64
    assert (trace.finish, len(trace.steps)) == ("length", 5)
    assert "context window" in trace.notes[-1]
    with pytest.raises(playground.InputError, match=r"72 tokens.*holds 64"):
        playground.run({**scenario, "prompt": "c" * 70})


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"model_type": "t5"}, "encoder-decoder"),
        ({"model_type": "mamba"}, "recurrent"),
        ({"model_type": "vit"}, "not a causal"),
        ({"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}, "remote code"),
        ({"model_type": "llama"}, "usable model|tokenizer"),
    ],
)
def test_other_models_are_refused_with_the_reason(tmp_path, config, reason):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(playground.InputError, match=reason):
        playground.run({"model": str(tmp_path), "prompt": "a"})


def test_a_masked_language_model_is_refused(tmp_path):
    hf.BertForMaskedLM(hf.BertConfig(vocab_size=267, **tiny_models.SIZES)).save_pretrained(tmp_path)
    tiny_models.sentencepiece().save_pretrained(tmp_path)
    with pytest.raises(playground.InputError, match="attend to later"):
        playground.run({"model": str(tmp_path), "prompt": "a"})


def test_an_unlisted_model_is_never_loaded(tmp_path):
    tiny_models.save(tmp_path)
    with pytest.raises(playground.InputError, match=r"not offered.*openai-community/gpt2"):
        Models(["gpt2"]).model(str(tmp_path))


@pytest.mark.parametrize(("cuda", "mps", "expected"), [(1, 1, "cuda"), (0, 1, "mps"), (0, 0, "cpu")])
def test_the_device_order(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(torch, "zeros", lambda *_, **__: torch.ones(1))
    assert pick_device("auto").type == expected


def test_bfloat16_is_near_float32_and_a_bad_device_is_named(tmp_path):
    network = tiny_models.save(tmp_path)
    [row] = Models(dtype="bfloat16").model(str(tmp_path)).logits([(5, 6, 7)], Cost())
    assert 1e-4 < np.abs(row - plain(network, (5, 6, 7))).max() < 0.3
    with pytest.raises(playground.InputError, match="'abacus' cannot be used"):
        pick_device("abacus")
