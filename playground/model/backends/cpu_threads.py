"""How many threads a pass gets. It runs at the pace of its slowest thread, so each needs a free core."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import psutil
import torch

_SAMPLE_SECONDS = 0.2  # the system counts in hundredths
_TOLERATED = 0.3  # of a core
_kernel_threads: ContextVar[int] = ContextVar("kernel_threads")


def kernel_threads() -> int:
    return _kernel_threads.get(torch.get_num_threads())


@contextmanager
def beside_kernels() -> Iterator[None]:
    """For a pass through both torch and the kernels. torch gets half the threads, since its idle ones spin."""
    token = _kernel_threads.set(threads := torch.get_num_threads())
    torch.set_num_threads(max(1, threads // 2))
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        _kernel_threads.reset(token)


class Cores:
    def __init__(self) -> None:
        self._mine = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
        self._last, self._free = self._sample(), os.cpu_count() or 1

    def free(self) -> int:
        """The cores that other programs have lately left to this one."""
        if time.monotonic() - self._last[0] >= _SAMPLE_SECONDS:
            (then, had), (now, has) = self._last, self._sample()
            self._last, self._free = (now, has), max(1, int((has - had) / (now - then) + _TOLERATED))
        return self._free

    def _sample(self) -> tuple[float, float]:
        """The time, and the seconds that this process's cores have so far spent idle or on it."""
        cores = psutil.cpu_times(percpu=True)
        mine = cores if self._mine is None or self._mine[-1] >= len(cores) else [cores[n] for n in self._mine]
        return time.monotonic(), time.process_time() + sum(core.idle + getattr(core, "iowait", 0) for core in mine)
