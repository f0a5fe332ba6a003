"""All of the page's events, by name."""

from __future__ import annotations

from collections.abc import Sequence

from playground.server.events import audit, bringing, chain, compare, editor, exchange, explore, remedies, trap_lab
from playground.server.events.dispatch import Handler
from playground.server.events.lessons import lesson_events
from playground.server.lessons.catalogue import Listed


def every_event(lessons: Sequence[Listed] = ()) -> dict[str, Handler]:
    parts = audit, bringing, chain, compare, editor, exchange, explore, remedies, trap_lab
    return {name: handler for part in parts for name, handler in part.EVENTS.items()} | lesson_events(lessons)
