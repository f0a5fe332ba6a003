"""A schema as its author thinks of it: fields, each with the values that it can take; and edits to those."""

import json
from collections import deque
from decimal import Decimal
from typing import Any

from playground.base import limits
from playground.base.errors import InputError
from playground.constraints.compiled import SchemaField
from playground.constraints.json_source import Pointer, spans_in
from playground.constraints.schema import traversal
from playground.constraints.schema.document import Exact, read_document
from playground.constraints.schema.finite import Finite
from playground.constraints.schema.flat import Flat
from playground.constraints.schema.locations import ALIKE_FROM, governing, written_part

_DEEPEST, _MOST_FIELDS = 6, 300
_LONGEST_SCALE = 11  # a rating from 0 to 10 is a choice among options; a count up to 500 is not


def options_of(flat: Flat, pointer: Pointer) -> tuple[str, ...]:
    """As JSON texts. None unless the field is closed: an enum, a boolean, a short scale, or a union of those."""
    finite, found = Finite(flat.root), []
    for parts in governing(flat, pointer):
        for kind in traversal.possible_types(parts):
            values = None if kind in ("array", "object") else finite.of_type(parts, kind)
            if values is None or (len(values) > _LONGEST_SCALE and traversal.listed_values(parts) is None):
                return ()
            found += values
    return tuple(dict.fromkeys(str(v) if isinstance(v, Decimal) else json.dumps(v, ensure_ascii=False) for v in found))


def fields_of(flat: Flat) -> list[SchemaField]:
    """The shallowest first. A list's items are described once, at an index past any tuple's own."""
    found, waiting = list[SchemaField](), deque[Pointer]([()])
    while waiting and len(found) < _MOST_FIELDS:
        pointer = waiting.popleft()
        branches = governing(flat, pointer)
        types = tuple(dict.fromkeys(kind for parts in branches for kind in traversal.possible_types(parts)))
        form = next((part["format"] for parts in branches for part in parts if "format" in part), "")
        is_whole = all(traversal.is_whole(parts) for parts in branches if "number" in traversal.possible_types(parts))
        found.append(
            SchemaField(pointer, types, options_of(flat, pointer), form, is_whole, _is_optional(flat, pointer))
        )
        if len(pointer) < _DEEPEST:
            keys = [
                key
                for parts in branches
                if "object" in traversal.possible_types(parts)
                for key in traversal.named_keys(parts)
            ]
            has_items = any("items" in part or "prefixItems" in part for parts in branches for part in parts)
            waiting += [(*pointer, key) for key in dict.fromkeys(keys)]
            if has_items:
                waiting.append((*pointer, ALIKE_FROM))
    return found


def _is_optional(flat: Flat, pointer: Pointer) -> bool:
    if not pointer or isinstance(pointer[-1], int):
        return False
    objects = [parts for parts in governing(flat, pointer[:-1]) if "object" in traversal.possible_types(parts)]
    return any(pointer[-1] not in traversal.required_names(parts) for parts in objects)


def allows(flat: Flat, pointer: Pointer, literals: list[str]) -> list[bool]:
    """Whether the field could hold each of these JSON texts."""
    finite, branches = Finite(flat.root), governing(flat, pointer)
    values = (json.loads(literal, parse_float=Exact, parse_int=Exact) for literal in literals)
    return [any(finite.allows(parts, value) for parts in branches) for value in values]


def with_option(flat: Flat, pointer: Pointer, option: Any) -> str:
    """The schema's text, as JSON, with one more value in the field's enum."""
    document = read_document(flat.source, float).value
    for part in (part for parts in governing(flat, pointer) for part in parts):
        if "enum" in part and id(part) in flat.places and "enum" in (written := written_part(flat, document, part)):
            written["enum"] = [*written["enum"], option]
            return json.dumps(document, indent=2, ensure_ascii=False)
    raise InputError("The field has no enum to add an option to.")


def with_key_order(flat: Flat, reply: str) -> str:
    """The schema's text, as JSON, with each object's properties in the order that a reply has them."""
    document, keys = read_document(flat.source, float).value, dict[Pointer, list[str]]()
    for pointer in spans_in(reply):
        if pointer and isinstance(pointer[-1], str):
            keys.setdefault(pointer[:-1], []).append(pointer[-1])
    for pointer, order in keys.items():
        for part in (part for parts in governing(flat, pointer) for part in parts if id(part) in flat.places):
            written = written_part(flat, document, part)
            if own := written.get("properties"):
                following = (name for name in order if name in own)  # the keys that it leaves out keep their places
                written["properties"] = {n: own[n] for n in [next(following) if n in order else n for n in own]}
    return json.dumps(document, indent=2, ensure_ascii=False)


def with_nullable_keys_required(flat: Flat) -> str:
    """The schema's text, as JSON, where a key that can be null can no longer be left out."""
    document = read_document(flat.source, float).value
    for *above, name in [one.pointer for one in fields_of(flat) if one.is_optional and "null" in one.types]:
        for part in (part for parts in governing(flat, tuple(above)) for part in parts if id(part) in flat.places):
            if name in (written := written_part(flat, document, part)).get("properties", {}):
                written["required"] = list(dict.fromkeys([*written.get("required", []), name]))
    return json.dumps(document, indent=2, ensure_ascii=False)


def with_reasoning_first(flat: Flat, name: str) -> str:
    """The schema's text, as JSON, with a short text as the first field of the reply."""
    document, branches = read_document(flat.source, float).value, governing(flat, ())
    naming = [part for part in branches[0] if part.get("properties") and id(part) in flat.places] if branches else []
    if len(branches) != 1 or len(naming) != 1:
        raise InputError("The reply is not one object with named keys, so there is nowhere to put a field.")
    written = written_part(flat, document, naming[0])
    if next(iter(written["properties"])) == name:
        raise InputError(f"The reply already starts with {name}.")
    own = written["properties"].pop(name, {"type": "string", "maxLength": limits.REASONING_CHARS})
    written["properties"] = {name: own, **written["properties"]}
    written["required"] = list(dict.fromkeys([name, *written.get("required", [])]))
    return json.dumps(document, indent=2, ensure_ascii=False)
