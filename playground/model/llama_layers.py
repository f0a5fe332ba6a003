"""A faster way through a Llama model on the CPU, with the same float32 arithmetic.

The weights are fused and packed once for oneDNN, and padding never enters a matrix product. The loop over
the layers is TorchScript, so it runs without Python's lock, which a busy server's other threads hold most
of the time. `Network` checks its logits at load, and falls back if they differ or any of this is missing.
"""

import warnings
from typing import Any, Optional

import torch
from torch import Tensor
from torch.nn import functional

from playground.model.function import Logits
from playground.model.layers import Batch, new_pool, slots_within
from playground.model.prefix_tree import PADDING_SLOT

# Query, key and value; attention output; gate and up; down; and the pool: [slots, key then value heads, size].
_Layer = tuple[Tensor, Tensor, Tensor, Tensor, Tensor]


def _packed(weight: Tensor) -> Any:
    return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 16)


def _times_plus(rows: Tensor, packed: Tensor, addend: Tensor) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise(rows, addend, packed, None, "add")
    return result


def _times(rows: Tensor, packed: Tensor) -> Tensor:
    """TorchScript cannot spell the arguments of oneDNN's plain product."""
    return _times_plus(rows, packed, rows.new_zeros([len(rows), packed.shape[0]]))


def _norm(hidden: Tensor, epsilon: float) -> Tensor:
    normed: Tensor = torch.rms_norm(hidden, [hidden.shape[-1]], None, epsilon)
    return normed


def _through_layers(
    hidden: Tensor,  # [real tokens, width]
    layers: list[_Layer],
    rotation: Tensor,
    bias: Optional[Tensor],  # noqa: UP045 (TorchScript's spelling)
    real: Tensor,  # the cells of the [rows, queries] grid that hold a token
    token_at: Tensor,  # [rows, queries]: each cell's place in `hidden`
    write: Tensor,
    read: Tensor,
    epsilon: float,
) -> Tensor:
    rows, width = token_at.shape
    for query_key_value, output, gate_and_up, down, pool in layers:
        kv_heads, size = pool.shape[1] // 2, pool.shape[2]
        projected = _times(_norm(hidden, epsilon), query_key_value).view(len(hidden), -1, size)
        heads = projected.shape[1] - 2 * kv_heads
        torch.view_as_complex(projected.view(len(hidden), -1, size // 2, 2))[:, : heads + kv_heads].mul_(rotation)
        pool.index_copy_(0, write, projected[:, heads:])
        seen = pool.index_select(0, read).view(rows, -1, 2, kv_heads, size).permute(2, 0, 3, 1, 4)
        # Query heads that share a key head are laid out as further queries, so no key is copied for them.
        queries = projected[:, :heads].index_select(0, token_at.flatten())
        queries = queries.view(rows, width, kv_heads, -1, size).transpose(1, 2).flatten(2, 3)
        attended = functional.scaled_dot_product_attention(queries, seen[0], seen[1], bias)
        attended = attended.view(rows, kv_heads, width, -1, size).transpose(1, 2).reshape(rows * width, -1)
        hidden = _times_plus(attended.index_select(0, real), output, hidden)
        gate, up = _times(_norm(hidden, epsilon), gate_and_up).chunk(2, dim=1)
        hidden = _times_plus(functional.silu(gate).mul_(up), down, hidden)
    return _norm(hidden, epsilon)


class LlamaLayers:
    @staticmethod
    def suits(network: Any) -> bool:
        config = network.config
        plain = config.model_type == "llama" and config.hidden_act == "silu"
        on_cpu = network.device.type == "cpu" and network.dtype == torch.float32
        return bool(plain and on_cpu and not config.attention_bias and not config.mlp_bias)

    @torch.inference_mode()
    def __init__(self, network: Any, cache_bytes: int) -> None:
        self._config, self._model = network.config, network.model
        self._slot_shape = (2 * self._config.num_key_value_heads, self._config.head_dim)
        self.slots = slots_within(cache_bytes, 4 * len(self._model.layers) * self._slot_shape[0] * self._slot_shape[1])
        self._layers = [self._prepare(layer) for layer in self._model.layers]
        self._head = _packed(network.lm_head.weight * self._model.norm.weight)
        with warnings.catch_warnings(action="ignore"):  # TorchScript is deprecated, and nothing else frees the lock
            self._through_layers = torch.jit.script(_through_layers)

    def _prepare(self, layer: Any) -> _Layer:
        def paired(weight: Any) -> Any:
            """Put each two rows that rotate together side by side: rotating is then one complex product."""
            return weight.unflatten(0, (-1, 2, self._config.head_dim // 2)).transpose(1, 2).flatten(0, 2)

        attention, mlp = layer.self_attn, layer.mlp
        projections = [paired(attention.q_proj.weight), paired(attention.k_proj.weight), attention.v_proj.weight]
        return (
            # A norm's own weights are folded into the product that follows it.
            _packed(torch.cat(projections) * layer.input_layernorm.weight),
            _packed(attention.o_proj.weight),
            _packed(torch.cat([mlp.gate_proj.weight, mlp.up_proj.weight]) * layer.post_attention_layernorm.weight),
            _packed(mlp.down_proj.weight),
            new_pool(attention.v_proj.weight, self.slots, *self._slot_shape),
        )

    def __call__(self, batch: Batch) -> list[Logits]:
        config, is_real = self._config, (batch.own_slots != PADDING_SLOT).flatten()
        real, token_at = is_real.nonzero()[:, 0], (is_real.cumsum(0) - 1).view(batch.tokens.shape)
        hidden = self._model.embed_tokens(batch.tokens.flatten()[real])
        cosine, sine = self._model.rotary_emb(hidden, batch.positions.flatten()[real][None])
        rotation = torch.complex(cosine, sine)[0, :, None, : config.head_dim // 2]
        group = config.num_attention_heads // config.num_key_value_heads
        bias = None if batch.visible.all() else batch.bias(hidden.dtype).repeat_interleave(group, dim=2)
        write, read = batch.own_slots.flatten()[real], batch.slots.flatten()
        with torch.jit.optimized_execution(False):  # its optimiser would recompile for each new shape
            hidden = self._through_layers(
                hidden, self._layers, rotation, bias, real, token_at, write, read, config.rms_norm_eps
            )
        if not batch.wanted:
            return []
        last = hidden[token_at[tuple(zip(*batch.wanted, strict=True))]]
        return [row.copy() for row in _times(last, self._head).numpy()]
