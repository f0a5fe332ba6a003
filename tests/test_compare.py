"""The Compare tab's counting, on toy models and against textbook intervals."""

import numpy as np
import pytest
from toy import ToyModel, constraint

from playground import InputError
from playground.analysis.compare.experiment import Comparison, Experiment, parse_questions
from playground.analysis.compare.metrics import in_loop, mean, summarise, wilson
from playground.analysis.compare.runs import Run
from playground.core.chain import Context, run_chain
from playground.core.scenario import STAGES, Sampling
from playground.views.stage import StageWork, explain_stage
from playground.views.terminal import plain


def compared(model, **fields):
    comparison = Comparison(Experiment.read(fields), lambda scenario: (model, None))
    list(comparison.run())
    return comparison.columns


def test_intervals_and_counts_on_paper():
    assert wilson(0.8, 10).interval == pytest.approx((0.4902, 0.9433), abs=1e-3)
    assert mean(range(10)).interval == pytest.approx((4.5 - 2.166, 4.5 + 2.166), abs=0.01)
    assert in_loop((9, 1, 2, 1, 2, 1, 2, 8)) == [False] * 3 + [True] * 4 + [False]
    found = summarise([[Run("", (1, 1, 1, 1, 1), True, -5, 5)], [Run("", (1, 2, 3), False, -9, 3)]])
    assert {name: e.value for name, e in found.items()} == {
        "valid": 0.5,
        "distinct": 0.5,
        "repetition": 0.25,
        "logprob": -2,
        "calls": 4,
    }


@pytest.mark.parametrize("strategy", [{"kind": "sample"}, {"kind": "best_of_n", "n": 2}])
def test_a_batch_of_seeds_equals_running_each(strategy):
    model = ToyModel("abc")
    fields = {"constraint": constraint("regex", "[ab]+c"), "max_tokens": 3, "strategy": strategy}
    greedy, column = compared(
        model, variants=[{"prompt": "", "sampling": {"temperature": 0}}, {"prompt": "", **fields}], seeds=40
    )
    traces = [model.run(seed=seed, **fields) for seed in range(40)]
    assert sorted(column.outcomes.elements()) == sorted(trace.text for trace in traces)
    assert 0 < column.metrics["valid"].value == pytest.approx(np.mean([trace.valid for trace in traces]))
    assert column.metrics["calls"].value == pytest.approx(np.mean([trace.model_calls for trace in traces]))
    assert greedy.runs == 1 and greedy.metrics["logprob"].interval is None


def test_a_sweep_questions_and_limits():
    echo = ToyModel("ab", lambda reply: [0.9, 0.1, 0] if reply[-1:] == (0,) else [0.1, 0.9, 0])
    variant = {"prompt": "b{input}", "max_tokens": 1}
    sweep = {"setting": "temperature", "values": [0, 100]}
    cold, hot = compared(echo, variants=[variant], questions="a => a\nb => b\nab\ta", sweep=sweep, seeds=100)
    assert cold.metrics["right"].value == pytest.approx(2 / 3) and hot.metrics["right"].value == pytest.approx(
        0.5, abs=0.12
    )
    assert parse_questions('{"prompt": "x\\n", "expected": 4}\r\n\r\n') == [("x\n", "4")]
    for fields, message in [
        ({"seeds": 201}, "1 to 200"),
        ({"seeds": 200, "questions": "a => a\n" * 11}, "limit is 2,000"),
        ({"questions": "a => a\nb"}, "Line 2"),
        ({"sweep": {"setting": "top_p", "values": [0.5, 2]}}, "from 0 to 1"),
        ({"sweep": {"setting": "width", "values": [1, 2]}}, "strategy beam"),
    ]:
        with pytest.raises(InputError, match=message):
            compared(echo, variants=[variant], **fields)


@pytest.mark.parametrize(
    ("name", "setting", "said"),
    [
        ("top_k", {"top_k": 2}, "Keep rank ≤ 2. The last token kept is `b`, at 30.0%"),
        ("min_p", {"min_p": 0.4}, "0.4 × 50.0% = 20.0%. That leaves 2 tokens"),
        ("top_p", {"top_p": 0.9}, "2 add up to 0.8000, and 3 to 0.9500"),
        ("typical", {"typical_p": 0.2}, "= 1.65 bits"),
        ("temperature", {"temperature": 0.5}, "from 50.0% to 68.5%"),
        ("penalties", {"repetition_penalty": 2, "frequency_penalty": 0.5}, "-1.20 × 2 − 0.5 × 2 − 0 = -3.41"),
        ("mask", {}, "3 tokens hold 50.0%"),
    ],
)
def test_each_formula_shows_this_steps_numbers(name, setting, said):
    settings = Sampling(order=sorted(STAGES, key=lambda stage: stage != name), **setting)
    before, context = np.log([0.5, 0.3, 0.15, 0.05]), Context((), (1, 1), np.array([0, 1, 1, 1], bool))
    work = StageWork(
        name, settings, context, before, run_chain(before, settings, context)[name], ToyModel("abc").vocabulary.token
    )
    assert said in plain(explain_stage(work, 500)[0])
