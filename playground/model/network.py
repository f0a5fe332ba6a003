"""One transformers network, advanced a short pass at a time."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch

from playground.base import limits
from playground.base.errors import BusyError
from playground.base.tokens import Tokens
from playground.model.backends.cpu_threads import Cores, beside_kernels
from playground.model.backends.plain_pass import plain_pass
from playground.model.backends.selection import Backends, Freedom
from playground.model.backends.tree_pass import Group
from playground.model.cache.kv_cache import KVCache
from playground.model.cache.kv_capacity import KVCapacity
from playground.model.interface import Logits

_THREADS = torch.get_num_threads()
_BUSY_SECONDS = 2
_cores = Cores()
_one_pass_at_a_time = threading.Lock()  # the models share the cores and the KV cache budget


def forget_other_networks() -> None:
    """In a forked process, which may have been copied in the middle of another thread's pass."""
    global _one_pass_at_a_time
    _one_pass_at_a_time = threading.Lock()
    KVCache.forget_all()


@contextmanager
def _on_free_cores(busy: bool) -> Iterator[None]:
    """Set torch's thread count for one pass. A busy server leaves a core for Python; a script gets its setting back."""
    is_a_script, before = threading.current_thread() is threading.main_thread(), torch.get_num_threads()
    cores = min(before if is_a_script else _THREADS, _cores.free())
    if (threads := max(1, cores - 1 if busy else cores)) != before:
        torch.set_num_threads(threads)
    try:
        with torch.autocast("cpu", enabled=False) if torch.is_autocast_enabled("cpu") else nullcontext():
            yield
    finally:
        if is_a_script and threads != before:
            torch.set_num_threads(before)


class Network:
    def __init__(self, load: Callable[[], Any], may: Freedom = "pack") -> None:
        """Unless it `may` pack the weights, it is not this process's own network, so the thread count is left alone."""
        self.backends, self._external = Backends(load, may), may != "pack"
        self.kv_capacity = KVCapacity(
            self.backends.tree_pass.kv_cache.slot_bytes if self.backends.tree_pass else 0, self.backends.cached_tokens
        )
        self.nbytes = self.backends.nbytes
        self._pass_tokens = self.backends.pass_tokens
        self._busy_until = 0.0
        if self.backends.tree_pass:
            with _one_pass_at_a_time:
                self.backends.tree_pass.kv_cache.register()

    def __call__(self, groups: Sequence[Group]) -> list[dict[Tokens, Logits]]:
        """Advance the groups that there is room for. Returns each pass's rows; unfinished paths need another call."""
        if len(groups) > 1:
            self._busy_until = time.monotonic() + _BUSY_SECONDS
        busy = time.monotonic() < self._busy_until
        with (
            _one_pass_at_a_time,
            nullcontext() if self._external else _on_free_cores(busy),
            beside_kernels() if self.backends.has_packed_linear else nullcontext(),
        ):
            passes = self._within_memory(groups, busy)
        if not passes:
            time.sleep(0.005)  # all are waiting for room
        return passes

    def _within_memory(self, groups: Sequence[Group], busy: bool) -> list[dict[Tokens, Logits]]:
        while True:
            try:
                return self._advance(groups, busy)
            except (RuntimeError, MemoryError) as error:  # leaving the handler lets go of the failed pass's tensors
                if not is_out_of_memory(error):
                    raise
            torch.cuda.empty_cache()
            if torch.backends.mps.is_available():
                torch.mps.empty_cache()
            if self._pass_tokens == 1:
                self._pass_tokens = self.backends.pass_tokens
                raise BusyError(
                    "The device ran out of memory, even a token at a time. Try again with a shorter prompt, or "
                    "restart with a lower --cache-mb or with --dtype bfloat16."
                )
            self._pass_tokens //= 2  # and it stays that low, or the next pass would fail in turn

    def _advance(self, groups: Sequence[Group], busy: bool) -> list[dict[Tokens, Logits]]:
        backends, passes, tokens = self.backends, [], self._pass_tokens
        if busy and backends.on_cpu:  # passes stay short, because a new request must wait for the one under way
            tokens = min(tokens, limits.BUSY_PASS_TOKENS)
        cached = [
            short for paths in groups if (short := [path for path in paths if len(path) <= backends.cached_tokens])
        ]
        if backends.tree_pass and cached and (rows := backends.tree_pass(cached, tokens, busy)) is not None:
            passes.append(rows)
        if uncached := [path for paths in groups for path in paths if len(path) > backends.cached_tokens]:
            passes.append(plain_pass(backends.network, uncached[: max(1, 8 * tokens // max(map(len, uncached)))]))
        return passes


def is_out_of_memory(error: Exception) -> bool:
    """Only CUDA has an exception for it. MPS and the CPU say so in a plain RuntimeError."""
    said = any(words in str(error) for words in ("out of memory", "can't allocate memory", "not enough memory"))
    return said or isinstance(error, torch.OutOfMemoryError | MemoryError)
