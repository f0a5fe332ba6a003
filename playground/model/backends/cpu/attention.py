"""Attention, read straight from the KV cache's slots. Each token lists the slots that it sees, so it needs no mask."""

from typing import Any, NamedTuple

import numpy as np
from numba import carray
from numpy.typing import NDArray

from playground.model.backends.cpu.compiler import compiled
from playground.model.backends.cpu.elementwise import exp
from playground.model.backends.cpu.matmul import Floats
from playground.model.backends.cpu.simd import (
    LANES,
    LINE,
    dot,
    load_lines,
    multiply_add,
    pointer_to_floats,
    prefetch,
    store,
)

Integers = NDArray[np.int64]

TOKENS = 8  # in one task. Neighbours see much the same slots, so each block of slots is fetched once for all.
_BLOCK = 32  # slots


class Cache(NamedTuple):
    addresses: Integers  # [layers, KV heads], each of a tensor [slots, key then value, head size]
    lines: tuple[int, ...]  # an item for each cache line of a head, so that the head size is compiled in
    own_slots: Integers  # by token
    seen: Integers  # the slots that each token attends to, end to end
    starts: Integers  # of each token's part of `seen`, and then its end
    most_seen: int


@compiled
def whole_vectors(count: int) -> int:
    return -(-count // LANES) * LANES


@compiled
def tensor_of(cache: Cache, layer: int, kv_head: int) -> Any:
    return carray(pointer_to_floats(cache.addresses[layer, kv_head]), 0)


@compiled
def write(cache: Cache, layer: int, token: int, keys_then_values: Floats) -> None:
    size, kv_heads = len(cache.lines) * LINE, cache.addresses.shape[1]
    slot = cache.own_slots[token] * 2 * size
    for kv_head in range(kv_heads):
        tensor = tensor_of(cache, layer, kv_head)
        store(tensor, slot, load_lines(keys_then_values, kv_head * size, cache.lines))
        store(tensor, slot + size, load_lines(keys_then_values, (kv_heads + kv_head) * size, cache.lines))


@compiled
def attend(out: Floats, queries: Floats, cache: Cache, layer: int, kv_head: int, span: Any, scores: Floats) -> None:
    """For a span of tokens, and the query heads that share a KV head. `scores` is [tokens, heads, slots]."""
    tensor, lines, (first, tokens) = tensor_of(cache, layer, kv_head), cache.lines, span
    size, group = len(lines) * LINE, scores.shape[1]
    seen, starts, heads = cache.seen, cache.starts[first:], kv_head * group * size

    for block in range(0, cache.most_seen, _BLOCK):
        for t in range(tokens):
            slots = seen[starts[t] + block : starts[t + 1]]
            for head in range(group):
                query = load_lines(queries, (first + t) * queries.shape[1] + heads + head * size, lines)
                row, is_first_read = scores[t, head][block:], not t and not head
                for n in range(min(_BLOCK, len(slots))):
                    if is_first_read and n + _BLOCK < len(slots):
                        for part in range(0, 2 * size, LANES):
                            prefetch(tensor, slots[n + _BLOCK] * 2 * size + part)
                    row[n] = dot(query, load_lines(tensor, slots[n] * 2 * size, lines))

    for t in range(tokens):
        out[first + t, heads : heads + group * size] = 0
        for head in range(group):
            _softmax(scores[t, head], starts[t + 1] - starts[t], np.float32(size**-0.5))

    for block in range(0, cache.most_seen, _BLOCK):
        for t in range(tokens):
            slots = seen[starts[t] + block : starts[t + 1]]
            for head in range(group):
                shares, place = scores[t, head][block:], (first + t) * out.shape[1] + heads + head * size
                mixed = load_lines(out, place, lines)
                for n in range(min(_BLOCK, len(slots))):
                    mixed = multiply_add(load_lines(tensor, (2 * slots[n] + 1) * size, lines), shares[n], mixed)
                store(out, place, mixed)


@compiled
def _softmax(row: Floats, count: int, scale: np.float32) -> None:
    scores = row[: whole_vectors(count)]  # a loop's remainder would run without vectors
    scores[count:] = -1e30
    most, mass = scores[0], np.float32(0)
    for n in range(len(scores)):
        most = scores[n] if scores[n] > most else most
    for n in range(len(scores)):
        scores[n] = exp((scores[n] - most) * scale)
        mass += scores[n]
    share = np.float32(1) / mass
    for n in range(len(scores)):
        scores[n] *= share
