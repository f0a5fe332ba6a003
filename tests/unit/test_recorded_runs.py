"""Every strategy and correction still makes the choices that are recorded in cases/toy-runs.jsonl."""

import json

import pytest
from places import CASES
from toy import ToyModel, near

from playground.analysis.bias.lab import Lab, Measurement
from playground.engine.recording.recorder import run_scenario
from playground.formats.scenario import Scenario

PIECES = ["a", "b", "ab", "ba", "aa", "c"]
RECORDS = [json.loads(line) for line in (CASES / "toy-runs.jsonl").read_text(encoding="utf-8").splitlines()]


def only_keys_of(stored, found):
    if isinstance(stored, list) and len(stored) == len(found):
        return list(map(only_keys_of, stored, found))
    return {key: only_keys_of(stored[key], found[key]) for key in stored} if isinstance(stored, dict) else found


def recorded(kind):
    return [pytest.param(record, id=record["name"]) for record in RECORDS if kind in record]


@pytest.mark.parametrize("record", recorded("trace"))
def test_a_strategy_writes_the_same_reply_at_the_same_cost(record):
    scenario = Scenario.read(record["scenario"])
    models = [ToyModel(PIECES, seed=1), ToyModel(PIECES, seed=2)][: len(scenario.model_names())]
    trace = run_scenario(scenario, *models).to_dict()
    steps = [[step[key] for key in ("token_id", "by", "jumped", "logprob", "mask_mass")] for step in trace["steps"]]
    assert steps == near(record["steps"], 1e-5)
    assert only_keys_of(record["trace"], trace) == near(record["trace"], 1e-5)


@pytest.mark.parametrize("record", recorded("outcomes"))
def test_a_correction_draws_the_same_samples(record):
    lab = Lab(Measurement(scenario=record["scenario"], **record["options"]), ToyModel(PIECES, seed=1))
    list(lab.run())
    found = {outcome.text: outcome.probability for outcome in lab.report().outcomes}
    for text, shares in record["outcomes"].items():
        assert {name: found[text][name] for name in shares} == near(shares, 1e-5)
