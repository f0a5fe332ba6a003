"""Score many paths in one forward pass, reusing the keys and values of every prefix seen before.

Each group of paths is one row of the batch. Within a row, an attention mask lets a token see only
its own ancestors, so a whole tree of continuations costs one token for each of its nodes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from playground.base.tokens import Tokens
from playground.model.function import Logits
from playground.model.layers import Batch, Layers
from playground.model.prefix_tree import PADDING_SLOT, Node, PrefixTree


@dataclass
class _Row:
    queries: list[Node] = field(default_factory=list)  # the tokens that this row computes
    chains: list[list[Node]] = field(default_factory=list)  # every path through them, from the root


class TreePass:
    def __init__(self, layers: Layers) -> None:
        self.layers = layers
        self.tree = PrefixTree(layers.slots)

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

        tensor, wanted = torch.from_numpy, [place[node] for node in ends]
        return self.layers(Batch(tensor(tokens), tensor(positions), tensor(slots), tensor(visible), wanted))


def _reading_order(node: Node) -> tuple[int, int]:
    return node.position, node.slot
