"""Every lesson's claims, on the real models."""

import pytest
from conftest import CASES

from playground import InputError, service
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


def test_a_number_can_be_written_either_way():
    question = LESSONS[0].question.replace(within=0.01)
    assert question.is_right("62,4 %", 62.4) and question.is_right("1,234", 1234)


def test_the_two_claims_that_compare_runs():
    alone, drafted = (live(LESSONS[-1], card).trace.text for card in LESSONS[-1].cards[:2])
    assert alone == drafted
    fields = {key: value for key, value in comparisons()["reasoning"].items() if key != "title"}
    comparison = Comparison(Experiment.read(fields), lambda scenario: service.models_for(service.ANY_MODEL, scenario))
    list(comparison.run())
    answer_first, reasoning_first = (column.metrics["right"].value for column in comparison.columns)
    assert reasoning_first > answer_first + 0.2


def test_a_stored_lesson_of_version_1_opens_and_mistakes_are_named(tmp_path):
    [lesson] = read_lessons(CASES)
    text = (CASES / "lesson-v1.toml").read_text(encoding="utf-8")
    (tmp_path / "mine.toml").write_text(text.replace("\n", "\r\n"), encoding="utf-16", newline="")
    assert read_lessons(tmp_path) == [lesson]
    for old, new, message in [
        ("{kept}", "{kpet}", "mine.toml.*the measure 'kpet'"),
        ("top_p = 0.9", "top_p = 9", "bad scenario in part 1.*from 0 to 1"),
        ("title =", "title", r"line \d+, column \d+"),
        ("version = 1", "version = 2", "reads version 1"),
    ]:
        (tmp_path / "mine.toml").write_text(text.replace(old, new), encoding="utf-8")
        with pytest.raises(InputError, match=message):
            read_lessons(tmp_path)
