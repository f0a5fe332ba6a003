"""Prompt lookup against the plain run, token healing against brute force, and every new method in every place."""

import json

import numpy as np
import pytest
import regex
from toy import ToyModel, constraint
from toy_page import Explorer, rows, words

import playground
from playground.analysis.bias.lab import Lab, Measurement
from playground.analysis.compare.experiment import Comparison, Experiment
from playground.engine.decoder import Decoder
from playground.formats.scenario import Scenario
from playground.views.terminal.tables import trace_table

PIECES = ["a", "b", "c", "ab", "bc", "bca", "ba", "cc"]
MODEL = ToyModel(PIECES, seed=1)


@pytest.mark.parametrize("seed", range(12))
def test_prompt_lookup_writes_the_plain_runs_reply(seed):
    sampling = [{"temperature": 0}, {}, {"top_p": 0.8, "mirostat": 2}][seed % 3] | {"min_tokens": 25}
    fields = {"prompt": "abab", "sampling": sampling, "seed": seed, "max_tokens": 30}
    fields |= [{}, {"constraint": constraint("regex", "(ab|b)*a?")}][seed % 2]
    model = ToyModel("ab", seed=seed)
    plain, drafted = model.run(**fields), model.run(**fields, strategy={"kind": "prompt_lookup", "ngram": 1 + seed % 2})
    assert drafted.steps == plain.steps and drafted.finish == plain.finish
    assert drafted.model_calls == drafted.speculation.target_calls < plain.model_calls


def test_the_page_shows_the_span_and_how_much_of_it_was_accepted():
    def table(reply):  # it goes round a, b, c, d
        return np.eye(6)[(reply[-1] + 1) % 4] * 0.94 + 0.01

    page = Explorer(
        ToyModel("abcde", table),
        prompt="abcdeaab",
        strategy={"kind": "prompt_lookup", "k": 4},
        sampling={"temperature": 0},
    )
    screen = page.paint("step")
    assert (
        "came before in the prompt. What followed it there is the draft: one call checked 4 tokens and accepted 2"
        in words(screen.panels["caption"])
    )
    assert [row[::2] for row in rows(screen.panels["round"])] == [
        ["c", "✓ accepted"],
        ["d", "✓ accepted"],
        ["e", "✕ rejected"],
        ["a", "dropped"],
    ]
    assert page.view["tokens"] == [2, 3, 0] and screen.timeable


def test_healing_conditions_the_first_token_on_the_text_taken_back():
    trace = MODEL.run(prompt="ccab" + "b", token_healing=True, max_tokens=3)
    assert [token.data for token in trace.prompt_tokens] == [b"cc", b"ab"] and trace.healing.token.data == b"b"
    own = {token: MODEL.table((3,))[token] for token, piece in enumerate(PIECES) if piece.startswith("b")}
    assert trace.healing.mass == pytest.approx(sum(own.values()), rel=1e-5)
    expected = pytest.approx({token: chance / trace.healing.mass for token, chance in own.items()}, rel=1e-5)
    assert {one.token_id: one.probability for one in trace.steps[0].candidates} == expected
    assert {one.token_id: one.probability for one in trace.healing.after} == expected
    assert trace.healing.before[0].probability == pytest.approx(MODEL.table((3, 1)).max(), rel=1e-5)
    assert "b" + trace.text == MODEL.vocabulary.text(step.token_id for step in trace.steps)


@pytest.mark.parametrize(("prompt", "prefill"), [("ccb", ""), ("cc", "b"), ("cc", "abb")])
@pytest.mark.parametrize("pattern", ["(ab)?b?c(a|cc)", "(ab)?b?a+b", "(ab)?b?"])
def test_a_grammar_sees_only_what_a_healed_token_adds(prompt, prefill, pattern):
    scenario = Scenario(prompt=prompt, prefill=prefill, token_healing=True, constraint=constraint("regex", pattern))
    decoder, waiting = Decoder(scenario, MODEL), [()]
    for path in waiting:
        wanted = []
        for token in range(MODEL.end + 1):
            written = MODEL.vocabulary.text((*path, token))
            if written.startswith("b") and regex.fullmatch(pattern, prefill + written[1:], partial=token < MODEL.end):
                wanted.append(token)
            assert (decoder.valid_length((*path, token)) > len(path)) == (token in wanted)
        assert np.flatnonzero(decoder.allowed(path)).tolist() == wanted
        waiting += [(*path, token) for token in wanted if token < MODEL.end and len(path) < 3]
    assert len(waiting) > 1


def test_healing_with_stop_texts_lookahead_and_jump_forward():
    healed = {"prompt": "ccb", "token_healing": True}
    assert MODEL.run(**healed, stop=["b"], path=[4], max_tokens=1).finish == "length"  # that b is the prompt's
    assert MODEL.run(**healed, stop=["a"], path=[5]).text == "c"
    [decision] = MODEL.run(
        **healed, constraint=constraint("choices", "ca\na"), strategy={"kind": "lookahead"}, path=[]
    ).decisions
    assert [np.exp(option.logprob) < 1 for option in decision.options] == [True, True] and decision.start <= 1
    jumped = MODEL.run(
        **healed, constraint=constraint("regex", "cabab"), strategy={"kind": "sample", "jump_forward": True}
    )
    assert (jumped.text, jumped.steps[0].jumped, jumped.steps[1].jumped) == ("cabab", False, True)


@pytest.mark.parametrize("given", [{"prompt": "ccb"}, {"prompt": "cc", "prefill": "b"}])
def test_a_healed_token_that_adds_nothing_may_come_before_a_forced_marker(given):
    marked = constraint("regex", "c", after="a", free_tokens=0)
    assert MODEL.run(**given, token_healing=True, constraint=marked, path=[1]).text.endswith("ac")


def test_what_healing_cannot_do_is_said():
    with pytest.raises(playground.InputError, match="negative prompt must end in that token"):
        MODEL.run(prompt="ccb", token_healing=True, sampling={"guidance_scale": 2, "negative_prompt": "cca"})
    assert "no effect" in MODEL.run(prompt="a", token_healing=True, max_tokens=1).notes[0]
    scenario = Scenario(prompt="ccb", token_healing=True, constraint=constraint("regex", "a|c"))
    with pytest.raises(playground.InputError, match="does not start with the text"):
        Decoder(scenario.replace(path=(0,)), MODEL)
    with pytest.raises(playground.InputError, match="from a healed token"):
        Lab(Measurement(scenario=scenario), MODEL)


METHODS = {
    "diverse beams": {"strategy": {"kind": "beam", "groups": 2}},
    "stochastic beams": {"strategy": {"kind": "stochastic_beam"}},
    "best-first": {"strategy": {"kind": "best_first", "budget": 30}},
    "a vote": {"strategy": {"kind": "best_of_n", "score": "vote"}},
    "MBR": {"strategy": {"kind": "best_of_n", "score": "mbr"}},
    "prompt lookup": {"strategy": {"kind": "prompt_lookup", "ngram": 1}},
    "guidance": {"sampling": {"guidance_scale": 2, "negative_prompt": "accb"}},
    "contrast": {"sampling": {"contrast_model": "small"}},
    "a watermark": {"sampling": {"watermark_bias": 2}},
    "healing": {"token_healing": True},
}
STEERED = {"sampling": {"guidance_scale": 2, "contrast_model": "small", "watermark_bias": 1}, "token_healing": True}


@pytest.mark.parametrize("more", [{}, {"prefill": "c", "path": [7]}, STEERED], ids=["alone", "forced", "with the rest"])
@pytest.mark.parametrize("method", METHODS)
def test_a_method_gives_one_reply_in_a_run_in_steps_in_exports_and_in_compare(method, more):
    fields = {"prompt": "abccb", "constraint": constraint("regex", "[abc]{4,7}"), "seed": 3} | more | METHODS[method]
    others = [MODEL] * (len(Scenario(**fields).model_names()) - 1)
    trace = MODEL.run(*others, **fields)
    assert trace.valid and playground.Trace.read(json.loads(json.dumps(trace.to_dict()))) == trace
    assert trace_table(trace).endswith(trace.text)

    page = Explorer(MODEL, {"tokens": fields.get("path", [])}, **fields)
    while not (screen := page.paint("step")).done:
        pass
    assert page.view["tokens"] == [step.token_id for step in trace.steps]
    for position in range(screen.positions):
        for hide in ("this", "later", "nothing"):
            assert page.paint(position=position, hide=hide).panels["caption"]
    assert json.loads(page.export("json"))["text"] == trace.text and "A recorded run" in page.export("html")

    comparison = Comparison(Experiment.read({"variants": [fields], "seeds": 1}), lambda _: [MODEL, *others])
    list(comparison.run())
    assert list(comparison.columns[0].outcomes) == [trace.text]
    with pytest.raises(playground.InputError, match="cannot hold"):
        Scenario(**{"prompt": "a"} | METHODS[method]).to_request("llama.cpp")
