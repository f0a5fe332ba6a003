"""Admission control: how many replies of a batch can grow at once, given the size of the KV cache."""

from bisect import bisect
from collections.abc import Callable, Sequence
from typing import TypeVar

from playground.base.sequences import shared_length
from playground.base.tokens import Tokens
from playground.engine.decoder import Decoder

Item = TypeVar("Item")
_SHARE = 0.75  # of the cache; the rest is left to other visitors


def admit(items: Sequence[Item], locate: Callable[[Item], tuple[Decoder, Tokens]], growth: int = 0) -> Sequence[Item]:
    """Return the first items, as many as fit with `growth` more tokens each.

    If more ran at once, each step would evict the others' prefixes.
    """
    located = [locate(item) for item in items]
    paths = [decoder.full_sequence(path) for decoder, path in located]
    if not located or sum(map(len, paths)) + growth * len(paths) <= (free := _SHARE * located[0][0].kv_capacity.tokens):
        return items
    in_order: list[Tokens] = []  # sorted, so that a path's longest shared prefix is with a neighbour
    for count, path in enumerate(paths):
        at = bisect(in_order, path)
        free -= (
            growth
            + len(path)
            - max((shared_length(path, near) for near in in_order[max(0, at - 1) : at + 1]), default=0)
        )
        if free < 0:
            return items[: max(1, count)]
        in_order.insert(at, path)
    return items
