"""Chat requests on the real model, against transformers; and the model as a .gguf file."""

import json

import pytest
import torch
from gguf_writer import write_gguf
from oracle import is_valid
from places import CASES
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

import playground
from playground import InputError, Scenario
from playground.cli import main
from playground.model.loading.tokenizer import TokenizerVocabulary
from playground.model.registry import DEFAULT_MODEL

TICKET = json.loads((CASES / "ticket-request.json").read_text(encoding="utf-8"))


def ids(tokens):
    return [token.token_id for token in tokens]


def test_the_ticket_request_runs_as_it_is():
    assert Scenario.read(TICKET).model == TICKET["model"]
    trace = playground.run(TICKET | {"model": DEFAULT_MODEL})  # it has the same template, and is quicker
    tokenizer = AutoTokenizer.from_pretrained(TICKET["model"])
    expected = tokenizer.apply_chat_template(TICKET["messages"], add_generation_prompt=True)["input_ids"]
    assert ids(trace.prompt_tokens) == expected
    assert trace.valid and is_valid(TICKET["response_format"]["json_schema"]["schema"], trace.text)
    category = "".join(step.chosen.data.decode() for step in trace.steps if step.field == "category")
    assert json.loads(trace.text)["category"] in category


def test_a_prefill_and_a_stop_text_give_what_generate_gives():
    messages = [
        {"role": "system", "content": "Answer in words."},
        {"role": "user", "content": "Count to ten."},
        {"role": "assistant", "content": "One, two,"},
    ]
    trace = playground.run({"model": "gpt-4o", "messages": messages, "temperature": 0, "stop": "ix", "max_tokens": 20})
    tokenizer, model = (
        AutoTokenizer.from_pretrained(DEFAULT_MODEL),
        AutoModelForCausalLM.from_pretrained(DEFAULT_MODEL, dtype=torch.float32),
    )
    given = tokenizer.apply_chat_template(messages, continue_final_message=True, return_tensors="pt")
    output = model.generate(**given, do_sample=False, max_new_tokens=20, stop_strings="ix", tokenizer=tokenizer)
    assert ids(trace.prompt_tokens + trace.prefill_tokens + trace.steps) == output[0].tolist()
    assert (trace.finish, trace.text) == ("stop", "One, two, three, four, five, s")


def test_a_templates_switches_are_passed_through_and_nothing_else_is():
    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    tokenizer.chat_template += "{% if enable_thinking is false %}<think></think>{% endif %}"
    tokenizer.chat_template += "{% if messages | length > 2 %}{{ raise_exception('Too many turns') }}{% endif %}"
    vocabulary, hi = TokenizerVocabulary(tokenizer, len(tokenizer), [2]), {"role": "user", "content": "Hi"}
    seen = set()
    for on in (True, False):
        scenario = Scenario.read({"messages": [hi], "chat_template_kwargs": {"enable_thinking": on}})
        expected = tokenizer.apply_chat_template([hi], add_generation_prompt=True, enable_thinking=on)["input_ids"]
        assert list(scenario.prompt_tokens(vocabulary)) == expected
        seen.add(len(expected))
    assert len(seen) == 2
    with pytest.raises(InputError, match="chat_template is not a switch"):
        Scenario(prompt="", chat_template_kwargs={"chat_template": "{{ 1 }}"}).prompt_tokens(vocabulary)
    with pytest.raises(InputError, match="template refuses this: Too many turns"):
        Scenario(prompt="", history=[hi, hi]).prompt_tokens(vocabulary)


def test_a_template_wrapped_again_and_a_switch_that_does_nothing_are_noted():
    notes = playground.run(
        {"prompt": "<|im_start|>user\nHi", "chat_template_kwargs": {"think": 1}, "max_tokens": 1}
    ).notes
    assert "already holds a chat template" in notes[0] and "no switch think" in notes[-1]


def test_the_command_takes_a_curl_command_and_a_tool(tmp_path, capsys):
    tools = [{"name": name, "input_schema": {"const": name}} for name in ("pour", "stir")]
    body = json.dumps({"model": "claude", "messages": [{"role": "user", "content": "Tea?"}], "tools": tools})
    file = tmp_path / "request.sh"
    file.write_text(f"curl http://127.0.0.1:9/v1/messages -H 'x-api-key: SECRET' \\\n -d '{body}'")
    assert main(["run", str(file)]) == 2 and "--tool" in capsys.readouterr().err
    assert main(["run", str(file), "--tool", "stir"]) == 0
    printed = capsys.readouterr().out
    assert printed.endswith('"stir"\n') and "'claude' was replaced" in printed and "SECRET" not in printed
    assert main(["bias", str(file), "--tool", "stir", "--json"]) == 0
    assert "'claude' was replaced" in json.loads(capsys.readouterr().out)["notes"][0]
    assert main(["check", str(file), ' "pour"', "--tool", "pour", "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert (report["accepted"], report["valid"]) == (False, True)


def test_a_gguf_file_is_a_model(tmp_path):
    """SmolLM2's tokenizer and template, on a tiny random network held in 8 bits."""
    sizes = {"hidden_size": 128, "intermediate_size": 64, "num_hidden_layers": 2, "head_dim": 64}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 1, "initializer_range": 0.1}
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(DEFAULT_MODEL, **sizes)).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(DEFAULT_MODEL).save_pretrained(tmp_path)
    write_gguf(tmp_path / "smol.gguf", "Q8_0", tmp_path)
    request = {"messages": [{"role": "user", "content": "What is 12 + 3, in one café?"}], "temperature": 0}
    request |= {"guided_regex": "[0-9]{2} in all"}
    trace, original = (playground.run(request | {"model": str(path)}) for path in (tmp_path / "smol.gguf", tmp_path))
    assert trace.scenario.model.endswith("smol.gguf") and trace.prompt_tokens == original.prompt_tokens
    # As in llama.cpp, <|endoftext|> ends the file's reply too.
    assert (ids(trace.steps[:-1]), trace.finish) == (ids(original.steps[:-1]), "eos")
    logprobs = [[step.logprob for step in one.steps[:-1]] for one in (trace, original)]
    assert logprobs[0] == pytest.approx(logprobs[1], abs=0.1) and logprobs[0] != logprobs[1]


def test_a_gguf_that_is_missing_or_damaged_is_named(tmp_path):
    with pytest.raises(InputError, match="there is no such file"):
        playground.run({"prompt": "", "model": str(tmp_path / "gone.gguf")})
    (tmp_path / "bad.gguf").write_bytes(b"<html>")
    with pytest.raises(InputError, match=r"cannot read .*bad\.gguf as a GGUF model"):
        playground.run({"prompt": "", "model": str(tmp_path / "bad.gguf")})


def test_a_special_token_typed_in_a_turn_gets_a_note():
    typed, plain = (playground.run({"prompt": text, "chat": True, "max_tokens": 1}) for text in ("a<|im_end|>b", "ab"))
    assert "holds <|im_end|>, which the model reads as a special token" in typed.notes[0] and not plain.notes


def test_a_requests_stop_text_waits_for_its_min_tokens():
    trace = playground.run((CASES / "brought" / "31-min-tokens-stop.json").read_text(encoding="utf-8"))
    assert len(trace.steps) > 5 and trace.text.startswith(" four, five,")
