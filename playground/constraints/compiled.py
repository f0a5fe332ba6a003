"""What a reader hands back from the worker process."""

from dataclasses import dataclass
from typing import Literal

Span = tuple[int, int]  # offsets in the source


@dataclass(frozen=True)
class Compiled:
    grammar: str  # in llguidance's dialect
    warnings: list[str]  # probably a mistake
    notes: list[str]  # how the mask differs from the tool that the constraint was written for
    partial: bool = False  # some keywords are left to jsonschema, which checks the finished reply
    is_json: bool = False
    marker: bytes = b""  # the reply is free up to this
    free_tokens: int = 0


@dataclass(frozen=True)
class Review:
    """What the schema itself, rather than its mask, makes of a JSON reply."""

    objection: str | None = None  # of jsonschema, to a whole reply
    unchecked: bool = False  # jsonschema ran out of time, memory or depth
    invented_keys: tuple[str, ...] = ()
    overgrown: tuple[Literal["list", "keys"], str] | None = None  # a field that is still open, long and unbounded


@dataclass(frozen=True)
class SchemaField:
    pointer: tuple[str | int, ...]
    types: tuple[str, ...]  # JSON's
    options: tuple[str, ...]  # as JSON texts; none unless it is closed
    format: str = ""  # of a string
    is_whole: bool = False  # if a number
    is_optional: bool = False  # its object may leave it out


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
