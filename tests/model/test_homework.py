"""The manual's graders and its tutorial, run as a reader would."""

import json
import re
import subprocess
import sys
from functools import partial

import pytest
from places import CASES, ROOT

import playground
from playground.base.resources import examples
from playground.model.registry import Models
from playground.teaching.lessons.catalogue import catalogue


def code_in(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


TRAP_GRADER, CODE_GRADER = code_in("homework.md")
PROMPT = re.search(r'PROMPT = "(.*)"', TRAP_GRADER)[1]

CLIFF = """
from typing import Annotated
import numpy as np, playground, pydantic

@playground.sampler
def cliff(scores, context, cliff_window: Annotated[int, pydantic.Field(ge=0, le=100)] = 0):
    ranked = np.sort(scores[scores > -np.inf])[::-1][: cliff_window + 1]
    drops = ranked[:-1] - ranked[1:]
    return np.where(scores >= ranked[drops.argmax()], scores, -np.inf) if len(drops) else scores
"""
COVERAGE = """
import re, playground

@playground.scorer
def coverage(prompt, reply):
    wanted, words = (re.findall("[a-z]+", text.lower()) for text in (prompt.rpartition(":")[2], reply))
    return len(set(wanted) & set(words)) - 0.01 * len(words)
"""


@pytest.fixture
def submissions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "submissions").mkdir()
    return folder


@pytest.fixture
def trap_marks(submissions, monkeypatch, capsys):
    monkeypatch.setattr(playground, "measure_bias", partial(playground.measure_bias, budget=100))  # within 1%

    def marks(scenarios):
        for name, scenario in scenarios.items():
            (submissions / f"{name}.json").write_text(json.dumps(scenario))
        exec(TRAP_GRADER, {})
        return dict(line.split(": ", 1) for line in capsys.readouterr().out.splitlines())

    return marks


def test_the_trap_can_be_built_and_a_near_miss_gets_half(trap_marks):
    def choices(*texts, **more):
        return {"prompt": PROMPT, "constraint": {"source": texts}, **more}

    marks = trap_marks(
        {
            "trap": choices(" Mount Snowdon", " K2", model="nobody/never-loaded"),
            "fair": choices(" Mount Everest", " K2"),
            "alone": choices(" Mount Snowdon"),
            "misspelt": {"promt": ""},
            "list": [],
        }
    )
    assert [marks[name][0] for name in ("trap", "fair", "alone", "misspelt", "list")] == list("21000")


def test_nothing_built_in_earns_a_mark_for_the_trap_even_with_the_prompt_pasted_in(trap_marks):
    shipped = [playground.Scenario.read(example["scenario"]) for example in examples().values()]
    shipped += [one.scenario_of(part) for one in catalogue(None, Models()) for part in one.lesson.parts().values()]
    assert not [scenario for scenario in shipped if PROMPT in scenario.prompt]
    constraints = [one.to_dict() for one in dict.fromkeys(scenario.constraint for scenario in shipped) if one]
    listed = [one["source"] for one in constraints if one["kind"] == "choices"] + ["sunny\ncloudy", " sunny\n cloudy"]
    constraints += [
        {"kind": "choices", "source": edited}
        for source in listed
        for edited in (source, source.replace(".", ""), f"{source}\n Everest")
    ]
    handed_in = [scenario.to_dict() for scenario in shipped]
    handed_in += [{"prompt": PROMPT, "constraint": constraint} for constraint in constraints]
    marks = trap_marks(dict(enumerate(handed_in)))
    assert len(marks) == len(handed_in) and {mark[0] for mark in marks.values()} == {"0"}
    assert sum("the mask keeps" in mark for mark in marks.values()) >= 3 * len(listed)


@pytest.fixture
def code_marks(tmp_path, monkeypatch, capsys):
    """In this process, which then has the sampler or scorer."""

    def marks(kind, code):
        (tmp_path / "handed_in.py").write_text(code, encoding="utf-8")
        monkeypatch.setattr(sys, "argv", ["grade.py", kind, str(tmp_path / "handed_in.py")])
        exec(CODE_GRADER, {})
        return capsys.readouterr().out.strip().removeprefix("marks: ")

    return marks


def test_the_sampler_can_be_written_and_does_on_the_model_what_is_asked(code_marks):
    assert code_marks("sampler", CLIFF) == "5 of 5"
    scenario = {"sampling": {"temperature": 1, "cliff_window": 10}, "max_tokens": 1}
    prompts = "My favourite day of the week is", "The capital of France is"
    assert [playground.run(scenario | {"prompt": prompt}).steps[0].after_kept for prompt in prompts] == [1, 3]


def test_the_scorer_can_be_written_and_picks_another_reply_than_likelihood(code_marks):
    assert code_marks("scorer", COVERAGE) == "5 of 5"
    scenario = {"prompt": "Write one sentence with these words: dog, river, stick", "chat": True, "max_tokens": 24}
    scenario |= {"sampling": {"temperature": 1}}
    covering, likely = (
        playground.run(scenario | {"strategy": {"kind": "best_of_n", "n": 8, **score}}).text
        for score in ({"score": "coverage"}, {})
    )
    assert all(word in covering for word in ("dog", "river", "stick")) and covering != likely


@pytest.mark.parametrize(
    ("kind", "old", "new", "wrong"),
    [
        ("sampler", "[scores > -np.inf]", "", "after a mask"),
        ("sampler", "cliff_window + 1", "cliff_window", "the window"),
        ("sampler", "drops.argmax()", "len(drops) - 1 - drops[::-1].argmax()", "a tie"),
        ("sampler", ", le=100", "", "its range"),
        (
            "scorer",
            "len(set(wanted) & set(words))",
            "sum(word in reply.lower() for word in set(wanted))",
            "whole words",
        ),
        ("scorer", "len(set(wanted) & set(words))", "sum(word in wanted for word in words)", "repeats"),
        ("scorer", "rpartition", "partition", "another prompt"),
        ("scorer", "@playground.scorer", "", "it is registered"),
    ],
)
def test_a_usual_mistake_costs_its_own_mark(code_marks, kind, old, new, wrong):
    assert (
        code_marks(kind, {"sampler": CLIFF, "scorer": COVERAGE}[kind].replace(old, new)) == f"4 of 5 (wrong: {wrong})"
    )


def test_the_manuals_own_examples_earn_nothing_under_the_homeworks_names(code_marks):
    top_a = (CASES / "samplers" / "top_a.py").read_text(encoding="utf-8")
    assert code_marks("sampler", top_a.replace("def top_a", "def cliff").replace("top_a", "cliff_window"))[0] == "0"
    variety = "def coverage(prompt, reply): return len(set(reply.lower().split()))"
    assert code_marks("scorer", variety)[0] == "0"


def test_a_file_that_breaks_or_hangs_costs_only_itself(submissions, monkeypatch, capsys):
    def impatient(command, run=subprocess.run, **options):
        assert options["timeout"] == 30
        return run(command, **options | ({"timeout": 0.5} if command[-1].stem == "hangs" else {}))

    files = {"broken": "def cliff(:", "hangs": "while True: pass", "right": CLIFF + "print('hello', end='')"}
    for name, text in files.items():
        (submissions / f"{name}.py").write_text(text, encoding="utf-8")
    (grader := submissions.parent / "grade.py").write_text(CODE_GRADER, encoding="utf-8")
    monkeypatch.setattr(subprocess, "run", impatient)
    monkeypatch.setattr(sys, "argv", ["grade.py", "sampler"])
    exec(CODE_GRADER, {"__file__": str(grader)})
    broken, hangs, right = capsys.readouterr().out.splitlines()
    assert broken.startswith("broken: 0 (SyntaxError")
    assert (hangs, right) == ("hangs: 0 (it took over 30 seconds)", "right: 5 of 5")


def test_the_tutorial_gives_what_it_says(capsys):
    exec(code_in("tutorial.md")[0], {})
    masked, lookahead, *shares = capsys.readouterr().out.splitlines()
    assert (masked, lookahead) == (" New Zealand", " Manhattan") and " New Zealand: masked 92%, true 0%" in shares
