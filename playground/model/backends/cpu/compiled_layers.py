"""The back end that runs a Llama or a Qwen through the compiled kernel."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch

from playground.model.backends import llama_family
from playground.model.backends.cpu import team, transformer
from playground.model.backends.cpu.attention import Cache
from playground.model.backends.cpu.matmul import Floats, Matrices
from playground.model.backends.cpu.packing import bits_needed, empty_matrices, fill, packed
from playground.model.backends.cpu.simd import LANES, LINE
from playground.model.backends.cpu.transformer import Batch, Weights
from playground.model.backends.layers import Row, joined
from playground.model.interface import Logits


def suits(network: Any) -> bool:
    if not llama_family.includes(network):
        return False
    config, size = network.config, llama_family.head_size(network)
    projected = (config.num_attention_heads + 2 * config.num_key_value_heads) * size
    return not (config.hidden_size % LANES or config.intermediate_size % LANES or projected % LANES or size % LINE)


class CompiledLayers:
    def __init__(self, network: Any) -> None:
        """It takes the network apart as it goes, so that the weights are never held twice."""
        self._config, self._size = network.config, llama_family.head_size(network)
        rotary = network.model.rotary_emb
        self._frequencies, self._scaling = rotary.inv_freq.numpy().copy(), np.float32(rotary.attention_scaling)
        self.weights = _packed(network)
        arrays = [array for one in self.weights for array in (one if isinstance(one, Matrices) else [one])]
        self.nbytes = sum({id(array): array.nbytes for array in arrays}.values())
        # One for each KV head, so that attention reads neighbouring slots from neighbouring memory.
        heads = self._config.num_hidden_layers * self._config.num_key_value_heads
        self.kv_tensors = [torch.zeros(1, 2, self._size) for _ in range(heads)]

    def __call__(self, rows: Sequence[Row]) -> list[Logits]:
        batch, cache = self._batch(rows), self._cache(rows)

        # After a Ctrl+C a helper thread may outlive this call, so it holds the tensors that it writes to.
        def work(member: team.Team, _held: object = tuple(self.kv_tensors)) -> None:
            transformer.forward(member, self.weights, cache, batch)

        team.run(work, transformer.LOOPS_PER_LAYER * (len(cache.addresses) + 1), torch.get_num_threads())
        return [row[: self._config.vocab_size].copy() for row in batch.logits]

    def _batch(self, rows: Sequence[Row]) -> Batch:
        def room(width: int) -> Floats:
            return np.empty((len(tokens), width), np.float32)

        config, tokens, wanted = self._config, joined(rows, "tokens"), joined(rows, "wanted").nonzero()[0]
        if not 0 <= tokens.min() <= tokens.max() < config.vocab_size:  # the kernel checks no index
            raise IndexError("a token is outside the vocabulary")
        angles = joined(rows, "positions").astype(np.float32)[:, None] * self._frequencies
        return Batch(
            tokens=tokens,
            cosines=np.cos(angles) * self._scaling,
            sines=np.sin(angles) * self._scaling,
            wanted=wanted,
            logits=np.empty((len(wanted), self.weights.head.scales.shape[1]), np.float32),
            hidden=room(config.hidden_size),
            normed=room(config.hidden_size),
            projected=room(self.weights.query_key_value.scales.shape[1]),
            attended=room(config.num_attention_heads * self._size),
            gate=room(config.intermediate_size),
            up=room(config.intermediate_size),
        )

    def _cache(self, rows: Sequence[Row]) -> Cache:
        seen = [row.slots[visible] for row in rows for visible in row.visible]
        addresses = np.array([tensor.data_ptr() for tensor in self.kv_tensors], np.int64)
        return Cache(
            addresses=addresses.reshape(self._config.num_hidden_layers, -1),
            lines=(0,) * (self._size // LINE),
            own_slots=joined(rows, "own_slots"),
            seen=np.concatenate(seen),
            starts=np.array([0, *accumulate(map(len, seen))]),
            most_seen=max(map(len, seen)),
        )


@torch.no_grad()
def _packed(network: Any) -> Weights:
    model, count = network.model, len(network.model.layers)
    bits = bits_needed(weight for weight in network.parameters() if weight.ndim == 2)
    stacks: dict[str, Any] = {}
    for index in range(count):
        layer = llama_family.layer_weights(model.layers.pop(0))._asdict()
        for name in ("query_key_value", "output", "gate", "up", "down"):
            if not index:
                stacks[name] = empty_matrices(bits, count, *layer[name].shape)
            fill(stacks[name], index, layer[name], layer.get(f"{name}_bias"))
        for name in ("attention_norm", "head_norms", "mlp_norm"):
            stacks.setdefault(name, np.empty((count, *layer[name].shape), np.float32))[index] = layer[name].numpy()
    head, is_tied = packed(bits, network.lm_head.weight), model.embed_tokens.weight is network.lm_head.weight
    return Weights(
        **stacks,
        embedding=head if is_tied else packed(bits, model.embed_tokens.weight),
        last_norm=model.norm.weight.numpy().copy(),
        head=head,
        epsilon=np.float32(network.config.rms_norm_eps),
    )
