"""Beam search, on toy models."""

import numpy as np
import pytest
from toy import ToyModel, constraint


def test_only_real_hypotheses_come_back():
    model = ToyModel("ab", lambda reply: [0.5, 0.3, 0.2])
    trace = model.run(constraint=constraint("regex", "a|bb"), strategy={"kind": "beam", "length_penalty": 0})
    assert [(beam.text, np.exp(beam.score)) for beam in trace.beams] == [
        ("a", pytest.approx(0.1)),
        ("bb", pytest.approx(0.018)),
    ]
    assert (trace.model_calls, trace.positions) == (3, 4)


def test_beam_search_follows_a_path_and_reports_a_dead_end():
    model = ToyModel("ab")
    trace = model.run(constraint=constraint("regex", "[ab]az"), path=[1], strategy={"kind": "beam"})
    assert (trace.finish, trace.text, trace.beams) == ("dead_end", "ba", [])
    assert [step.by for step in trace.steps] == ["visitor", "grammar"]
    assert trace.dead_end[1].kept == 0
