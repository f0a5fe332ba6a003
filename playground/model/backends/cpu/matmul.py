"""Multiply rows of activations by a matrix of weights, which is packed in panels of `LANES` outputs each."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.model.backends.cpu.compiler import compiled, kernel
from playground.model.backends.cpu.simd import (
    LANES,
    LINE,
    add_each,
    add_products,
    load,
    multiply_add,
    prefetch,
    store,
    zeros,
)
from playground.model.backends.cpu.team import Team, claim, task

Floats = NDArray[np.float32]

# NumPy scalars, since numba would compile `multiply` again for each plain constant.
SET, ADD, ONLY = np.False_, np.True_, np.int64(0)  # ONLY is the layer of a lone matrix
_AHEAD = 32  # inputs between the weights that are prefetched and those that are read
_RUN = 64  # products that are summed apart. One long sum would gather several times the rounding error.
_MANY_ROWS = 24  # for more, it is quicker to widen a panel once than in every tile


class Matrices(NamedTuple):
    """One for each layer. `simd.load` says how a vector of weights is stored."""

    panels: NDArray[Any]  # [layers, panels, inputs, a vector]
    scales: Floats  # [layers, outputs]; a weight is its stored number times its output's scale
    biases: Floats  # [layers, outputs]


@kernel
def linear(team: Team, out: Floats, inputs: Floats, matrices: Matrices) -> None:
    multiply_together(team, out, inputs, matrices, ONLY, aligned(inputs.shape[1], LANES), SET)


@compiled
def multiply_together(
    team: Team, out: Floats, inputs: Floats, matrices: Matrices, layer: Any, wide: Floats, adds: np.bool_
) -> None:
    """All the panels, in one shared loop. The last few are split by rows, so that the threads finish together."""
    panels, rows = matrices.panels.shape[1], len(inputs)
    parts = min(team.size, max(1, rows // _MANY_ROWS))
    whole = panels - panels % team.size
    while claim(team, whole + (panels - whole) * parts):
        panel, first, end = task(team), 0, rows
        if panel >= whole:
            panel, part = divmod(task(team) + whole * (parts - 1), parts)
            first, end = rows * part // parts, rows * (part + 1) // parts
        multiply(out[first:end], inputs[first:end], matrices, layer, panel, wide, adds)


@compiled
def aligned(rows: int, columns: int) -> Floats:
    """An empty matrix that starts on a cache line."""
    room = np.empty(rows * columns + LINE, np.float32)
    start = LINE - np.int64(room.ctypes.data) // 4 % LINE
    return room[start : start + rows * columns].reshape(rows, columns)


@compiled
def multiply(
    out: Floats, inputs: Floats, matrices: Matrices, layer: Any, panel: int, wide: Floats, adds: np.bool_
) -> None:
    """One panel's columns of `out = inputs @ weights.T + bias`; or of `out += …`, if it `adds`."""
    weights, column = matrices.panels[layer, panel], panel * LANES
    scale, bias = load(matrices.scales[layer], column), load(matrices.biases[layer], column)
    if len(inputs) > _MANY_ROWS:
        _tiles(out, inputs, _Panel(_widened(weights, wide), scale, bias, column, adds), None)
    else:
        _tiles(out, inputs, _Panel(weights, scale, bias, column, adds), np.int64(_AHEAD))


@compiled
def read_row(out: Floats, matrices: Matrices, row: int, wide: Floats) -> None:
    """The weights of one output; in an embedding, a token's."""
    weights = _widened(matrices.panels[0, row // LANES], wide)
    for k in range(len(out)):
        out[k] = weights[k, row % LANES] * matrices.scales[0, row]


@compiled
def _widened(weights: NDArray[Any], wide: Floats) -> Floats:
    for k in range(len(weights)):
        prefetch(weights, (k + _AHEAD) * weights.shape[1])
        store(wide, k * LANES, load(weights, k * weights.shape[1]))
    return wide[: len(weights)]


class _Panel(NamedTuple):
    weights: NDArray[Any]  # [inputs, a vector]
    scale: Any
    bias: Any
    column: int  # its first, in the output
    adds: np.bool_


@compiled
def _tiles(out: Floats, inputs: Floats, panel: _Panel, ahead: np.int64 | None) -> None:
    zero, row = zeros(), 0
    while row < len(inputs):
        if len(inputs) - row >= 6:
            _tile((zero, zero, zero, zero, zero, zero), out, inputs, row, panel, ahead)
            row += 6
        elif len(inputs) - row >= 4:
            _tile((zero, zero, zero, zero), out, inputs, row, panel, ahead)
            row += 4
        elif len(inputs) - row >= 2:
            _tile((zero, zero), out, inputs, row, panel, ahead)
            row += 2
        else:
            _tile((zero,), out, inputs, row, panel, ahead)
            row += 1


@compiled
def _tile(blank: Any, out: Floats, inputs: Floats, row: int, panel: _Panel, ahead: np.int64 | None) -> None:
    """From `row` on, as many rows as `blank` has vectors of zeros, for one read of the weights."""
    (width, vector), sums = panel.weights.shape, blank
    for first in range(0, width, _RUN):
        run = blank
        for k in range(first, min(first + _RUN, width)):
            if ahead is not None:
                prefetch(panel.weights, (k + ahead) * vector)
            run = add_products(run, load(panel.weights, k * vector), inputs, row * width + k, width)
        sums = add_each(sums, run)
    for n in range(len(sums)):
        place, result = (row + n) * out.shape[1] + panel.column, multiply_add(sums[n], panel.scale, panel.bias)
        store(out, place, multiply_add(load(out, place), 1.0, result) if panel.adds else result)
