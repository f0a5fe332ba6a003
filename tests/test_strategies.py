"""Speculative sampling, best of N, beam search's options, and the call to transformers."""

import math
from collections import Counter

import numpy as np
import pytest
import tiny_models
import torch
from toy import ToyModel, constraint

import playground
from playground.algorithms.presets import ORDERS
from playground.algorithms.strategies.speculative import speculate
from playground.core.decoder import Decoder
from playground.core.run import run_scenario
from playground.core.scenario import Scenario
from playground.views.generate_call import generate_call


def spelt(target, draft, k=2, **fields):
    decoder = Decoder(Scenario(prompt="", **fields), target)
    return tuple(token for round_ in speculate(decoder, decoder.drafted_by(draft), k) for token in round_.token_ids)


@pytest.mark.parametrize("chained", [False, True])
def test_speculation_gives_the_targets_own_distribution(chained):
    target, draft = ToyModel("abc", seed=1), ToyModel("abc", seed=2)
    fields = (
        {"sampling": {"temperature": 0.5, "top_k": 2}, "constraint": constraint("regex", "[ab]*|c[ac]*")}
        if chained
        else {}
    )

    def exact(reply):
        if len(reply) == 3 or target.end in reply:
            return {reply: 1.0}
        row = np.array(target.table(reply))
        if chained:
            row = row**2 * ([1, 1, 1, 1] if not reply else [1, 0, 1, 1] if reply[0] == 2 else [1, 1, 0, 1])
            row *= row >= np.sort(row)[-2]
        return {
            path: row[t] / row.sum() * p for t in np.flatnonzero(row) for path, p in exact((*reply, int(t))).items()
        }

    runs, expected = 3000, exact(())
    seen = Counter(spelt(target, draft, seed=seed, max_tokens=3, **fields) for seed in range(runs))
    chi_square = sum((seen[path] - runs * p) ** 2 / (runs * p) for path, p in expected.items())
    assert set(seen) <= set(expected) and chi_square < len(expected) + 4 * math.sqrt(2 * len(expected))


@pytest.mark.parametrize(
    ("target", "draft", "given"),
    [
        ("gpt2", "distilgpt2", None),
        (
            "HuggingFaceTB/SmolLM2-360M-Instruct",
            "HuggingFaceTB/SmolLM2-135M-Instruct",
            constraint("regex", "[a-z ]{30}"),
        ),
    ],
)
def test_at_temperature_0_it_is_the_targets_greedy_text(target, draft, given):
    scenario = {
        "model": target,
        "prompt": "The keeper opened the letter and",
        "constraint": given,
        "sampling": {"temperature": 0},
        "max_tokens": 12,
    }
    trace = playground.run({**scenario, "strategy": {"kind": "speculative", "draft_model": draft, "k": 3}})
    assert [step.token_id for step in trace.steps] == [step.token_id for step in playground.run(scenario).steps]
    totals = trace.speculation
    assert 0 < totals.acceptance_rate < 1 < totals.tokens_per_target_call
    assert trace.model_calls == totals.target_calls + totals.drafted


def test_another_vocabulary_is_refused_and_a_dead_end_is_reported():
    with pytest.raises(playground.InputError, match="different vocabularies"):
        playground.run({"prompt": "a", "strategy": {"kind": "speculative", "draft_model": "distilgpt2"}})
    scenario = Scenario(prompt="", constraint=constraint("regex", "abz"), strategy={"kind": "speculative"})
    trace = run_scenario(scenario, ToyModel("ab"), ToyModel("ab", seed=1))
    assert (trace.finish, trace.text, trace.dead_end[1].kept) == ("dead_end", "ab", 0)


@pytest.mark.parametrize("score", ["total", "mean"])
def test_best_of_n_is_one_batch_and_ranked(score):
    model = ToyModel("abc")
    trace = model.run(strategy={"kind": "best_of_n", "n": 12, "score": score}, max_tokens=6)
    for sample in trace.samples:
        logs = [math.log(model.table(tuple(sample.token_ids[:n]))[t]) for n, t in enumerate(sample.token_ids)]
        assert sample.score == pytest.approx(sum(logs) / (len(logs) if score == "mean" else 1), abs=1e-5)
    assert [s.score for s in trace.samples] == sorted((s.score for s in trace.samples), reverse=True)
    assert trace.text == trace.samples[0].text and model.run(max_tokens=6).text in [s.text for s in trace.samples]
    lengths = [len(sample.token_ids) for sample in trace.samples]
    assert (len(lengths), trace.model_calls, trace.positions) == (12, max(lengths), sum(lengths))


def test_a_validator_picks_but_does_not_steer():
    def best(source):
        return ToyModel("abc").run(
            strategy={"kind": "best_of_n", "n": 20, "validator": constraint("regex", source)}, max_tokens=6
        )

    some, none = best("c.+"), best("z")
    assert some.text.startswith("c") and some.samples[0].passed and not some.samples[-1].passed
    assert sorted(s.text for s in some.samples) == sorted(s.text for s in none.samples)
    assert "None of the 20 samples passed" in none.notes[-1]
    with pytest.raises(playground.InputError, match="In the validator: Line 1"):
        best("(")


@pytest.mark.parametrize(
    ("strategy", "limit"), [({"kind": "best_of_n", "n": 65}, "1 to 64"), ({"kind": "speculative", "k": 17}, "1 to 16")]
)
def test_limits(strategy, limit):
    with pytest.raises(playground.InputError, match=limit):
        playground.run({"prompt": "", "strategy": strategy})


def test_beams_can_renormalise_and_duplicates_are_marked():
    model = ToyModel(["a", "b", "ab", "x"], lambda reply: [0.2, 0.1, 0.1, 0.5, 0.1])
    options = {"constraint": constraint("regex", "ab")}
    plain, fair = (
        model.run(strategy={"kind": "beam", "length_penalty": 0, "renormalise": on}, **options) for on in (False, True)
    )
    assert [(b.token_ids[0], math.exp(b.score), b.duplicate) for b in plain.beams] == [
        (2, pytest.approx(0.01), False),
        (0, pytest.approx(0.002), True),
    ]
    assert [(b.token_ids[0], math.exp(b.score)) for b in fair.beams] == [
        (0, pytest.approx(2 / 3)),
        (2, pytest.approx(1 / 3)),
    ]


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    "fields",
    [
        {
            "sampling": {"temperature": 1.8, "top_k": 60, "top_p": 0.8, "min_p": 0.2, "repetition_penalty": 1.5},
            "prefill": "ab",
        },
        {"sampling": {"temperature": 0, "typical_p": 0.1}, "chat": True},
        {"sampling": {}},
        {"sampling": {"repetition_penalty": 1.3}, "strategy": {"kind": "beam", "renormalise": True}},
    ],
)
def test_the_generate_call_keeps_the_same_tokens(tmp_path, order, fields):
    tiny_models.save(tmp_path)
    sampling = {**fields["sampling"], "order": ORDERS[order][0]}
    trace = playground.run({"model": str(tmp_path), "prompt": "c ab", "max_tokens": 5, **fields, "sampling": sampling})
    call = generate_call(trace.scenario, tuple(token.token_id for token in trace.prefill_tokens))
    names = {}
    torch.manual_seed(0)
    exec(
        call.replace("generate(", "generate(inputs=").replace(
            "\n)\nprint", "output_scores=True, return_dict_in_generate=True)\n#"
        ),
        names,
    )
    theirs = names["output"].sequences[0, names["ids"].shape[1] :].tolist()
    if "do_sample=True" not in call:
        assert theirs == [step.token_id for step in trace.steps]
        return
    replayed = playground.run(trace.scenario.replace(path=tuple(theirs)))
    for step, scores in zip(replayed.steps, names["output"].scores, strict=True):
        assert step.stages[-1].kept == int(scores.isfinite().sum())
        assert step.chosen.after == pytest.approx(float(scores.softmax(-1)[0, step.token_id]), abs=1e-4)


def test_where_there_is_no_such_call_the_reason_is_given():
    for fields, reason in [
        ({"sampling": {"presence_penalty": 1}}, "presence"),
        ({"constraint": constraint("regex", "a")}, "grammar"),
    ]:
        with pytest.raises(playground.InputError, match=reason):
            generate_call(Scenario(prompt="", **fields), ())
