"""Decide which nodes the probability tree shows, and fetch them level by level."""

from __future__ import annotations

from playground.base.tokens import Tokens
from playground.core.decoder import Decoder
from playground.core.trace import Candidate, Position, Step
from playground.server.explore.records import Wanted, records
from playground.server.explore.view import View
from playground.views.reading import cut_by, is_trap
from playground.views.tree import Node, NodeKind, Tree

_REPLY_DEPTH = 3  # how many tokens of the reply are drawn without a click


class TreeBuilder:
    def __init__(self, view: View, decoder: Decoder) -> None:
        self.view = view
        self.decoder = decoder
        self.root = view.tokens[: view.position]
        self.expanded = set(view.expanded)
        self.tried = [branch.tokens for branch in view.branches if branch.tokens[: len(self.root)] == self.root]
        # Past a masked token the constraint has nothing to say, so ghosts come from the model alone.
        self.unmasked = Decoder(decoder.scenario.replace(constraint=None), decoder.model)

    def build(self, here: Position) -> Tree:
        if self._next_tokens(self.root) - {candidate.token_id for candidate in here.candidates}:
            [position] = self._fetch(self.decoder, [self.root])
        else:
            position = here
        branches = self._children(self.root, position, ghosts=False)
        # At a trap, look one token past the forbidden favourite. No slider can change which that is.
        hint = branches[0] if isinstance(here, Step) and is_trap(here) else None

        level = branches
        while level := [node for node in level if self._opens(node) or (node is hint and self._can_go_on(node))]:
            for ghosts, decoder in ((False, self.decoder), (True, self.unmasked)):
                nodes = [node for node in level if (node.kind in ("masked", "ghost")) == ghosts]
                for node, found in zip(nodes, self._fetch(decoder, [node.path for node in nodes]), strict=True):
                    node.children = self._children(node.path, found, ghosts)
            level = [child for node in level for child in node.children]

        tree = Tree(self.decoder.data(self.root), self.root, branches, len(position.candidates) - len(branches))
        if not tree.context:
            tree.context = b"".join(self.decoder.vocabulary.pieces[token] for token in self.decoder.prompt[-12:])
        for node in tree.nodes():
            node.leads_to = b"" if node.children else self._leads_to(node)
        return tree

    def _fetch(self, decoder: Decoder, paths: list[Tokens]) -> list[Position]:
        wanted = [Wanted(path, also=tuple(sorted(self._next_tokens(path)))) for path in paths]
        return records(decoder, wanted)

    def _next_tokens(self, path: Tokens) -> set[int]:
        """What must be drawn after `path`: the reply, the branches tried, and the way to any open node."""
        known = [self.view.tokens, *self.tried, *self.expanded, self.view.selected or ()]
        return {other[len(path)] for other in known if len(other) > len(path) and other[: len(path)] == path}

    def _can_go_on(self, node: Node) -> bool:
        has_text = bool(self.decoder.vocabulary.exists[node.candidate.token_id])
        return has_text and node.candidate.role != "end" and len(node.path) < self.decoder.room

    def _opens(self, node: Node) -> bool:
        on_reply = node.kind == "shown" and len(node.path) < min(len(self.root) + _REPLY_DEPTH, len(self.view.tokens))
        return (on_reply or node.path in self.expanded) and self._can_go_on(node)

    def _children(self, path: Tokens, position: Position, ghosts: bool) -> list[Node]:
        candidates = position.candidates
        removed = [c for c in candidates[:8] if cut_by(c)]
        survivors = sorted((c for c in candidates if not cut_by(c)), key=lambda c: -c.after)
        if path == self.root:
            picked = candidates if path in self.expanded else removed[:2] + survivors[: 6 - len(removed[:2])]
        elif path in self.expanded:
            picked = candidates[:3] + survivors[:2]
        elif ghosts:
            picked = candidates[:1]
        elif len(path) == len(self.root) + 1:
            picked = [c for c in candidates[:2] if c.probability > 0.1]
        else:
            picked = []
        shown = {candidate.token_id for candidate in picked} | self._next_tokens(path)
        return [self._node((*path, c.token_id), c, ghosts) for c in candidates if c.token_id in shown]

    def _node(self, path: Tokens, candidate: Candidate, ghost: bool) -> Node:
        kind: NodeKind = "cut" if cut_by(candidate) else "kept"
        if ghost or not candidate.allowed:
            kind = "ghost" if ghost else "masked"
        elif path == self.view.tokens[: len(path)]:
            kind = "shown"
        return Node(candidate, path, kind, tried=kind != "shown" and bool(self._tried_through(path)))

    def _tried_through(self, path: Tokens) -> Tokens:
        return next((tokens for tokens in reversed(self.tried) if tokens[: len(path)] == path), ())

    def _leads_to(self, node: Node) -> bytes:
        """The word that a leaf spells, where the reply, a tried branch or the constraint settles it."""
        decoder = self.decoder
        if node.candidate.role != "text":
            return b""
        spelt = decoder.vocabulary.data(node.path[len(self.root) :])
        if node.tried:
            return decoder.vocabulary.data(self._tried_through(node.path)[len(self.root) :])[:60]
        if node.kind == "ghost":
            return spelt
        if node.kind not in ("shown", "kept") or not decoder.masks:
            return b""
        word = decoder.masks.language.settled_word(decoder.data(node.path)).encode()
        return word or (spelt if spelt != node.candidate.data and spelt.isalnum() else b"")
