"""What a tree pass hands to a network's layers, and the way to run them that suits any transformers model."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from transformers.cache_utils import Cache, DynamicLayer

from playground.model.function import Logits
from playground.model.plain_pass import logits_at
from playground.model.prefix_tree import PADDING_SLOT

_MOST_SLOTS = 200_000  # the prefix tree's nodes take memory too


@dataclass(frozen=True)
class Batch:
    tokens: torch.Tensor  # [rows, queries], padded on the right
    positions: torch.Tensor  # [rows, queries]
    slots: torch.Tensor  # [rows, context]: what each row attends to; its own queries come last
    visible: torch.Tensor  # [rows, 1, queries, context]
    wanted: list[tuple[int, int]]  # the (row, query) of each row of logits to return

    @property
    def own_slots(self) -> torch.Tensor:
        return self.slots[:, -self.tokens.shape[1] :]

    def bias(self, dtype: torch.dtype) -> torch.Tensor:
        return torch.zeros(self.visible.shape, dtype=dtype).masked_fill(~self.visible, torch.finfo(dtype).min)


class Layers(Protocol):
    """A network with a pool of keys and values. It stores the batch's own before any row reads."""

    slots: int

    def __call__(self, batch: Batch) -> list[Logits]: ...


def slots_within(cache_bytes: int, slot_bytes: int) -> int:
    return max(2, min(cache_bytes // slot_bytes, _MOST_SLOTS))


def new_pool(like: torch.Tensor, *shape: int) -> torch.Tensor:
    pool = like.new_empty(shape)  # its memory is untouched until a slot is used
    pool[PADDING_SLOT] = 0
    return pool


class _PoolLayer(DynamicLayer):  # type: ignore[misc]
    """One layer's share of the pool, dressed as a transformers cache layer."""

    write: torch.Tensor
    read: torch.Tensor

    def __init__(self, keys: torch.Tensor, values: torch.Tensor, slots: int) -> None:
        super().__init__()
        self._pools = [new_pool(like, slots, like.shape[1], like.shape[3]) for like in (keys, values)]

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any) -> tuple[torch.Tensor, ...]:
        seen = []
        for pool, new in zip(self._pools, (keys, values), strict=True):
            pool[self.write] = new.transpose(1, 2)
            gathered = pool.index_select(0, self.read.flatten()).unflatten(0, self.read.shape)
            seen.append(gathered.transpose(1, 2))
        return tuple(seen)

    def get_seq_length(self) -> int:
        return self.read.shape[1] - self.write.shape[1]


class TransformersLayers:
    @torch.inference_mode()
    def __init__(self, network: Any, cache_bytes: int) -> None:
        self._network = network
        self._cache_key = "cache" if "cache" in inspect.signature(network.forward).parameters else "past_key_values"
        one_token = torch.zeros((1, 1), dtype=torch.long, device=network.device)
        layers = network(input_ids=one_token, use_cache=True)[self._cache_key].layers
        self.slots = slots_within(cache_bytes, sum(layer.keys.nbytes + layer.values.nbytes for layer in layers))
        self._layers = [_PoolLayer(layer.keys, layer.values, self.slots) for layer in layers]

    def __call__(self, batch: Batch) -> list[Logits]:
        device = self._network.device
        read, write = batch.slots.to(device), batch.own_slots.to(device)
        for layer in self._layers:
            layer.read, layer.write = read, write
        return logits_at(
            self._network,
            batch.wanted,
            input_ids=batch.tokens.to(device),
            position_ids=batch.positions.to(device),
            attention_mask=batch.bias(self._network.dtype).to(device),
            use_cache=True,
            **{self._cache_key: Cache(layers=self._layers)},
        )
