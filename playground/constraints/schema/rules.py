"""A grammar under construction, in llguidance's dialect: rules are expressions, and terminals are its own text."""

from __future__ import annotations

import json
import re
from collections import deque
from collections.abc import Callable, Hashable

from playground.constraints.grammar import Alt, Expr, Grammar, Ref, Repeat, Seq, prune
from playground.constraints.matcher import byte_table, new_matcher

EMPTY = Seq([])
NEVER = Alt([])


class Rules:
    def __init__(self) -> None:
        self.bodies: dict[str, Expr] = {}
        self._names: dict[Hashable, str] = {}
        self._leaves: dict[str, str] = {}
        self._waiting: deque[tuple[str, Callable[[], Expr]]] = deque()

    def rule(self, key: Hashable, make: Callable[[], Expr]) -> Ref:
        """One rule for each key. Its body is made later, so that rules can refer to each other in circles."""
        if key not in self._names:
            self._names[key] = f"r{len(self._names)}"
            self._waiting.append((self._names[key], make))
        return Ref(self._names[key])

    def terminal(self, definition: str) -> Ref:
        if definition not in self._names:
            name = self._names[definition] = f"{'j' if definition.startswith('%json') else 'T'}{len(self._names)}"
            self._leaves[name], self.bodies[name] = definition, EMPTY
        return Ref(self._names[definition])

    def text(self, text: str) -> Ref:
        return self.terminal(json.dumps(text, ensure_ascii=False))

    def finish(self) -> None:
        while self._waiting:
            name, make = self._waiting.popleft()
            self.bodies[name] = make()

    def can_match(self, leaf: Ref) -> bool | None:
        """Whether a terminal matches any text; None if the engine cannot compile it."""
        matcher = new_matcher(self._with_leaves([f"start: {leaf.name}"], [leaf.name]), byte_table(), stack_mb=32)
        if matcher.is_error():
            return False if "Unsatisfiable" in matcher.get_error() else None
        matcher.consume_token(ord('"'))
        return not matcher.is_error() and any(matcher.compute_logit_bias()[:255])

    def written(self, start: Ref) -> str:
        """Without the branches that can never finish."""
        self.finish()
        kept = prune(Grammar(start.name, self.bodies)).rules
        lines = [f"{name}: {_written(body)}" for name, body in kept.items() if name not in self._leaves]
        return self._with_leaves([f"start: {start.name}", *lines], [name for name in kept if name in self._leaves])

    def _with_leaves(self, lines: list[str], names: list[str]) -> str:
        seen = set(names)
        for name in names:  # grows, since one terminal can be made of others
            names += sorted((self._leaves.keys() & re.findall(r"\bT[0-9]+\b", self._leaves[name])) - seen)
            seen.update(names[len(seen) :])
        return "\n".join([*lines, *(f"{name}: {self._leaves[name]}" for name in names)])


def _written(expr: Expr) -> str:
    match expr:
        case Ref():
            return expr.name
        case Repeat():
            return f"({_written(expr.item)}){{{expr.least},{'' if expr.most is None else expr.most}}}"
        case Alt():
            return f"({' | '.join(map(_written, expr.items))})"
    assert isinstance(expr, Seq)
    return " ".join(map(_written, expr.items)) or '""'
