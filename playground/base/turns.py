"""Short stretches of Python take turns, in order of arrival.

Threads that draw at once spend their time handing each other the interpreter. Each screen then costs more, so a class
that has fallen behind stays behind.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class _Turn:
    line: Turns
    begun: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)
    deadline: float = 0.0


_held: ContextVar[_Turn] = ContextVar("held")


class Turns:
    def __init__(self, seconds: float) -> None:
        """A turn that lasts longer than `seconds` carries on, but the next no longer waits for it."""
        self._seconds = seconds
        self._last: _Turn | None = None
        self._lock = threading.Lock()

    @contextmanager
    def take(self) -> Iterator[None]:
        token = _held.set(self._wait_in_line())
        try:
            yield
        finally:
            _held.get().ended.set()
            _held.reset(token)

    def _wait_in_line(self) -> _Turn:
        mine = _Turn(self)
        with self._lock:
            before, self._last = self._last, mine
        if before:
            before.begun.wait()
            before.ended.wait(before.deadline - time.monotonic())
        mine.deadline = time.monotonic() + self._seconds
        mine.begun.set()
        return mine


@contextmanager
def stepping_aside() -> Iterator[None]:
    """Around a wait: give up the turn that this thread holds, if any, and take a new one afterwards."""
    turn = _held.get(None)
    if turn:
        turn.ended.set()
    yield
    if turn:
        _held.set(turn.line._wait_in_line())
