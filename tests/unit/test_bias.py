"""The truth and the corrections, against brute force on toy models."""

import math
import re
from collections import Counter

import numpy as np
import pytest
from scipy.special import rel_entr
from toy import ToyModel, constraint
from toy_bias import COINS, PIECES, SEVENTEEN, WORDS, brute_force, lab_of

import playground
from playground.analysis.bias.report import Outcome
from playground.analysis.bias.summaries import expected_kl
from playground.views.bias.race import race_table
from playground.views.bias.report import headline


def test_the_seventeen_binary_strings():
    report = lab_of(COINS, SEVENTEEN).report()
    assert report.exact and len(report.outcomes) == 17 and report.outcomes[0].bounds is None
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


def test_asap_bounds_only_tighten_and_end_at_gamma():
    runner = lab_of(COINS, SEVENTEEN, methods=["asap"], samples=200).runners["asap"]
    history = [snapshot.bounds.get(0, 1) for _, snapshot in runner.snapshots]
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


def simulated_kl(shares, samples):
    counts = np.random.default_rng(0).multinomial(samples, shares, 20_000)
    return rel_entr(counts / samples, shares).sum(axis=1).mean()


@pytest.mark.parametrize("samples", [1, 10, 200, 5000])
@pytest.mark.parametrize("shares", [[0.5, 0.5], [1 / 17] * 17, [0.99, *[0.0001] * 100]])
def test_the_noise_floor_is_what_an_exact_sampler_shows(shares, samples):
    assert expected_kl(shares, samples) == pytest.approx(simulated_kl(shares, samples), rel=0.08)


def test_the_race_counts_all_seventeen_strings_in_its_noise_floor():
    report = lab_of(COINS, SEVENTEEN, methods=["rejection"], samples=200).report()
    said = re.search(r"KL of about ([\d.]+) from 200 samples", race_table(report))
    assert float(said[1]) == pytest.approx(simulated_kl([1 / 17] * 17, 200), rel=0.05)


def test_a_stored_reports_error_is_kept_and_a_new_one_has_none():
    stored = lab_of(ToyModel(PIECES), constraint("regex", "[ab]+"), budget=3).report().to_dict()
    assert stored["outcomes"][0]["interval"] and stored["outcomes"][0]["error"] is None
    stored["outcomes"][0]["error"] = {"true": 0.01, "masked": 0.02}
    assert playground.BiasReport.read(stored).to_dict() == stored


@pytest.mark.parametrize("method", ["rejection", "asap", "cars", "smc"])
def test_with_the_end_token_left_out_the_race_aims_at_that_truth(method):
    """A text counts unless the model goes on validly: a has 0.5 × 0.6, ab 0.5 × 0.4, and b 0.25."""
    rows = {(): [0.5, 0.25, 0.25, 0], (0,): [0, 0.4, 0.59, 0.01]}
    model = ToyModel("abx", lambda reply: rows.get(reply, [0, 0, 0.9, 0.1]))
    given, truth = constraint("choices", "a\nab\nb"), {"a": 0.3 / 0.75, "ab": 0.2 / 0.75, "b": 0.25 / 0.75}
    report = lab_of(model, given, end_token=False, methods=[method], samples=900).report()
    assert {one.text: one.probability["true"] for one in report.outcomes} == pytest.approx(truth)
    assert {one.text: one.probability[method] for one in report.outcomes} == pytest.approx(truth, abs=0.08)
    assert report.methods[method].kl < 0.02 < report.methods["masking"].kl


OPTIONS = ["ab", "aba", "abab", "bb", "baab"]


@pytest.mark.parametrize("calibration", [None, {"reply": {"ab": 2.0, "baab": -3.0}}])
def test_measure_shows_what_an_adopted_lookahead_samples(calibration):
    model, given = ToyModel(PIECES, seed=3), constraint("choices", "\n".join(OPTIONS))
    strategy = {"kind": "lookahead", "calibration": calibration}
    runs = Counter(model.run(constraint=given, strategy=strategy, seed=seed).text for seed in range(400))
    plain, report = lab_of(model, given).report(), lab_of(model, given, remedy={"strategy": strategy}).report()
    shares = {one.text: one.probability.pop("corrected") for one in report.model_copy(deep=True).outcomes}
    assert shares == pytest.approx({text: runs[text] / 400 for text in OPTIONS}, abs=0.06)
    assert {one.text: one.corrected for one in report.fields[0].options} == pytest.approx(shares)
    assert (report.corrected.by, report.corrected.precision, report.kl) == (["lookahead"], "exact", plain.kl)
    assert "With lookahead" in headline(report) and plain.corrected is None
    assert playground.BiasReport.read(report.to_dict()) == report
    rough = lab_of(model, given, remedy={"strategy": strategy}, budget=2, group_by="/(.*)/").report()
    assert rough.corrected.precision == "estimated"
    assert all(low <= shares[one.text] <= high for one in rough.groups for low, high in [one.range("corrected")])


def test_lookahead_is_measured_across_two_fields():
    model = ToyModel(['{"a":', ',"b":', "}", '"', "x", "y", "xy", '",', '"b":', '"}'], seed=1)
    fields = {"a": {"enum": ["x", "xy", "yy"]}, "b": {"enum": ["xx", "y"]}}
    schema = {"type": "object", "properties": fields, "required": ["a", "b"], "additionalProperties": False}
    given, strategy = constraint("json_schema", schema, whitespace="compact"), {"kind": "lookahead"}
    traces = [model.run(constraint=given, strategy=strategy, seed=seed) for seed in range(300)]
    runs = Counter(trace.text for trace in traces if trace.valid)
    outcomes = lab_of(model, given, remedy={"strategy": strategy}).report().outcomes
    shares = {one.text: one.probability["corrected"] for one in outcomes}
    assert len(shares) == 6 and shares == pytest.approx({text: runs[text] / 300 for text in shares}, abs=0.06)


@pytest.mark.parametrize(
    ("interval", "said"), [((0.92, 0.97), "bends the answer.*0.45%.*95.0%"), ((0.001, 0.97), "No clear bias")]
)
def test_the_headline_tells_of_a_reply_that_clearly_loses_though_none_clearly_gains(interval, said):
    report = lab_of(ToyModel(PIECES, seed=3), constraint("choices", "\n".join(OPTIONS))).report()
    outcomes = [
        Outcome(text="a", probability={"masked": 0.0045, "true": 0.95}, interval={"true": interval}),
        Outcome(text="b", probability={"masked": 0.032, "true": 0.001}, interval={"true": (0, 0.035)}),
    ]
    assert re.search(said, headline(report.model_copy(update={"outcomes": outcomes, "fields": []})))
