"""Run one kernel on several threads, which share out each of its loops.

A thread takes the next task when it is free, and waits only for tasks that are under way. So a slow core does less,
and a thread that is still waiting for the GIL holds nobody up. numba's own `prange` would bring a second OpenMP beside
torch's, or else wake its threads for every loop.
"""

import ctypes
import queue
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from playground.model.backends.cpu.compiler import compiled
from playground.model.backends.cpu.simd import element_address

_TAKEN, _DONE = 0, 1
_LOOP, _TASK, _NONE = 0, 1, -1
_SPINS = 20_000  # before a waiting thread offers its core to the one that it waits for

if sys.platform == "win32":
    _system_yield = ctypes.windll.kernel32.SwitchToThread
else:
    _system_yield = ctypes.CDLL(None).sched_yield
binding.add_symbol("playground_yield", ctypes.cast(_system_yield, ctypes.c_void_p).value)
_yield_core = types.ExternalFunction("playground_yield", types.int32())


class Team(NamedTuple):
    counts: NDArray[np.int64]  # shared: for each loop, the tasks taken and done
    own: NDArray[np.int64]  # this thread's: the loop that it has reached, and its task
    size: int


@intrinsic
def _fetch_add(_: Any, counts: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        one = context.get_constant(types.int64, 1)
        return builder.atomic_rmw("add", element_address(context, builder, counts, *values), one, "acq_rel")

    return types.int64(counts, types.intp), generate


@intrinsic
def _read(_: Any, counts: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load_atomic(element_address(context, builder, counts, *values), "acquire", 8)

    return types.int64(counts, types.intp), generate


@compiled
def claim(team: Team, tasks: int) -> bool:
    """Finish this thread's task and take the next of `range(tasks)`. False, once the team has finished them all."""
    counts, own = team.counts, team.own
    loop = 2 * own[_LOOP]
    if own[_TASK] != _NONE:
        _fetch_add(counts, loop + _DONE)
    own[_TASK] = _fetch_add(counts, loop + _TAKEN)
    if own[_TASK] < tasks:
        return True
    spins = 0
    while _read(counts, loop + _DONE) < tasks:
        spins += 1
        if spins > _SPINS:
            _yield_core()
    own[_LOOP], own[_TASK] = own[_LOOP] + 1, _NONE
    return False


@compiled
def task(team: Team) -> int:
    """The one that this thread has claimed."""
    return int(team.own[_TASK])


_jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
_helpers: list[threading.Thread] = []


def _help() -> None:
    while True:
        with suppress(Exception):  # the caller meets the same error, or else does the work itself
            _jobs.get()()


def run(work: Callable[[Team], None], loops: int, threads: int) -> None:
    """Call `work` on that many threads, this one among them. It shares out up to `loops` loops."""
    counts = np.zeros((loops, 2), np.int64)

    def join() -> None:
        work(Team(counts, np.array([0, _NONE]), threads))

    _helpers[:] = [helper for helper in _helpers if helper.is_alive()]  # none is, after a fork
    while len(_helpers) < threads - 1:
        (helper := threading.Thread(target=_help, name="kernel", daemon=True)).start()
        _helpers.append(helper)
    for _ in range(threads - 1):
        _jobs.put(join)
    join()
