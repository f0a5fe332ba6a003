"""The truth and the corrections, against brute force on toy models and the recorded figures on the real one."""

import json
import math
import re
from collections import Counter

import numpy as np
import pytest
from toy import ToyModel, constraint

import playground
from playground.analysis.bias.finder import find_traps
from playground.analysis.bias.lab import Lab, Measurement
from playground.analysis.bias.letters import letter_tree
from playground.analysis.bias.remedies import with_wanted_option
from playground.base.resources import examples
from playground.core.decoder import Decoder
from playground.core.scenario import Scenario

METHODS = ("rejection", "asap", "cars", "smc", "shim")
SEVENTEEN = constraint("regex", "00000|1[01]{4}")
COINS = ToyModel("01", lambda reply: [0.5, 0.5, 0] if len(reply) < 5 else [0, 0, 1])


def lab_of(model, given, seed=0, prefill="", **options):
    scenario = Scenario(prompt="", constraint=given, seed=seed, prefill=prefill)
    lab = Lab(Measurement(scenario=scenario, **options), model)
    for _ in lab.run():
        pass
    return lab


def brute_force(model, language):
    """Every tokenisation of every text, walked with nothing of ours."""
    pieces = [piece.decode() for piece in model.vocabulary.pieces[:-1]]
    true, masked = Counter(), Counter()

    def walk(reply, text, own, sampled):
        row = model.table(reply)
        fitting = [t for t, piece in enumerate(pieces) if any(word.startswith(text + piece) for word in language)]
        kept = sum(row[t] for t in fitting) + row[-1] * (text in language)
        if text in language:
            true[text] += own * row[-1]
            masked[text] += sampled * row[-1] / kept
        for token in fitting:
            walk((*reply, token), text + pieces[token], own * row[token], sampled * row[token] / kept)

    walk((), "", 1.0, 1.0)
    return {text: (true[text] / true.total(), masked[text]) for text in true}


PIECES = ["a", "b", "ab", "ba", "aa", "c"]
WORDS = ["a", "ab", "aba", "abab", "bb", "baab", "aaab", "aabaab", "bad"]  # "bad" leads into a dead end


def test_the_seventeen_binary_strings():
    report = lab_of(COINS, SEVENTEEN).report()
    assert report.exact and len(report.outcomes) == 17 and "bounds" not in report.to_dict()["outcomes"][0]
    assert report.outcomes[0].text == "00000"
    assert report.outcomes[0].probability == pytest.approx({"true": 1 / 17, "masked": 1 / 2})
    assert report.valid_mass == pytest.approx(17 / 32)
    assert report.kl == pytest.approx(0.5 * math.log(17 / 2) + 0.5 * math.log(17 / 32))
    assert report.total_variation == pytest.approx(1 / 2 - 1 / 17)
    assert {s.data: (s.gamma, s.end, s.rightful) for s in report.deciding.shares} == {
        b"0": pytest.approx((1 / 16, 1, 1 / 17)),
        b"1": pytest.approx((1, 1, 16 / 17)),
    }


@pytest.mark.parametrize("seed", range(5))
def test_exact_figures_match_brute_force_and_bounds_contain_them(seed):
    model, given = ToyModel(PIECES, seed=seed), constraint("choices", "\n".join(WORDS))
    expected = brute_force(model, WORDS)
    report = lab_of(model, given).report()
    assert report.exact and report.dead_end_mass == pytest.approx(1 - sum(m for _, m in expected.values()), abs=1e-6)
    assert {o.text: tuple(o.probability.values()) for o in report.outcomes} == {
        text: pytest.approx(pair, rel=1e-5) for text, pair in expected.items()
    }
    for budget in (1, 2, 5, 12, 25, report.prefixes - 1):
        partial = lab_of(model, given, budget=budget).report()
        assert not partial.exact and partial.precision != "exact" and partial.outcomes
        assert partial.valid_mass_bounds[0] - 1e-9 <= report.valid_mass <= partial.valid_mass_bounds[1] + 1e-9
        for outcome in partial.outcomes:
            for key, truth in zip(("true", "masked"), expected[outcome.text], strict=True):
                low, high = outcome.bounds[key]
                assert low - 1e-6 <= truth <= high + 1e-6 and low <= outcome.probability[key] <= high


def test_an_estimate_is_unbiased_and_its_error_is_honest():
    """An endless language, grouped by its last letter: P(c) = 0.1 / (0.1 + 0.05)."""
    model = ToyModel("abcdx", lambda reply: [0.4, 0.3, 0.1, 0.05, 0.05, 0.1])
    scores = []
    for seed in range(12):
        report = lab_of(model, constraint("regex", "[ab]*b[cd]"), seed, budget=6, group_by="/(.)$/").report()
        [group] = [group for group in report.groups if group.text == "c"]
        assert report.precision == "estimated" and group.error["true"] < 0.1
        scores.append((group.probability["true"] - 2 / 3) / group.error["true"])
        assert report.valid_mass == pytest.approx(1 / (1 - 0.7) * 0.3 * 0.15 * 0.1, rel=0.25)
    assert abs(np.mean(scores)) < 0.9 and max(map(abs, scores)) < 3.5


@pytest.mark.parametrize("method", METHODS)
def test_each_sampler_converges_to_the_truth(method):
    report = lab_of(COINS, SEVENTEEN, methods=[method], samples=1200).report()
    assert report.outcomes[0].probability[method] == pytest.approx(1 / 17, abs=0.025)
    assert report.methods[method].kl < 0.03 < 0.6 < report.methods["masking"].kl

    model = ToyModel(PIECES, seed=1)
    report = lab_of(model, constraint("choices", "\n".join(WORDS[1:])), methods=[method], samples=700).report()
    assert sum(outcome.probability[method] for outcome in report.outcomes) == pytest.approx(1)
    assert report.methods[method].kl < 0.04 < report.kl / 4


def test_asap_bounds_only_tighten_and_end_at_gamma():
    runner = lab_of(COINS, SEVENTEEN, methods=["asap"], samples=200).runners["asap"]
    history = [glimpse.bounds.get(0, 1) for _, glimpse in runner.glimpses]
    assert history == sorted(history, reverse=True) and history[-1] == pytest.approx(1 / 16)


def test_rejection_stops_when_hopeless_where_cars_learns():
    model = ToyModel("abx", lambda reply: [0.001, 0.002, 0.996, 0.001])
    report = lab_of(model, constraint("regex", "aa|bb"), methods=["rejection", "cars"], samples=300).report()
    assert report.methods["rejection"].stopped.startswith("Hopeless") and report.methods["rejection"].kl is None
    assert report.methods["cars"].attempts < 320
    assert report.outcomes[0].probability["cars"] == pytest.approx(0.8, abs=0.07)


def test_grouping_and_bad_input():
    given = constraint(
        "json_schema", '{"enum": [{"a": [1, "x"]}, {"a": [2, "x"]}, {"a": [1, "y"]}]}', whitespace="compact"
    )
    model = ToyModel('{}[]":,a12xy')
    assert {group.text for group in lab_of(model, given, group_by="a.1").report().groups} == {"x", "y"}
    for options, message in [
        ({"group_by": "/(/"}, "not a valid regex"),
        ({"group_by": "nosuch"}, "No reply can be grouped by 'nosuch': no such field"),
        ({"methods": ["luck"]}, "'rejection'"),
        ({"samples": 0}, "from 1 to 20000"),
    ]:
        with pytest.raises(playground.InputError, match=message):
            lab_of(model, given, **options).report()
    with pytest.raises(playground.InputError, match="needs one"):
        lab_of(model, None)
    with pytest.raises(playground.InputError, match="no way to a valid reply"):
        lab_of(model, constraint("regex", "z"))


@pytest.mark.parametrize("name", ["seam", "storm-log"])
def test_the_recorded_traps(traps, name):
    case = traps[name]
    path = [step.token_id for step in playground.run(case["scenario"]).steps[: case["trap_step"]]]
    report = playground.measure_bias({**case["scenario"], "path": path}, group_by="tag").to_dict()
    [sunny] = [outcome for outcome in json.loads(json.dumps(report))["outcomes"] if outcome["text"] == case["text"]]
    assert report["exact"] and report["prefixes"] == 145
    assert sunny["probability"] == pytest.approx(case["p_sunny_from_trap_step"], abs=5e-4)
    assert {group["text"] for group in report["groups"]} == {"sunny", "cloudy"}


def test_the_end_tokens_part_and_the_letters_at_the_seam(traps, smol):
    lab = Lab(Measurement(scenario=traps["seam"]["scenario"]), smol)
    list(lab.run())
    shares = lab.report().deciding.shares
    without_end = {share.data: share.probability * share.reach for share in shares}
    assert sum(without_end.values()) == pytest.approx(0.005, abs=5e-4)
    assert sum(v for k, v in without_end.items() if k[:1] == b"s") / sum(without_end.values()) == pytest.approx(
        0.276, abs=1e-3
    )
    s = letter_tree(lab.search, ())[0]
    assert (chr(s.byte), s.allowed, round(s.mass, 2)) == ("s", True, 0.47)
    assert (chr(s.children[0].byte), s.children[0].allowed, round(s.children[0].mass, 2)) == ("t", False, 0.43)


def findings(scenario, model):
    steps = playground.run(scenario).steps
    found = filter(None, find_traps(Decoder(Scenario.read(scenario), model), steps))
    return sorted(found, key=lambda finding: -finding.distortion)


def test_the_finder_tells_a_plain_trap_from_a_delayed_one(traps, smol):
    [plain] = findings(traps["seam"]["scenario"], smol)
    assert plain.exact and not plain.delayed and plain.distortion > 0.4
    delayed = findings(examples()["delayed"]["scenario"], smol)[0]
    assert delayed.delayed and delayed.step.mask_mass > 0.9 and delayed.step.candidates[0].allowed


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        ("lark", 'start: SKY "\\""\nSKY: "sunny" | "cloudy"'),
        ("gbnf", 'root ::= "sunny" "\\"" | "cloudy\\""'),
        ("regex", '(sunny|cloudy)"'),
        ("choices", 'sunny"\ncloudy"'),
        ("json_schema", '{"enum": ["sunny", "cloudy"]}'),
    ],
)
def test_the_wanted_option_can_be_added_to_every_kind(traps, smol, kind, source):
    seam = traps["seam"]["scenario"]
    prefill = '"' * (kind == "json_schema")
    prompt = (seam["prompt"] + seam["prefill"]).removesuffix(prefill)
    scenario = Scenario(
        prompt=prompt, prefill=prefill, constraint=constraint(kind, source), sampling={"temperature": 0}
    )
    mended, option = with_wanted_option(Decoder(scenario, smol))
    assert option != "sunny" and re.search(r"\w+", playground.run(mended).text)[0] == option
    assert playground.accepts(mended.constraint, prefill + 'sunny"')
