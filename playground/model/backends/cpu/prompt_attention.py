"""Attention for consecutive tokens of one path, as two matrix products. Each lane of a vector holds one token.

The slots are read a block at a time, and the softmax is updated after each, as in FlashAttention (Dao et al., 2022).
"""

from typing import Any, NamedTuple

import numpy as np

from playground.model.backends.cpu.attention import Cache, tensor_of
from playground.model.backends.cpu.compiler import compiled
from playground.model.backends.cpu.elementwise import exp
from playground.model.backends.cpu.matmul import Floats, aligned
from playground.model.backends.cpu.simd import (
    LANES,
    LINE,
    add_products,
    load,
    load_lines,
    multiply_add,
    prefetch,
    store,
    zeros,
)

_BLOCK = 32  # slots
_HIDDEN = np.float32(-1e30)


class Scratch(NamedTuple):
    queries: Floats  # [head size, tokens]
    block: Floats  # [slots, a key and then a value]
    scores: Floats  # [slots, tokens]
    mixed: Floats  # [head size, tokens]
    softmax: Floats  # [the greatest score, the mass, the factor for the earlier blocks; tokens]


@compiled
def scratch_for(size: int) -> Scratch:
    return Scratch(
        aligned(size, LANES), aligned(_BLOCK, 2 * size), aligned(_BLOCK, LANES), aligned(size, LANES), aligned(3, LANES)
    )


@compiled
def attend_along(
    out: Floats, queries: Floats, cache: Cache, layer: int, head: int, span: Any, scratch: Scratch
) -> None:
    """`span` is the first token and how many there are. Each sees one slot more than the one before."""
    (first, tokens), size = span, len(cache.lines) * LINE
    tensor = tensor_of(cache, layer, head * size * cache.addresses.shape[1] // out.shape[1])
    slots = cache.seen[cache.starts[first + tokens - 1] : cache.starts[first + tokens]]  # the last token's
    first_sees = len(slots) - tokens + 1
    _clear(scratch)
    for t in range(tokens):
        for d in range(size):
            scratch.queries[d, t] = queries[first + t, head * size + d] * np.float32(size**-0.5)

    zero = zeros()
    for start in range(0, len(slots), _BLOCK):
        for n in range(_BLOCK):
            slot, later = slots[min(start + n, len(slots) - 1)], slots[min(start + n + _BLOCK, len(slots) - 1)]
            for part in (0, size):
                store(scratch.block, 2 * n * size + part, load_lines(tensor, 2 * slot * size + part, cache.lines))
            for part in range(0, 2 * size, LANES):
                prefetch(tensor, 2 * later * size + part)
        for n in range(0, _BLOCK, 4):
            scores = (zero, zero, zero, zero)
            for d in range(size):
                scores = add_products(
                    scores, load(scratch.queries, d * LANES), scratch.block, 2 * n * size + d, 2 * size
                )
            for k in range(4):
                store(scratch.scores, (n + k) * LANES, scores[k])
        _update_softmax(scratch.scores, scratch.softmax, start - first_sees)
        factor = load(scratch.softmax, 2 * LANES)
        for d in range(0, size, 4):
            mixed = (zero, zero, zero, zero)
            for n in range(_BLOCK):
                mixed = add_products(mixed, load(scratch.scores, n * LANES), scratch.block, (2 * n + 1) * size + d, 1)
            for k in range(4):
                store(
                    scratch.mixed, (d + k) * LANES, multiply_add(load(scratch.mixed, (d + k) * LANES), factor, mixed[k])
                )

    for t in range(tokens):
        share = np.float32(1) / scratch.softmax[1, t]
        for d in range(size):
            out[first + t, head * size + d] = scratch.mixed[d, t] * share


@compiled
def _clear(scratch: Scratch) -> None:
    for t in range(LANES):
        scratch.softmax[0, t], scratch.softmax[1, t] = _HIDDEN, 0
    for d in range(len(scratch.mixed)):
        store(scratch.queries, d * LANES, zeros())
        store(scratch.mixed, d * LANES, zeros())


@compiled
def _update_softmax(scores: Floats, softmax: Floats, hidden_from: int) -> None:
    """Turn a block's scores into weights. Its slot n is hidden from the tokens up to `hidden_from + n`."""
    most, mass, factor = softmax[0], softmax[1], softmax[2]
    for t in range(len(most)):
        factor[t] = most[t]
    for n in range(len(scores)):
        row = scores[n]
        for t in range(len(most)):
            row[t] = _HIDDEN if t <= hidden_from + n else row[t]
            most[t] = row[t] if row[t] > most[t] else most[t]
    for t in range(len(most)):
        factor[t] = exp(factor[t] - most[t])
        mass[t] *= factor[t]
    for n in range(len(scores)):
        row = scores[n]
        for t in range(len(most)):
            row[t] = exp(row[t] - most[t])
            mass[t] += row[t]
