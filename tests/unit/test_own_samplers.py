"""A user's own sampler: its contract, its errors, and loading a folder of them."""

import math
import re
import shutil
import sys
from typing import Annotated

import numpy as np
import pytest
from places import CASES, ROOT
from pydantic import Field
from toy import ToyModel, constraint, left

import playground
from playground import InputError
from playground.analysis.compare.experiment import Comparison, Experiment
from playground.cli import main
from playground.engine.decoder import Decoder
from playground.engine.ineffective import ineffective_settings
from playground.engine.recording.recorder import run_scenario
from playground.engine.user_code import load_user_code
from playground.formats.sampler_registry import DEFAULT_ORDER, SAMPLERS
from playground.formats.scenario import Scenario
from playground.views.explore.captions import explain
from playground.views.explore.generate_call import generate_call
from playground.views.explore.replay import replay_page

FIXED = ToyModel("abc", lambda reply: [0.6, 0.3, 0.08, 0.02])


@pytest.fixture
def top_a():
    load_user_code(CASES / "samplers")


def test_it_is_a_stage_that_goes_last_and_only_when_it_is_on(top_a):
    off = FIXED.run(sampling={"top_a": 0}, max_tokens=1)
    assert off.scenario == Scenario(prompt="", max_tokens=1) and len(off.steps[0].stages) == 7
    [step] = FIXED.run(sampling={"top_a": 0.5, "xtc_probability": 1e-9}, max_tokens=1).steps
    assert [stage.name for stage in step.stages] == [*DEFAULT_ORDER, "xtc", "top_a"]
    assert (step.stages[-1].kept, step.stages[-1].kept_mass) == (2, pytest.approx(0.9))  # the floor is 0.18
    assert [candidate.removed_by for candidate in step.candidates] == [None, None, "top_a", "top_a"]
    with pytest.raises(InputError, match=r"sampling\.top_a must be a number from 0 to 1, not 2"):
        FIXED.run(sampling={"top_a": 2})


def test_it_can_be_swept_and_stands_where_the_order_puts_it(top_a):
    first = FIXED.run(sampling={"top_a": 0.5, "temperature": 100, "order": ["top_a", *DEFAULT_ORDER]}, max_tokens=1)
    last = FIXED.run(sampling={"top_a": 0.5, "temperature": 100}, max_tokens=1)
    assert (first.steps[0].after_kept, last.steps[0].after_kept) == (2, 4)
    sweep = {"setting": "top_a", "values": [0, 1]}
    experiment = Experiment.read({"variants": [{"prompt": "", "max_tokens": 1}], "sweep": sweep, "seeds": 30})
    list((comparison := Comparison(experiment, lambda scenario: [FIXED])).run())
    assert [len(column.outcomes) > 1 for column in comparison.columns] == [True, False]


def test_without_it_a_scenario_is_refused_by_name_but_its_trace_still_opens(top_a):
    stored = FIXED.run(sampling={"top_a": 0.5}, max_tokens=2).to_dict()
    del SAMPLERS["top_a"]
    with pytest.raises(InputError, match=r"needs the sampler 'top_a'.*--samplers"):
        Scenario.read(stored["scenario"])
    with pytest.raises(InputError, match=r"unknown key 'top_a'.*--samplers"):
        FIXED.run(sampling={"top_a": 0.5})
    trace = playground.Trace.read(stored)
    assert trace.to_dict() == stored and "✕ top_a" in replay_page(trace)
    with pytest.raises(InputError, match="needs the sampler 'top_a'"):
        run_scenario(trace.scenario, FIXED)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda scores: 1 / 0, r"raised ZeroDivisionError: division by zero \(test_own_samplers.py, line \d+\)"),
        (lambda scores: sys.exit(), "raised SystemExit"),
        (lambda scores: scores - scores.mean(), "returned NaN"),
        (lambda scores: scores[:2], r"returned the shape \(2,\), not \(4,\)"),
        (lambda scores: scores[None], r"returned the shape \(1, 4\)"),
        (lambda scores: None, "returned None"),
        (lambda scores: scores > -1, "returned an array of bool"),
        (lambda scores: -scores, "returned plus infinity"),
    ],
)
def test_a_fault_names_the_sampler(body, message):
    @playground.sampler
    def mine(scores, context, on=False):
        return body(scores)

    with pytest.raises(InputError, match=f"The sampler 'mine' {message}"):
        FIXED.run(sampling={"on": True, "top_k": 3})


def test_it_can_neither_undo_the_mask_nor_spoil_what_it_is_given():
    @playground.sampler
    def flatten(scores, context, flat=False):
        seen = context.recall([])
        seen.append(len(seen))
        context.remember(lambda token: seen)
        assert seen == list(range(len(context.reply) + 1))
        scores[:] = 0
        return scores

    trace = FIXED.run(sampling={"flat": True}, constraint=constraint("regex", "[ab]{5}"))
    assert trace.valid and [c.after for c in trace.steps[0].candidates] == [0.5, 0.5, 0, 0]
    assert trace.steps[0].candidates[0].probability == pytest.approx(0.6)


def test_its_memory_goes_on_through_a_redraw():
    @playground.sampler
    def counter(scores, context, counting=False):
        steps = context.recall(0)
        context.remember(lambda token: steps + 1)
        assert steps == len(context.reply)
        return scores

    sampling = {"counting": True, "redraw": True, "top_k": 1}
    assert FIXED.run(sampling=sampling, constraint=constraint("regex", "abab")).text == "abab"


def test_after_greedy_the_page_says_where_to_move_it():
    @playground.sampler
    def never_a(scores, context, never=False):
        return np.where(np.arange(4) == 0, -np.inf, scores)

    trace = FIXED.run(sampling={"never": True, "temperature": 0})
    assert "Move never a earlier" in explain(trace.dead_end_position, trace.scenario.sampling).body
    assert "Move it above the temperature" in ineffective_settings(trace.scenario)[0]
    with pytest.raises(InputError, match="nothing after its greedy choice"):
        generate_call(Decoder(trace.scenario, FIXED))


def test_a_file_can_import_one_beside_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    shutil.copy(CASES / "samplers" / "top_a.py", tmp_path / "z_shared.py")
    (tmp_path / "a.py").write_text("from z_shared import top_a")
    load_user_code(tmp_path)
    assert "top_a" in SAMPLERS


def test_defining_it_again_replaces_it_and_its_memory():
    def define(token):
        @playground.sampler
        def parrot(scores, context, parrot=False):
            context.remember(lambda _: token)
            return np.where(np.arange(4) == context.recall(2), scores, -np.inf)

    for token in (0, 1):
        define(token)
        assert FIXED.run(sampling={"parrot": True}, max_tokens=3).text == "c" + "ab"[token] * 2


def no_settings(scores, context): ...
def no_context(scores, x=0): ...
def no_default(scores, context, x): ...
def a_list(scores, context, x: list[int] = ()): ...
def bad_default(scores, context, x: Annotated[float, Field(gt=0)] = 0.0): ...
def endless(scores, context, x=math.inf): ...
def untyped(scores, context, x=None): ...
def undecided(scores, context, x: bool | None = None): ...
def taken(scores, context, top_k=0): ...
def min_p(scores, context, x=0): ...


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (no_settings, "needs a setting"),
        (no_context, "`scores` and `context`"),
        (no_default, "'x' needs a default"),
        (a_list, "'x' must be a float"),
        (bad_default, "default of its setting 'x'"),
        (endless, "'x' cannot default to inf"),
        (untyped, "'x' needs an annotation"),
        (undecided, "must be True or False"),
        (taken, "'top_k', which `sampling` has already"),
        (min_p, "name of a built-in stage"),
    ],
)
def test_a_function_that_cannot_be_a_sampler_is_told_why(function, message):
    with pytest.raises(InputError, match=f"'{function.__name__}'.*{message}"):
        playground.sampler(function)


def test_a_folder_names_the_file_at_fault(tmp_path, capsys):
    good = (CASES / "samplers" / "top_a.py").read_text(encoding="utf-8")
    for files, message in [
        ({}, "holds no sampler"),
        ({"a.py": "def f(:"}, r"a\.py: SyntaxError.*line 1"),
        ({"a.py": "\nimport nosuch"}, r"a\.py, line 2: ModuleNotFoundError"),
        ({"a.py": good, "b.py": good}, r"a\.py and .*b\.py both define the sampler 'top_a'"),
    ]:
        for name, text in files.items():
            (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
        assert main(["run", "unread.json", "--samplers", str(tmp_path)]) == 2
        assert re.search(message, capsys.readouterr().err)


def test_the_manuals_samplers_do_what_it_says():
    simple, with_memory = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "samplers.md").read_text("utf-8"), re.DOTALL
    )
    names = {}
    exec(simple.partition("print(")[0] + with_memory, names)
    assert left(names["top_a"](np.log([0.6, 0.3, 0.1]), None, 0.5)) == [0, 1]
    steps = FIXED.run(sampling={"surprise_budget": 4}, path=[1, 2, 1], max_tokens=6).steps
    # Straying costs 1 bit for b and 2.9 for c, so the budget of 4 is spent after the third token.
    assert [step.after_kept for step in steps] == [4, 4, 4, 1, 1, 1]
