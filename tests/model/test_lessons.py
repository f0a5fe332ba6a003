"""Every lesson's claims, on the real models."""

import pytest

from playground import service
from playground.analysis.compare.experiment import Comparison, Experiment
from playground.base.resources import ASSETS, comparisons
from playground.server.lessons.lesson import read_lessons
from playground.server.lessons.measures import MEASURES, Subject

LESSONS = read_lessons(ASSETS / "lessons")


def live(lesson, setting):
    return Subject(service.ANY_MODEL, lesson.scenario_of(setting), setting.position, setting.outcome)


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.title[:40])
def test_the_claims_hold(lesson):
    assert any(card.control for card in lesson.cards)
    wrong = []
    for number, card in enumerate(lesson.cards, 1):
        assert card.expect or card.comparison
        subject = live(lesson, card)
        values = {name: MEASURES[name](subject) for name in card.expect}
        wrong += [(number, name, value) for name, value in values.items() if card.unmet(name, value)]
    assert wrong == []
    question = lesson.question
    value = MEASURES[question.measure](live(lesson, question))
    assert question.is_right(f" {value} ", value) and not question.is_right("-1234", value)


def test_the_two_claims_that_compare_runs():
    alone, drafted = (live(LESSONS[-1], card).trace.text for card in LESSONS[-1].cards[:2])
    assert alone == drafted
    fields = {key: value for key, value in comparisons()["reasoning"].items() if key != "title"}
    comparison = Comparison(Experiment.read(fields), lambda scenario: service.models_for(service.ANY_MODEL, scenario))
    list(comparison.run())
    answer_first, reasoning_first = (column.metrics["right"].value for column in comparison.columns)
    assert reasoning_first > answer_first + 0.2
