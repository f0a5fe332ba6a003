"""Long work, done a slice at a time as the browser asks for it.

Nothing runs in the background, so Stop or a closed tab ends the work. A job is found by its inputs, so visitors who
ask for the same work share one run, which goes on while any of them asks. One that is lost in a restart starts again
and reaches the same results.
"""

import hashlib
import json
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

from pydantic import StrictBool

from playground.base import limits
from playground.base.cancellation import Caller, current_caller
from playground.base.errors import BusyError, LimitError
from playground.base.validation import Format, text_up_to
from playground.model.batching import WAITS_WHEN_BUSY
from playground.model.gpu_lease import long_work, slice_is_over
from playground.model.registry import Models
from playground.server.job_queue import ANYONE, Job, JobQueue, Key
from playground.server.replies import Reply

Item = TypeVar("Item")
SLICE_SECONDS = 0.15
_LONG_SLICE_SECONDS = 0.5

QUEUE = JobQueue()
# Each of these holds one of the server's threads.
WORKER_SLOTS = threading.Semaphore(limits.WAITING_REQUESTS // 2)  # for requests that are running a slice
FOLLOWER_SLOTS = threading.Semaphore(limits.JOB_FOLLOWERS)  # and for those that wait for another's slice


class JobRequest(Format):
    job: Annotated[str, text_up_to(64)]  # the page's random name, a dash, and a count of the jobs that it has started
    advance: StrictBool = True  # false only draws the job again as it stands
    keep: Literal["now", "when done"] | None = None  # when to add all that the page needs to do without the job

    @property
    def visitor(self) -> str:
        return self.job.rpartition("-")[0] or self.job


def advance(
    key: Key,
    start: Callable[[], Iterator[Item]],
    item_bytes: int | Callable[[Item], int],
    at_least: int = 0,
    seconds: float = 0,
    polling: bool = False,
) -> tuple[list[Item], bool]:
    """The job's items so far, after it has made `at_least` and worked for `seconds`; and whether it is done.

    `polling` says that the page will ask again until it is done.
    """
    with QUEUE.pinned(key, ANYONE, 0, polling) as job, _locked(job) as has_moved:
        _run_slice(job, start, at_least, 0 if has_moved else seconds)
        job.size = sum(map(item_bytes, job.items)) if callable(item_bytes) else item_bytes * len(job.items)
        return list(job.items), job.done


def key_for(kind: str, models: Models, *inputs: Any) -> Key:
    """`inputs` are records and plain values: all that the result depends on."""
    return Key(kind, (models, _digest(inputs)))


def answer(
    request: JobRequest, key: Key, start: Callable[[], Iterator[Item]], size: int, draw: Callable[[Item, bool], Reply]
) -> Reply:
    """Run one more slice of a job, then `draw` its newest item and whether it is done.

    The job is paused during `draw`, and visitors who send the same request share what it drew.
    """
    with QUEUE.pinned(key, request.visitor, size, request.advance) as job, _locked(job) as has_moved:
        if error := job.errors.pop(request.visitor, None):
            raise error
        seconds = _LONG_SLICE_SECONDS / 2 if request.advance and not has_moved else 0
        try:
            _run_slice(job, partial(_newest_of_each_slice, start), 1, seconds)
        except BusyError:
            raise
        except Exception as error:  # the others are told too, or each would run it again to find out
            job.errors = {other: error for other in QUEUE.visitors_of(job) if other != request.visitor}
            raise
        del job.items[:-1]
        view = type(request), _digest(request.replace(job="", advance=False))
        if view not in job.drawings:
            job.drawings[view] = draw(job.items[-1], job.done)
        return job.drawings[view]


def _digest(value: Any) -> Hashable:
    return hashlib.sha256(json.dumps(value, default=lambda record: record.to_dict()).encode()).digest()


@contextmanager
def _locked(job: Job) -> Iterator[bool]:
    """Yields whether another visitor's slice ended during the wait. That one then serves for this request too."""
    before = job.slices
    if not job.lock.acquire(blocking=False):
        with _slot_in(FOLLOWER_SLOTS):
            job.lock.acquire()
    try:
        yield job.slices != before
    finally:
        job.lock.release()


@contextmanager
def _slot_in(slots: threading.Semaphore) -> Iterator[None]:
    if not slots.acquire(blocking=False):
        raise BusyError("The server is busy with other people's work.")
    try:
        yield
    finally:
        slots.release()


def _run_slice(job: Job, start: Callable[[], Iterator[Any]], at_least: int, seconds: float) -> None:
    """A slice is refused before it starts or not at all, so that "busy" leaves the job as it was."""
    if job.done or (len(job.items) >= at_least and not seconds):
        return
    caller, deadline = current_caller(), time.monotonic() + seconds
    with _slot_in(WORKER_SLOTS), long_work(bool(seconds)):
        job.drawings.clear()
        while not job.done and (len(job.items) < at_least or (seconds and not slice_is_over(deadline))):
            caller.check()
            _add_item(job, start, caller.seconds)
        job.slices += 1


def _add_item(job: Job, start: Callable[[], Iterator[Any]], deadline: float) -> None:
    before = WAITS_WHEN_BUSY.set(True)
    try:
        with Caller(deadline).as_current():  # a disconnect is noticed only between items, or the job would be lost
            job.iterator = job.iterator or start()
            job.items.append(next(job.iterator))
    except StopIteration:
        job.done = True
    except BaseException as error:
        # A generator that raised is finished; without this, its next caller would take that for success.
        had_begun, job.iterator, job.items = bool(job.items), None, []
        if had_begun and isinstance(error, BusyError):  # the page would start it again unasked, perhaps for ever
            raise LimitError(str(error)) from None
        raise
    finally:
        WAITS_WHEN_BUSY.reset(before)


def _newest_of_each_slice(start: Callable[[], Iterator[Item]]) -> Iterator[Item]:
    deadline, last = time.monotonic() + _LONG_SLICE_SECONDS, []
    for item in start():
        last = [item]
        if time.monotonic() >= deadline:
            yield item
            deadline = time.monotonic() + _LONG_SLICE_SECONDS
    yield from last
