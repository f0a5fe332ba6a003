"""A whole forward pass of a Llama, a Qwen or GPT-2. The threads share each loop that is given the `team`."""

from typing import NamedTuple

import numpy as np

from playground.model.backends.cpu.attention import TOKENS, Cache, Integers, attend, whole_vectors, write
from playground.model.backends.cpu.compiler import compiled, kernel
from playground.model.backends.cpu.elementwise import gelu, normalise, rotate, swiglu
from playground.model.backends.cpu.matmul import (
    ADD,
    ONLY,
    SET,
    Floats,
    Matrices,
    aligned,
    multiply,
    multiply_together,
    read_row,
)
from playground.model.backends.cpu.prompt_attention import attend_along, scratch_for
from playground.model.backends.cpu.simd import LANES, LINE
from playground.model.backends.cpu.team import Team, claim, task

LOOPS_PER_LAYER = 9


class Weights(NamedTuple):
    """A part that an architecture lacks is empty."""

    embedding: Matrices
    positions: Floats  # [positions, width], which GPT-2 has in place of a rotary encoding
    attention_norm: Floats  # [layers, a weight and any bias, width]
    query_key_value: Matrices
    head_norms: Floats  # [layers, query then key, 1, head size]
    output: Matrices
    mlp_norm: Floats
    gate: Matrices
    up: Matrices
    down: Matrices
    last_norm: Floats
    head: Matrices
    epsilon: np.float32


class Batch(NamedTuple):
    tokens: Integers
    positions: Integers
    cosines: Floats  # [tokens, head size ÷ 2], of each token's position
    sines: Floats
    wanted: Integers  # the places of the tokens whose logits to return
    # For attention, the tokens are split in spans, each a first token and a count:
    prompt_spans: Integers  # those that lie along one path
    spans: Integers  # the rest
    logits: Floats
    # Room for the activations, each [tokens, its width]:
    hidden: Floats
    normed: Floats
    projected: Floats  # the query heads, then the key heads, then the value heads
    attended: Floats
    gate: Floats
    up: Floats


@kernel
def forward(team: Team, weights: Weights, cache: Cache, batch: Batch) -> None:
    hidden, normed, epsilon = batch.hidden, batch.normed, weights.epsilon
    tokens, (layers, kv_heads) = len(hidden), cache.addresses.shape
    # Each thread's own. Nothing is allocated after this, since a task that failed would leave the others waiting.
    group = batch.attended.shape[1] // (kv_heads * len(cache.lines) * LINE)
    scores = np.empty((TOKENS, group, whole_vectors(cache.most_seen)), np.float32)
    wide = aligned(max(hidden.shape[1], batch.attended.shape[1], batch.up.shape[1]), LANES)
    scratch = scratch_for(len(cache.lines) * LINE)

    while claim(team, tokens):
        row = hidden[task(team)]
        read_row(row, weights.embedding, batch.tokens[task(team)], wide)
        for n in range(weights.positions.shape[1]):
            row[n] += weights.positions[batch.positions[task(team)], n]

    for layer in range(layers):
        while claim(team, tokens):
            normalise(normed[task(team)], hidden[task(team)], weights.attention_norm[layer], epsilon)
        multiply_together(team, batch.projected, normed, weights.query_key_value, layer, wide, SET)
        while claim(team, tokens):
            _rotate_heads(batch, task(team), weights.head_norms[layer], epsilon)
            write(cache, layer, task(team), batch.projected[task(team)][batch.attended.shape[1] :])
        if layer == layers - 1 and not len(batch.wanted):  # a part of a prompt, of which only the keys are needed
            return
        while claim(team, kv_heads * group * len(batch.prompt_spans)):
            head, span = divmod(task(team), len(batch.prompt_spans))
            attend_along(batch.attended, batch.projected, cache, layer, head, batch.prompt_spans[span], scratch)
        while claim(team, kv_heads * len(batch.spans)):
            kv_head, span = divmod(task(team), len(batch.spans))
            attend(batch.attended, batch.projected, cache, layer, kv_head, batch.spans[span], scores)
        multiply_together(team, hidden, batch.attended, weights.output, layer, wide, ADD)

        while claim(team, tokens):
            normalise(normed[task(team)], hidden[task(team)], weights.mlp_norm[layer], epsilon)
        while claim(team, batch.up.shape[1] // LANES):
            multiply(batch.up, normed, weights.up, layer, task(team), wide, SET)
            if batch.gate.size:
                multiply(batch.gate, normed, weights.gate, layer, task(team), wide, SET)
            _activate(batch, task(team) * LANES)
        multiply_together(team, hidden, batch.up, weights.down, layer, wide, ADD)

    last = normed[: len(batch.wanted)]
    while claim(team, len(last)):
        normalise(last[task(team)], hidden[batch.wanted[task(team)]], weights.last_norm, epsilon)
    multiply_together(team, batch.logits, last, weights.head, ONLY, wide, SET)


@compiled
def _activate(batch: Batch, column: int) -> None:
    for token in range(len(batch.up)):
        if batch.gate.size:
            swiglu(batch.up[token][column : column + LANES], batch.gate[token][column:])
        else:
            gelu(batch.up[token][column : column + LANES])


@compiled
def _rotate_heads(batch: Batch, token: int, head_norms: Floats, epsilon: np.float32) -> None:
    """The queries and the keys, which come before as many values as there are keys."""
    row, size, queries = batch.projected[token], 2 * batch.sines.shape[1], batch.attended.shape[1]
    if not size:
        return
    for start in range(0, (queries + len(row)) // 2, size):
        head = row[start : start + size]
        if len(head_norms):
            normalise(head, head, head_norms[int(start >= queries)], epsilon)
        rotate(head, batch.cosines[token], batch.sines[token])
