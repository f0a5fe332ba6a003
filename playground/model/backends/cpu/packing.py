"""Pack torch's weights for the kernels.

Most of a token's time goes in reading the weights, so they are held in as few bits as they were published with.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from playground.model.backends.cpu import matmul, team
from playground.model.backends.cpu.matmul import Matrices
from playground.model.backends.cpu.simd import HAS_FLOAT16, LANES
from playground.model.backends.cpu_threads import kernel_threads

_VECTORS = {12: (np.uint8, LANES * 3 // 2), 16: (np.uint16, LANES), 32: (np.float32, LANES)}  # by the bits of a weight
_CACHE_LINE = 64
_WORTH_SHARING = 10**6  # multiplications; fewer are done before another thread has woken


def bits_needed(weights: Iterable[Tensor]) -> int:
    """12 if they came from bfloat16, 16 if from float16, and else 32."""
    parts = [part for weight in weights for part in weight.detach().split(256)]
    for bits, dtype in ((12, torch.bfloat16), (16, torch.float16)):
        if HAS_FLOAT16 and all(part.to(dtype).float().equal(part) for part in parts):
            return bits
    return 32


def empty_matrices(bits: int, layers: int, outputs: int, inputs: int) -> Matrices:
    """Their memory is untouched until they are filled."""
    (dtype, vector), panels = _VECTORS[bits], -(-outputs // LANES)
    size = layers * panels * inputs * LANES * bits // 8
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    aligned = room[-room.ctypes.data % _CACHE_LINE :][:size].view(dtype).reshape(layers, panels, inputs, vector)
    return Matrices(
        aligned, np.ones((layers, panels * LANES), np.float32), np.zeros((layers, panels * LANES), np.float32)
    )


def fill(matrices: Matrices, layer: int, weight: Tensor, bias: Tensor | None = None) -> Matrices:
    weight, dtype = weight.detach(), matrices.panels.dtype
    if bias is not None:
        matrices.biases[layer, : len(bias)] = bias.detach().numpy()
    scales = torch.from_numpy(matrices.scales[layer]).split(LANES)
    for panel, scale, rows in zip(matrices.panels[layer], scales, weight.split(LANES), strict=False):
        columns = nn.functional.pad(rows, (0, 0, 0, LANES - len(rows))).T.contiguous()
        if dtype == np.uint8:
            scale[:] = 2.0 ** (columns.abs().amax(0).frexp().exponent.clamp(min=-100) - 1)
            panel[:] = _to_12_bits((columns / scale).half().numpy().view(np.uint16))
        else:
            panel[:] = (columns.half() if dtype == np.uint16 else columns).numpy().view(dtype)
    return matrices


def _to_12_bits(halves: NDArray[np.uint16]) -> NDArray[np.uint8]:
    """A bfloat16 has 7 bits of mantissa, and once each output's weights are scaled to under 2, 4 of exponent will do.

    So of a float16's bits, the exponent's first and the mantissa's last three are left out. That is exact for a weight
    of at least 2⁻¹⁴ of its output's largest, and moves a smaller one by about 2⁻²² of that largest at most. A vector is
    each weight's first 8 bits, and then their last 4, with the first half of the lanes in the low halves of the bytes.
    """
    rounded = halves + np.uint16(4)
    high, low = ((rounded >> 8 & 0x80) | (rounded >> 7 & 0x7F)).astype(np.uint8), (rounded >> 3 & 0xF).astype(np.uint8)
    return np.concatenate([high, low[:, : LANES // 2] | low[:, LANES // 2 :] << 4], axis=1)


def packed(bits: int, weight: Tensor, bias: Tensor | None = None) -> Matrices:
    return fill(empty_matrices(bits, 1, *weight.shape), 0, weight, bias)


class PackedLinear(nn.Module):
    """In place of a linear layer, among transformers' other layers."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._outputs, self._inputs = weight.shape
        self.matrices = packed(bits_needed([weight]), weight, bias)
        self.weight = weight.new_empty(0)  # some models read its type or its device

    def forward(self, inputs: Tensor) -> Tensor:
        rows = np.ascontiguousarray(inputs.numpy(), np.float32).reshape(-1, self._inputs)
        out = np.empty((len(rows), self.matrices.scales.shape[1]), np.float32)
        threads = kernel_threads() if rows.size * self._outputs > _WORTH_SHARING else 1
        team.run(lambda member: matmul.linear(member, out, rows, self.matrices), 1, threads)
        return torch.from_numpy(
            np.ascontiguousarray(out[:, : self._outputs]).reshape(*inputs.shape[:-1], self._outputs)
        )


def pack(network: nn.Module) -> None:
    """Replace each linear layer, letting go of its old weights before the next is copied."""
    for name in [name for name, _ in network.named_children()]:
        layer: Any = getattr(network, name)
        if type(layer) in (nn.Linear, Conv1D):
            setattr(network, name, PackedLinear(layer.weight.T if type(layer) is Conv1D else layer.weight, layer.bias))
        else:
            pack(layer)
