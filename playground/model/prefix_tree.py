"""The prefix cache's index: a tree of tokens, each owning one slot of a fixed pool of keys and values."""

from __future__ import annotations

from collections import OrderedDict
from dataclasses import dataclass, field

from playground.base.tokens import Tokens

PADDING_SLOT = 0


@dataclass(eq=False, slots=True)
class Node:
    token: int
    position: int
    slot: int
    parent: Node | None
    children: dict[int, Node] = field(default_factory=dict)
    last_pass: int = -1


class PrefixTree:
    """When the slots run out, the leaf that has gone unused the longest gives up its own."""

    def __init__(self, slots: int) -> None:
        self.capacity = slots - 1
        self._pass = 0
        self.clear()

    def clear(self) -> None:
        self._root = Node(token=-1, position=-1, slot=PADDING_SLOT, parent=None)
        self._oldest_first: OrderedDict[Node, None] = OrderedDict()

    def start_pass(self) -> None:
        """Nodes used from now on are safe from eviction until the next call."""
        self._pass += 1

    def extend(self, path: Tokens, most_new: int) -> tuple[list[Node], list[Node]]:
        """The nodes along `path`, and those of them that are new. It stops short when out of room."""
        chain: list[Node] = []
        node = self._root
        for token in path:
            if token not in node.children:
                break
            node = node.children[token]
            chain.append(node)
        self._touch(chain)

        new: list[Node] = []
        for token in path[len(chain) : len(chain) + most_new]:
            slot = self._free_slot()
            if slot is None:
                break
            child = Node(token, node.position + 1, slot, node, last_pass=self._pass)
            node.children[token] = node = child
            self._oldest_first[child] = None
            new.append(child)
        if new:
            self._touch(chain + new)
        return chain + new, new

    def _touch(self, chain: list[Node]) -> None:
        # Parents end up younger than their children, so the oldest node is always a leaf.
        for node in reversed(chain):
            node.last_pass = self._pass
            self._oldest_first.move_to_end(node)

    def _free_slot(self) -> int | None:
        if len(self._oldest_first) < self.capacity:
            return len(self._oldest_first) + 1
        oldest = next(iter(self._oldest_first))
        if oldest.last_pass == self._pass or oldest.parent is None:
            return None
        del self._oldest_first[oldest], oldest.parent.children[oldest.token]
        return oldest.slot
