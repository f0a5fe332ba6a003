"""The steps between the matrix products, as plain loops that the compiler turns into vector instructions."""

import math

import numpy as np

from playground.model.backends.cpu.compiler import compiled
from playground.model.backends.cpu.matmul import Floats

_TWO_TO_THE = tuple(np.float32(math.log(2) ** n / math.factorial(n)) for n in range(8))  # its Taylor series


@compiled
def normalise(out: Floats, row: Floats, norm: Floats, epsilon: np.float32) -> None:
    """RMSNorm, if `norm` holds just a weight; LayerNorm, if it holds a bias too."""
    mean, squares, weight, bias = np.float32(0), np.float32(0), norm[0], norm[-1]
    if len(norm) > 1:
        for n in range(len(row)):
            mean += row[n]
        mean /= np.float32(len(row))
    for n in range(len(row)):
        squares += (row[n] - mean) * (row[n] - mean)
    scale, has_bias = np.float32(1) / np.sqrt(squares / np.float32(len(row)) + epsilon), np.float32(len(norm) > 1)
    for n in range(len(row)):
        out[n] = (row[n] - mean) * scale * weight[n] + has_bias * bias[n]


@compiled
def rotate(head: Floats, cosines: Floats, sines: Floats) -> None:
    """The rotary encoding of a position."""
    first, second = head[: len(sines)], head[len(sines) :]
    for n in range(len(sines)):
        x, y = first[n], second[n]
        first[n], second[n] = x * cosines[n] - y * sines[n], y * cosines[n] + x * sines[n]


@compiled
def swiglu(up: Floats, gate: Floats) -> None:
    for n in range(len(up)):
        up[n] *= gate[n] / (np.float32(1) + exp(-gate[n]))


@compiled
def gelu(up: Floats) -> None:
    """GPT-2's, x × (1 + tanh y) ÷ 2, which is x × sigmoid 2y."""
    for n in range(len(up)):
        y = np.float32(math.sqrt(2 / math.pi)) * (up[n] + np.float32(0.044715) * up[n] * up[n] * up[n])
        up[n] /= np.float32(1) + exp(np.float32(-2) * y)


@compiled
def exp(x: np.float32) -> np.float32:
    """The C library's would keep a loop from using vectors. It stops at ±60, since subnormal numbers are slow."""
    power = min(max(x, np.float32(-60)), np.float32(60)) * np.float32(1 / math.log(2))
    whole = np.rint(power)
    f, c = power - whole, _TWO_TO_THE
    series = c[0] + f * (c[1] + f * (c[2] + f * (c[3] + f * (c[4] + f * (c[5] + f * (c[6] + f * c[7]))))))
    result: np.float32 = series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return result
