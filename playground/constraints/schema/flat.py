"""One plain draft 2020-12 schema, whatever form was written. The mask and the validator both work from it.

It has only keywords that ask something, its patterns are Python's, and every reference points into its own `$defs`.
"""

import copy
from contextlib import suppress
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from referencing.exceptions import InvalidAnchor, NoSuchAnchor, PointerToNowhere, Unresolvable

from playground.base import limits
from playground.base.errors import InputError, error_at
from playground.constraints.json_source import Pointer, values_in
from playground.constraints.schema import references, unions
from playground.constraints.schema.dialects import modernised
from playground.constraints.schema.document import read_document
from playground.constraints.schema.envelopes import unwrap
from playground.constraints.schema.keywords import KeywordError, checked_keywords
from playground.constraints.schema.patterns import Pattern
from playground.constraints.schema.traversal import Schema, children, gather, listed_values, target

_TAG_NOTE = "A union's tag ({tag}) is always written, even where it has a default, since it tells the options apart."


@dataclass(frozen=True)
class Place:
    pointer: Pointer  # in the document
    field: str  # of the reply, by the first way that leads here; * is any item or key


class Flat:
    def __init__(self, source: str) -> None:
        self.source, self.document = source, read_document(source)
        self.base, self.written = unwrap(self.document.value)
        if not isinstance(self.written, dict | bool):
            raise InputError('A JSON Schema is an object such as {"type": "string"}. This looks like an example value.')
        self.warnings: dict[str, None] = {}
        self.notes: dict[str, None] = {}
        self.places: dict[int, Place] = {}
        self.subschemas: list[Schema] = []
        self._pointers = {id(value): at for at, value in values_in(self.document.value) if isinstance(value, dict)}
        self._names: dict[int, str] = {}
        self._waiting: list[tuple[str, Any, Place, Any]] = []
        self._tagged: list[tuple[Schema, Schema]] = []

        self.top = self._copied(self.written, Place(self.base, ""), references.resolver_of(self.written))
        # `_waiting` grows meanwhile.
        self.root: Schema = {"$defs": {name: self._copied(*rest) for name, *rest in self._waiting}, "allOf": [self.top]}
        self._refuse_circles()
        for schema, written in self._tagged:
            if tag := unions.require_tag(self.root, schema, written):
                self.notes[_TAG_NOTE.format(tag=tag)] = None
        for schema in self.subschemas:
            unions.relax_one_of(self.root, schema)
            self._spell_keys(schema)

    def error(self, place: Place, keyword: str, cause: str) -> InputError:
        spans, pointer = self.document.spans(), (*place.pointer, keyword)
        start = next(spans[pointer[:n]][0] for n in reversed(range(len(pointer) + 1)) if pointer[:n] in spans)
        return error_at(self.source, start, f"in the field {place.field}, {cause}" if place.field else cause)

    def _copied(self, written: Any, place: Place, resolver: Any) -> Any:
        if isinstance(written, bool):
            return written
        if not isinstance(written, dict):
            raise self.error(
                Place(place.pointer, ""), "", f"a schema is an object or a boolean, not {str(written)[:40]!r}."
            )
        if len(place.pointer) > limits.SCHEMA_DEPTH:
            raise InputError(
                f"The schema is over the limit of {limits.SCHEMA_DEPTH} levels of nesting, counted in its JSON."
            )
        modern = modernised(written)
        try:
            schema = {
                key: copy.copy(value) for key, value in checked_keywords(modern, self.warnings, self.notes).items()
            }
            self._keep(schema, place)
            if "$ref" in schema:
                schema["$ref"] = f"#/$defs/{self._referred(schema['$ref'], place, resolver)}"
            for steps, child in list(children(schema)):
                below = Place(self._pointers.get(id(child), place.pointer + steps), _field_below(place.field, steps))
                copied = self._copied(child, below, references.inside(resolver, child))
                holder: Any = schema if len(steps) == 1 else schema[str(steps[0])]
                holder[steps[-1]] = copied
            _translate_patterns(schema)
        except KeywordError as error:
            raise self.error(place, error.keyword, str(error)) from None
        if isinstance(modern.get("discriminator"), dict) and "oneOf" in schema:
            self._tagged.append((schema, modern))
        return self._keep({"anyOf": [schema, {"type": "null"}]}, place) if modern.get("nullable") is True else schema

    def _keep(self, schema: Schema, place: Place) -> Schema:
        self.places[id(schema)] = place
        self.subschemas.append(schema)
        return schema

    def _referred(self, reference: str, place: Place, resolver: Any) -> str:
        try:
            found = resolver.lookup(reference)
        except (PointerToNowhere, NoSuchAnchor, InvalidAnchor, AttributeError, TypeError, ValueError):
            found = self._in_an_envelope(reference)
        except Unresolvable:
            cause = f"references outside the schema are not followed ({reference!r}). Copy its target into $defs."
            raise KeywordError("$ref", cause) from None
        if id(found.contents) not in self._names:
            name = self._names[id(found.contents)] = f"d{len(self._names)}"
            there = Place(self._pointers.get(id(found.contents), place.pointer), place.field)
            self._waiting.append((name, found.contents, there, found.resolver))
        return self._names[id(found.contents)]

    def _in_an_envelope(self, reference: str) -> Any:
        """Definitions are often left beside the schema, in the tool or the request that holds it."""
        around: Any = self.document.value
        for step in self.base:
            with suppress(Unresolvable, AttributeError, TypeError, ValueError):
                return references.resolver_of(around).lookup(reference)
            around = None if isinstance(around, str) else around[step]
        raise KeywordError("$ref", f"the reference {reference!r} leads nowhere.")

    def _spell_keys(self, schema: Schema) -> None:
        """Pydantic lists the keys of a dict[IntEnum, …] as numbers, though JSON's keys are strings."""
        keys = listed_values(gather(self.root, [schema["propertyNames"]]).parts) if "propertyNames" in schema else None
        if keys and all(type(key) is int for key in keys):
            schema["propertyNames"] = {"enum": list(map(str, keys))}

    def _refuse_circles(self) -> None:
        def on_the_same_value(schema: Schema) -> list[int]:
            inner = [child for steps, child in children(schema) if steps[0] in ("allOf", "anyOf", "oneOf", "not", "if")]
            return [id(other) for other in inner + ([target(self.root, schema)] if "$ref" in schema else [])]

        try:
            TopologicalSorter({id(schema): on_the_same_value(schema) for schema in self.subschemas}).prepare()
        except CycleError as error:
            cause = "this refers to itself with no object or list in between, so the language is empty or undefined."
            raise self.error(self.places[error.args[1][0]], "$ref", cause) from None


def _field_below(field: str, steps: Pointer) -> str:
    if steps[0] in ("properties", "prefixItems"):
        return f"{field}.{steps[1]}".removeprefix(".")
    is_any = steps[0] in ("items", "contains", "additionalProperties", "patternProperties")
    return f"{field}.*".removeprefix(".") if is_any else field


def _translate_patterns(schema: Schema) -> None:
    key = "pattern"
    try:
        if key in schema:
            schema[key] = Pattern(schema[key])
        if (key := "patternProperties") in schema:
            schema[key] = {Pattern(pattern): child for pattern, child in schema[key].items()}
    except InputError as error:
        raise KeywordError(key, str(error)) from None
