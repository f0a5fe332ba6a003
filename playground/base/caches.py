"""One budget, in bytes, for everything that the process remembers. All of it is safe to lose."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

from cachetools import LRUCache

from playground.base import limits

Value = TypeVar("Value")

SHARES = {"models": 0.70, "jobs": 0.13, "masks": 0.07, "languages": 0.05, "records": 0.03}
SHARES |= {"memories": 0.01, "lists": 0.01}
_budget = limits.CACHE_MB * limits.MB


def set_budget(megabytes: int) -> None:
    """Call it before loading a model, whose own caches are sized once."""
    global _budget
    _budget = megabytes * limits.MB


def share_bytes(name: str) -> int:
    return int(SHARES[name] * _budget)


class Budgeted(LRUCache[object, Value]):
    """Holds its share of the budget, and always its newest entry, which somebody is still using."""

    def __init__(self, share: str, size_of: Callable[[Value], int]) -> None:
        super().__init__(math.inf, size_of)
        self._share = share

    def __setitem__(self, key: object, value: Value) -> None:
        super().__setitem__(key, value)
        while len(self) > 1 and self.currsize > share_bytes(self._share):
            self.popitem()
