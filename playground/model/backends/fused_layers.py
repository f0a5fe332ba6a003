"""The back end for a Llama or a Qwen on a GPU, or wherever the compiled kernel does not suit.

A small model's token takes a GPU less time than it takes Python to make the calls. So linear layers that share an input
are fused, all rows attend in one call, and the buffers and their views are made once for a pass and not in each layer.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from playground.model.backends import llama_family
from playground.model.backends.layers import Row, attention_bias, joined
from playground.model.backends.transfer import to_device, to_host
from playground.model.backends.weight_memory import weight_bytes
from playground.model.cache.prefix_tree import PADDING_SLOT, Slots
from playground.model.interface import Logits

_MASK_ALIGNMENT = 16  # CUDA's attention pads any other width, in every layer


class _Block:
    def __init__(self, layer: Any, heads: int, kv_heads: int) -> None:
        weights, attention, mlp = llama_family.layer_weights(layer), layer.self_attn, layer.mlp
        gate_and_up = torch.cat([weights.gate, weights.up])
        _point_into(weights.query_key_value, attention.q_proj, attention.k_proj, attention.v_proj)
        _point_into(gate_and_up, mlp.gate_proj, mlp.up_proj)
        self.query_key_value, self.bias = weights.query_key_value.T, weights.query_key_value_bias
        self.output, self.gate_and_up, self.down = weights.output.T, gate_and_up.T, weights.down.T
        self.attention_norm, self.mlp_norm = weights.attention_norm, weights.mlp_norm
        self.head_norms = weights.head_norms[[0] * heads + [1] * kv_heads] if len(weights.head_norms) else None


def _point_into(fused: Tensor, *layers: Any) -> None:
    """The network's own layers go on working, and no weight is held twice."""
    for layer, part in zip(layers, fused.split([len(layer.weight) for layer in layers]), strict=True):
        layer.weight.data = part


class FusedLayers:
    @torch.no_grad()
    def __init__(self, network: Any) -> None:
        self._network, self.nbytes, self._size = network, weight_bytes(network), llama_family.head_size(network)
        self._heads, self._kv_heads = network.config.num_attention_heads, network.config.num_key_value_heads
        self._blocks = [_Block(layer, self._heads, self._kv_heads) for layer in network.model.layers]
        self.kv_tensors = [block.down.new_zeros(1, 2 * self._kv_heads, self._size) for block in self._blocks]

    def __call__(self, rows: Sequence[Row]) -> list[Logits]:
        model, (read, visible) = self._network.model, _one_mask(rows)
        places = joined(rows, "wanted").nonzero()[0]
        inputs = *(joined(rows, name) for name in ("tokens", "positions", "own_slots")), read
        *inputs_there, wanted, mask = to_device(self.kv_tensors[0].device, *inputs, places, visible)
        hidden = self._through_the_layers(*inputs_there, visible=mask)
        return to_host(self._network.lm_head(model.norm(hidden.index_select(0, wanted))))

    def _through_the_layers(
        self, tokens: Tensor, positions: Tensor, write: Tensor, read: Tensor, *, visible: Tensor
    ) -> Tensor:
        model, config = self._network.model, self._network.config
        heads, kv_heads, size, count = self._heads, self._kv_heads, self._size, len(tokens)
        hidden: Tensor = model.embed_tokens(tokens)
        width, epsilon, group = [config.hidden_size], config.rms_norm_eps, heads // kv_heads
        cosines, sines = (one.view(count, 1, size) for one in model.rotary_emb(hidden, positions[None]))
        sines[..., : size // 2].neg_()  # so that rolling a head turns each pair by a right angle

        projected = hidden.new_empty(count, (heads + 2 * kv_heads) * size)
        by_head = projected.view(count, -1, size)
        rotated, keys_and_values = by_head[:, : heads + kv_heads], by_head[:, heads:]
        # Query heads that share a KV head are laid out as further queries, so no key is copied for them.
        queries = by_head[:, :heads].unflatten(1, (kv_heads, group)).transpose(0, 1)
        grouped = hidden.new_empty(queries.shape)
        grouped_flat, bias = grouped.view(1, kv_heads, -1, size), attention_bias(visible, hidden.dtype)
        bias = bias[:, None].expand(-1, group, -1).reshape(1, 1, count * group, -1)
        seen = hidden.new_empty(len(read), 2 * kv_heads, size)
        keys, values = seen.transpose(0, 1)[None].chunk(2, dim=1)
        attended = hidden.new_empty(count, heads * size)
        attended_by_group = attended.view(count, kv_heads, group, size).transpose(0, 1)
        gate_and_up = hidden.new_empty(count, 2 * config.intermediate_size)
        gate, up = gate_and_up.chunk(2, dim=1)

        for block, kv_tensor in zip(self._blocks, self.kv_tensors, strict=True):
            normed = torch.rms_norm(hidden, width, block.attention_norm, epsilon)
            torch.addmm(block.bias, normed, block.query_key_value, out=projected)
            if block.head_norms is not None:
                torch.mul(torch.rms_norm(rotated, [size], None, epsilon), block.head_norms, out=rotated)
            turned = rotated.roll(size // 2, 2)
            rotated.mul_(cosines).addcmul_(turned, sines)
            kv_tensor.index_copy_(0, write, keys_and_values)
            torch.index_select(kv_tensor, 0, read, out=seen)
            grouped.copy_(queries)
            mixed = functional.scaled_dot_product_attention(grouped_flat, keys, values, bias)
            attended_by_group.copy_(mixed.view(kv_heads, count, group, size))
            hidden.addmm_(attended, block.output)
            torch.mm(torch.rms_norm(hidden, width, block.mlp_norm, epsilon), block.gate_and_up, out=gate_and_up)
            hidden.addmm_(functional.silu(gate).mul_(up), block.down)
        return hidden


def _one_mask(rows: Sequence[Row]) -> tuple[Slots, NDArray[np.bool_]]:
    """Every slot that some row reads, and which of them each token sees."""
    slots = np.unique(joined(rows, "slots"))
    read = np.pad(slots, (0, -len(slots) % _MASK_ALIGNMENT), constant_values=PADDING_SLOT)
    visible, first = np.zeros((sum(len(row.tokens) for row in rows), len(read)), bool), 0
    for row in rows:
        visible[first : first + len(row.tokens), np.searchsorted(slots, row.slots)] = row.visible
        first += len(row.tokens)
    return read, visible
