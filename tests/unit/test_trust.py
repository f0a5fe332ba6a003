"""A field's confidence, and the threshold above which it can be trusted."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binomtest
from toy_audit import TextModel, audited, fond_of_cats, labeller, pets
from toy_page import Toys, words

from playground import service
from playground.analysis.audit.trust import error_by_coverage, labels_needed, reliability, trust
from playground.views.audit.trust import trust_panel, trust_sentence

GRID = np.linspace(0, 1, 2001)
# The chance of being right, by a confidence that is uniform from 0 to 1.
WORLDS = {
    "just too bad everywhere": np.full_like(GRID, 0.895),
    "calibrated": GRID,
    "good, with a bad tail": np.minimum(0.995, 0.6 + 0.6 * GRID),
    "worst where it is surest": np.where(GRID > 0.9, 0.6, 0.97),
}


@pytest.mark.parametrize("size", [40, 100, 600])
@pytest.mark.parametrize("world", WORLDS)
def test_the_promise_is_broken_in_at_most_one_audit_in_twenty(world, size):
    rng, chance, broken, given = np.random.default_rng(0), WORLDS[world], 0, 0
    for _ in range(400):
        places = rng.integers(len(GRID), size=size)
        if found := trust(GRID[places], rng.random(size) < chance[places], 0.1):
            given, broken = given + 1, broken + (1 - chance[found.threshold <= GRID].mean() > 0.1)
    assert binomtest(int(broken), 400, 0.05, alternative="greater").pvalue > 0.05
    assert given > 200 or world != "good, with a bad tail" or size < 100


def test_it_takes_29_labels_with_no_mistake_to_show_ten_percent():
    def sure(count):
        return np.linspace(0.5, 1, count), [True] * count

    assert trust(*sure(28), 0.1) is None and trust(*sure(29), 0.1).coverage == 1
    assert trust(*sure(58), 0.05) is None and trust(*sure(59), 0.05)
    assert 9 <= labels_needed(*sure(20), 0.1) <= 10
    assert labels_needed(np.linspace(0, 1, 50), [True, False] * 25, 0.1) is None


def test_the_charts_figures():
    confidences, right = [0.9, 0.9, 0.5, 0.1], [True, False, True, False]
    assert error_by_coverage(confidences, right) == [(0.5, 0.5), (0.75, 1 / 3), (1, 0.5)]
    assert reliability(confidences, right) == [(0.1, 0, 1), (0.5, 1, 1), (0.9, 0.5, 2)]


def test_the_audit_and_a_trace_give_the_same_confidence():
    model = labeller(fond_of_cats)
    audit = audited(model, pets(36), fixes=["calibrate_content_free"])
    fix = audit.fixes[0].fields["reply"]
    assert audit.cases[1].fields["reply"].confidence == pytest.approx(5 / 8, abs=1e-3)
    for source, expected in [(audit, 5 / 8), (audit.fixes[0], fix.confidences[1])]:
        trace = service.run(Toys(model), source.scenario.with_inputs({"input": "dog 1"}))
        assert trace.confidence == {"reply": pytest.approx(expected, abs=1e-3)}
    assert audit.fields["reply"].trust is None and (fix.trust.coverage, fix.trust.error) == (1, 0)
    assert "Trust an answer whose confidence is" in words(trust_panel(audit, "reply", None))


def test_a_fields_confidence_is_the_chance_of_its_value_whatever_the_layout():
    def likes(text):
        ends = {'"a":': {" ": 0.5, "1": 0.3, "2": 0.2}, ": ": {"1": 0.6, "2": 0.4}, "1": {",": 0.7, "0": 0.2, "}": 0.1}}
        ends |= {",": {'"b":': 1}, '"b":': {"true": 0.9, "false": 0.1}, "true": {"}": 1}}
        return next((liked for end, liked in ends.items() if text.endswith(end)), {"<end>": 0.9})

    schema = {"properties": {"a": {"type": "integer"}, "b": {"type": "boolean"}}, "additionalProperties": False}
    scenario = {"prompt": "x", "prefill": '{"a":', "constraint": {"source": schema}, "sampling": {"temperature": 0}}
    trace = service.run(Toys(TextModel(['"b":', "true", "false"], likes)), scenario)
    assert trace.text == '{"a": 1,"b":true}'
    assert trace.confidence == pytest.approx({"a": 0.6 * 0.8, "b": 0.9}, abs=1e-3)


@pytest.mark.parametrize("lowest", [0.99997, 0.5, 1.0, 3e-7])
def test_the_threshold_as_it_is_printed_parts_the_answers_that_were_tested(lowest):
    confidences, right = [lowest] * 60 + [lowest * (1 - 1e-5)] * 40, [True] * 60 + [False] * 40
    found = trust(confidences, right, 0.1)
    printed = re.search(r"confidence is (\S+)", trust_sentence(SimpleNamespace(trust=found), 0.1))[1]
    assert [one >= float(printed) for one in confidences] == right and float(printed) < lowest
