"""Continuous batching: one model that all visitors share, with a cache of logits in front of it."""

import math
import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass, field

from playground.base import limits
from playground.base.caches import BudgetedCache
from playground.base.cancellation import Caller, StoppedError, current_caller
from playground.base.errors import BusyError, InputError
from playground.base.render_lock import released_while_waiting
from playground.base.tokens import Tokens
from playground.model.cache.kv_capacity import KVCapacity
from playground.model.interface import Cost, Logits
from playground.model.vocabulary import Vocabulary

# Set by a long job, which waits when the queue is full: a refusal halfway would lose its progress.
WAITS_WHEN_BUSY = ContextVar("waits_when_busy", default=False)

Passes = list[dict[Tokens, Logits]]  # the rows that each one made
Forward = Callable[[Sequence[Sequence[Tokens]]], Passes]

# One cache for all models, so that it goes to whichever is in demand. A row's key and bookkeeping count too.
_rows: BudgetedCache[tuple[Logits, int]] = BudgetedCache("logits", lambda entry: entry[0].nbytes + 8 * entry[1] + 400)
_lock = threading.Lock()


@dataclass
class _Request:
    paths: list[Tokens]
    cost: Cost
    caller: Caller
    rows: dict[Tokens, Logits] = field(default_factory=dict)
    done: Future[None] = field(default_factory=Future)

    def missing(self) -> list[Tokens]:
        return [path for path in self.paths if path not in self.rows]

    def is_awaited(self) -> bool:
        try:
            if not self.done.done():
                self.caller.check()
        except StoppedError as error:
            self.done.set_exception(error)
        return not self.done.done()


class SharedModel:
    """Requests that are waiting together share a forward pass."""

    def __init__(
        self,
        forward: Forward,
        vocabulary: Vocabulary,
        context_window: int,
        description: str,
        kv_capacity: KVCapacity | None = None,
        batches: bool = True,
    ) -> None:
        """Unless it `batches`, each request goes to `forward` by itself, from its caller's thread."""
        self.vocabulary = vocabulary
        self.context_window = context_window
        self.description = description
        self.kv_capacity = kv_capacity or KVCapacity()
        # A hook that may run a request somewhere else, such as a leased GPU. It gets the paths and whether they are
        # being timed, and returns None to decline.
        self.offload: Callable[[Sequence[Tokens], bool], Passes | None] = lambda _paths, _is_timed: None
        self.forward, self._batches = forward, batches
        self.inbox: queue.SimpleQueue[_Request] = queue.SimpleQueue()
        self._queue_slots = threading.Semaphore(limits.WAITING_REQUESTS)
        self._callers: set[threading.Thread] = set()
        if batches:
            threading.Thread(target=self._serve, name="model", daemon=True).start()

    def logits(self, paths: Sequence[Tokens], cost: Cost) -> list[Logits]:
        request = _Request(list(dict.fromkeys(paths)), cost, current_caller())
        request.caller.check()
        self.kv_capacity.check(max(map(len, paths), default=0))
        if not self._fill_from_cache(request):
            with released_while_waiting():
                self._try_offload(request)
                self._wait_for(request)
        if any(math.isnan(row[0]) for row in request.rows.values()):
            raise InputError("The model's logits are NaN for this text: a weight is damaged, or overflows its --dtype.")
        return [request.rows[path] for path in paths]

    def _try_offload(self, request: _Request) -> None:
        while request.is_awaited() and (passes := self.offload(request.missing(), request.cost.uncached)) is not None:
            self._deliver(passes, [request])

    def _wait_for(self, request: _Request) -> None:
        if request.done.done():
            return request.done.result()
        if not self._queue_slots.acquire(blocking=WAITS_WHEN_BUSY.get()):
            raise BusyError("The server is busy: too many people are waiting for the model. Try again in a moment.")
        self._callers.add(caller := threading.current_thread())
        try:
            while request.is_awaited() and (not self._batches or self._callers == {threading.main_thread()}):
                self._step([request])  # a lone script needs no other thread
            if not request.done.done():
                self.inbox.put(request)
            request.done.result()
        finally:
            self._callers.discard(caller)
            self._queue_slots.release()

    def _cache_rows(self, rows: dict[Tokens, Logits]) -> None:
        with _lock:
            for path, row in rows.items():
                row.flags.writeable = False
                _rows[self, path] = row, len(path)

    def _fill_from_cache(self, request: _Request) -> bool:
        wanted = [] if request.cost.uncached else request.missing()
        with _lock:
            request.rows |= {path: entry[0] for path in wanted if (entry := _rows.get((self, path)))}
        return not request.missing()

    def _serve(self) -> None:
        waiting: list[_Request] = []
        while True:
            while True:
                try:
                    request = self.inbox.get(block=not waiting)
                except queue.Empty:
                    break
                if self._fill_from_cache(request):  # the last pass may have had its rows
                    request.done.set_result(None)
                else:
                    waiting.append(request)
            waiting = [request for request in waiting if request.is_awaited()]
            try:
                if waiting:
                    self._step(waiting)
            except Exception as error:
                for request in waiting:
                    request.done.set_exception(error)
            waiting = [request for request in waiting if not request.done.done()]

    def _step(self, waiting: list[_Request]) -> None:
        self._deliver(self.forward([request.missing() for request in waiting]), waiting)

    def _deliver(self, passes: Passes, waiting: list[_Request]) -> None:
        rows = {path: row for made in passes for path, row in made.items()}
        self._cache_rows(rows)
        for request in waiting:
            request.cost.passes += len(passes)
            request.rows |= {path: rows[path] for path in request.missing() if path in rows}
            if not request.missing():
                request.done.set_result(None)
