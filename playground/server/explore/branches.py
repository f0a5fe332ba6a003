"""Decide which nodes the probability tree shows, and fetch them level by level.

Paths here are tails: the tokens after the tree's root, which lies a few positions before the one shown.
"""

from collections import defaultdict
from collections.abc import Iterable

from propcache import cached_property

from playground.analysis.explore import tree_growth
from playground.base.tokens import Tokens
from playground.engine.decoder import Decoder
from playground.formats.trace import Candidate, Position, Step
from playground.server.explore.records import Wanted, cached_for_path, records, reply_steps
from playground.server.explore.view import View
from playground.views.explore.position_facts import cut_by
from playground.views.explore.tree import Node, NodeKind, Tree

_BEFORE, _AHEAD = 6, 3  # how many tokens of the reply are drawn before the position shown, and from it on
_TRIED_TOKENS = 200


class TreeBuilder:
    def __init__(self, view: View, decoder: Decoder) -> None:
        self.view, self.decoder = view, decoder
        # A grown tree shows chances under the chain, so it starts where they do.
        self.root = view.tokens[: view.position if view.grown else max(0, view.position - _BEFORE)]
        self.here = view.tokens[len(self.root) : view.position]
        self.reply = view.tokens[len(self.root) : view.position + _TRIED_TOKENS]
        self.expanded = set(self._tails(view.expanded))
        self.tried = [tail[:_TRIED_TOKENS] for tail in self._tails(branch.tokens for branch in view.branches)]
        self.parents = {tail[:-1] for tail in view.grown}
        # What must be drawn after each tail: the reply, the branches tried, and the way to any open node.
        self._known = [self.reply, *self.tried, *self.expanded, *self._tails([view.selected or ()])]
        self._grown: defaultdict[Tokens, set[int]] = defaultdict(set)
        for tail in filter(None, view.grown):
            self._grown[tail[:-1]].add(tail[-1])

    def _tails(self, paths: Iterable[Tokens]) -> list[Tokens]:
        return [path[len(self.root) :] for path in paths if path[: len(self.root)] == self.root]

    def _next_tokens(self, tail: Tokens) -> set[int]:
        following = {other[len(tail)] for other in self._known if len(other) > len(tail) and other[: len(tail)] == tail}
        return following | self._grown.get(tail, set())

    def wanted_here(self) -> Tokens:
        return tuple(self._next_tokens(self.here))

    def up_to_here(self) -> Tree:
        """For a class that is guessing: the reply so far, and a blank where the next token will be."""
        return self._tree(None)

    def build(self, here: Position) -> Tree:
        tree = self._tree(here)
        for node in tree.nodes():
            node.leads_to = b"" if node.children or self.view.hide != "nothing" else self._leads_to(node)
        return tree

    def coverage(self, tree: Tree) -> list[float]:
        chances = {node.path: node.chance for node in tree.nodes() if node.chance}
        return tree_growth.coverage(chances, lambda tail: self.decoder.has_ended(tree.path + tail))

    def _tree(self, here: Position | None) -> Tree:
        # At a trap, look one token past the forbidden favourite. No slider can change which that is.
        trap = isinstance(here, Step) and here.trap and not self.view.grown
        hint = (*self.here, here.candidates[0].token_id) if here and trap else None
        top = Node(None, (), "shown", chance=1.0 if self.view.grown else None)
        level = [top]
        while level := [node for node in level if self._opens(node.path) or node.path == hint]:
            level = [node for node in level if tree_growth.can_go_on(self.decoder, self.root + node.path)]
            for node, found in zip(level, self._fetch(level, here), strict=True):
                node.children = self._children(node, found) if found else [Node(None, (*node.path, -1), "hidden")]
            level = [child for node in level for child in node.children if child.candidate]

        whole = self.decoder.full_sequence(self.root)[-12:]
        if self.decoder.scenario.chat and not self.decoder.prefill:  # the template's last words would only puzzle
            whole = self.root[-12:]
        context = b"".join(self.decoder.vocabulary.pieces[token] for token in whole)
        return Tree(context, self.root, top.children, here=self.here, can_expand=self.here not in self.expanded)

    def _opens(self, tail: Tokens) -> bool:
        reach = min(len(self.here) + _AHEAD, len(self.reply))
        on_reply = len(tail) < reach and tail == self.reply[: len(tail)]
        return on_reply or tail == self.here or tail in self.expanded or tail in self.parents

    def _is_past(self, tail: Tokens) -> bool:
        """Whether this node is on the reply, so that its record from the strip of tokens can be reused."""
        plain = not self.view.grown and tail != self.here and tail not in self.expanded
        return plain and len(tail) < len(self.reply) and tail == self.reply[: len(tail)]

    def _fetch(self, nodes: list[Node], here: Position | None) -> list[Position | None]:
        found: dict[Tokens, Position | None] = {self.here: here}
        ghosts, chained = list[Wanted](), list[Wanted]()
        for node in (node for node in nodes if node.path != self.here):
            wanted = Wanted(self.root + node.path, also=tuple(sorted(self._next_tokens(node.path))))
            if self._is_past(node.path):
                found[node.path] = self._past(node.path, wanted)
            else:
                (ghosts if node.kind in ("masked", "ghost") else chained).append(wanted)
        if ghosts:  # past a masked token the constraint has nothing to say, so these come from the model alone
            free = Decoder(self.decoder.scenario.replace(constraint=None, path=()), self.decoder.model).mask_alone
            found |= {w.path[len(self.root) :]: one for w, one in zip(ghosts, records(free, ghosts), strict=True)}
        if chained:
            recorded = zip(chained, records(self.decoder, chained), strict=True)
            found |= {wanted.path[len(self.root) :]: one for wanted, one in recorded}
        return [found[node.path] for node in nodes]

    def _past(self, tail: Tokens, wanted: Wanted) -> Position:
        step = self._steps[len(tail)]
        if set(wanted.also) <= {candidate.token_id for candidate in step.candidates}:
            return step
        return records(self.decoder.mask_alone, [wanted])[0]

    @cached_property
    def _steps(self) -> list[Step]:
        return reply_steps(self.decoder, self.view.tokens[: self.view.position + _AHEAD], (), len(self.root))

    def _children(self, parent: Node, position: Position) -> list[Node]:
        tail, candidates = parent.path, position.candidates
        removed = [c for c in candidates[:8] if cut_by(c)]
        survivors = sorted((c for c in candidates if not cut_by(c)), key=lambda c: -c.after)
        if tail in self.expanded:
            picked = candidates if tail == self.here else candidates[:3] + survivors[:2]
        elif tail == self.here:
            picked = (removed[:2] + survivors + removed[2:])[:6]
        elif parent.kind in ("masked", "ghost"):
            picked = candidates[:1]
        else:
            # Ahead of the position, masked rivals would crowd out the word that the reply goes on to spell.
            rivals = [c for c in candidates[:3] if c.allowed or len(tail) < len(self.here)]
            picked = [c for c in rivals if c.probability > 0.02 and not self.view.grown]
        shown = {candidate.token_id for candidate in picked} | self._next_tokens(tail)
        if self.view.grown and self.decoder.settings.greedy_stage():
            # A record has the probabilities that greedy chose from. In a grown tree, its choice has probability 1.
            candidates = [c.replace(after=float(c in survivors[:1])) for c in candidates]
        return [self._node(parent, candidate) for candidate in candidates if candidate.token_id in shown]

    def _node(self, parent: Node, candidate: Candidate) -> Node:
        tail = (*parent.path, candidate.token_id)
        chance = None if parent.chance is None else 0.0 if cut_by(candidate) else parent.chance * candidate.after
        kind: NodeKind = (
            "cut" if cut_by(candidate) or chance == 0 else "other" if self._is_past(parent.path) else "kept"
        )
        if parent.kind in ("masked", "ghost") or not candidate.allowed:
            kind = "ghost" if parent.kind in ("masked", "ghost") else "masked"
        elif parent.chance == 0:
            kind = "pruned"
        elif tail == self.reply[: len(tail)] and chance != 0:
            kind = "shown"
        on_reply = tail == self.reply[: len(tail)]
        return Node(candidate, tail, kind, tried=not on_reply and bool(self._tried_through(tail)), chance=chance)

    def _tried_through(self, tail: Tokens) -> Tokens:
        return next((tokens for tokens in reversed(self.tried) if tokens[: len(tail)] == tail), ())

    def _leads_to(self, node: Node) -> bytes:
        """The word that a leaf spells, where the reply, a tried branch or the constraint settles it."""
        decoder, from_here = self.decoder, node.path[: len(self.here)] == self.here
        if not node.candidate or node.candidate.role != "text" or not from_here or self.view.grown:
            return b""
        spelt = decoder.vocabulary.data(node.path[len(self.here) :])
        if node.tried:
            return decoder.vocabulary.data(self._tried_through(node.path)[len(self.here) :])[:60]
        if node.kind == "ghost":
            return spelt
        if node.kind not in ("shown", "kept", "other") or not (masks := decoder.masks):
            return b""
        path = self.root + node.path
        word = cached_for_path(
            decoder, path, "word", lambda: masks.language.settled_word(decoder.data(path)), 300
        ).encode()
        return word or (spelt if spelt != node.candidate.data and spelt.isalnum() else b"")
