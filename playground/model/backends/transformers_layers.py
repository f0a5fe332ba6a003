"""The back end for any transformers model: its own layers, reading and writing the KV cache's slots."""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from transformers.cache_utils import Cache, DummyLayer, DynamicLayer

from playground.model.backends.layers import Row, attention_bias
from playground.model.backends.plain_pass import logits_at, places_of
from playground.model.backends.transfer import to_device
from playground.model.backends.weight_memory import weight_bytes
from playground.model.cache.prefix_tree import PADDING_SLOT
from playground.model.interface import Logits


class SlotLayer(DynamicLayer):  # type: ignore[misc]
    """One layer's KV cache slots for one batch, wrapped as a transformers cache layer."""

    def __init__(self, kv_tensors: Sequence[torch.Tensor], read: torch.Tensor, queries: int, length: int) -> None:
        DynamicLayer.__init__(self)
        self._kv_tensors, self._read, self._write, self._length = kv_tensors, read, read[:, -queries:], length

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any) -> tuple[torch.Tensor, ...]:
        seen = []
        for tensor, new in zip(self._kv_tensors, (keys, values), strict=True):
            tensor[self._write] = new.transpose(1, 2)
            gathered = tensor.index_select(0, self._read.flatten()).unflatten(0, self._read.shape)
            seen.append(gathered.transpose(1, 2))
        return tuple(seen)

    def get_seq_length(self) -> int:
        return self._length


@torch.inference_mode()
def cache_after_one_token(network: Any) -> list[Any]:
    """transformers' own cache layers, which show what each layer of the network keeps."""
    one_token = torch.zeros((1, 1), dtype=torch.long, device=network.device)
    return list(network(input_ids=one_token, use_cache=True)[_cache_argument(network)].layers)


def _cache_argument(network: Any) -> str:
    return "cache" if "cache" in inspect.signature(network.forward).parameters else "past_key_values"


class TransformersLayers:
    @torch.inference_mode()
    def __init__(self, network: Any) -> None:
        self._network, self.nbytes, self._cache_argument = network, weight_bytes(network), _cache_argument(network)
        self._takes_positions = "position_ids" in inspect.signature(network.forward).parameters
        self._templates = cache_after_one_token(network)  # one for each cache layer
        self._first_tensor: dict[int, int] = {}  # by layer. One that reads another's keys, as in Gemma 4, has none.
        self.kv_tensors: list[torch.Tensor] = []
        for index, layer in enumerate(self._templates):
            if getattr(layer, "keys", None) is not None:
                self._first_tensor[index] = len(self.kv_tensors)
                self.kv_tensors += [torch.zeros_like(like[:, :, 0]) for like in (layer.keys, layer.values)]
        self.false_length = 0  # added to the cache's length under a tree-shaped mask, by the check at load

    def __call__(self, rows: Sequence[Row]) -> list[Logits]:
        return [logits for batch in _batches(rows) for logits in self._padded(batch)[0]]

    def _cache_layer(self, index: int, rows: Sequence[Row], read: torch.Tensor) -> Any:
        if index not in self._first_tensor:
            return DummyLayer()
        return SlotLayer(*self._slot_arguments(index, rows, read))

    def _slot_arguments(self, index: int, rows: Sequence[Row], read: torch.Tensor) -> tuple[Any, ...]:
        (width, past), first = _padded_shape(rows), self._first_tensor[index]
        return self.kv_tensors[first : first + 2], read, width, past if rows[0].own_mask else past + self.false_length

    def _padded(self, rows: list[Row]) -> tuple[list[Logits], list[Any]]:
        """The logits, and the cache layers as the network left them."""
        width, past = _padded_shape(rows)
        tokens, positions = np.zeros((2, len(rows), width), dtype=np.int64)
        slots = np.full((len(rows), past + width), PADDING_SLOT, dtype=np.int64)
        visible = np.zeros((len(rows), 1, width, past + width), dtype=bool)
        visible[:, 0, np.arange(width), past + np.arange(width)] = True  # padding sees itself
        for index, row in enumerate(rows):
            count = len(row.tokens)
            columns = slice(past + count - len(row.slots), past + count)
            tokens[index, :count], positions[index, :count] = row.tokens, row.positions
            slots[index, columns], visible[index, 0, :count, columns] = row.slots, row.visible

        network = self._network
        wanted = [(index, int(query)) for index, row in enumerate(rows) for query in np.flatnonzero(row.wanted)]
        ids, at, read, *places, mask = to_device(network.device, tokens, positions, slots, *places_of(wanted), visible)
        layers = [self._cache_layer(index, rows, read) for index in range(len(self._templates))]
        inputs = {"input_ids": ids, self._cache_argument: Cache(layers=layers)}
        inputs["attention_mask"] = torch.ones_like(read) if rows[0].own_mask else attention_bias(mask, network.dtype)
        if self._takes_positions or not rows[0].own_mask:
            inputs["position_ids"] = at
        return logits_at(network, places, use_cache=True, **inputs), layers


def _padded_shape(rows: Sequence[Row]) -> tuple[int, int]:
    return max(len(row.tokens) for row in rows), max(len(row.slots) - len(row.tokens) for row in rows)


def _batches(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """Neighbours share a batch, unless one long row would have many short ones padded to its size."""
    batch: list[Row] = []
    for row in rows:
        if batch and not _can_share_batch([*batch, row]):
            yield batch
            batch = []
        batch.append(row)
    yield batch


def _can_share_batch(rows: list[Row]) -> bool:
    if any(row.own_mask for row in rows):  # such a mask does not allow for padding
        return len({(row.own_mask, row.visible.shape) for row in rows}) == 1
    width, past = _padded_shape(rows)
    few_queries = len(rows) * width <= 2 * sum(len(row.tokens) for row in rows) + 16
    return few_queries and len(rows) * past <= 2 * sum(len(row.slots) for row in rows) + 1024
