"""The logits processor and the printed call give `run`'s text in transformers' `generate`, or say what to pass."""

import re

import pytest
import tiny_gguf
import tiny_models
import torch
import transformers as hf
from toy import constraint

import playground
from playground import InputError, Scenario
from playground.engine.decoder import Decoder
from playground.engine.recording.recorder import run_scenario
from playground.model.registry import Models
from playground.views.explore.generate_call import generate_call

GREEDY = {"sampling": {"temperature": 0}, "max_tokens": 12}
LETTERS = {"prompt": "c ab c ab", "constraint": constraint("regex", "[abc ]{10}"), **GREEDY}
QWENS = {"do_sample": True, "repetition_penalty": 1.5, "temperature": 0.7, "top_k": 20, "top_p": 0.8}
MODELS = Models()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model with samplers in its generation config, two end tokens, and more logits than tokens."""
    tiny_models.save(folder := tmp_path_factory.mktemp("model"), spare_logits=200)
    hf.GenerationConfig(eos_token_id=3, **QWENS).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def loaded(folder):
    return hf.AutoModelForCausalLM.from_pretrained(folder), hf.AutoTokenizer.from_pretrained(folder)


def run(folder, fields):
    scenario = Scenario.read({"model": folder, **fields})
    return run_scenario(scenario, *map(MODELS.model, scenario.model_names()))


def generate(loaded, fields, processor=None, **arguments):
    model, tokenizer = loaded
    batch = tokenizer([fields["prompt"]], return_tensors="pt")
    processor = processor or playground.logits_processor(fields, model, tokenizer)
    output = model.generate(**batch, logits_processor=processor, **{"max_new_tokens": 12} | arguments)
    return tokenizer.decode(output[0], skip_special_tokens=True).removeprefix(fields["prompt"])


def advice(loaded, fields, **arguments):
    """The arguments that the error says to pass."""
    with pytest.raises(InputError) as caught:
        generate(loaded, fields, **arguments)
    return eval(f"dict({re.search('Pass (.*) to generate', str(caught.value))[1]})")


@pytest.mark.parametrize(
    "more",
    [{}, {"no_repeat_ngram_size": 1, "suppress_tokens": [261], "bad_words_ids": [[262]], "num_beams": 2}],
)
def test_the_generation_config_is_refused_and_the_advice_gives_runs_text(folder, loaded, more):
    loaded[0].generation_config.update(**more)
    off = advice(loaded, LETTERS)
    assert off.keys() == {"repetition_penalty", *more}
    assert generate(loaded, LETTERS, **off) == run(folder, LETTERS).text


def test_a_sampler_that_is_asked_for_still_runs(folder, loaded):
    penalised = run(folder, LETTERS | {"sampling": {"temperature": 0, "repetition_penalty": 1.5}}).text
    assert generate(loaded, LETTERS, repetition_penalty=1.5) == penalised != run(folder, LETTERS).text


def test_sampling_is_not_cut_unasked(loaded):
    hot = LETTERS | {"sampling": {}}
    assert advice(loaded, hot) == {"repetition_penalty": 1.0, "temperature": 1.0, "top_k": 0, "top_p": 1.0}
    loaded[0].generation_config = hf.GenerationConfig(eos_token_id=3)
    assert advice(loaded, hot) == {"do_sample": True, "top_k": 0}
    assert advice(loaded, hot, do_sample=True) == {"top_k": 0}
    assert re.fullmatch("[abc ]{10}", generate(loaded, hot, do_sample=True, top_k=0))


def test_best_of_n_is_not_run_as_one_sample(loaded):
    with pytest.raises(InputError, match="cannot run Best of N"):
        generate(loaded, LETTERS | {"sampling": {}, "strategy": {"kind": "best_of_n"}})


@pytest.mark.parametrize(
    "more",
    [{"strategy": {"kind": "stochastic_beam"}}, {"strategy": {"kind": "best_first"}},
     {"strategy": {"kind": "beam", "groups": 2}}, {"token_healing": True}],
)  # fmt: skip
def test_a_method_that_no_processor_can_run_is_refused(loaded, more):
    with pytest.raises(InputError, match="A logits processor cannot"):
        generate(loaded, LETTERS | more)


def test_steering_stages_run_in_the_processor(folder, loaded, tmp_path):
    tiny_models.save(tmp_path, "qwen3", spare_logits=200)
    plain = run(folder, LETTERS).text
    for sampling in [
        {"guidance_scale": 4, "negative_prompt": "b b"},
        {"contrast_model": str(tmp_path), "contrast_beta": 5, "contrast_alpha": 0},
        {"watermark_bias": 9},
    ]:
        fields = LETTERS | {"sampling": {"temperature": 0, **sampling}}
        assert generate(loaded, fields, repetition_penalty=1.0) == run(folder, fields).text != plain


@pytest.mark.parametrize("mode", ["assistant_model", "prompt_lookup_num_tokens"])
def test_assisted_generation_is_refused_by_name(folder, loaded, mode):
    value = hf.AutoModelForCausalLM.from_pretrained(folder) if mode == "assistant_model" else 3
    off = advice(loaded, LETTERS, repetition_penalty=1.0, **{mode: value})
    assert off == {mode: None} and generate(loaded, LETTERS, repetition_penalty=1.0, **off) == run(folder, LETTERS).text


def test_a_beam_scenario_gets_its_beams(folder, loaded):
    beams, plain = LETTERS | {"strategy": {"kind": "beam", "width": 3}}, {"repetition_penalty": 1.0, "do_sample": False}
    needed = advice(loaded, beams, **plain)
    assert needed == {"num_beams": 3} and generate(loaded, beams, **plain, **needed) == run(folder, beams).text


def test_a_prompt_that_goes_on_from_the_last_call_starts_a_new_reply(folder, loaded):
    fields = {"prompt": "c", "constraint": constraint("regex", "ccb"), **GREEDY}
    processor = playground.logits_processor(fields, *loaded)
    batch, arguments = torch.tensor([[1, 263]]), {"logits_processor": processor, "repetition_penalty": 1.0}
    longer = loaded[0].generate(batch, max_new_tokens=1, **arguments)
    assert loaded[1].decode(loaded[0].generate(longer, max_new_tokens=5, **arguments)[0, 3:], True) == "ccb"


BANS_B = {"temperature": 0, "logit_bias": dict.fromkeys((4 + ord("b"), 262, 265, 266), False)}


@pytest.mark.parametrize("strategy", [{"kind": "sample"}, {"kind": "beam", "width": 2}])
def test_a_dead_end_is_an_error(folder, loaded, strategy):
    fields = {"prompt": "c", "constraint": constraint("regex", "ccb"), "sampling": BANS_B, "strategy": strategy}
    assert run(folder, fields).finish == "dead_end"
    with pytest.raises(InputError, match="prompt 1 met a dead end after 'cc'"):
        generate(loaded, fields, repetition_penalty=1.0, do_sample=False, num_beams=strategy.get("width", 1))


@pytest.mark.parametrize("source", ["cb|aaaa", "ccccb|a"])
def test_a_dead_beam_loses_to_one_that_ends(folder, loaded, source):
    fields = {"prompt": "c", "constraint": constraint("regex", source), "sampling": BANS_B}
    fields["strategy"] = {"kind": "beam", "width": 8}
    text = generate(loaded, fields, repetition_penalty=1.0, do_sample=False, num_beams=8)
    assert text == run(folder, fields).text == source.partition("|")[2]


def printed(capsys, model, fields):
    scenario = Scenario.read({"model": model, **fields})
    exec(generate_call(Decoder(scenario, MODELS.model(model))), {})
    return capsys.readouterr().out.removesuffix("\n")


ONLY_LETTERS = {"temperature": 0, "logit_bias": dict.fromkeys(range(260, 267), 12)}


@pytest.mark.parametrize(
    "fields",
    [
        {"prompt": ""},
        {"chat": True, "prefill": " a", "path": [262]},
        {"prefill": "abc", "stop": ["c", "b", "a", " "]},
        {"sampling": {"temperature": 0, "logit_bias": {2: 50}, "min_tokens": 0}},
        {"sampling": ONLY_LETTERS, "strategy": {"kind": "beam"}, "stop": ["bb", "bc"]},
        {"sampling": ONLY_LETTERS, "strategy": {"kind": "prompt_lookup"}, "prompt": "c ab c ab c"},
        {"sampling": ONLY_LETTERS | {"guidance_scale": 3, "negative_prompt": "b"}, "prefill": " a"},
        {"sampling": ONLY_LETTERS | {"watermark_bias": 4, "watermark_ratio": 0.5}, "strategy": {"kind": "beam"}},
        {"prompt": "ab" * 55, "max_tokens": 64},
    ],
)
def test_the_printed_call_prints_runs_text(folder, capsys, fields):
    fields = {"prompt": "c a", "max_tokens": 10, "sampling": ONLY_LETTERS} | fields
    assert printed(capsys, folder, fields) == run(folder, fields).text


def test_the_printed_call_with_a_draft_model(folder, capsys):
    fields = {"prompt": "c a", "max_tokens": 10, "sampling": ONLY_LETTERS}
    fields["strategy"] = {"kind": "speculative", "draft_model": folder}
    assert printed(capsys, folder, fields) == run(folder, fields).text


def test_the_printed_call_reads_a_gguf_file_whole(tmp_path, capsys):
    tiny_gguf.write(file := str(tmp_path / "tiny.gguf"), "llama-3.2", tiny_gguf.BYTE_LEVEL)
    letters = dict.fromkeys(range(68, 94), 30)
    fields = {"prompt": "one two abc", "max_tokens": 16, "sampling": {"temperature": 0, "logit_bias": letters}}
    assert printed(capsys, file, fields) == run(file, fields).text != ""
