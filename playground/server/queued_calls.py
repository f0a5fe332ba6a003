"""Tell when the caller of a queued API call has left.

A client posts the call on one connection and waits for the answer on another, a stream. It may also post several calls
and collect the answers later, so a call with no stream yet is stopped only if it is holding up someone who has one.
"""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from starlette.requests import Request

from playground.base import limits

_STREAM_PATH = re.compile(r"/gradio_api/(?:queue/data|call/.+/(\w+))$")
_RECONNECT_SECONDS = 1


@dataclass
class _Stream:
    key: str  # matches it to a call: the call's event id, or its client's session hash
    waiting_since: float


_streams: dict[object, _Stream] = {}
_running: dict[str, set[str]] = {}  # each call's keys, by its id


@contextmanager
def answer_stream(request: Request) -> Iterator[None]:
    """Around every request. It notes those that wait for an answer."""
    handle = object()
    if request.method == "GET" and (match := _STREAM_PATH.search(request.scope["path"])):
        _streams[handle] = _Stream(match[1] or request.query_params.get("session_hash", ""), time.monotonic())
    try:
        yield
    finally:
        _streams.pop(handle, None)


@contextmanager
def running(event_id: str, session: str | None) -> Iterator[Callable[[], bool]]:
    """Around a queued call. It gives a test of whether the call should stop."""
    keys = _running[event_id] = {event_id, session or event_id}
    had_stream, heard_at = False, time.monotonic()

    def has_left() -> bool:
        nonlocal had_stream, heard_at
        if any(stream.key in keys for stream in list(_streams.values())):
            had_stream, heard_at = True, time.monotonic()
        silence = time.monotonic() - heard_at
        if had_stream:
            return silence > _RECONNECT_SECONDS
        return silence > limits.NO_LISTENER_SECONDS and _is_someone_queued()

    try:
        yield has_left
    finally:
        # Its stream stays open while the answer is sent, and must not look like a caller who has long been queued.
        for stream in list(_streams.values()):
            if stream.key in keys:
                stream.waiting_since = time.monotonic()
        del _running[event_id]


def _is_someone_queued() -> bool:
    """Whether a stream has waited for a while, and its call is not running."""
    served = set().union(*list(_running.values()))
    since = time.monotonic() - _RECONNECT_SECONDS
    return any(stream.key not in served and stream.waiting_since < since for stream in list(_streams.values()))
