"""The architectures that have back ends of their own: Llama, and those that add only biases or norms to its heads."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

_MODEL_TYPES = ("llama", "mistral", "qwen2", "qwen3")


class LayerWeights(NamedTuple):
    query_key_value: Tensor
    query_key_value_bias: Tensor
    output: Tensor
    gate: Tensor
    up: Tensor
    down: Tensor
    head_norms: Tensor  # [query then key, head size]; empty where the heads are not normalised
    attention_norm: Tensor
    mlp_norm: Tensor


def includes(network: Any) -> bool:
    config = network.config
    if config.model_type not in _MODEL_TYPES or config.hidden_act != "silu" or getattr(config, "sliding_window", None):
        return False
    first = network.model.layers[0]
    has_biases = first.self_attn.o_proj.bias is not None or first.mlp.down_proj.bias is not None
    depends_on_length = config.rope_parameters["rope_type"] == "dynamic" or longrope_switch(config)
    return not has_biases and not depends_on_length


def longrope_switch(config: Any) -> int | None:
    """The length past which LongRoPE encodes every position anew, so that the keys cached before it are wrong."""
    rope = getattr(config, "rope_parameters", None) or {}
    switches = rope.get("rope_type") == "longrope" and rope["short_factor"] != rope["long_factor"]
    return int(rope["original_max_position_embeddings"]) if switches else None


def head_size(network: Any) -> int:
    return int(network.model.layers[0].self_attn.head_dim)


def layer_weights(layer: Any) -> LayerWeights:
    attention, mlp = layer.self_attn, layer.mlp
    projections = attention.q_proj, attention.k_proj, attention.v_proj
    biases = [one.weight.new_zeros(len(one.weight)) if one.bias is None else one.bias for one in projections]
    if hasattr(attention, "q_norm"):
        head_norms = torch.stack([attention.q_norm.weight, attention.k_norm.weight])
    else:
        head_norms = attention.q_proj.weight.new_empty(0, attention.head_dim)
    return LayerWeights(
        torch.cat([one.weight for one in projections]),
        torch.cat(biases),
        attention.o_proj.weight,
        mlp.gate_proj.weight,
        mlp.up_proj.weight,
        mlp.down_proj.weight,
        head_norms,
        layer.input_layernorm.weight,
        layer.post_attention_layernorm.weight,
    )
