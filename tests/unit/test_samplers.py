"""The samplers with memory or chance, the redraw, and where each stage goes."""

import json
import math
import random
from copy import copy

import numpy as np
import pytest
from toy import ToyModel, chain, constraint, left

import playground
from playground import InputError
from playground.algorithms.presets import ENGINES
from playground.engine.batching import decode_batch
from playground.engine.decoder import Decoder
from playground.engine.ineffective import ineffective_settings
from playground.engine.recording.recorder import recorded_steps, run_scenario
from playground.engine.run import Run
from playground.engine.scores import softmax
from playground.formats.sampler_registry import DEFAULT_ORDER, SAMPLERS
from playground.formats.sampling import Sampling
from playground.formats.scenario import Scenario
from playground.server.events import chain as events
from playground.views.explore.captions import explain
from playground.views.explore.position_facts import cut_by
from playground.views.explore.stage import explanation_of, stage_text

FOUR = np.log([0.5, 0.3, 0.15, 0.05])
LLAMA = ENGINES["llama.cpp"].rules
RESTLESS = {
    "xtc": {"xtc_probability": 0.5, "xtc_threshold": 0.15},
    "mirostat 1": {"mirostat": 1, "mirostat_tau": 0.6, "mirostat_eta": 0.7},
    "mirostat 2": {"mirostat": 2, "mirostat_tau": 0.7, "mirostat_eta": 0.7},
    "dry": {"dry_multiplier": 2, "dry_allowed_length": 1, "no_repeat_ngram_size": 4},
    "redrawn xtc": {"xtc_probability": 0.5, "xtc_threshold": 0.15, "top_k": 3, **LLAMA},
    "redrawn mirostat": {"mirostat": 2, "mirostat_tau": 0.7, "mirostat_eta": 0.7, **LLAMA},
    "own": {"gambler": 0.5},
}


def gambler(scores, context, gambler=0.0):
    """Has both memory and chance."""
    debt = context.recall(0.0)
    context.remember(lambda token: debt / 2 + token)
    return scores + gambler * debt * context.rng.random(len(scores))


def ids(trace):
    return tuple(step.token_id for step in trace.steps)


@pytest.mark.parametrize("name", RESTLESS)
def test_a_stepped_a_branched_and_a_batched_run_agree(name):
    playground.sampler(gambler)
    model = ToyModel("abcd", seed=3)
    fields = {"sampling": RESTLESS[name], "constraint": constraint("regex", "[abc]{7}"), "max_tokens": 8}
    scenarios = [Scenario(prompt="", seed=seed, **fields) for seed in range(4)]
    traces = [run_scenario(scenario, model) for scenario in scenarios]
    assert [ids(trace) for trace in traces] != [ids(model.run(seed=n, **fields | {"sampling": {}})) for n in range(4)]

    *_, batch = decode_batch([Run.of(scenario, model) for scenario in scenarios])
    assert [move.tokens for move in batch] == [ids(trace) for trace in traces]
    for scenario, trace in zip(scenarios, traces, strict=True):
        stepped = ()
        # A new model object has nothing cached, as after a restart.
        while step := next(recorded_steps(Run.of(scenario, copy(model)).resumed(stepped)), None):
            assert step == trace.steps[len(stepped)]
            stepped += (step.token_id,)
        assert stepped == ids(trace)

        run_scenario(scenario.replace(path=(*stepped[:3], (stepped[3] + 1) % 3)), model)  # a branch leaves no mark
        assert run_scenario(scenario.replace(path=stepped[:4]), model).steps[4:] == trace.steps[4:]

        best = model.run(seed=scenario.seed, strategy={"kind": "best_of_n", "n": 5}, **fields)
        assert list(stepped) in [sample.token_ids for sample in best.samples]
        assert all(step.chosen.after > 0 for step in best.steps)  # the winner is recorded with its own random draws


def test_mirostat_costs_no_more_positions_and_holds_its_target():
    weights = 1 / np.arange(1, 301) ** 1.1
    model = ToyModel([f"<{n}>" for n in range(299)], lambda reply: weights / weights.sum())
    for version, tau in ((1, 4), (2, 2), (2, 4)):
        run = Run.of(
            Scenario(prompt="", sampling={"mirostat": version, "mirostat_tau": tau, "min_tokens": 300}, max_tokens=300),
            model,
        )
        *_, last = run.steps()
        assert run.usage.cost.passes == 300
        surprises = [run.decoder.memory(last.tokens[:n])["mirostat"]["surprise"] for n in range(50, 301)]
        assert np.mean(surprises) == pytest.approx(tau, abs=0.2)


def test_a_forced_token_that_mirostat_had_cut_does_not_move_it():
    scenario = Scenario(prompt="", sampling={"mirostat": 2, "mirostat_tau": 1})
    decoder = Decoder(scenario, ToyModel("abc", lambda reply: np.exp(FOUR)))
    assert decoder.memory((2,))["mirostat"] == {"μ": 2}
    assert decoder.memory((2, 1))["mirostat"]["μ"] == pytest.approx(2 - 0.1 * (-math.log2(3 / 8) - 1))


def test_the_redraw_is_shown_exactly():
    """An invalid token at 0.5, A at 0.3 and B at 0.2, with top-k 2."""
    model = ToyModel("xAB", lambda reply: [0.5, 0.3, 0.2, 0])
    fields = {"constraint": constraint("regex", "[AB]"), "max_tokens": 1}
    for redraw, shares in ((True, [0, 0.75, 0.25]), (False, [0, 0.6, 0.4])):
        [step] = model.run(sampling={"top_k": 2, "redraw": redraw}, **fields).steps
        assert [candidate.after for candidate in step.candidates[:3]] == pytest.approx(shares)
        assert [cut_by(candidate) is not None for candidate in step.candidates[:3]] == [True, False, False]
    [step] = model.run(sampling={"temperature": 0, **LLAMA}, **fields).steps
    assert (step.chosen.data, step.chosen.after) == (b"A", pytest.approx(0.6))
    [step] = model.run(sampling={"temperature": 0, **LLAMA}, constraint=constraint("regex", "[xA]"), max_tokens=1).steps
    assert (step.chosen.data, step.chosen.after, step.after_kept) == (b"x", pytest.approx(0.625), 2)  # no second draw


def test_the_window_counts_the_last_tokens_prompt_included():
    def penalised(window):
        return chain([0, 0, 0, 0], [0, 1, 1], [2], frequency_penalty=1, repeat_last_n=window).scores.tolist()

    assert [penalised(n) for n in (None, -1, 2, 0)] == [[0, 0, -1, 0], [-1, -2, -1, 0], [0, -1, -1, 0], [0] * 4]


@pytest.mark.parametrize(
    ("settings", "default", "llama"),
    [
        ({"dry_multiplier": 1}, "penalties", "penalties"),
        ({"no_repeat_ngram_size": 2}, "penalties", "penalties"),
        ({"top_n_sigma": 1}, "temperature", "penalties"),
        ({"xtc_probability": 1}, "typical", "min_p"),
        ({"dynatemp_range": 1}, "temperature", "temperature"),
        ({"mirostat": 1}, "typical", "temperature"),
        ({"epsilon_cutoff": 0.1}, "typical", "temperature"),
        ({"eta_cutoff": 0.1}, "typical", "temperature"),
        ({"logit_bias": {"1": 1}}, None, "mask"),
        ({"min_tokens": 1}, None, "mask"),
    ],
)
def test_a_stage_that_is_on_and_not_named_takes_its_own_place(settings, default, llama):
    for order, before in ((DEFAULT_ORDER, default), (LLAMA["order"], llama)):
        sampling = Sampling(order=order, **settings)
        [new] = set(sampling.order) - set(DEFAULT_ORDER)
        assert [None, *sampling.order][sampling.order.index(new)] == before
        assert Sampling.read(json.loads(json.dumps(sampling.to_dict()))) == sampling


def test_a_stage_is_listed_only_when_it_is_on_or_named():
    assert Sampling(top_n_sigma=0, logit_bias={}, repeat_last_n=None, mirostat=0).to_dict() == Sampling().to_dict()
    assert Sampling(mirostat_tau=3).order == DEFAULT_ORDER and Sampling(mirostat_tau=3).to_dict()["mirostat_tau"] == 3
    named = chain(FOUR, order=["xtc", *DEFAULT_ORDER])
    assert next(iter(named.stages)) == "xtc" and named.scores.tolist() == FOUR.tolist()


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        (
            {"sampling": {"mirostat": 2, "top_k": 1, "dynatemp_range": 1}},
            "Dynamic temperature and top-k have no effect under mirostat",
        ),
        ({"sampling": {"xtc_probability": 1}, "strategy": {"kind": "beam"}}, "XTC has no effect under beam search"),
        ({"sampling": {"xtc_probability": 1, "temperature": 0}}, "XTC has no effect under greedy"),
        ({"sampling": {"min_tokens": 5}, "strategy": {"kind": "sample", "jump_forward": True}}, None),
        ({"sampling": {"xtc_probability": 0.5, "temperature": 0, **LLAMA}, "strategy": {"kind": "best_of_n"}}, None),
        ({"sampling": {"dynatemp_range": 1, "temperature": 0, "top_k": 2}}, None),
        ({"sampling": {"dry_multiplier": 1, "min_tokens": 2}, "strategy": {"kind": "beam"}}, None),
    ],
)
def test_the_page_says_when_a_stage_cannot_work(fields, said):
    sentences = ineffective_settings(Scenario(prompt="", constraint=constraint("regex", "a"), **fields))
    assert (said in " ".join(sentences)) if said else sentences == []


def test_mirostat_replaces_the_chain_but_for_bias_and_temperature():
    busy = chain(
        FOUR, reply=[0], mirostat=2, top_k=1, presence_penalty=9, dynatemp_range=1, temperature=2, logit_bias={3: False}
    )
    assert softmax(busy.scores)[:3] == pytest.approx(softmax(FOUR[:3] / 2)) and left(busy.scores) == [0, 1, 2]


def test_chance_before_greedy_is_not_counted_as_one_run():
    assert Scenario(prompt="", sampling={"temperature": 0, "dry_multiplier": 1}).is_deterministic()
    assert not Scenario(prompt="", sampling={"temperature": 0, "xtc_probability": 0.5, **LLAMA}).is_deterministic()


@pytest.mark.parametrize(
    ("sampling", "said"),
    [
        ({"min_tokens": 3}, "was removed by min tokens. Loosen min tokens or the constraint."),
        ({"no_repeat_ngram_size": 1}, "was removed by n-gram ban. Loosen"),
        ({"min_tokens": 3, **LLAMA}, "was removed by min tokens. Loosen"),
    ],
)
def test_a_ban_against_a_grammar_is_a_dead_end_that_names_the_ban(sampling, said):
    trace = ToyModel("ab").run(constraint=constraint("regex", "aa"), sampling=sampling)
    assert trace.finish == "dead_end" and said in explain(trace.dead_end_position, trace.scenario.sampling).body


@pytest.mark.parametrize(
    ("sampling", "message"),
    [
        ({"logit_bias": {"storm": 1}}, "sampling.logit_bias has the key 'storm', which is not a token id"),
        ({"logit_bias": {"1": 101}}, "for token 1 must be a number from -100 to 100, not 101; false bans"),
        ({"logit_bias": {"1": True}}, "for token 1 must be a number"),
        ({"logit_bias": [[1, 2]]}, "must be an object"),
        ({"logit_bias": {"77": 1}}, "names token 77, but this model's end at 2"),
        ({"mirostat": 3}, "mirostat must be a whole number from 0 to 2"),
        ({"epsilon_cutoff": 1}, "at least 0 and below 1"),
        ({"dry_allowed_length": float("inf")}, "a whole number of at least 0"),
        ({"redraw": "yes"}, "true or false"),
        ({"order": [*DEFAULT_ORDER, "xtc", "xtc"]}, "once"),
        ({"order": "mask"}, "order must be a list"),
    ],
)
def test_a_bad_setting_names_its_cause(sampling, message):
    with pytest.raises(InputError, match=message):
        ToyModel("ab").run(sampling=sampling)


def test_no_extreme_setting_gives_nan():
    rng, model = random.Random(0), ToyModel("abc")
    numbers = [s for stage in SAMPLERS.values() for s in stage.settings.values() if s.kind == "number"]
    for _ in range(150):
        sampling = {"redraw": rng.random() < 0.3}
        for setting in rng.sample(numbers, 8):
            bounds = setting.bounds
            low, high = bounds["low"] + 1e-9 * bounds["above"], min(bounds["high"], 10**12) - 1e-9 * bounds["below"]
            sampling[setting.name] = rng.choice([low, high, setting.start])
        trace = model.run(sampling=sampling, constraint=constraint("regex", "[ab]*"), prefill="ab" * 20, max_tokens=3)
        json.dumps(trace.to_dict(), allow_nan=False)
        for result in Decoder(trace.scenario, model).filter(()).stages.values():
            if result.input_count:
                assert "nan" not in stage_text(result, explanation_of(result)), sampling


def test_a_preset_has_its_engines_defaults_or_keeps_your_numbers():
    def preset(group, name, **sampling):
        return Sampling.read(events.preset(None, {"group": group, "name": name, "sampling": sampling}).sampling)

    llama = preset("engines", "llama.cpp", top_p="oops")
    assert (llama.top_k, llama.top_p, llama.min_p, llama.temperature) == (40, 0.95, 0.05, 0.8)
    assert (llama.redraw, llama.repeat_last_n, llama.order[-2:]) == (True, 64, ("temperature", "redraw"))
    assert preset("engines", "transformers", top_p=0.5) == Sampling(top_k=50)
    assert preset("orders", "transformers", **llama.to_dict()) == Sampling(
        top_k=40, top_p=0.95, min_p=0.05, temperature=0.8
    )
    assert preset("tasks", "extraction", **llama.to_dict()) == Sampling(temperature=0, **LLAMA)
