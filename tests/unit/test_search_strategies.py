"""Diverse beams against transformers 4, and stochastic beams and best-first search against enumeration."""

import json
import math
from collections import Counter
from itertools import permutations

import pytest
from diverse_beam_answers import FILE, PIECES
from scipy.stats import chisquare
from toy import ToyModel, constraint, every_reply
from toy_page import Explorer, rows, words

import playground
from playground.engine.run import Run
from playground.formats.scenario import Scenario

STEADY = ToyModel("abc", lambda reply: [0.5, 0.3, 0.15, 0.05])


def test_diverse_beams_are_those_of_transformers_4():
    for line in FILE.read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        beams = ToyModel(PIECES, seed=case["seed"]).run(**case["scenario"]).beams
        assert [beam.score for beam in beams] == pytest.approx(case["scores"], abs=1e-4), case
        assert [beam.token_ids for beam in beams] == case["beams"], case


def test_a_diverse_beams_total_leaves_out_its_penalties():
    model = ToyModel("abc", seed=3)
    totals = every_reply(model, 4)
    beams = model.run(strategy={"kind": "beam", "width": 6, "groups": 3, "length_penalty": 0}, max_tokens=4).beams
    assert [beam.total for beam in beams] == pytest.approx([totals[tuple(beam.token_ids)] for beam in beams], abs=1e-5)
    assert {beam.score == beam.total for beam in beams if beam.group == 0} == {True}
    assert any(beam.score < beam.total for beam in beams)


def test_the_page_shows_the_penalty_that_pushed_a_token_out():
    page = Explorer(STEADY, strategy={"kind": "beam", "width": 2, "groups": 2}, max_tokens=2)
    panels = page.run().panels
    assert "Group B would have taken a, but a penalty of 1 pushed it out. It took b instead." in words(
        panels["caption"]
    )
    assert rows(panels["beam-candidates"])[-1] == ["B the prompt + a", "-0.69", "−1", "-1.69", "↓ pushed out"]
    assert "group1 pushed" in panels["lattice"] and [row[0][0] for row in rows(panels["beam-results"])] == ["A", "B"]


def test_groups_must_divide_the_width():
    with pytest.raises(playground.InputError, match="groups must divide the width, 4"):
        Scenario(prompt="", strategy={"kind": "beam", "groups": 3})


def drawn(model, seed, **fields):
    *_, last = Run.of(Scenario(prompt="", seed=seed, **fields), model).steps()
    return tuple(reply.tokens for reply in last.finished)


@pytest.mark.parametrize("is_masked", [False, True])
def test_stochastic_beams_are_samples_without_replacement(is_masked):
    model, fields = ToyModel("ab", seed=2), {"strategy": {"kind": "stochastic_beam", "width": 2}, "max_tokens": 2}
    chances = {path: math.exp(total) for path, total in every_reply(model, 2).items()}
    if is_masked:  # each token is drawn from what the chain leaves: here, in proportion to p² among a and b
        fields |= {"constraint": constraint("regex", "[ab]{2}"), "sampling": {"temperature": 0.5}}

        def share(path, token):
            return model.table(path)[token] ** 2 / (model.table(path)[:2] ** 2).sum()

        chances = {(x, y): share((), x) * share((x,), y) for x in (0, 1) for y in (0, 1)}
    expected = {(x, y): chances[x] * chances[y] / (1 - chances[x]) for x, y in permutations(chances, 2)}
    seen = Counter(drawn(model, seed, **fields) for seed in range(1500))
    assert set(seen) <= set(expected)
    assert chisquare([seen[pair] for pair in expected], [1500 * chance for chance in expected.values()]).pvalue > 0.01


def test_a_wider_stochastic_search_starts_with_the_same_samples_and_never_repeats():
    model = ToyModel("abc", seed=4)
    for seed in range(20):
        few, many = (
            drawn(model, seed, strategy={"kind": "stochastic_beam", "width": n}, max_tokens=5) for n in (3, 12)
        )
        assert many[:3] == few and len(set(many)) == 12


def test_stochastic_beams_stop_when_the_grammar_has_no_more_replies():
    page = Explorer(STEADY, strategy={"kind": "stochastic_beam", "width": 8}, constraint=constraint("regex", "a|bc"))
    panels = page.run().panels
    assert sorted(row[0] for row in rows(panels["beam-results"])) == ["a", "bc"]
    assert "2 samples, and none comes twice. Plain sampling has a chance of 100% of" in words(panels["caption"])
    for _, total, noise, score, _ in rows(panels["beam-candidates"]):
        assert float(total) + float(noise) == pytest.approx(float(score), abs=0.011)


@pytest.mark.parametrize("seed", range(12))
def test_best_first_search_proves_the_likeliest_reply(seed):
    model, is_masked = ToyModel("abc", seed=seed), seed % 3
    grammar = {"constraint": constraint("regex", "[abc]{3,4}")} if is_masked else {}
    totals = every_reply(
        model, 5, lambda text: not is_masked or (len(text) in (4, 5) if "$" in text else len(text) < 5)
    )
    mode = max((path for path in totals if path[-1] == model.end), key=totals.get)
    trace = model.run(strategy={"kind": "best_first"}, max_tokens=5, **grammar)
    assert (tuple(trace.beams[0].token_ids), trace.search.proved) == (mode, True)
    assert bool(trace.notes) == (max(totals.values()) > totals[mode])  # a longer reply could be likelier
    assert trace.beams[0].total == pytest.approx(totals[mode], abs=1e-5) == sum(step.logprob for step in trace.steps)

    # It opens just the prefixes that are likelier than the mode, and in order, however they were batched.
    prefixes = {path[:n] for path in totals for n in range(len(path))}
    likelier = [sum(math.log(model.table(path[:n])[token]) for n, token in enumerate(path)) for path in prefixes]
    likelier = sorted((total for total in likelier if total > totals[mode]), reverse=True)
    assert [one.total for one in trace.search.opened] == pytest.approx(likelier, abs=1e-5)


def test_best_first_search_batches_its_passes_and_says_when_the_budget_ends():
    model, grammar = ToyModel("abcdef"), constraint("regex", "[a-f]{8}")
    trace = model.run(strategy={"kind": "best_first", "budget": 300}, constraint=grammar)
    assert (len(trace.search.opened), trace.search.proved, trace.valid) == (300, False, True)
    assert "finished greedily" in trace.notes[-1] and trace.search.bound > trace.beams[0].total
    assert trace.model_calls < 50 and trace.positions < 360
    met = STEADY.run(strategy={"kind": "best_first", "budget": 2})
    assert (met.text, met.search.proved) == ("", False) and "only the best that the search met" in met.notes[-1]


def test_best_first_search_never_proves_a_reply_that_is_cut_off():
    search = {"strategy": {"kind": "best_first"}, "max_tokens": 3}
    ended = STEADY.run(**search, constraint=constraint("regex", "a+c"))
    assert (ended.text, ended.valid, ended.search.proved) == ("ac", True, True) and "longer one" in ended.notes[-1]
    assert STEADY.run(**search | {"max_tokens": 1}, stop=["c"]).beams[0].token_ids == [2]
    cut = STEADY.run(**search, constraint=constraint("regex", "[ab]{5}"))
    assert (cut.text, cut.finish, cut.beams, cut.search.proved) == ("aaa", "length", [], False)


def test_best_first_search_obeys_a_ban_refuses_a_bonus_and_reports_a_dead_end():
    search = {"strategy": {"kind": "best_first"}}
    assert STEADY.run(**search, sampling={"min_tokens": 2, "logit_bias": {"0": False}}).text == "bb"
    with pytest.raises(playground.InputError, match="Remove the positive bias"):
        STEADY.run(**search, sampling={"logit_bias": {"0": 2}})
    stuck = STEADY.run(**search, constraint=constraint("regex", "abz"))
    assert (stuck.finish, stuck.text, stuck.beams, stuck.search.proved) == ("dead_end", "ab", [], False)


def test_the_page_steps_through_the_frontier_and_ends_beside_greedy_and_beams():
    page = Explorer(STEADY, strategy={"kind": "best_first"}, max_tokens=6)
    page.paint("step")
    panels = page.paint("step").panels
    assert "It opened a, the likeliest prefix left, at -0.69. Next is b, at -1.20." in words(panels["caption"])
    assert all(part in words(panels["round"]) for part in ("b #1 -1.20", "a #2 -1.39", "⟨end⟩ ✓ -3.00"))
    panels = page.run().panels
    assert "The likeliest reply is (empty), at -3.00" in words(panels["caption"]) and "It is empty" in panels["caption"]
    own, greedy, beams = rows(panels["round"])
    assert own[:2] == ["best-first: (empty)", "-3.00"] and beams[1] == "-3.00"
    assert greedy[:4] == ["greedy: aaaaaa (cut off)", "-4.16", "6", "6"]
