"""Places in JSON text, whole or cut short: where each value stands, and which one is still open."""

from __future__ import annotations

import json
import re

from playground.base.files import JSON_STRING
from playground.constraints.grammar import Span

Pointer = tuple[str | int, ...]

_LEXEME = re.compile(rf'{JSON_STRING}|".*|[{{}}\[\],:]|[^\s{{}}\[\],:"]+')


def scan(text: str) -> tuple[dict[Pointer, Span], Pointer]:
    """Each value's span, its key included; and the pointer to the value that is open at the end."""
    spans: dict[Pointer, Span] = {}
    path: list[str | int | None] = []  # None inside an object, until a key has been read
    starts = [0]

    def here() -> Pointer:
        return tuple(step for step in path if step is not None)

    key = None
    for lexeme in _LEXEME.finditer(text):
        word = lexeme[0]
        if word == ",":
            path[-1] = path[-1] + 1 if isinstance(path[-1], int) else None
        elif word == ":" and key:
            path[-1], starts[-1] = json.loads(key[0]), key.start()
        elif word in "}]":
            del path[-1], starts[-1]
            spans[here()] = (starts[-1], lexeme.end())
        elif path and path[-1] is None:
            key = lexeme
        else:
            if not path or isinstance(path[-1], int):
                starts[-1] = lexeme.start()
            spans[here()] = (starts[-1], lexeme.end())
            if word in "{[":
                path.append(0 if word == "[" else None)
                starts.append(lexeme.end())
    return spans, here()
