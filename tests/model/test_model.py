"""The model function, against one plain transformers pass for each path."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.torch
import tiny_models
import torch
import transformers as hf
from tiny_models import plain, random_tree
from toy import BYTES, constraint

import playground
from playground.engine.decoder import Decoder
from playground.model.batching import SharedModel
from playground.model.interface import Cost
from playground.model.loading.pretrained import pick_device
from playground.model.registry import Models
from playground.views.explore.generate_call import generate_call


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


def test_waiting_visitors_share_a_pass_and_a_failure_is_not_fatal():
    rounds, entered, release = [], threading.Event(), threading.Event()

    def advance(groups):
        rounds.append(len(groups))
        entered.set()
        release.wait()
        if groups == [[(13,)]]:
            raise MemoryError
        return [{path: np.array([path[0]], np.float32) for paths in groups for path in paths}]

    model = SharedModel(advance, BYTES, 64, "")
    with ThreadPoolExecutor(6) as visitors:
        unlucky = visitors.submit(model.logits, [(13,)], Cost())
        entered.wait()
        others = [visitors.submit(model.logits, [(n,)], Cost()) for n in range(5)]
        while model.inbox.qsize() < 5:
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


def test_a_checkpoint_with_missing_layers_is_refused(tmp_path):
    tiny_models.save(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    with pytest.raises(playground.InputError, match=r"lacks 9 of its weights, such as model\.layers\.2\."):
        Models().model(str(tmp_path))


@pytest.mark.parametrize(("fault", "message"), [("size", "not of the size"), ("nan", "logits are NaN")])
def test_a_damaged_checkpoint_is_refused(tmp_path, fault, message):
    network = tiny_models.save(tmp_path)
    network.model.norm.weight.data[0] = float("nan") if fault == "nan" else 1
    network.config.intermediate_size += fault == "size"
    network.save_pretrained(tmp_path)
    with pytest.raises(playground.InputError, match=message):
        Models().model(str(tmp_path))


@pytest.mark.parametrize("is_tied", [True, False])
def test_the_text_model_of_a_wrapper_is_loaded_alone(tmp_path, caplog, capsys, is_tied):
    text = {"model_type": "ministral3", "vocab_size": 267, "head_dim": 8, "pad_token_id": 0, **tiny_models.GROUPED}
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = hf.Mistral3Config(text_config=text, vision_config=vision, tie_word_embeddings=is_tied)
    wrapper, path = hf.AutoModelForImageTextToText.from_config(config).eval(), tuple(range(5, 25))
    wrapper.save_pretrained(tmp_path)
    tiny_models.sentencepiece().save_pretrained(tmp_path)
    [row] = Models().model(str(tmp_path)).logits([path], Cost())
    np.testing.assert_allclose(row, plain(wrapper, path), atol=1e-4)
    assert "not used" not in caplog.text

    scenario = playground.Scenario(model=str(tmp_path), prompt="ab", max_tokens=3, sampling={"temperature": 0})
    exec(generate_call(Decoder(scenario, Models().model(str(tmp_path)))), exported := {})
    assert type(exported["model"]) is type(wrapper) and capsys.readouterr().out


def test_gemma_3n_loads_without_its_vision_tower(tmp_path):
    """That tower needs timm, so the checkpoint is made by renaming a text model's."""
    text = tiny_models.save(tmp_path, "gemma3n_text")
    weights = safetensors.torch.load_file(file := tmp_path / "model.safetensors")
    renamed = {key.replace("model.", "model.language_model.", 1): weight.clone() for key, weight in weights.items()}
    safetensors.torch.save_file(renamed | {"model.vision_tower.weight": torch.ones(1)}, file, {"format": "pt"})
    hf.Gemma3nConfig(text_config=text.config.to_dict()).save_pretrained(tmp_path)
    [row] = Models().model(str(tmp_path)).logits([(5, 6, 7)], Cost())
    np.testing.assert_allclose(row, plain(text, (5, 6, 7)), atol=1e-4)
