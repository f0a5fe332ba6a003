"""What the replies to a scenario can hold: which field a column names, and whether a value could ever come."""

import json
import re
from collections.abc import Sequence
from typing import Any

from playground.analysis.cases import scoring
from playground.analysis.cases.scoring import FieldType, alternatives, is_right
from playground.base.errors import BusyError, InputError
from playground.constraints import closed_fields, sandbox
from playground.constraints.closed_fields import REPLY
from playground.constraints.json_source import Pointer
from playground.constraints.language import language_of
from playground.constraints.schema.locations import ALIKE_FROM
from playground.constraints.source import Constraint

_AT_ONCE = 300  # values for the worker to judge, well within its time limit


def plain_name(column: str) -> str:
    return re.sub(r"[\s_-]+", "_", column.strip().strip("*:_").casefold())


class Targets:
    """With no constraint, or none that writes JSON, there is just the reply. `answer` names the one field to score."""

    def __init__(self, constraint: Constraint | None, answer: str = REPLY) -> None:
        self.constraint = constraint and constraint.replace(after=None)
        self.is_json = bool(self.constraint and closed_fields.writes_json(self.constraint))
        self._schema = closed_fields.schema_fields(self.constraint) if self.constraint else []
        self._answer, self._types = answer, dict[str, FieldType]()
        self.takes_any_key = self.is_json and len(self._schema) == 1 and "object" in self._schema[0].types
        leaves = [one for one in self._schema if one.types != ("object",) and int not in map(type, one.pointer)]
        has_fields = self.is_json and answer == REPLY
        self.names = [closed_fields.field_name(one.pointer) for one in leaves] if has_fields else [answer]
        self.closed_names = [closed_fields.field_name(one.pointer) for one in leaves if one.options]

    @property
    def sole(self) -> str | None:
        """The field that a column called `expected` means, where that is clear."""
        return next((names[0] for names in (self.names, self.closed_names) if len(names) == 1), None)

    def field_for(self, column: str) -> str | None:
        name = plain_name(column)
        if name in (REPLY, plain_name(self._answer)):
            return self._answer if REPLY not in self.names or not self.is_json else REPLY
        if self._schema[1:]:
            return closed_fields.field_name(pointer) if (pointer := self._pointer(column)) else None
        if not self.constraint or not self.is_json:
            return None
        # A grammar, or a schema that names no keys, has only its own text to go by.
        steps = [re.search(rf"(?i)\b{re.escape(step)}(?=\\?\")", self.constraint.source) for step in column.split(".")]
        found = [step[0] if step else given for step, given in zip(steps, column.split("."), strict=True)]
        return ".".join(found) if steps[-1] or self._schema else None

    def _pointer(self, column: str) -> Pointer | None:
        numbers = iter(map(int, re.findall(r"(?:^|\.)(\d+)(?=\.|$)", column)))
        shape = re.sub(r"(^|\.)\d+(?=\.|$)", r"\1*", column)
        shapes = {".".join("*" if isinstance(s, int) else s for s in one.pointer): one for one in self._schema[1:]}
        exact = shapes.get(column) or shapes.get(shape)
        found = exact or next((one for name, one in shapes.items() if plain_name(name) == plain_name(shape)), None)
        return tuple(next(numbers, 0) if isinstance(step, int) else step for step in found.pointer) if found else None

    def knows(self, field: str) -> bool:
        """A key that a model invents is no field."""
        return not self._schema[1:] or self._pointer(field) is not None

    def options(self, field: str) -> list[str]:
        """Of a closed field, by name. A grammar's fields show theirs only in a run."""
        if not self.constraint:
            return []
        if not self.is_json:
            return [text.decode(errors="replace") for text in closed_fields.whole_replies(self.constraint)]
        pointer = self._pointer(field) or ()
        is_known = self._schema and (pointer or field == REPLY)
        return closed_fields.option_names(closed_fields.options_of(self.constraint, pointer)) if is_known else []

    def type_of(self, field: str) -> FieldType:
        if field not in self._types:
            pointer = self._pointer(field) if self._schema[1:] else None
            known = self._type_at(pointer or ()) if self._schema and (pointer or field == REPLY) else None
            self._types[field] = known or FieldType(options=tuple(self.options(field)))
        return self._types[field]

    def _type_at(self, pointer: Pointer) -> FieldType | None:
        by_pointer = {one.pointer: one for one in self._schema}
        shape = tuple(ALIKE_FROM if isinstance(step, int) else step for step in pointer)
        if not (own := by_pointer.get(shape)):
            return None
        above = [by_pointer[shape[:length]] for length in range(1, len(shape) + 1)] or [own]
        nullable = any(one.is_optional or "null" in one.types for one in above)
        if {"string", "number", "boolean", "array"} <= set(own.types):  # any value at all
            return FieldType(nullable=nullable)
        names = [str(one[-1]) for one in by_pointer if one and one[:-1] == shape and isinstance(one[-1], str)]
        return FieldType(
            types=own.types,
            options=tuple(map(json.loads, own.options)),
            format=own.format if own.format in ("date", "time", "date-time") else "",
            nullable=nullable,
            is_whole=own.is_whole,
            item=self._type_at((*shape, ALIKE_FROM)),
            members={name: self._type_at((*shape, name)) or FieldType() for name in names},
        )

    def impossible(self, field: str, labels: Sequence[Any]) -> list[bool]:
        """For each label, whether it is certain that no reply can have it."""
        kind, distinct = self.type_of(field), {json.dumps(one): one for label in labels for one in alternatives(label)}
        if kind.options:
            possible = {text for text, one in distinct.items() if any(is_right(one, o, kind) for o in kind.options)}
        else:
            spellings = {text: _spellings(one, kind) for text, one in distinct.items()}
            allowed = self._allowed(field, list(dict.fromkeys(one for own in spellings.values() for one in own)))
            possible = {text for text, own in spellings.items() if allowed is None or not allowed.isdisjoint(own)}
        possible |= {"null"} if kind.nullable else set()
        return [possible.isdisjoint(map(json.dumps, alternatives(label))) for label in labels]

    def _allowed(self, field: str, literals: list[str]) -> set[str] | None:
        if not self.constraint or (self.is_json and not self._schema):
            return None
        if not self.is_json:
            language = language_of(self.constraint)
            texts = {literal: scoring.as_text(json.loads(literal)).encode() for literal in literals}
            return {one for one, text in texts.items() if language.is_valid(text) or language.is_valid(b" " + text)}
        allowed, pointer = set[str](), self._pointer(field) or (() if field == REPLY else tuple(field.split(".")))
        try:
            for first in range(0, len(literals), _AT_ONCE):
                some = literals[first : first + _AT_ONCE]
                verdicts = sandbox.call("schema_fields.field_allows", self.constraint, pointer, some)
                allowed.update(literal for literal, verdict in zip(some, verdicts, strict=True) if verdict)
        except BusyError:
            raise
        except InputError:  # too slow to tell
            return None
        return allowed


def _spellings(label: Any, kind: FieldType) -> list[str]:
    """As JSON, the forms of a label that would be scored right."""
    forms = [label]
    if isinstance(label, str):
        forms += [label.lower(), label.upper(), label.capitalize(), label.title()]
        forms += [f"{label}Z"] if kind.format else []
    if not kind.types:
        text = scoring.as_text(label).rstrip(".!")
        forms += [text, f"{text}."]
        if (number := scoring.number_in(text)) is not None and abs(number.adjusted()) < 100:
            forms += [f"{number.normalize():f}", f"{number:.1f}", f"{number:.2f}"]
    return list(map(json.dumps, forms))
