"""A model's KV cache: tensors with one slot for each token, indexed by a prefix tree.

When the slots are full, `PrefixTree.extend` evicts the least recently used tokens. This file sizes the cache. All
models share one budget, and `make_room` moves slots from idle models to the one in demand.
"""

from __future__ import annotations

import time
import weakref
from typing import ClassVar

import torch

from playground.base import caches, limits
from playground.base.tokens import Tokens
from playground.model.cache.prefix_tree import PrefixTree
from playground.model.cache.state_cache import StateCache

IN_USE_SECONDS = 2  # a slot that was read this lately probably belongs to a reply that is still being written
RESERVE_SECONDS = 10  # longer than the other models' turns take; past it, the caller has left
_MIN_STATES_PER_PASS = 2
_INDEX_BYTES = 250  # of a slot's place in the tree


class KVCache:
    """Not thread-safe: across all models, only one pass at a time may use a KV cache."""

    _all: ClassVar[weakref.WeakSet[KVCache]] = weakref.WeakSet()

    def __init__(self, tensors: list[torch.Tensor], states: StateCache | None = None) -> None:
        self.tensors, self.tree, self._states = tensors, PrefixTree(), states
        self.slot_bytes = sum(tensor[0].nbytes for tensor in tensors) + _INDEX_BYTES
        if states:
            self.slot_bytes *= 2  # half of what a hybrid model claims is for its states
        self.reserved_path: Tokens = ()
        self._reserved_at = 0.0

    def reserve(self, path: Tokens) -> None:
        """Stop other models from taking the slots of this partly computed path, or those that it still needs."""
        self.reserved_path, self._reserved_at = path, time.monotonic()

    def register(self) -> None:
        """Join the shared budget. From now on, other models may take its slots."""
        self._all.add(self)

    @classmethod
    def forget_all(cls) -> None:
        cls._all = weakref.WeakSet()

    @property
    def nbytes(self) -> int:
        return self.tree.capacity * self.slot_bytes

    @property
    def room_for_states(self) -> int:
        """How many fit in its own half, and in a share of what no model has claimed."""
        assert self._states
        everyone = {self, *self._all}
        unclaimed = max(0, caches.share_bytes("kv_cache") - sum(cache.nbytes for cache in everyone))
        room = self.nbytes // 2 + unclaimed // sum(bool(cache._states) for cache in everyone)
        return room // self._states.state_bytes

    @property
    def states_per_pass(self) -> int:
        return max(_MIN_STATES_PER_PASS, self.room_for_states // 12)

    def trim_states(self) -> None:
        if self._states:
            self._states.trim(self.room_for_states - 2 * self.states_per_pass)  # a pass holds two copies of each

    def make_room(self, wanted: int, shortfall: int, longest: int) -> None:
        """Grow to fit `wanted` new slots, if the budget allows.

        `shortfall` is how many would be missing even after evicting its own idle slots. `longest` is the longest path
        that must fit.
        """
        tree, others = self.tree, [cache for cache in self._all if cache is not self]
        if tree.free >= wanted:
            return
        # Take only slots older than any of ours or, with a shortfall, all that the others are not using.
        since = min(time.monotonic() - IN_USE_SECONDS, tree.oldest_use() if shortfall <= 0 else float("inf"))
        unclaimed = caches.share_bytes("kv_cache") - sum(cache.nbytes for cache in (self, *others))
        evictable = {cache: cache._reclaimable(since) for cache in others}
        reclaimable = sum(count * cache.slot_bytes for cache, count in evictable.items())
        # Growing copies the tensors, so the size doubles. Taking only half of what could be reclaimed keeps two busy
        # models from trading slots back and forth.
        most, fair = ((unclaimed + share) // self.slot_bytes for share in (reclaimable, reclaimable // 2))
        gain = min(max(fair, min(shortfall, most)), max(wanted, tree.capacity, limits.MIN_KV_TOKENS))
        if gain < tree.capacity // 8 and not (0 < shortfall <= gain or 0 < longest - tree.capacity <= gain):
            gain = 0
        if longest > tree.capacity + gain or tree.capacity + gain < limits.MIN_KV_TOKENS:
            gain = max(gain, self._guaranteed(longest) - tree.capacity)

        short_bytes = gain * self.slot_bytes - unclaimed
        for cache in sorted(others, key=lambda cache: cache.tree.oldest_use()):
            if gain > 0 and (given := min(evictable[cache], -(-short_bytes // cache.slot_bytes))) > 0:
                cache.resize(cache.tree.capacity - given)
                short_bytes -= given * cache.slot_bytes
        if gain > 0:
            self.resize(tree.capacity + gain)
            for cache in others:
                cache.trim_states()

    def _reclaimable(self, since: float) -> int:
        """How many slots another model may take."""
        tree, now = self.tree, time.monotonic()
        if not self.reserved_path or now - self._reserved_at >= RESERVE_SECONDS:
            return tree.evictable(since)
        tree.use(next(tree.cached([self.reserved_path])), now)
        return min(tree.evictable(since), tree.capacity - len(self.reserved_path))

    def _guaranteed(self, longest: int) -> int:
        """The slots that it may have whatever the budget: a minimum or, with no cap set, enough for the path."""
        return max(limits.MIN_KV_TOKENS, 0 if caches.BUDGET.is_capped else longest * 5 // 4)

    @torch.inference_mode()
    def resize(self, capacity: int) -> None:
        former = torch.from_numpy(self.tree.resize(capacity)).to(self.tensors[0].device)
        try:
            for index, old in enumerate(self.tensors):
                new = old.new_empty((capacity + 1, *old.shape[1:]))  # its memory is untouched until a slot is used
                torch.index_select(old, 0, former, out=new[: len(former)])
                self.tensors[index] = new
        except BaseException:
            self.clear()
            raise
        caches.return_freed_memory()

    def clear(self) -> None:
        self.tree, self.reserved_path = PrefixTree(), ()
        self.tensors[:] = [torch.zeros_like(tensor[:1]) for tensor in self.tensors]
        if self._states:
            self._states.clear()
