"""The Lessons tab's events."""

import re
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from markupsafe import Markup

from playground.base.errors import InputError
from playground.base.validation import Format, between, text_up_to
from playground.model.registry import Models
from playground.server.events.dispatch import Handler
from playground.server.replies import Reply
from playground.teaching.lessons.catalogue import Listed
from playground.teaching.lessons.lesson import PLACEHOLDER, LessonPart, Question, unescaped
from playground.teaching.lessons.marking import right_answers, written
from playground.teaching.lessons.measures import MEASURES, PERCENTAGES, Subject, Value
from playground.views.inline import bold, styled, verbatim
from playground.views.markup import code, joined, paragraph, say
from playground.views.text import shorten

_QUOTED = re.compile(PLACEHOLDER.pattern + "( ?%)?")
_TOPIC_LENGTH = 70


class LessonRequest(Format):
    lesson: Annotated[str, text_up_to(1000)]
    card: Annotated[int, between(0, 10_000, whole=True)] = 0
    answer: Annotated[str, text_up_to(1000)] = ""


def prose(text: str, fill: Callable[[str], str] = unescaped) -> Markup:
    """A lesson's text is plain, but for `code`."""
    pieces = re.split(r"`([^`]+)`", text)
    return joined(verbatim(fill(piece)) if index % 2 else fill(piece) for index, piece in enumerate(pieces))


def _figure(value: Value, percentage: bool) -> Markup:
    return code(written(value)) if isinstance(value, str) else bold(written(value, percentage))


def _measured(text: str, live: Subject) -> Markup:
    """A percentage takes the sign after it along, since a small one is written as odds."""
    first, *rest = _QUOTED.split(text)
    pieces: list[str | None] = [unescaped(first)]
    for name, sign, words in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        percentage = bool(sign) and name in PERCENTAGES
        pieces += [_figure(MEASURES[name](live), percentage), None if percentage else sign, unescaped(words)]
    return joined(pieces)


def _subject(models: Models, one: Listed, part: LessonPart) -> Subject:
    cases = one.lesson.own_cases()
    return Subject(models, one.scenario_of(part), part.position, part.outcome, cases, part.fix)


def _verdict(question: Question, value: Value, right: bool) -> Reply:
    verdict = styled("✓ Right.", "good") if right else styled("✕ Not quite.", "bad")
    given = say("The model gives {value}.", value=_figure(value, question.measure in PERCENTAGES))
    return Reply(panels={"lesson-verdict": paragraph(verdict, given)})


def answer_key(models: Models, listed: Listed) -> dict[str, Any]:
    """All that a page needs to mark the question with no server."""
    question = listed.lesson.question
    value, percentage = MEASURES[question.measure](_subject(models, listed, question)), question.measure in PERCENTAGES
    verdicts = {"right": _verdict(question, value, True), "wrong": _verdict(question, value, False)}
    return verdicts | right_answers(value, question.within, percentage)


def lesson_events(listed: Sequence[Listed]) -> dict[str, Handler]:
    by_id = {one.id: one for one in listed}

    def find(data: Any) -> tuple[LessonRequest, Listed]:
        request = LessonRequest.read(data)
        if request.lesson not in by_id or request.card >= len(by_id[request.lesson].lesson.cards):
            raise InputError("This server has no such lesson.")
        return request, by_id[request.lesson]

    def card(models: Models, data: Any) -> Reply:
        request, one = find(data)
        shown = one.lesson.cards[request.card]
        live = _subject(models, one, shown)
        text = prose(shown.text, lambda piece: _measured(piece, live))
        if unmet := [name for name in shown.expect if shown.unmet(name, MEASURES[name](live))]:
            warning = say("This server's model does not bear that out ({measures}).", measures=", ".join(unmet))
            text = paragraph(text, styled(warning, "warn"))
        return Reply(panels={"lesson-text": text})

    def answer(models: Models, data: Any) -> Reply:
        request, one = find(data)
        question = one.lesson.question
        value = MEASURES[question.measure](_subject(models, one, question))
        return _verdict(question, value, question.is_right(request.answer, value))

    return {"lesson_card": card, "lesson_answer": answer}


def outline(listed: Listed) -> dict[str, Any]:
    """What the browser needs before it asks for a card."""
    lesson = listed.lesson
    cards = [
        {key: getattr(card, key) for key in ("look", "position", "stage", "comparison", "control")}
        | {"scenario": listed.scenario_of(card).to_dict()}
        for card in lesson.cards
    ]
    return {
        "id": listed.id,
        "number": listed.number,
        "own": listed.own,
        "topic": lesson.topic or shorten(" ".join(lesson.predict.replace("`", "").split()), _TOPIC_LENGTH),
        "unit": lesson.unit,
        "title": lesson.title,
        "predict": prose(lesson.predict),
        "question": prose(lesson.question.text),
        "questionCard": lesson.question.card,
        "papers": [paper.to_dict() for paper in lesson.papers],
        "cards": cards,
        "cases": lesson.own_cases(),
        "auditOptions": listed.audit_options(),
    }
