"""Score many paths in one forward pass, reusing the keys and values of every prefix seen before.

Each group of paths is one row of the batch. Within a row, an attention mask lets a token see only
its own ancestors, so a whole tree of continuations costs one token for each of its nodes.
"""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from transformers.cache_utils import Cache, DynamicLayer

from playground.model.function import Logits
from playground.model.plain_pass import logits_at
from playground.model.prefix_tree import PADDING_SLOT, Node, PrefixTree
from playground.scenario import Tokens


class _PoolLayer(DynamicLayer):  # type: ignore[misc]
    """One layer's share of the pool, dressed as a transformers cache layer."""

    write: torch.Tensor  # [rows, queries]: the slots of this pass's tokens
    read: torch.Tensor  # [rows, context]: the slots that each row attends to

    def __init__(self, keys: torch.Tensor, values: torch.Tensor, slots: int) -> None:
        super().__init__()
        # `empty` leaves memory untouched until a slot is used.
        self._pools = [like.new_empty((slots, like.shape[1], like.shape[3])) for like in (keys, values)]
        for pool in self._pools:
            pool[PADDING_SLOT] = 0

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any) -> tuple[torch.Tensor, ...]:
        seen = []
        for pool, new in zip(self._pools, (keys, values), strict=True):
            pool[self.write] = new.transpose(1, 2)
            gathered = pool.index_select(0, self.read.flatten()).unflatten(0, self.read.shape)
            seen.append(gathered.transpose(1, 2))
        return tuple(seen)

    def get_seq_length(self) -> int:
        return self.read.shape[1] - self.write.shape[1]


@dataclass
class _Row:
    queries: list[Node] = field(default_factory=list)  # the tokens that this row computes
    chains: list[list[Node]] = field(default_factory=list)  # every path through them, from the root


class TreePass:
    def __init__(self, network: Any, cache_bytes: int) -> None:
        self._network = network
        self._cache_key = "cache" if "cache" in inspect.signature(network.forward).parameters else "past_key_values"
        with torch.inference_mode():
            one_token = torch.zeros((1, 1), dtype=torch.long, device=network.device)
            layers = network(input_ids=one_token, use_cache=True)[self._cache_key].layers
            slot_bytes = sum(layer.keys.nbytes + layer.values.nbytes for layer in layers)
            slots = max(2, min(cache_bytes // slot_bytes, 200_000))  # the tree's nodes take memory too
            self._layers = [_PoolLayer(layer.keys, layer.values, slots) for layer in layers]
        self._cache = Cache(layers=self._layers)
        self.tree = PrefixTree(slots)

    def __call__(self, groups: Sequence[Sequence[Tokens]], quota: int) -> dict[Tokens, Logits]:
        """One pass of at most `quota` tokens a group. Returns the paths that it got to the end of."""
        try:
            rows, ends = self._plan(groups, quota)
            return dict(zip(ends, self._forward(rows, list(ends.values())), strict=True)) if rows else {}
        except BaseException:
            self.tree.clear()  # some slots were handed out and never filled
            raise

    def _plan(self, groups: Sequence[Sequence[Tokens]], quota: int) -> tuple[list[_Row], dict[Tokens, Node]]:
        self.tree.start_pass()
        rows: list[_Row] = []
        ends: dict[Tokens, Node] = {}
        planned: set[Node] = set()
        for paths in groups:
            row = _Row()
            for path in paths:
                if len(row.queries) >= quota:
                    break
                chain, new = self.tree.extend(path, quota - len(row.queries))
                if len(chain) == len(path):
                    ends[path] = chain[-1]
                    if not new and chain[-1] not in planned:
                        new = chain[-1:]  # its keys are cached, but not its logits
                if new:
                    planned.update(new)
                    row.queries += new
                    row.chains.append(chain)
            if row.queries:
                row.queries.sort(key=lambda node: node.position)
                rows.append(row)
        return rows, ends

    @torch.inference_mode()
    def _forward(self, rows: list[_Row], ends: list[Node]) -> list[Logits]:
        pasts = [
            sorted({node for chain in row.chains for node in chain} - set(row.queries), key=_reading_order)
            for row in rows
        ]
        past_width = max(map(len, pasts))
        width = max(len(row.queries) for row in rows)
        tokens, positions = np.zeros((2, len(rows), width), dtype=np.int64)
        slots = np.full((len(rows), past_width + width), PADDING_SLOT, dtype=np.int64)
        visible = np.zeros((len(rows), 1, width, past_width + width), dtype=bool)
        visible[:, 0, np.arange(width), past_width + np.arange(width)] = True  # padding sees itself
        place: dict[Node, tuple[int, int]] = {}

        for index, (row, past) in enumerate(zip(rows, pasts, strict=True)):
            column = {node: n for n, node in enumerate(past + row.queries, past_width - len(past))}
            slots[index, list(column.values())] = [node.slot for node in column]
            for query, node in enumerate(row.queries):
                tokens[index, query], positions[index, query] = node.token, node.position
                place[node] = (index, query)
            for chain in row.chains:
                columns = np.array([column[node] for node in chain])
                for depth in np.flatnonzero(columns >= past_width):
                    visible[index, 0, columns[depth] - past_width, columns[: depth + 1]] = True

        device, dtype = self._network.device, self._network.dtype
        read = torch.from_numpy(slots).to(device)
        write = read[:, past_width:]
        for layer in self._layers:
            layer.read, layer.write = read, write
        bias = torch.zeros(visible.shape, dtype=dtype).masked_fill(torch.from_numpy(~visible), torch.finfo(dtype).min)
        return logits_at(
            self._network,
            [place[node] for node in ends],
            input_ids=torch.from_numpy(tokens).to(device),
            position_ids=torch.from_numpy(positions).to(device),
            attention_mask=bias.to(device),
            use_cache=True,
            **{self._cache_key: self._cache},
        )


def _reading_order(node: Node) -> tuple[int, int]:
    return node.position, node.slot
