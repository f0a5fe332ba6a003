"""What a reader hands back from the worker process."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Compiled:
    grammar: str  # in llguidance's dialect
    warnings: list[str]  # probably a mistake
    notes: list[str]  # how the mask differs from the constraint's home tool


@dataclass(frozen=True)
class Expectation:
    """Where the parser stands after some text."""

    open_rules: list[str]  # outermost first
    lit: list[tuple[int, int, bool]]  # spans of the source, and whether each is a rule around the innermost


@dataclass(frozen=True)
class Parse:
    """What lark itself makes of a finished reply."""

    tree: list[tuple[int, str, str | None]]  # depth, name and, for a terminal, its text
    caveat: str | None
