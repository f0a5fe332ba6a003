"""The public operations, over a chosen set of models. Python, the command and the routes all call these."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

from playground.constraints.compiled import Compiled
from playground.constraints.language import Verdict, language_of
from playground.constraints.masks import masks_for
from playground.formats import Format, text_up_to
from playground.model.registry import Models
from playground.scenario import Constraint, Scenario, Text
from playground.strategies.run import run_scenario
from playground.trace import Trace

ANY_MODEL = Models()


def run(models: Models, scenario: Any) -> Trace:
    scenario = Scenario.read(scenario)
    if scenario.constraint:
        language_of(scenario.constraint)  # report a bad grammar before waiting for a model
    return run_scenario(scenario, models.model(scenario.model))


def vet(constraint: Any) -> Compiled:
    return language_of(Constraint.read(constraint)).compiled


class Question(Format):
    constraint: Constraint
    text: Text
    model: Annotated[str, text_up_to(1000)]


@dataclass(frozen=True)
class Answer:
    accepted: bool  # by the model's masks
    verdict: Verdict  # of the language itself; they differ only if the model cannot spell the text


def check(models: Models, constraint: Any, text: Any, model: Any) -> Answer:
    question = Question(constraint=constraint, text=text, model=model)
    language = language_of(question.constraint)
    vocabulary = models.vocabulary(question.model)
    tokens = vocabulary.encode_if_possible(question.text.encode())
    accepted = tokens is not None and masks_for(question.constraint, vocabulary).accepts(tokens)
    return Answer(accepted, language.check(question.text.encode()))
