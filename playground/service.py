"""The public operations, over a chosen set of models. Python, the command and the routes all call these."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from playground.algorithms.corrections.shim.corrector import Corrector
from playground.algorithms.corrections.shim.training import Trainer, Training
from playground.analysis.bias.lab import Lab, Measurement
from playground.analysis.bias.report import BiasReport
from playground.base.formats import Format, Text, text_up_to
from playground.constraints.compiled import Compiled
from playground.constraints.language import Verdict, language_of
from playground.constraints.masks import masks_for
from playground.constraints.source import Constraint
from playground.core.recorder import run_scenario
from playground.core.scenario import Scenario
from playground.core.trace import Trace
from playground.model.function import Model
from playground.model.registry import Models

ANY_MODEL = Models()


def model_for(models: Models, scenario: Scenario) -> Model:
    if scenario.constraint:
        language_of(scenario.constraint)  # report a bad grammar before waiting for a model
    return models.model(scenario.model)


def models_for(models: Models, scenario: Scenario) -> list[Model]:
    """The scenario's model, then any that its strategy needs."""
    return [model_for(models, scenario), *map(models.model, scenario.model_names()[1:])]


def run(models: Models, scenario: Any) -> Trace:
    scenario = Scenario.read(scenario)
    models.prefetch(scenario)
    return run_scenario(scenario, *models_for(models, scenario))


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


def measure_bias(models: Models, fields: dict[str, Any], progress: Callable[[str], None] | None = None) -> BiasReport:
    measurement = Measurement.read(fields | {"scenario": Scenario.read(fields["scenario"])})
    lab = Lab(measurement, model_for(models, measurement.scenario))
    for _ in lab.run():
        if progress:
            progress(lab.progress)
    return lab.report()


def train(models: Models, fields: dict[str, Any], progress: Callable[[str], None]) -> Corrector:
    training = Training.read(fields | {"scenario": Scenario.read(fields["scenario"])})
    trainer = Trainer(training, model_for(models, training.scenario))
    for _ in trainer.run():
        progress(trainer.progress)
    assert trainer.corrector
    return trainer.corrector
