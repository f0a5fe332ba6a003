"""Places in JSON text, whole or cut short: where each value stands, and which one is still open."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from playground.base.json_text import JSON_STRING
from playground.constraints.compiled import Span

Pointer = tuple[str | int, ...]

_LEXEME = re.compile(rf'{JSON_STRING}|".*|[{{}}\[\],:]|[^\s{{}}\[\],:"]+')
_STRUCTURE = re.compile(rf'({JSON_STRING})|(".*)|[{{}}\[\],:]'.encode())


def dotted(pointer: Pointer) -> str:
    return ".".join(map(str, pointer))


def values_in(value: Any, pointer: Pointer = ()) -> Iterator[tuple[Pointer, Any]]:
    """A parsed value and every value inside it, each with its place."""
    yield pointer, value
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from values_in(item, (*pointer, step))


@dataclass(frozen=True)
class Cursor:
    """Where a valid start of a JSON text has got to. It can go on from there, so a long reply is read once."""

    steps: tuple[str | int | None, ...] = ()  # None inside an object, until a key and its colon have been read
    last_string: bytes = b""
    open_string: bytes = b""
    mark: bytes = b":"  # the last bracket, comma or colon; the start of the text is like a colon
    since_mark: bytes = b""

    @property
    def value(self) -> bytes | None:
        """What has been written of the value that belongs here. None in a key, or after a list or an object."""
        return None if self.mark in b"]}" or None in self.steps[-1:] else self.since_mark.lstrip()

    @property
    def pointer(self) -> Pointer:
        return tuple(step for step in self.steps if step is not None)

    def after(self, data: bytes) -> Cursor:
        steps, last, still_open = list(self.steps), self.last_string, b""
        text, mark, marked_at = self.open_string + data, self.mark, 0
        for lexeme in _STRUCTURE.finditer(text):
            word = lexeme[0]
            if not lexeme.lastindex:
                mark, marked_at = word, lexeme.end()
            if lexeme.lastindex:
                last, still_open = lexeme[1] or last, lexeme[2] or b""
            elif word in b"{[":
                steps.append(0 if word == b"[" else None)
            elif word == b",":
                steps[-1] = steps[-1] + 1 if isinstance(steps[-1], int) else None
            elif word == b":":
                steps[-1] = json.loads(last)
            else:
                steps.pop()
        return Cursor(tuple(steps), last, still_open, mark, text[marked_at:] if marked_at else self.since_mark + data)


def spans_in(text: str) -> dict[Pointer, Span]:
    """Each value's span, its key included."""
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
    return spans
