"""Every lesson's claims, on the real models."""

import pytest
import transformers as hf

from playground import service
from playground.analysis.compare.experiment import Comparison, Experiment
from playground.analysis.explore.best_first import rivals
from playground.base.resources import ASSETS, comparisons
from playground.engine.run import Run
from playground.teaching.lessons.lesson import read_lessons
from playground.teaching.lessons.measures import MEASURES, Subject

LESSONS = list(read_lessons(ASSETS / "lessons").values())


def live(lesson, setting):
    scenario = lesson.scenario_of(setting)
    return Subject(service.ANY_MODEL, scenario, setting.position, setting.outcome, lesson.own_cases(), setting.fix)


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


# For each lesson in turn: what a student who did it right would type, and a likely slip.
ANSWERS = [
    ("94.5", "26"), ("Sat", "cat"), ("56%", "26%"), ("11", "10"), ("20", "21"), ("4", "57"), ("-9.41", "9.41"),
    ("98", "90"), ("5", "2"), ("37.6", "58.4"), ("1", "20"), ("62", "38"), ("62,4", "41.6"), ("10", "16"),
    ("62.5", "100"), ("85", "100"), ("4", "322"), ("29%", "56%"), ("5", "119"), ("3", "4"), ("12", "8"),
    ("Amazing", "exceptional"), ("2.55", "4.53"), ("3", "31,985"),
]  # fmt: skip


@pytest.mark.parametrize(
    ("lesson", "answers"), list(zip(LESSONS, ANSWERS, strict=True)), ids=range(1, len(ANSWERS) + 1)
)
def test_the_question_is_marked_rightly(lesson, answers):
    question = lesson.question
    value = MEASURES[question.measure](live(lesson, question))
    assert [question.is_right(answer, value) for answer in answers] == [True, False]


def test_those_answers_are_transformers_too(reference):
    network, tokenizer = reference

    def after(text, *processors):
        ids = tokenizer(text, return_tensors="pt").input_ids
        return hf.LogitsProcessorList(processors)(ids, network(ids).logits[:, -1].detach()).softmax(-1)

    box = "She opened the box and found a"
    theirs = {
        1: 100 * after("I flipped a coin and it came up").max(),
        3: 100 * after(box, hf.TemperatureLogitsWarper(0.7)).max(),
        4: after(box, hf.TopPLogitsWarper(0.5)).count_nonzero(),
        5: after(box, hf.TypicalLogitsWarper(0.2)).count_nonzero(),
        6: after(box, hf.MinPLogitsWarper(0.1), hf.TemperatureLogitsWarper(2.0)).count_nonzero(),
        16: 100 * after("The cat sat on the mat. The cat sat").max(),
        17: after(box, hf.MinPLogitsWarper(0.1), hf.TemperatureLogitsWarper(3.0)).count_nonzero(),
    }
    assert {n: float(value) for n, value in theirs.items()} == {
        n: pytest.approx(float(ANSWERS[n - 1][0].rstrip("%")), abs=0.5) for n in theirs
    }


def test_the_claims_that_compare_runs():
    for card, finds_the_mode in [(LESSONS[18].cards[1], True), (LESSONS[18].cards[4], False)]:
        search = live(LESSONS[18], card).trace
        greedy, beams = rivals(Run.of(search.scenario, *service.models_for(service.ANY_MODEL, search.scenario)))
        assert (
            search.beams[0].total > max(greedy.total, beams.total)
            if finds_the_mode
            else search.beams[0].total < beams.total
        )
    alone, drafted = (live(LESSONS[14], card).trace.text for card in LESSONS[14].cards[:2])
    assert alone == drafted
    fields = {key: value for key, value in comparisons()["reasoning"].items() if key != "title"}
    comparison = Comparison(Experiment.read(fields), lambda scenario: service.models_for(service.ANY_MODEL, scenario))
    list(comparison.run())
    answer_first, reasoning_first = (column.metrics["right"].value for column in comparison.columns)
    assert reasoning_first > answer_first + 0.2
