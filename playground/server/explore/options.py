"""Put a constraint, or the options that it offers at one position, into the prompt."""

from __future__ import annotations

import json
import re

from playground.base.errors import InputError
from playground.constraints.language import Language, last_word
from playground.constraints.source import Constraint

_DELIMITERS = frozenset(b'"\n\r\t,;:{}[]()')
_MOST_OPTIONS, _LONGEST = 20, 60
_KINDS = {
    "lark": "follow this Lark grammar",
    "gbnf": "follow this GBNF grammar",
    "regex": "match this regex",
    "choices": "be one of these lines",
    "json_schema": "be JSON that fits this schema",
}


def options_at(language: Language, reply: bytes) -> list[str] | None:
    """The words or phrases that can come next, up to a delimiter. None if they are many or open-ended."""
    found: dict[bytes, None] = {}
    waiting = [(reply, last_word(reply).encode())]
    for _ in range(_MOST_OPTIONS * _LONGEST):
        if not waiting:
            return [word.decode(errors="replace") for word in found] if len(found) > 1 else None
        prefix, word = waiting.pop()
        following, complete = language.next_bytes(prefix)
        if word.strip() and (complete or _DELIMITERS & set(following)):
            found[word.strip()] = None
        if len(found) > _MOST_OPTIONS or len(word) > _LONGEST:
            break
        solid = [byte for byte in following if word or not bytes([byte]).isspace()] or following
        for byte in reversed(solid):
            if byte not in _DELIMITERS and (word or byte != ord(" ")):
                waiting.append((prefix + bytes([byte]), word + bytes([byte])))
            elif not word:  # an opening quote or a space before the option
                waiting.append((prefix + bytes([byte]), b""))
    return None


def with_options(prompt: str, language: Language, reply: bytes) -> str:
    options = options_at(language, reply)
    if not options:
        raise InputError(
            "The constraint offers no short list of options at this position. Move to a token where it "
            "does, or put the whole constraint in the prompt."
        )
    *most, last = (json.dumps(option, ensure_ascii=False) for option in options)
    return f"The answer must be {', '.join(most)} or {last}.\n{prompt}"


def with_constraint(prompt: str, constraint: Constraint) -> str:
    source = constraint.text().strip("\n")
    # A comment is the author's aside, and often gives the answer away.
    comment = {"lark": r"(?m)^\s*(//|#).*\n", "gbnf": r"(?m)^\s*#.*\n"}.get(constraint.kind)
    return (
        f"The answer must {_KINDS[constraint.kind]}:\n{re.sub(comment, '', source) if comment else source}\n\n{prompt}"
    )
