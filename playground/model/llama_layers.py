"""A faster way through a Llama model on the CPU, with the same float32 arithmetic.

The weights are fused and packed once for oneDNN, padding never enters a matrix product, and a layer
takes about a dozen calls into torch. `Network` checks its logits at load, and falls back if they differ.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional

from playground.model.function import Logits
from playground.model.layers import Batch, new_pool, slots_within
from playground.model.prefix_tree import PADDING_SLOT


def _packed(weight: torch.Tensor) -> torch.Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 16)  # type: ignore[no-any-return]


def _times(rows: torch.Tensor, packed: torch.Tensor) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(rows, packed, None, "none", [], "")  # type: ignore[no-any-return]


@dataclass(frozen=True)
class _Layer:
    query_key_value: torch.Tensor
    output: torch.Tensor
    gate_and_up: torch.Tensor
    down: torch.Tensor
    pool: torch.Tensor  # [slots, key heads then value heads, head size]


class LlamaLayers:
    @staticmethod
    def suits(network: Any) -> bool:
        config = network.config
        plain = config.model_type == "llama" and config.hidden_act == "silu"
        on_cpu = network.device.type == "cpu" and network.dtype == torch.float32
        return bool(plain and on_cpu and not config.attention_bias and not config.mlp_bias)

    @torch.inference_mode()
    def __init__(self, network: Any, cache_bytes: int) -> None:
        config, self._model = network.config, network.model
        self._heads, self._kv_heads, self._size = (
            config.num_attention_heads,
            config.num_key_value_heads,
            config.head_dim,
        )
        self._epsilon = config.rms_norm_eps
        self.slots = slots_within(cache_bytes, len(self._model.layers) * 2 * self._kv_heads * self._size * 4)
        self._layers = [self._prepare(layer) for layer in self._model.layers]
        self._head = _packed(network.lm_head.weight * self._model.norm.weight)

    def _prepare(self, layer: Any) -> _Layer:
        def paired(weight: torch.Tensor) -> torch.Tensor:
            """Put each two rows that rotate together side by side: rotating is then one complex product."""
            return weight.unflatten(0, (-1, 2, self._size // 2)).transpose(1, 2).flatten(0, 2)  # type: ignore[no-any-return]

        attention, mlp = layer.self_attn, layer.mlp
        projections = [paired(attention.q_proj.weight), paired(attention.k_proj.weight), attention.v_proj.weight]
        return _Layer(
            # A norm's own weights are folded into the product that follows it.
            _packed(torch.cat(projections) * layer.input_layernorm.weight),
            _packed(attention.o_proj.weight),
            _packed(torch.cat([mlp.gate_proj.weight, mlp.up_proj.weight]) * layer.post_attention_layernorm.weight),
            _packed(mlp.down_proj.weight),
            new_pool(attention.v_proj.weight, self.slots, 2 * self._kv_heads, self._size),
        )

    def _norm(self, hidden: torch.Tensor) -> torch.Tensor:
        return torch.rms_norm(hidden, hidden.shape[-1:], eps=self._epsilon)

    def __call__(self, batch: Batch) -> list[Logits]:
        heads, kv_heads, size = self._heads, self._kv_heads, self._size
        (rows, width), group = batch.tokens.shape, heads // kv_heads
        real = (batch.own_slots != PADDING_SLOT).flatten()
        packed_at = (real.cumsum(0) - 1).clamp(min=0)  # each cell's place among the real tokens
        padded, write, read = not real.all(), batch.own_slots.flatten()[real], batch.slots.flatten()

        hidden = self._model.embed_tokens(batch.tokens.flatten()[real])
        cosine, sine = self._model.rotary_emb(hidden, batch.positions.flatten()[real][None])
        rotation = torch.complex(cosine[0, :, None, : size // 2], sine[0, :, None, : size // 2])
        # Query heads that share a key head are laid out as further queries, so no key is copied for them.
        bias = None if batch.visible.all() else batch.bias(hidden.dtype).repeat_interleave(group, dim=2)

        for layer in self._layers:
            projected = _times(self._norm(hidden), layer.query_key_value).view(len(hidden), -1, size)
            projected.view(torch.complex64)[:, : heads + kv_heads].mul_(rotation)
            layer.pool.index_copy_(0, write, projected[:, heads:])
            keys, values = layer.pool.index_select(0, read).view(rows, -1, 2, kv_heads, size).permute(2, 0, 3, 1, 4)
            queries = projected[packed_at, :heads] if padded else projected[:, :heads]
            queries = queries.view(rows, width, kv_heads, group, size).transpose(1, 2).flatten(2, 3)
            attended = functional.scaled_dot_product_attention(queries, keys, values, bias)
            attended = attended.view(rows, kv_heads, width, group, size).transpose(1, 2).reshape(rows * width, -1)
            hidden += _times(attended[real] if padded else attended, layer.output)
            gate, up = _times(self._norm(hidden), layer.gate_and_up).chunk(2, dim=1)
            hidden += _times(functional.silu(gate).mul_(up), layer.down)

        if not batch.wanted:
            return []
        last = hidden[packed_at[[row * width + query for row, query in batch.wanted]]]
        return [row.copy() for row in _times(self._norm(last), self._head).numpy()]
