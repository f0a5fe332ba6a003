"""Short stretches of Python take turns, in order of arrival.

Threads that draw at once spend their time handing each other the interpreter. Each screen then costs more, so a class
that has fallen behind stays behind.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class _Turn:
    begun: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)
    deadline: float = 0.0


class Turns:
    def __init__(self, seconds: float) -> None:
        """A turn that lasts longer than `seconds` carries on, but the next no longer waits for it."""
        self._seconds = seconds
        self._last: _Turn | None = None
        self._lock = threading.Lock()

    @contextmanager
    def take(self) -> Iterator[None]:
        mine = _Turn()
        with self._lock:
            before, self._last = self._last, mine
        if before:
            before.begun.wait()
            before.ended.wait(before.deadline - time.monotonic())
        mine.deadline = time.monotonic() + self._seconds
        mine.begun.set()
        try:
            yield
        finally:
            mine.ended.set()
