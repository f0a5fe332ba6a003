"""Getting around a JSON Schema: its subschemas, its references, and what it proves about its branches."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import Any
from urllib.parse import unquote

from playground.base import limits
from playground.base.errors import InputError
from playground.constraints.json_source import Pointer

Schema = dict[str, Any]

_ONE = ("items", "additionalItems", "additionalProperties")
_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems", "items")
MAPS = ("properties", "patternProperties", "$defs", "definitions")
_ALL_TYPES = frozenset({"null", "boolean", "number", "string", "array", "object"})


def children(schema: Schema) -> Iterator[tuple[Pointer, Any]]:
    for key, value in schema.items():
        if key in _LISTS and isinstance(value, list):
            yield from (((key, index), item) for index, item in enumerate(value))
        elif key in MAPS and isinstance(value, dict):
            yield from (((key, name), item) for name, item in value.items())
        elif key in _ONE:
            yield (key,), value


def resolve(root: Any, reference: Any) -> tuple[Pointer, Any]:
    if not isinstance(reference, str) or not reference.startswith("#"):
        raise InputError(f"references outside the schema are not followed ({reference!r}).")
    if reference != "#" and not reference.startswith("#/"):
        raise InputError(f"a reference to an $anchor is not supported ({reference!r}). Use #/$defs/name.")
    pointer: list[str | int] = []
    target = root
    for escaped in unquote(reference).split("/")[1:]:
        step = escaped.replace("~1", "/").replace("~0", "~")
        try:
            pointer.append(int(step) if isinstance(target, list) else step)
            target = target[pointer[-1]]
        except (LookupError, TypeError, ValueError):
            raise InputError(f"the reference {reference!r} leads nowhere.") from None
    return tuple(pointer), target


def subschemas(root: Any) -> Iterator[tuple[Pointer, Any]]:
    """Every subschema that `root` uses, once. A definition counts only if a reference reaches it."""
    waiting: list[tuple[Pointer, Any]] = [((), root)]
    seen: set[Pointer] = {()}
    for pointer, schema in waiting:
        if len(pointer) > 2 * limits.SCHEMA_DEPTH:
            raise InputError(f"The schema is over the limit of {limits.SCHEMA_DEPTH} levels of nesting.")
        yield pointer, schema
        if isinstance(schema, dict):
            found = [(pointer + steps, child) for steps, child in children(schema) if steps[0] not in MAPS[2:]]
            found += [resolve(root, schema["$ref"])] if "$ref" in schema else []
            waiting += [entry for entry in found if entry[0] not in seen]
            seen.update(place for place, _ in found)


def conjuncts(root: Any, schema: Any) -> list[Schema]:
    """The schema and all that it must satisfy too, through `$ref` and `allOf`."""
    found = [schema] if isinstance(schema, dict) else []
    for part in found:
        more = [*part.get("allOf", []), *([resolve(root, part["$ref"])[1]] if "$ref" in part else [])]
        found += [m for m in more if isinstance(m, dict) and not any(m is known for known in found)]
    return found


def json_type(value: Any) -> str:
    kinds = {type(None): "null", bool: "boolean", str: "string", list: "array", dict: "object"}
    return kinds.get(type(value), "number")


def possible_types(parts: list[Schema]) -> frozenset[str]:
    types = _ALL_TYPES
    for part in parts:
        if "type" in part:
            listed = part["type"] if isinstance(part["type"], list) else [part["type"]]
            types &= {"number" if name == "integer" else name for name in listed}
    if (values := _listed_values(parts)) is not None:
        types &= {json_type(value) for value in values}
    return types


def _listed_values(parts: list[Schema]) -> list[Any] | None:
    lists = [[part["const"]] if "const" in part else part.get("enum") for part in parts]
    return next((values for values in lists if values is not None), None)


def exclusive(root: Any, parent: Schema, options: list[Any]) -> bool:
    """Whether no value can match two options, in which case `oneOf` means just what `anyOf` does."""
    known = [[parent, *conjuncts(root, option)] for option in options]
    return all(_disjoint(root, first, second, depth=3) for first, second in combinations(known, 2))


def _disjoint(root: Any, first: list[Schema], second: list[Schema], depth: int) -> bool:
    shared = possible_types(first) & possible_types(second)
    values, others = _listed_values(first), _listed_values(second)
    if not shared or (values is not None and others is not None and not any(v in others for v in values)):
        return True
    if shared != {"object"} or depth == 0:
        return False

    def field(parts: list[Schema], key: str) -> list[Schema]:
        return [c for part in parts for c in conjuncts(root, part.get("properties", {}).get(key))]

    def forbids(part: Schema, key: str) -> bool:
        closed = part.get("additionalProperties") is False and "patternProperties" not in part
        return closed and key not in part.get("properties", {})

    for one, other in ((first, second), (second, first)):
        for key in (key for part in one for key in part.get("required", [])):
            if any(forbids(part, key) for part in other):
                return True
            if _disjoint(root, field(one, key), field(other, key), depth - 1):
                return True
    return False


def endless(root: Any, used: list[Schema]) -> list[Schema]:
    """The subschemas whose every value would have to contain another, for ever."""
    finite: set[int] = set()

    def ends(schema: Any) -> bool:
        return id(schema) in finite if isinstance(schema, dict) else schema is not False

    def has_finite_value(schema: Schema) -> bool:
        if "$ref" in schema and not ends(resolve(root, schema["$ref"])[1]):
            return False
        if not all(map(ends, schema.get("allOf", []))) or not any(map(ends, schema.get("anyOf", [True]))):
            return False
        parts = conjuncts(root, schema)
        types = set(possible_types(parts))
        required = {key for part in parts for key in part.get("required", [])}
        least = max(part.get("minItems", 0) for part in parts)
        for part in parts:
            extra = True if "patternProperties" in part else part.get("additionalProperties", True)
            fields = part.get("properties", {})
            if not all(ends(fields.get(key, extra)) for key in required):
                types.discard("object")
            if part.get("minProperties", 0) > sum(map(ends, fields.values())) and not ends(extra):
                types.discard("object")
            if not all(map(ends, [*part.get("prefixItems", []), part.get("items", True)][: int(least)])):
                types.discard("array")
        return bool(types)

    while True:
        before = len(finite)
        for schema in reversed(used):
            if id(schema) not in finite and has_finite_value(schema):
                finite.add(id(schema))
        if len(finite) == before:
            return [schema for schema in used if id(schema) not in finite]
