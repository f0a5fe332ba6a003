"""The Lessons tab's events."""

from __future__ import annotations

import re
from html import escape
from typing import Annotated, Any

from playground.base.errors import InputError
from playground.base.formats import Format, between, text_up_to
from playground.model.registry import Models
from playground.server.events.dispatch import Handler
from playground.server.lessons.lesson import PLACEHOLDER, Lesson, Setting
from playground.server.lessons.measures import MEASURES, Subject, Value
from playground.views.text import code, shorten


class LessonRequest(Format):
    lesson: Annotated[int, between(0, 10_000, whole=True)]
    card: Annotated[int, between(0, 10_000, whole=True)] = 0
    answer: Annotated[str, text_up_to(1000)] = ""


def prose(text: str) -> str:
    """A lesson's text is plain, but for `code`."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def _written(value: Value) -> str:
    if isinstance(value, str):
        return code(shorten(value, 120))
    return f"<b>{value:,.0f}</b>" if abs(value) >= 1000 or value == int(value) else f"<b>{value:.3g}</b>"


def lesson_events(lessons: list[Lesson]) -> dict[str, Handler]:
    def find(data: Any) -> tuple[LessonRequest, Lesson]:
        request = LessonRequest.read(data)
        if request.lesson >= len(lessons) or request.card >= len(lessons[request.lesson].cards):
            raise InputError("This server has no such lesson.")
        return request, lessons[request.lesson]

    def subject(models: Models, lesson: Lesson, setting: Setting) -> Subject:
        return Subject(models, lesson.scenario_of(setting), setting.position, setting.outcome)

    def card(models: Models, data: Any) -> dict[str, Any]:
        request, lesson = find(data)
        shown = lesson.cards[request.card]
        live = subject(models, lesson, shown)
        html = PLACEHOLDER.sub(lambda name: _written(MEASURES[name[1]](live)), prose(shown.text))
        if unmet := [name for name in shown.expect if shown.unmet(name, MEASURES[name](live))]:
            html += f' <span class="warn">This server\'s model does not bear that out ({", ".join(unmet)}).</span>'
        return {"html": html, "scenario": lesson.scenario_of(shown).to_dict()}

    def answer(models: Models, data: Any) -> dict[str, Any]:
        request, lesson = find(data)
        question = lesson.question
        value = MEASURES[question.measure](subject(models, lesson, question))
        right = question.is_right(request.answer, value)
        verdict = '<span class="good">✓ Right.</span>' if right else '<span class="bad">✕ Not quite.</span>'
        return {"html": f"{verdict} The live model gives {_written(value)}."}

    return {"lesson_card": card, "lesson_answer": answer}


def outline(lesson: Lesson) -> dict[str, Any]:
    """What the browser needs before it asks for a card."""
    cards = [
        {key: getattr(card, key) for key in ("look", "position", "stage", "comparison", "control")}
        for card in lesson.cards
    ]
    return {
        "title": lesson.title,
        "predict": prose(lesson.predict),
        "cards": cards,
        "question": prose(lesson.question.text),
        "questionCard": lesson.question.card,
    }
