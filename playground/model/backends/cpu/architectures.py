"""The architectures that the kernel runs, and their weights as it reads them.

Each reader takes the network apart as it goes, so that the weights are never held twice.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from playground.model.backends import llama_family
from playground.model.backends.cpu.matmul import Floats
from playground.model.backends.cpu.packing import bits_needed, empty_matrices, fill, packed
from playground.model.backends.cpu.simd import LANES, LINE
from playground.model.backends.cpu.transformer import Weights

# By field of `Weights`: a linear layer's weight and bias, or a norm's weights.
_Layer = dict[str, tuple[Tensor, Tensor | None] | Tensor]


@dataclass(frozen=True)
class Packed:
    weights: Weights
    heads: int
    kv_heads: int
    head_size: int
    frequencies: Floats  # of the rotary encoding, if there is one
    rotary_scale: float = 1.0


def reader_for(network: Any) -> Callable[[Any], Packed] | None:
    """None unless the kernel has this architecture, and its sizes are whole numbers of vectors."""
    config = network.config
    if llama_family.includes(network):
        reader, size, inner = _llama, llama_family.head_size(network), config.intermediate_size
        projected = (config.num_attention_heads + 2 * config.num_key_value_heads) * size
    elif config.model_type == "gpt2" and config.activation_function == "gelu_new":
        reader, size, inner, projected = _gpt2, config.n_embd // config.n_head, config.n_inner or 0, 0
    else:
        return None
    return None if size % LINE or any(width % LANES for width in (config.hidden_size, inner, projected)) else reader


def _llama(network: Any) -> Packed:
    def layers() -> Iterator[_Layer]:
        while model.layers:
            layer = llama_family.layer_weights(model.layers.pop(0))
            yield {
                "attention_norm": layer.attention_norm[None],
                "query_key_value": (layer.query_key_value, layer.query_key_value_bias),
                "head_norms": layer.head_norms[:, None],
                "output": (layer.output, None),
                "mlp_norm": layer.mlp_norm[None],
                "gate": (layer.gate, None),
                "up": (layer.up, None),
                "down": (layer.down, None),
            }

    config, model, size = network.config, network.model, llama_family.head_size(network)
    weights = _weights(network, layers(), torch.empty(0, 0), model.norm.weight[None], config.rms_norm_eps)
    frequencies, scale = model.rotary_emb.inv_freq.numpy().copy(), model.rotary_emb.attention_scaling
    return Packed(weights, config.num_attention_heads, config.num_key_value_heads, size, frequencies, scale)


def _gpt2(network: Any) -> Packed:
    def norm(layer: Any) -> Tensor:
        return torch.stack([layer.weight, layer.bias])

    def layers() -> Iterator[_Layer]:
        while model.h:
            layer = model.h.pop(0)
            linear = {"query_key_value": layer.attn.c_attn, "output": layer.attn.c_proj}
            linear |= {"up": layer.mlp.c_fc, "down": layer.mlp.c_proj}
            yield {
                **{name: (one.weight.T, one.bias) for name, one in linear.items()},
                "attention_norm": norm(layer.ln_1),
                "head_norms": torch.empty(0, 1, 1),
                "mlp_norm": norm(layer.ln_2),
                "gate": (torch.empty(0, config.n_embd), None),
            }

    config, model = network.config, network.transformer
    weights = _weights(network, layers(), model.wpe.weight, norm(model.ln_f), config.layer_norm_epsilon)
    return Packed(weights, config.n_head, config.n_head, config.n_embd // config.n_head, np.zeros(0, np.float32))


def _weights(network: Any, layers: Iterator[_Layer], positions: Tensor, last_norm: Tensor, epsilon: float) -> Weights:
    count, stacks = network.config.num_hidden_layers, dict[str, Any]()
    bits = bits_needed(weight for weight in network.parameters() if weight.ndim == 2)
    for index, layer in enumerate(layers):
        for name, part in layer.items():
            if isinstance(part, Tensor):
                stacks.setdefault(name, np.empty((count, *part.shape), np.float32))[index] = part.detach().numpy()
            else:
                stacks[name] = stacks.get(name) or empty_matrices(bits, count, *part[0].shape)
                fill(stacks[name], index, *part)
    head, embedding = packed(bits, network.lm_head.weight), network.get_input_embeddings().weight
    return Weights(
        **stacks,
        embedding=head if embedding is network.lm_head.weight else packed(bits, embedding),
        positions=positions.detach().numpy().copy(),
        last_norm=last_norm.detach().numpy().copy(),
        head=head,
        epsilon=np.float32(epsilon),
    )
