"""A .gguf file gives its original's probabilities, or is refused by the setting or tensor that would be lost."""

import numpy as np
import pytest
from tiny_gguf import BYTE_LEVEL, MODELS, PATH, SENTENCEPIECE, log_probabilities, write

import playground
from playground import InputError, Scenario
from playground.engine.recording.recorder import run_scenario
from playground.engine.scores import softmax
from playground.model.backends.fused_layers import FusedLayers
from playground.model.backends.selection import Backends
from playground.model.interface import Cost
from playground.model.loading import pretrained
from playground.model.loading.gguf.config import ARCHITECTURES
from playground.model.registry import Models


@pytest.fixture
def file(tmp_path):
    return str(tmp_path / "tiny.gguf")


def test_every_architecture_has_a_tiny_model():
    assert {kind.removesuffix("_text").replace("_", "") for kind, _ in MODELS.values()} == set(ARCHITECTURES)


@pytest.mark.parametrize("name", MODELS)
def test_a_file_gives_the_originals_probabilities(file, name):
    original, paths = write(file, name), [PATH[:10], PATH]
    for path, logits in zip(paths, Models().model(file).logits(paths, Cost()), strict=True):
        np.testing.assert_allclose(np.log(softmax(logits)), log_probabilities(original, path), atol=2e-4)


def test_a_llama_3_file_suits_the_fast_paths(file):
    write(file, "llama-3.2")
    assert isinstance(Backends(lambda: pretrained.fetch_weights(file, "float32"), "fuse").tree_pass.layers, FusedLayers)


@pytest.mark.parametrize(
    ("name", "changes", "named"),
    [
        ("llama-3.2", {"settings": {"logit_scale": 0.5}}, "its setting llama.logit_scale is not supported"),
        ("llama-3.2", {"settings": {"rope.dimension_count": 8}}, "llama.rope.dimension_count is 8, and only 16"),
        ("llama-3.2", {"settings": {"expert_count": 8}}, "llama.expert_count is 8"),
        ("llama-3.2", {"settings": {"attention.head_count_kv": None}}, "lacks the setting llama.attention.head_c"),
        ("llama-3.2", {"settings": {"feed_forward_length": [48, 32]}}, "differs from layer to layer"),
        ("llama-3.2", {"settings": {"rope.scaling.factor": 2.0}}, "llama.rope.scaling.factor is 2.0"),
        ("qwen2-yarn", {"settings": {"rope.scaling.yarn_beta_fast": 8.0}}, "qwen2.rope.scaling.yarn_beta_fast"),
        ("qwen3", {"settings": {"attention.causal": False}}, "qwen3.attention.causal is False"),
        ("qwen35", {"settings": {"rope.scaling.factor": 4.0}}, "qwen35.rope.scaling.factor"),
        ("lfm2", {"settings": {"attention.sliding_window": 4}}, "lfm2.attention.sliding_window"),
        ("qwen3", {"tensors": {"output.bias": np.ones(288)}}, "its tensor 'output.bias'"),
        ("gpt2", {"tensors": {"rope_freqs.weight": np.ones(4)}}, "its tensor 'rope_freqs.weight'"),
        ("qwen35", {"tensors": {"rope_freqs.weight": np.ones(4)}}, "its tensor '.*rope_freqs.weight'"),
        ("qwen3", {"tokenizer": BYTE_LEVEL | {"ggml.pre": "viking"}}, "tokenizer.ggml.pre, 'viking'"),
        ("qwen3", {"tokenizer": SENTENCEPIECE | {"ggml.model": "rwkv"}}, "tokenizer.ggml.model, 'rwkv'"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(file, name, changes, named):
    write(file, name, **changes)
    with pytest.raises(InputError, match=rf"tiny\.gguf cannot be used: .*{named}"):
        Models().model(file).logits([PATH], Cost())


def test_another_architecture_is_refused_with_the_way_out(file, monkeypatch):
    write(file, "gemma3")
    monkeypatch.delitem(ARCHITECTURES, "gemma3")
    with pytest.raises(InputError, match="architecture 'gemma3' is not supported, so name the original"):
        playground.run({"prompt": "", "model": file})


@pytest.mark.parametrize(
    ("name", "tokenizer", "end"),
    [("llama-3.2", BYTE_LEVEL, 0), ("gemma3", SENTENCEPIECE, 3), ("qwen3", BYTE_LEVEL | {"ggml.eot_token_id": 1}, 1)],
)
def test_an_end_of_turn_token_ends_the_reply(file, name, tokenizer, end):
    write(file, name, tokenizer)
    trace = run_scenario(Scenario(prompt="a", sampling={"logit_bias": {end: 100}}), Models().model(file))
    assert ([step.token_id for step in trace.steps], trace.finish, trace.text) == ([end], "eos", "")


@pytest.mark.parametrize(
    ("name", "tokenizer", "text", "pieces"),
    [
        ("llama-3.2", BYTE_LEVEL, "1234abc", ["<｜start｜>", "123", "4", "abc"]),
        ("llama-3.2", BYTE_LEVEL | {"ggml.add_bos_token": False}, " ab<｜start｜>", [" ab", "<｜start｜>"]),
        ("llama-3.2", BYTE_LEVEL | {"ggml.pre": "smollm"}, "12abc", list("12abc")),
        ("llama-3.2", SENTENCEPIECE, " a", ["<s>", " ", " a"]),
        ("gemma3", SENTENCEPIECE | {"ggml.add_space_prefix": False}, "a a", ["<s>", "a", " a"]),
        ("phi-3", SENTENCEPIECE, "<end_of_turn>\na", ["<s>", "<end_of_turn>", " a"]),
    ],
)
def test_a_prompt_gets_llama_cpps_tokens(file, name, tokenizer, text, pieces):
    write(file, name, tokenizer)
    vocabulary = pretrained.load_vocabulary(file)
    assert [vocabulary.pieces[token].decode() for token in vocabulary.encode_prompt(text, False)] == pieces
    assert not any(piece.startswith(b"[PAD") for piece in np.array(vocabulary.pieces, object)[vocabulary.is_text])
