"""transformers' layers for a hybrid model, some of whose layers carry a state from token to token in place of keys."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers.cache_utils import LinearAttentionLayer

from playground.model.backends.layers import Row
from playground.model.backends.transformers_layers import SlotLayer, TransformersLayers, cache_after_one_token
from playground.model.cache.state_cache import State, StateCache
from playground.model.interface import Logits


class _SlotAndStateLayer(SlotLayer, LinearAttentionLayer):  # type: ignore[misc]
    """For a layer that has both, as in Falcon-H1."""

    lazy_initialization = LinearAttentionLayer.lazy_initialization


def is_recurrent(network: Any) -> bool:
    return any(isinstance(layer, LinearAttentionLayer) for layer in cache_after_one_token(network))


def _tensors(layer: Any) -> dict[tuple[str, int], torch.Tensor]:
    """Each is [rows, ...]."""
    kinds = {kind: getattr(layer, f"{kind}_states", {}) for kind in ("conv", "recurrent")}
    return {(kind, n): one for kind, tensors in kinds.items() for n, one in tensors.items() if one is not None}


class RecurrentLayers(TransformersLayers):
    """Each row is one sequence, which goes on from a state in `states` or starts a path."""

    def __init__(self, network: Any) -> None:
        super().__init__(network)
        self._parts = [(index, *key) for index, layer in enumerate(self._templates) for key in _tensors(layer)]
        self.states = StateCache(sum(one.nbytes for layer in self._templates for one in _tensors(layer).values()))
        self._check_states_are_read()

    @torch.inference_mode()
    def _check_states_are_read(self) -> None:
        """Jamba drops its state when it goes on by several tokens. In 16 bits, that error could pass for rounding."""
        tokens = torch.tensor([[5, 6]], device=self._network.device)
        for wanted in {kind for _, kind, _ in self._parts}:
            cache = self._network(input_ids=tokens, use_cache=True)[self._cache_argument]
            for index, kind, number in self._parts:
                if kind == wanted:
                    _tensors(cache.layers[index])[kind, number].fill_(torch.nan)
            logits = self._network(input_ids=tokens, use_cache=True, **{self._cache_argument: cache}).logits
            if not logits.isnan().any():
                raise ValueError(f"its layers do not go on from their {wanted} state")

    def _cache_layer(self, index: int, rows: Sequence[Row], read: torch.Tensor) -> Any:
        if not isinstance(template := self._templates[index], LinearAttentionLayer):
            return super()._cache_layer(index, rows, read)
        has_keys = index in self._first_tensor
        layer = _SlotAndStateLayer(*self._slot_arguments(index, rows, read)) if has_keys else LinearAttentionLayer()
        LinearAttentionLayer.__init__(layer, template.number_of_states)
        if start := int(rows[0].positions[0]):
            states = [self.states[row.path[:start]] for row in rows]
            for part, (owner, kind, number) in enumerate(self._parts):
                if owner == index:
                    update = layer.update_conv_state if kind == "conv" else layer.update_recurrent_state
                    update(torch.cat([state[part] for state in states]), number)
            layer.cumulative_length_linear.fill_(start)
        return layer

    def _padded(self, rows: list[Row]) -> tuple[list[Logits], list[Any]]:
        logits, layers = super()._padded(rows)
        tensors = [_tensors(layers[index])[kind, number] for index, kind, number in self._parts]
        for place, row in enumerate(rows):
            state: State = [tensor[place : place + 1].clone() for tensor in tensors]
            self.states.add(row.path, int(row.positions[0]), state, bool(row.wanted[-1]))
        return logits, layers
