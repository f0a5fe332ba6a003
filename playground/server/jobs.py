"""Long work, done a slice at a time as the browser asks for it.

Nothing runs in the background, so Stop or a closed tab ends the work. A job is only a cache: one
that was dropped, or lost in a restart, starts again from its key and reaches the same results.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from playground.base import limits
from playground.base.caches import Budgeted
from playground.base.caller import Caller, current_caller
from playground.base.errors import BusyError
from playground.model.batching import PATIENT
from playground.model.loan import long_work, slice_is_over

Item = TypeVar("Item")
SLICE_SECONDS = 0.15
_LONG_SLICE_SECONDS = 0.5


@dataclass
class _Job:
    iterator: Iterator[Any]
    items: list[Any] = field(default_factory=list)
    done: bool = False
    size: int = 1
    lock: threading.Lock = field(default_factory=threading.Lock)


_jobs: Budgeted[_Job] = Budgeted("jobs", lambda job: job.size)
_lock = threading.Lock()
_places = threading.Semaphore(limits.WAITING_REQUESTS // 2)


def advance(
    key: object,
    start: Callable[[], Iterator[Item]],
    item_bytes: int,
    at_least: int = 0,
    seconds: float = 0,
    base_bytes: int = 1,
) -> tuple[list[Item], bool]:
    """The job's items so far, after it has made `at_least` and worked for `seconds`; and whether it is done."""
    with _lock:
        job = _jobs.get(key) or _jobs.setdefault(key, _Job(start()))
    with job.lock:
        if not job.done and (len(job.items) < at_least or seconds):
            with _admitted(), long_work(bool(seconds)):
                _work(job, start, at_least, seconds)
        with _lock:
            job.size = base_bytes + item_bytes * len(job.items)
            _jobs[key] = job
        return list(job.items), job.done


@contextmanager
def _admitted() -> Iterator[None]:
    """A slice is refused before it starts or not at all, so that "busy" leaves the job as it was."""
    if not _places.acquire(blocking=False):
        raise BusyError("The server is busy with other people's work. Try again in a moment.")
    before = PATIENT.set(True)
    try:
        yield
    finally:
        PATIENT.reset(before)
        _places.release()


def _work(job: _Job, start: Callable[[], Iterator[Any]], at_least: int, seconds: float) -> None:
    caller, deadline = current_caller(), time.monotonic() + seconds
    while not job.done and (len(job.items) < at_least or (seconds and not slice_is_over(deadline))):
        caller.check()
        try:
            with Caller(caller.seconds).served():  # one who leaves is heard between items, or the job would be lost
                job.items.append(next(job.iterator))
        except StopIteration:
            job.done = True
        except BaseException:
            # A generator that raised is finished; without this, its next caller would take that for success.
            job.iterator, job.items = start(), []
            raise


def latest(key: object, start: Callable[[], Iterator[Item]], size: int, go_on: bool = True) -> tuple[Item, bool]:
    """For a job whose newest item says it all: that item after one more slice, and whether it is done."""

    def slices() -> Iterator[Item]:
        deadline, last = time.monotonic() + _LONG_SLICE_SECONDS, []
        for item in start():
            last = [item]
            if time.monotonic() >= deadline:
                yield item
                deadline = time.monotonic() + _LONG_SLICE_SECONDS
        yield from last

    items, done = advance(key, slices, 0, at_least=1, seconds=go_on * _LONG_SLICE_SECONDS / 2, base_bytes=size)
    return items[-1], done
