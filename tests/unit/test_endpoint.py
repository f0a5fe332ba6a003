"""A server decodes, and we explain: OpenAI's and vLLM's shapes, from a mock whose probabilities are known."""

import csv
import io
import json
import math
import runpy

import numpy as np
import pytest
from mock_endpoint import END, PIECES, REQUEST, SKY, WORDS, probabilities, serving
from openai.types.chat import ChatCompletion
from toy_audit import TextModel
from toy_page import Explorer, Toys, ask, rows

import playground
from playground import service
from playground.cli import main
from playground.formats.endpoint_reply import EndpointReply, ReportedStep, ReportedToken
from playground.formats.sampling import Sampling
from playground.interop.endpoint import probe
from playground.interop.endpoint.marking import explained
from playground.interop.endpoint.responses import read_response
from playground.interop.endpoint.top_chain import chain_on, fates
from playground.views.audit.report import report_page
from playground.views.audit.script import script
from playground.views.audit.tables import cases_csv
from playground.views.text import span
from playground.views.traces import replay_page, steps_csv

SCENARIO = {"model": "toy", "prompt": "{input}", "chat": True, "sampling": {"temperature": 0}}
SCENARIO |= {"constraint": {"source": SKY, "object_keys": "named"}}
LOOKAHEAD = SCENARIO | {"strategy": {"kind": "lookahead"}}
CASES = [
    {"input": f"{day} {n}", "sky": sky} for n in range(10) for day, sky in [("bright", "sunny"), ("grey", "cloudy")]
]


@pytest.fixture(autouse=True)
def _forget_servers():
    """A later mock may get the same port."""
    probe.model_at.cache_clear()


def sky_step(trace):
    return next(step for step in trace.steps if step.begun == "" and step.field == "sky" and step.real_choice)


def test_the_request_goes_as_it_is_and_the_trap_is_seen_from_outside():
    request = REQUEST | {"max_tokens": 30, "user": "someone", "base_url": "http://elsewhere.invalid"}
    with serving() as mock:
        trace = playground.run(request, endpoint=f"{mock.url}/v1/")
        [(sent, answer)] = [(r[1], a) for r, a in zip(mock.requests, mock.answers, strict=True) if "Sky" in str(r[1])]
    assert sent == REQUEST | {"max_tokens": 30, "logprobs": True, "top_logprobs": 20}
    assert trace.text == ChatCompletion.model_validate(answer).choices[0].message.content == '{"sky": "sunny"}'
    step, own = sky_step(trace), probabilities("", '{"sky": "')
    low, high = step.mask_mass_bounds
    assert low < sum(own[piece] for piece in ("s", "sun", "c", "cloud", "i")) < high < 0.5
    assert step.trap and step.figures == "before_mask" and step.mask_mass is None
    assert (step.favourite.data, step.favourite.allowed) == (b"storm", False)
    assert [one.probability for one in step.candidates] == pytest.approx(sorted(own.values(), reverse=True)[:20])
    saved = json.dumps(trace.to_dict())
    assert playground.Trace.read(json.loads(saved)) == trace and "127.0.0.1" not in saved and "elsewhere" not in saved
    assert "Grammar trap in" in replay_page(trace) and "<b>&lt;b" not in steps_csv(trace)
    assert [row["trap"] for row in csv.DictReader(io.StringIO(steps_csv(trace)))].count("True") == 1


def test_a_changed_sampler_sends_every_setting_and_one_that_the_server_lacks_is_refused():
    with serving() as mock:
        own = playground.run(REQUEST, endpoint=mock.url).scenario.to_dict()
        playground.run(own | {"sampling": {"temperature": 0, "top_p": 0.5}}, endpoint=mock.url)
        assert {"top_p", "frequency_penalty", "seed"} <= mock.requests[-1][1].keys()
        for changes, cause in [({"sampling": {"min_p": 0.1}}, "min-p"), ({"strategy": {"kind": "beam"}}, "sampled")]:
            with pytest.raises(playground.InputError, match=cause):
                playground.run(own | changes, endpoint=mock.url)


def test_figures_from_after_the_mask_give_no_kept_mass_and_no_trap():
    with serving(figures="after") as mock:
        step = sky_step(playground.run(REQUEST, endpoint=mock.url))
    assert (step.figures, step.mask_mass_bounds, step.trap) == ("after_mask", None, None)
    assert len(step.candidates) == 5  # those at -9999 are no figures


@pytest.mark.parametrize(("figures", "cause"), [("zeros", "not real"), ("none", "no log-probabilities")])
def test_a_server_with_no_real_figures_gives_text_and_its_audit_still_runs(figures, cause):
    with serving(figures=figures) as mock:
        trace = playground.run(REQUEST, endpoint=mock.url)
        audit = playground.audit(REQUEST, CASES, endpoint=mock.url)
    assert trace.valid and [step.logprob for step in trace.steps] == [None] and cause in " ".join(trace.notes)
    field = audit.fields["sky"]
    assert (field.accuracy, field.verdict.kind, field.kept_mass_bounds, field.labels_needed) == (
        0.5,
        "favoured",
        None,
        None,
    )
    assert {"list_options", "fixed_examples", "nearest_examples"} <= {fix.name for fix in audit.fixes}
    listed = audit.fix("list_options")
    assert listed.request == REQUEST | {
        "max_tokens": 512,
        "messages": [{"role": "user", "content": listed.scenario.prompt}],
    }
    assert all("score whole options" in audit.skipped[name] for name in ("lookahead", "calibrate_on_labels"))


def whole(option, prompt=""):
    tokens = {"sunny": ["sun", "ny"], "cloudy": ["cloud", "y"], "icy": ["i", "c", "y"]}[option]
    texts = ['{"sky": "' + "".join(tokens[:n]) for n in range(len(tokens) + 1)]
    closing = sum(p for piece, p in probabilities(prompt, texts[-1]).items() if piece.startswith('"'))
    return math.log(closing * math.prod(probabilities(prompt, a)[b] for a, b in zip(texts, tokens, strict=False)))


@pytest.mark.parametrize("figures", ["before", "after"])
def test_lookahead_scores_only_the_options_that_could_still_win(figures):
    with serving(vllm=True, figures=figures) as mock:
        greedy = playground.run(LOOKAHEAD, endpoint=mock.url)
        sampled = playground.run(LOOKAHEAD | {"sampling": {"temperature": 0.01}}, endpoint=mock.url)
    assert greedy.text == sampled.text == '{"sky": "cloudy"}'
    [pruned], [everything] = greedy.decisions, sampled.decisions
    assert all(one.logprob == pytest.approx(whole(one.text), abs=0.02) for one in everything.options)
    assert "at_most" in [one.kind for one in pruned.options] and greedy.model_calls < sampled.model_calls
    assert all(one.logprob >= whole(one.text) - 0.02 for one in pruned.options)


def test_a_fix_is_found_shipped_and_gives_the_audits_answers(tmp_path, monkeypatch, capsys):
    with serving(vllm=True) as mock:
        playground.run(LOOKAHEAD, endpoint=mock.url)  # for the probes
        before = len(mock.requests)
        audit = playground.audit(REQUEST, CASES, ["lookahead", "calibrate_on_labels"], endpoint=mock.url)
        assert audit.requests == len(mock.requests) - before
        least, most = (int(word) for word in capsys.readouterr().err.split() if word.isdigit())
        assert least == 20 and least < audit.requests <= most
        fix = audit.fix(audit.recommended)
        assert (audit.records, fix.name, fix.records) == (0.5, "calibrate_on_labels", 1)
        (tmp_path / "fix.py").write_text(source := script(audit, fix), encoding="utf-8")
        monkeypatch.setenv("ENDPOINT_URL", mock.url)
        answer = runpy.run_path(str(tmp_path / "fix.py"))["answer"]
        assert [answer({"input": case["input"]})[0] for case in CASES[:2]] == fix.texts[:2]
    field = audit.fields["sky"]
    assert field.kept_mass is None and span(*field.kept_mass_bounds) in report_page(audit, 20)
    assert field.wanted[0].text == "storm…" and " to " in cases_csv(audit, [0])
    assert "127.0.0.1" not in source + report_page(audit, 20) + json.dumps(audit.to_dict())


def test_a_plain_audit_is_one_request_a_case_and_a_few_at_a_time():
    with serving() as mock:
        playground.run(REQUEST, endpoint=mock.url)
        before, mock.pause = len(mock.requests), 0.02
        assert playground.audit(REQUEST, CASES, [], endpoint=mock.url).requests == 20
    assert len(mock.requests) - before == 20 and 1 < mock.most_at_once <= 4


def test_the_command(tmp_path, capsys):
    (file := tmp_path / "request.json").write_text(json.dumps(REQUEST), encoding="utf-8")
    with serving() as mock:
        assert main(["run", str(file), "--endpoint", mock.url]) == 0
        assert "The model wanted `storm` (70.0%)" in capsys.readouterr().out
        assert main(["--endpoint", mock.url, "bias", str(file)]) == 2
    assert "needs a local model" in capsys.readouterr().err


def entry(token, logprob=-0.5, top=(), **more):
    rivals = [{"token": text, "logprob": value, **extra} for text, value, extra in top]
    return {"token": token, "logprob": logprob, "top_logprobs": rivals, **more}


HI = [entry("H", -0.1, [("H", -0.1, {}), ("Y", -3, {})]), entry("i", -0.2, [("i", -0.2, {})])]
SHAPES = {
    "a stream": "\n\n".join(
        f"data: {json.dumps({'choices': [{'delta': {'content': one['token']}, 'logprobs': {'content': [one]}}]})}"
        for one in HI
    ),
    "Ollama": {"model": "m", "done": True, "response": "Hi", "logprobs": HI},
    "llama.cpp": {"content": "Hi", "stop_type": "eos", "completion_probabilities": HI},
    "Responses": {
        "object": "response",
        "output": [{"type": "message", "content": [{"type": "output_text", "text": "Hi", "logprobs": HI}]}],
    },
    "completions": {
        "choices": [
            {
                "text": "Hi",
                "finish_reason": "stop",
                "logprobs": {
                    "tokens": ["H", "i"],
                    "token_logprobs": [-0.1, -0.2],
                    "top_logprobs": [{"Y": -3, "H": -0.1}, {}],
                },
            }
        ]
    },
    "Gemini": {
        "candidates": [
            {
                "content": {"parts": [{"text": "Hi"}]},
                "logprobsResult": {
                    "chosenCandidates": [
                        {"token": "H", "logProbability": -0.1},
                        {"token": "i", "logProbability": -0.2},
                    ],
                    "topCandidates": [
                        {"candidates": [{"token": "H", "logProbability": -0.1}, {"token": "Y", "logProbability": -3}]},
                        {},
                    ],
                },
            }
        ]
    },
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_servers_log_probabilities_are_read(shape):
    steps = read_response(SHAPES[shape] if shape == "a stream" else json.dumps(SHAPES[shape])).steps
    assert [(step.token.data, step.token.logprob) for step in steps] == [(b"H", -0.1), (b"i", -0.2)]
    assert [one.data for one in steps[0].top] == [b"H", b"Y"]


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([entry("Hi", 0.4)], "above zero"),
        ([entry("Hi", -0.1, [("Hi", -0.1, {}), ("Yo", -0.2, {})])], "more than 100%"),
        ([entry("Hi", 0.0)], "all zero"),
        ([{"token": 3}], "known form"),
    ],
)
def test_figures_that_are_not_real_are_left_out(entries, cause):
    response = read_response(json.dumps({"model": "m", "done": True, "response": "Hi", "logprobs": entries}))
    assert not response.steps and cause in response.unreal


def test_bytes_that_a_server_lost_or_held_back_are_put_right():
    lost = [entry("\ufffd\ufffd"), entry("\ufffd"), entry("!")]
    steps = read_response(json.dumps({"model": "m", "done": True, "response": "€!", "logprobs": lost})).steps
    assert [step.token.data for step in steps] == [b"\xe2\x82", b"\xac", b"!"]
    held = [entry("", id=1, top=[(" a", -0.5, {"id": 1})]), entry(" a cat", id=2, top=[(" cat", -0.5, {"id": 2})])]
    steps = read_response(
        json.dumps({"content": " a cat", "stop_type": "limit", "completion_probabilities": held})
    ).steps
    assert [step.token.data for step in steps] == [b" a", b" cat"]


def test_reasoning_and_a_fence_before_the_reply_do_not_stop_the_marks():
    scenario = playground.Scenario.read(SCENARIO)
    for lead in (["<think>", "hm", "</think>"], ["```", "json", "\n"]):
        pieces = [*lead, '{"sky": "', "icy", '"}', "\n\n"]
        top = (ReportedToken(b"storm", -0.1),)
        steps = tuple(ReportedStep(ReportedToken(one.encode(), -3), top, "before_mask") for one in pieces)
        trace = explained(scenario, EndpointReply(text='{"sky": "icy"}', finish="eos", steps=steps))
        assert trace.valid and trace.steps[4].trap and trace.steps[4].field == "sky"
        assert trace.steps[-1].chosen.allowed is not False and list(trace.confidence) == ["sky"]


@pytest.mark.parametrize("seed", range(12))
def test_a_sliders_effect_holds_for_the_whole_distribution(seed):
    """The chain on all the tokens lies within what the top 20 say of it."""
    rng, scenario = (
        np.random.default_rng(seed),
        playground.Scenario.read({"prompt": "", "constraint": {"kind": "regex", "source": "[a-z].*"}}),
    )
    pieces, own = PIECES[:-1], rng.dirichlet(np.full(len(PIECES) - 1, rng.choice([0.03, 0.1, 0.5]))).clip(1e-12)
    order, allowed = np.argsort(-own)[:20], np.array([piece[0].islower() for piece in pieces])
    top = tuple(ReportedToken(pieces[n].encode(), math.log(own[n])) for n in order)
    reply = EndpointReply(text=pieces[order[0]], finish="eos", steps=(ReportedStep(top[0], top, "before_mask"),))
    cuts = {"top_k": int(rng.choice([0, 2, 30])), "top_p": rng.choice([1, 0.5, 0.95]), "min_p": rng.choice([0, 0.1])}
    settings = Sampling.read(cuts | {"temperature": rng.choice([0.5, 1, 1.6])})
    scores = chain_on(np.log(own), settings, allowed).scores
    after, found = np.exp(scores) / np.exp(scores).sum(), fates(explained(scenario, reply).steps[0], settings)
    assert any(fate.bounds for fate in found)
    for token, fate in zip(order, found, strict=True):
        assert not fate.removed_by or after[token] == 0
        assert not fate.bounds or (after[token] > 0 and fate.bounds[0] - 1e-9 <= after[token] <= fate.bounds[1] + 1e-9)


def test_a_range_is_rounded_outwards():
    assert [span(*ends) for ends in [(0.049, 0.581), (0.0004, 0.0031), (0.5, 0.5), (0, 1e-6)]] == [
        "4–59%",
        "≤0.4%",
        "50.0%",
        "≤1 in 950,000",
    ]


def test_compare_sets_the_endpoint_beside_a_local_model():
    with serving() as mock:
        models = service.add_endpoint(Toys(TextModel([], lambda _: {"<end>": 0.9})), mock.url, has_all=False)
        local = {
            "prompt": "{input}",
            "prefill": '{"sky": "icy"}',
            "constraint": SCENARIO["constraint"],
            "max_tokens": 1,
        }
        variants = [SCENARIO | {"model": "endpoint:toy"}, local | {"sampling": {"temperature": 0}}]
        experiment = {"variants": variants, "questions": "bright => sunny\ngrey => cloudy", "answer": "sky"}
        assert "at least 2 requests" in ask(models, "differences", experiment).panels["compare-differences"]
        while not (reply := ask(models, "compare", {"job": "a-1", "experiment": experiment})).done:
            pass
    [right] = [row for row in rows(reply.panels["compare-table"]) if row[0].startswith("right answers")]
    assert [cell.split()[0] for cell in right[1:]] == ["50%", "0%"]
    view = {"served": reply.replies[0].served, "tokens": reply.replies[0].tokens, "position": 4}
    assert "Grammar trap" in Explorer(models, view, **reply.replies[0].scenario).paint().panels["caption"]


def test_the_same_reply_from_a_server_and_a_local_model_differs_nowhere():
    def likes(text):
        return {piece.replace(END, "<end>"): p for piece, p in probabilities("", text[1:]).items() if p > 0.07}

    with serving() as mock:
        models = service.add_endpoint(Toys(TextModel(WORDS, likes)), mock.url, has_all=False)
        local = {"prompt": "?", "constraint": SCENARIO["constraint"], "sampling": {"temperature": 0}}
        experiment = {"variants": [local | {"model": "endpoint:toy", "chat": True}, local]}
        while not (reply := ask(models, "compare", {"job": "a-1", "experiment": experiment})).done:
            pass
    assert "no token differs" in reply.panels["compare-table"]


def test_tools_and_their_earlier_calls_go_on_as_they_are_even_once_a_sampler_is_changed():
    call = {"id": "1", "type": "function", "function": {"name": "sky", "arguments": "{}"}}
    messages = [*REQUEST["messages"], {"role": "assistant", "content": None, "tool_calls": [call]}]
    messages += [{"role": "tool", "tool_call_id": "1", "content": "Rain"}]
    tools = {"tools": [{"type": "function", "function": {"name": "sky", "parameters": SKY}}], "tool_choice": "required"}
    with serving() as mock:
        trace = playground.run({"model": "toy", "messages": messages, "max_tokens": 9, **tools}, endpoint=mock.url)
        playground.run(trace.scenario.to_dict() | {"sampling": {"top_p": 0.5}}, endpoint=mock.url)
    sent = mock.requests[-1][1]
    assert sent.items() >= {"messages": messages, "top_p": 0.5, **tools}.items() and "response_format" not in sent
    assert not any("Ignored" in note or "plain text" in note for note in trace.notes)


@pytest.mark.parametrize("limit", ["max_output_tokens", "n_predict", "max_new_tokens", "max_completion_tokens"])
def test_a_limit_holds_by_any_name(limit):
    with serving() as mock:
        assert len(playground.run(REQUEST | {limit: 2}, endpoint=mock.url).steps) == 2


def test_a_constraint_that_the_server_ignores_is_named():
    request = {"model": "toy", "messages": REQUEST["messages"], "guided_choice": ["sunny", "icy"]}
    with serving() as mock:
        trace = playground.run(request, endpoint=mock.url)
    assert trace.valid is False and "did not hold this reply to the constraint" in str(trace.notes)


def test_a_prefill_that_the_server_answers_with_a_new_turn_is_no_part_of_the_reply():
    messages = [*REQUEST["messages"], {"role": "assistant", "content": '{"sky": "c'}]
    with serving() as mock:
        trace = playground.run(REQUEST | {"messages": messages}, endpoint=mock.url)
    assert trace.text == '{"sky": "sunny"}' and trace.valid and sky_step(trace).trap and "new turn" in str(trace.notes)
