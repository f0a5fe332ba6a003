"""A line of progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from playground.views.terminal.tables import printable

_WIDTH = 78
_REDRAW_SECONDS, _LOG_SECONDS = 0.1, 10


def in_a_notebook() -> bool:
    ipython = sys.modules.get("IPython")  # a library may have imported it with no kernel running
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextmanager
def showing_progress() -> Iterator[Callable[[str], None]]:
    """A terminal or a notebook gets one line, overwritten and then cleared. A log gets a new one now and then."""
    overwrites, shown, due = sys.stderr.isatty() or in_a_notebook(), "", 0.0

    def show(text: str) -> None:
        nonlocal shown, due
        if text != shown and time.monotonic() >= due:
            shown, due = text, time.monotonic() + (_REDRAW_SECONDS if overwrites else _LOG_SECONDS)
            line = f"\r{printable(text)[:_WIDTH]:<{_WIDTH}}" if overwrites else f"{printable(text)}\n"
            print(line, end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if overwrites and shown:
            print(f"\r{'':{_WIDTH}}\r", end="", file=sys.stderr, flush=True)
