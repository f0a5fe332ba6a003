"""The model function that all visitors share: a cache of logits in front of one worker thread."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass, field

from cachetools import LRUCache

from playground.base import limits
from playground.base.errors import BusyError
from playground.base.tokens import Tokens
from playground.base.turns import stepping_aside
from playground.model.function import Cost, Logits
from playground.model.vocabulary import Vocabulary

# Long work that was let in waits for its turn, since a refusal halfway would cost it all that it has done.
PATIENT = ContextVar("patient", default=False)

Advance = Callable[[Sequence[Sequence[Tokens]]], list[dict[Tokens, Logits]]]


@dataclass
class _Request:
    paths: list[Tokens]
    cost: Cost
    rows: dict[Tokens, Logits] = field(default_factory=dict)
    done: Future[None] = field(default_factory=Future)

    def missing(self) -> list[Tokens]:
        return [path for path in self.paths if path not in self.rows]


class SharedModel:
    """Requests that are waiting together share a forward pass."""

    def __init__(
        self,
        advance: Advance,
        vocabulary: Vocabulary,
        context_window: int,
        cache_bytes: int,
        description: str,
        workers: int = 1,
    ) -> None:
        self.vocabulary = vocabulary
        self.context_window = context_window
        self.description = description
        self._advance = advance
        self._cache: LRUCache[Tokens, tuple[Logits, int]] = LRUCache(cache_bytes, lambda entry: entry[1])
        self._lock = threading.Lock()
        self._queue: queue.SimpleQueue[_Request] = queue.SimpleQueue()
        self._places = threading.Semaphore(limits.WAITING_REQUESTS)
        for _ in range(workers):  # a network in this process must have just one
            threading.Thread(target=self._serve, name="model", daemon=True).start()

    def logits(self, paths: Sequence[Tokens], cost: Cost) -> list[Logits]:
        request = _Request(list(dict.fromkeys(paths)), cost)
        if not self._fill_from_cache(request):
            with stepping_aside():
                self._wait_for(request)
        return [request.rows[path] for path in paths]

    def _wait_for(self, request: _Request) -> None:
        if not self._places.acquire(blocking=PATIENT.get()):
            raise BusyError("The server is busy: too many people are waiting for the model. Try again in a moment.")
        try:
            self._queue.put(request)
            request.done.result()
        finally:
            self._places.release()

    def remember(self, rows: dict[Tokens, Logits]) -> None:
        with self._lock:
            for path, row in rows.items():
                row.flags.writeable = False
                size = row.nbytes + 8 * len(path) + 400  # the key and the bookkeeping count too
                if size <= self._cache.maxsize:
                    self._cache[path] = (row, size)

    def _fill_from_cache(self, request: _Request) -> bool:
        wanted = [] if request.cost.uncached else request.missing()
        with self._lock:
            request.rows |= {path: self._cache[path][0] for path in wanted if path in self._cache}
        return not request.missing()

    def _serve(self) -> None:
        waiting: list[_Request] = []
        while True:
            while True:
                try:
                    request = self._queue.get(block=not waiting)
                except queue.Empty:
                    break
                if self._fill_from_cache(request):  # the last pass may have had its rows
                    request.done.set_result(None)
                else:
                    waiting.append(request)
            try:
                self._one_round(waiting)
            except Exception as error:
                for request in waiting:
                    request.done.set_exception(error)
            waiting = [request for request in waiting if not request.done.done()]

    def _one_round(self, waiting: list[_Request]) -> None:
        passes = self._advance([request.missing() for request in waiting])
        rows = {path: row for made in passes for path, row in made.items()}
        self.remember(rows)
        for request in waiting:
            request.cost.passes += len(passes)
            request.rows |= {path: rows[path] for path in request.missing() if path in rows}
            if not request.missing():
                request.done.set_result(None)
