"""One memory budget for all the caches in the process. Each cache has a fixed share of it."""

import ctypes
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from cachetools import LRUCache

from playground.base import limits
from playground.base.errors import InputError

Value = TypeVar("Value")

SHARES = {"kv_cache": 0.45, "logits": 0.25, "jobs": 0.13, "masks": 0.06, "languages": 0.05, "records": 0.03}
SHARES |= {"sampler_memory": 0.01, "lists": 0.01, "served": 0.01}


@dataclass
class Budget:
    cache_bytes: int = limits.CACHE_MB * limits.MB
    weight_bytes: int | None = None
    is_capped: bool = False  # by the user; if not, one long path may exceed the default


BUDGET = Budget()


def set_caps(cache_mb: int | None, memory_mb: int | None = None) -> None:
    """`memory_mb` covers the caches and the models' weights together. Call it before making any `Models`."""
    for flag, megabytes in (("--cache-mb", cache_mb), ("--memory-mb", memory_mb)):
        if megabytes is not None and not 0 <= megabytes <= 2**20:
            raise InputError(f"{flag} must be from 0 to {2**20}.")
    if cache_mb is None:
        cache_mb = limits.CACHE_MB if memory_mb is None else min(limits.CACHE_MB, memory_mb // 4)
    if memory_mb is not None and memory_mb <= cache_mb:
        raise InputError(f"--memory-mb must be more than the caches' {cache_mb} MB, since it covers the weights too.")
    BUDGET.cache_bytes, BUDGET.is_capped = cache_mb * limits.MB, True
    BUDGET.weight_bytes = None if memory_mb is None else (memory_mb - cache_mb) * limits.MB


def share_bytes(name: str) -> int:
    return int(SHARES[name] * BUDGET.cache_bytes)


def megabytes_for(share: str, size: int) -> int:
    """The budget under which that share holds so many bytes."""
    return math.ceil(size / SHARES[share] / limits.MB)


def return_freed_memory() -> None:
    """glibc otherwise keeps it for this process, which then seems to hold a model that it has dropped."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


class BudgetedCache(LRUCache[object, Value]):
    """An LRU cache within one share of the budget. It always keeps its newest entry, which is in use."""

    def __init__(self, share: str, size_of: Callable[[Value], int]) -> None:
        super().__init__(math.inf, size_of)
        self._share = share

    def __setitem__(self, key: object, value: Value) -> None:
        super().__setitem__(key, value)
        while len(self) > 1 and self.currsize > share_bytes(self._share):
            self.popitem()
