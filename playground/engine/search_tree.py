"""The tree of replies, for a search that opens one node at a time.

A pass for each node would be slow. So whenever the search needs a node that is not at hand, the nodes that it is
likeliest to need next come in the same pass.
"""

import heapq
from collections.abc import Iterable
from operator import attrgetter

import numpy as np

from playground.base.tokens import Tokens
from playground.engine.run import Run
from playground.engine.scores import Scores, alive, best, is_dead, log_softmax
from playground.engine.steps import Node

_MOST_AT_ONCE = 32
_FEWEST_CHILDREN = 3


def likeliest(nodes: Iterable[Node], count: int) -> list[Node]:
    return sorted(nodes, key=attrgetter("total"), reverse=True)[:count]


class SearchTree:
    def __init__(self, run: Run, budget: int, spare: int) -> None:
        """A child is left out once `budget` + `spare` prefixes are known to be likelier."""
        self._run, self._budget, self._room = run, budget, budget + spare
        self._fetched: dict[Tokens, tuple[list[Node], list[Node]]] = {}  # until the search opens them
        self._unfetched: list[Node] = []
        self._best_totals: list[float] = []  # of the prefixes seen, as a heap
        self._best_reply, self._opened = -np.inf, 0
        self.cut_off: list[Node] = []  # the likeliest prefix that has reached the token limit, if any has

    def children(self, node: Node) -> tuple[list[Node], list[Node]]:
        """Those that can go on, and those that end a reply."""
        self._opened += 1
        if node.tokens not in self._fetched:
            self._fetch(node)
        return self._fetched.pop(node.tokens)

    def finish_greedily(self, node: Node) -> Node:
        while not self._run.decoder.is_finished(node.tokens):
            if is_dead(totals := self._totals(node, self._run.next_logits(node.tokens))):
                break
            node = Node((*node.tokens, int(totals.argmax())), float(totals.max()))
        return node

    def _fetch(self, node: Node) -> None:
        # No more nodes wait than have been opened, or than the budget has left, so a short search wastes little.
        spare = min(self._opened, self._budget - self._opened) - len(self._fetched)
        others = (one for one in self._unfetched if one != node and one.total > self._best_reply)
        ranked, count = likeliest(others, self._room), max(0, min(spare, _MOST_AT_ONCE - 1))
        batch, self._unfetched = [node, *ranked[:count]], ranked[count:]
        for one, logits in zip(batch, self._run.logits(self._run.decoder, [one.tokens for one in batch]), strict=True):
            self._fetched[one.tokens] = self._split(one, self._totals(one, logits))

    def _totals(self, node: Node, logits: Scores) -> Scores:
        """Not renormalised after the mask, so that they stay the model's own."""
        return node.total + self._run.decoder.filter(node.tokens, log_softmax(logits)).scores

    def _split(self, node: Node, totals: Scores) -> tuple[list[Node], list[Node]]:
        decoder, prefixes, replies = self._run.decoder, list[Node](), list[Node]()
        floor = self._best_totals[0] if len(self._best_totals) == self._room else -np.inf
        count = int(np.clip(np.count_nonzero(totals > floor), _FEWEST_CHILDREN, self._room))
        if len(node.tokens) + 1 >= decoder.max_steps:  # only an ending counts, and any token could end a stop text
            count = max(1, int(np.count_nonzero(totals > max(floor, self._best_reply)))) if decoder.stop else 1
        ends = [token for token in decoder.vocabulary.end_tokens if alive(totals[token])]
        for token in dict.fromkeys([*best(totals, count), *ends]):
            child = Node((*node.tokens, token), float(totals[token]))
            if decoder.has_ended(child.tokens):
                replies.append(child)
                self._best_reply = max(self._best_reply, child.total)
            elif decoder.is_finished(child.tokens):
                self.cut_off = likeliest([*self.cut_off, child], 1)
            else:
                prefixes.append(child)
                push = heapq.heappush if len(self._best_totals) < self._room else heapq.heappushpop
                push(self._best_totals, child.total)
        self._unfetched += prefixes
        return prefixes, replies
