"""`playground.run` on the real model, and the scenario format."""

import json
import subprocess
import sys

import pytest
import torch
from toy import ToyModel, constraint

import playground
from playground.algorithms.strategies.sample import sample
from playground.core.decoder import Decoder
from playground.core.scenario import STAGES
from playground.model.registry import DEFAULT_MODEL, Models


@pytest.mark.parametrize("name", ["storm-log", "seam"])
def test_the_traps_come_out_with_their_figures(traps, name):
    case = traps[name]
    trace = json.loads(json.dumps(playground.run(case["scenario"]).to_dict(), allow_nan=False))
    step = trace["steps"][case["trap_step"]]
    assert (trace["text"], trace["finish"], trace["valid"]) == (case["text"], "eos", True)
    assert [stage["name"] for stage in step["stages"]] == list(STAGES)
    assert step["stages"][1] == {
        "name": "mask",
        "kept": 6,
        "kept_mass": pytest.approx(case["kept_mass"], abs=2e-5),
    }
    assert [later["by"] for later in trace["steps"][case["trap_step"] :]] == ["sampler"] + ["grammar"] * 4
    assert playground.run(trace["scenario"]).model_passes == 0


@pytest.mark.parametrize("chat", [False, True])
def test_greedy_equals_generate(reference, chat):
    network, tokenizer = reference
    prompt = "Name a fruit."
    trace = playground.run({"prompt": prompt, "chat": chat, "sampling": {"temperature": 0}, "max_tokens": 10})
    inputs = tokenizer(prompt, return_tensors="pt")
    if chat:
        message = {"role": "user", "content": prompt}
        inputs = tokenizer.apply_chat_template([message], add_generation_prompt=True, return_tensors="pt")
    output = network.generate(
        **inputs, do_sample=False, max_new_tokens=10, output_logits=True, return_dict_in_generate=True
    )
    tokens = output.sequences[0].tolist()
    assert [token.token_id for token in trace.prompt_tokens + trace.steps] == tokens
    logprobs = torch.cat(output.logits).log_softmax(1)
    for step, row in zip(trace.steps, logprobs, strict=True):
        assert step.logprob == pytest.approx(float(row[step.token_id]), abs=1e-3)


def test_a_seed_is_the_same_run_stepped_or_at_once_cold_or_warm():
    scenario = playground.Scenario(prompt="The lighthouse", sampling={"top_p": 0.95}, max_tokens=16, seed=7)
    at_once = [step.token_id for step in playground.run(scenario).steps]
    cold = Models()._load(DEFAULT_MODEL, cache_bytes=0)
    stepped = ()
    while step := next(sample(Decoder(scenario, cold), stepped), None):
        stepped += (step.token_id,)
    assert list(stepped) == at_once == [step.token_id for step in playground.run(scenario).steps]
    assert [step.token_id for step in playground.run(scenario.replace(seed=8)).steps] != at_once


def test_token_bytes_are_the_tokenizers_own(smol, reference):
    tokenizer, vocabulary = reference[1], smol.vocabulary
    decoded = tokenizer.backend_tokenizer.decode_batch([[t] for t in range(len(vocabulary))], False)
    assert [piece.decode(errors="replace") for piece in vocabulary.pieces] == decoded
    assert vocabulary.encode_prompt("", False) == (tokenizer.bos_token_id,)
    assert list(vocabulary.encode("🦊 naïve\n".encode())) == tokenizer("🦊 naïve\n")["input_ids"]


def test_a_byte_with_no_token_is_a_real_dead_end():
    trace = playground.run({"prompt": "Go", "constraint": constraint("lark", r'start: "a\x04"')})
    assert (trace.finish, trace.text, trace.dead_end_position.mask_kept) == ("dead_end", "a", 0)
    assert not playground.accepts(constraint("lark", r'start: "a\x04"'), "a\x04")


def test_gpt2_runs_and_has_no_chat_template():
    scenario = {"model": "distilgpt2", "prompt": "", "constraint": constraint("choices", "Yes\nNo")}
    assert playground.run(scenario).text in ("Yes", "No")
    with pytest.raises(playground.InputError, match="no chat template"):
        playground.run({**scenario, "chat": True})


def test_jump_forward_saves_calls_and_moves_token_boundaries(traps):
    scenario = traps["storm-log"]["scenario"]
    plain = playground.run(scenario)
    jumped = playground.run({**scenario, "strategy": {"kind": "sample", "jump_forward": True}})
    skipped = [step for step in jumped.steps if step.jumped]
    assert jumped.valid and {step.by for step in skipped} == {"grammar"}
    assert jumped.model_calls == len(jumped.steps) - len(skipped) < plain.model_calls
    assert (plain.steps[0].chosen.data, jumped.steps[0].chosen.data) == (b"{", b'{"')


def test_the_defaults_are_the_documented_ones():
    assert playground.Scenario(prompt="x", constraint=constraint("lark", "s")).to_dict() == {
        "version": 1, "model": DEFAULT_MODEL, "prompt": "x", "chat": False, "prefill": "", "path": [],
        "constraint": {"kind": "lark", "source": "s"},
        "sampling": {
            "temperature": 1.0, "top_k": 0, "top_p": 1.0, "min_p": 0.0, "typical_p": 1.0,
            "repetition_penalty": 1.0, "frequency_penalty": 0.0, "presence_penalty": 0.0, "order": list(STAGES),
        },
        "strategy": {"kind": "sample"}, "max_tokens": 64, "seed": 0,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"promt": "x"}, "unknown key 'promt'; did you mean 'prompt'"),
        ({"sampling": {"topk": 3}}, "sampling has an unknown key 'topk'"),
        ({"sampling": {"top_p": 1.5}}, "sampling.top_p must be a number from 0 to 1, not 1.5"),
        ({"sampling": {"temperature": float("nan")}}, "from 0 to 100"),
        ({"sampling": {"top_k": True}}, "whole number"),
        ({"sampling": {"order": ["mask"]}}, "each of these stages once"),
        ({"strategy": {"kind": "beam", "width": 0}}, "width must be a whole number from 1 to 16"),
        ({"strategy": {"kind": "luck"}}, "'luck'.*'sample', 'beam'"),
        ({"constraint": {"kind": "peg", "source": ""}}, "constraint.kind.*'lark'"),
        ({"constraint": "start"}, "constraint must be a JSON object"),
        ({"version": 2}, "reads version 1"),
        ({"prompt": "\ud800"}, "surrogate|unicode"),
        ({"prompt": None}, "prompt must be a valid string"),
        ({"max_tokens": 10**400}, "from 1 to 4096"),
    ],
)
def test_a_bad_scenario_names_the_cause(fields, message):
    with pytest.raises(playground.InputError, match=message):
        playground.run({"prompt": "x", **fields})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"prefill": "aa"}, "prefill breaks the constraint at character 2"),
        ({"prefill": "a", "path": [0]}, r"path\.0 .* breaks the constraint"),
        ({"path": [2]}, "breaks the constraint"),
        ({"path": [0, 1, 2, 0]}, "after an end token"),
        ({"path": [9]}, "not a token"),
    ],
)
def test_the_constraint_covers_prefill_and_path(fields, message):
    with pytest.raises(playground.InputError, match=message):
        ToyModel("ab").run(constraint=constraint("regex", "ab"), **fields)


def test_importing_loads_neither_torch_nor_gradio():
    code = (
        "import sys, pkgutil, playground, playground.views as v, playground.constraints.worker\n"
        "[__import__(m.name) for m in pkgutil.iter_modules(v.__path__, 'playground.views.')]\n"
        "print({'torch', 'gradio'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
