"""Every strategy honours every stage that is on, or the trace's notes name the stage."""

import json
import math

import pytest
from places import CASES
from toy import ToyModel, constraint
from toy_audit import TextModel
from toy_page import Explorer, words

from playground import InputError, Scenario
from playground.constraints.source import Constraint
from playground.formats.sampler_registry import DEFAULT_ORDER
from playground.formats.sampling import Sampling
from playground.formats.strategy import strategies

JUMP, LOOKAHEAD = {"kind": "sample", "jump_forward": True}, {"kind": "lookahead"}
EVERY = [*({"kind": kind} for kind in strategies()), JUMP]
PIECES = ["a", "b", "c", "ab", "abc", "-"]
SHARES = {"red": 0.6, "green": 0.3, "blue": 0.1}
COLOURS = TextModel(list(SHARES), lambda text: SHARES if text.endswith(":") else {"<end>": 0.9})


def run(strategy, seed=0, **fields):
    model = ToyModel(PIECES, seed=seed)
    others = [ToyModel(PIECES, seed=99)] if "draft_model" in strategies()[strategy["kind"]].settings() else []
    return model.run(*others, strategy=strategy, seed=seed, **fields)


@pytest.mark.parametrize("strategy", EVERY, ids=str)
@pytest.mark.parametrize("source", ["abc-ab", "abc-(ab|abc|c)", "(ab|abc)-(ab|abc)"])
@pytest.mark.parametrize("bias", [False, -100])
def test_a_banned_token_is_never_written_where_another_spelling_is_left(strategy, source, bias):
    for seed in range(5):
        sampling = {"logit_bias": {3: bias, 4: bias}} if bias is False else {"logit_bias": {4: bias}}
        trace = run(strategy, seed, constraint=constraint("regex", source), sampling=sampling)
        assert trace.valid and not {step.token_id for step in trace.steps} & set(sampling["logit_bias"])


@pytest.mark.parametrize("strategy", [one for one in EVERY if one["kind"] != "best_first"], ids=str)  # it refuses one
def test_a_bias_towards_a_token_decides_where_the_first_letter_is_forced(strategy):
    for seed in range(5):
        fields = {"constraint": constraint("regex", "a[b-]"), "sampling": {"logit_bias": {3: 100}}}
        assert run(strategy, seed, **fields).steps[0].token_id == 3


@pytest.mark.parametrize("strategy", EVERY, ids=str)
@pytest.mark.parametrize("sampling", [{"min_tokens": 9}, {"logit_bias": {5: False}}, {"no_repeat_ngram_size": 1}])
def test_a_ban_on_every_spelling_is_a_dead_end(strategy, sampling):
    assert run(strategy, constraint=constraint("regex", "(a|b)-c-"), sampling=sampling).finish == "dead_end"


def colours(sampling, seeds=60):
    fields = {"prompt": ":", "constraint": {"source": list(SHARES)}, "strategy": LOOKAHEAD, "sampling": sampling}
    return [COLOURS.run(**fields, seed=seed) for seed in range(seeds)]


@pytest.mark.parametrize(
    ("sampling", "left"),
    [
        ({}, {"red", "green", "blue"}),
        ({"epsilon_cutoff": 0.2}, {"red", "green"}),
        ({"eta_cutoff": 0.5}, {"red", "green"}),
        ({"top_n_sigma": 0.5}, {"red"}),
        ({"xtc_probability": 1, "xtc_threshold": 0.2}, {"green", "blue"}),
        ({"mirostat": 2, "mirostat_tau": 1}, {"red", "green"}),
        ({"logit_bias": {COLOURS.vocabulary.encode(b"red")[0]: False}}, {"green", "blue"}),
    ],
)
def test_lookahead_puts_whole_options_through_the_stages(sampling, left):
    assert {trace.text for trace in colours(sampling)} == left


def test_a_bias_moves_an_options_share_and_leaves_the_models_own_figures():
    [blue] = COLOURS.vocabulary.encode(b"blue")
    [trace] = colours({"logit_bias": {blue: math.log(9)}, "temperature": 0}, seeds=1)
    options = trace.decisions[0].options
    assert trace.text == "blue" and [one.share for one in options] == pytest.approx([0.6, 0.3, 0.1], 1e-3)
    assert [one.after for one in options] == pytest.approx([0.6 / 1.8, 0.3 / 1.8, 0.9 / 1.8], 1e-2)
    page = Explorer(COLOURS, **trace.scenario.to_dict())
    assert "after bans and penalties" in words(page.paint("step").panels["round"])


@pytest.mark.parametrize(
    ("strategy", "sampling", "note"),
    [
        ({"kind": "beam"}, {"epsilon_cutoff": 0.1, "top_k": 2}, "Top-k and epsilon have no effect under beam search"),
        (JUMP, {"top_p": 0.5, "min_tokens": 1}, "does not apply top-p there"),
        (LOOKAHEAD, {"redraw": True}, "does not apply Mask on redraw"),
        (LOOKAHEAD, {"top_k": 2, "presence_penalty": 1, "order": ["top_k", "penalties"]}, "applies penalties first"),
        ({"kind": "sample"}, {"temperature": 0, "top_p": 0.5}, "Top-p has no effect under greedy"),
    ],
)
def test_the_trace_names_a_stage_that_was_not_applied(strategy, sampling, note):
    assert note in " ".join(run(strategy, constraint=constraint("regex", "a|b"), sampling=sampling).notes)


@pytest.mark.parametrize(("least", "text"), [(0, "a"), (1, "a"), (2, "a,a"), (4, "a,a,a"), (5, "a,a,a")])
def test_a_stop_text_waits_for_min_tokens(least, text):
    model = ToyModel("a,", lambda reply: [0, 1, 0] if len(reply) % 2 else [1, 0, 0])
    trace = model.run(stop=",", sampling={"min_tokens": least})
    assert (trace.text, trace.finish) == (text, "stop") and len(trace.steps) > least


@pytest.mark.parametrize(
    ("named", "order"),
    [
        ([], DEFAULT_ORDER),
        (["top_k"], DEFAULT_ORDER),
        (["min_p", "temperature"], ("penalties", "mask", "min_p", "top_k", "top_p", "temperature", "typical")),
        (["epsilon", "mask"], ("penalties", "epsilon", "temperature", "top_k", "top_p", "min_p", "typical", "mask")),
        (["xtc", *DEFAULT_ORDER[::-1]], ("xtc", *DEFAULT_ORDER[::-1])),
    ],
)
def test_an_order_names_any_stages_and_the_rest_keep_their_places(named, order):
    assert Sampling(order=named).order == order


def test_an_order_with_a_misspelt_stage_names_it():
    with pytest.raises(InputError, match=r"'topk', which is not loaded here\. Did you mean 'top_k'"):
        Sampling(order=["topk"])


@pytest.mark.parametrize("case", json.loads((CASES / "token-limits.json").read_text(encoding="utf-8")))
def test_the_default_token_limit_is_the_same_however_a_constraint_is_given(case):
    given = case["constraint"]
    forms = [given, Constraint.read(given)]
    if given["kind"] == "json_schema":
        forms.append(given | {"source": json.loads(given["source"])})
    assert {Scenario(prompt="", constraint=form).max_tokens for form in forms} == {case["max_tokens"]}


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"prompt": "a "}, "The prompt ends"),
        ({"prefill": "a "}, "The prefill ends"),
        ({"prompt": "a ", "prefill": "a"}, ""),
    ],
)
def test_text_that_ends_in_a_space_gets_a_note(fields, said):
    notes = ToyModel("a ").run(**fields, max_tokens=1).notes
    assert [note.partition(" in a space")[0] for note in notes] == ([said] if said else [])
