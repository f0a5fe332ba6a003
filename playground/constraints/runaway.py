"""Spot a cut-off reply that was stuck in text which stays valid however long it gets."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Literal

from playground.base.errors import InputError
from playground.constraints.language import Language

Runaway = Literal["whitespace", "digits", "list", "text"]

_TAILS: dict[Runaway, bytes] = {
    "whitespace": rb"\s{11}(\s)\Z",
    "digits": rb"[0-9]{15}([0-9])\Z",
    "list": rb"(?:,[^,]{1,80}){4}((?:,[^,]{1,80}){%d}),[^,]{0,80}\Z",
    "text": rb"[^\"]{120}(\w)[^\w\"]*\Z|(?s:(.{2,60}?)\2{3,})\Z",
}
_PUMPED_BYTES = 1500


def find_runaway(language: Language, reply: bytes) -> Runaway | None:
    """The kind of repetition that the reply ends in, if the constraint would take far more of it."""
    offset = max(0, len(reply) - 1000)
    for kind, tail in _TAILS.items():
        # A list's items may hold commas of their own, so try units of several lengths.
        for pattern in [tail % commas for commas in range(1, 7)] if kind == "list" else [tail]:
            if found := re.search(pattern, reply[offset:]):
                unit = found.lastindex or 1
                pumped = reply[: offset + found.end(unit)] + found[unit] * (_PUMPED_BYTES // len(found[unit]))
                with suppress(InputError):  # too ambiguous to try
                    if language.valid_length(pumped) == len(pumped):
                        return kind
    return None
