"""Vet one subschema's keywords, and rewrite those that llguidance would read too loosely or not at all."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from playground.base.errors import InputError
from playground.constraints.schema_walk import MAPS, Schema

EXACT_INTEGER = 2**53 - 1  # llguidance holds numbers as doubles


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_type(value: Any) -> bool:
    names = value if isinstance(value, list) and value else [value]
    return all(name in ("null", "boolean", "integer", "number", "string", "array", "object") for name in names)


_Shape = tuple[str, Callable[[Any], bool]]
_COUNT: _Shape = ("a whole number, 0 or more", lambda v: _is_number(v) and v >= 0 and v % 1 == 0)
_NUMBER: _Shape = ("a number", _is_number)
_TEXT: _Shape = ("a string", lambda v: isinstance(v, str))
_SCHEMA: _Shape = ("a schema", lambda v: isinstance(v, dict | bool))
_SCHEMAS: _Shape = ("a list of schemas", lambda v: isinstance(v, list) and len(v) > 0)

ENFORCED: dict[str, _Shape] = {
    "type": ("null, boolean, integer, number, string, array or object, or a list of those", _is_type),
    "enum": ("a list", lambda v: isinstance(v, list)),
    "const": ("a value", lambda v: True),
    "required": ("a list of key names", lambda v: isinstance(v, list) and all(map(_TEXT[1], v))),
    "multipleOf": ("a number above 0", lambda v: _is_number(v) and v > 0),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"), _COUNT),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _NUMBER),
    **dict.fromkeys(("pattern", "format", "$ref"), _TEXT),
    **dict.fromkeys(("items", "additionalProperties"), _SCHEMA),
    **dict.fromkeys(("allOf", "anyOf", "oneOf", "prefixItems"), _SCHEMAS),
    **dict.fromkeys(MAPS, ("an object", lambda v: isinstance(v, dict))),
}
UNSUPPORTED = frozenset(
    [
        "uniqueItems",
        "contains",
        "not",
        "if",
        "propertyNames",
        "dependencies",
        "dependentRequired",
        "dependentSchemas",
        "unevaluatedItems",
        "unevaluatedProperties",
        "$dynamicRef",
        "$recursiveRef",
    ]
)
# These say nothing about validity, or only beside a keyword that is refused.
ANNOTATIONS = frozenset(
    [
        "$schema",
        "$id",
        "id",
        "$comment",
        "$anchor",
        "$dynamicAnchor",
        "$recursiveAnchor",
        "$vocabulary",
        "title",
        "description",
        "default",
        "examples",
        "example",
        "deprecated",
        "readOnly",
        "writeOnly",
        "contentEncoding",
        "contentMediaType",
        "contentSchema",
        "discriminator",
        "additionalItems",
        "then",
        "else",
        "minContains",
        "maxContains",
    ]
)
_FORMATS = frozenset(["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid", "uri"])
_BOUNDS = {"minimum": 1, "exclusiveMinimum": 1, "maximum": -1, "exclusiveMaximum": -1}  # the way inwards
_BOUNDS_NOTE = (
    "A number with bounds is a plain decimal with no exponent. It stays a trillionth clear of an exclusive bound, "
    "and next to a bound it has no trailing zeros."
)
_WORKAROUND = "Take it out here, and check it on the finished reply."
_ASKS_NOTHING = {"uniqueItems": False, "unevaluatedItems": True, "unevaluatedProperties": True}

# JSON Schema's \d and \w are ASCII and jsonschema's are Unicode. Negated, these are the stricter ones.
_PYTHON_CLASSES = {"d": r"\p{Nd}", "w": r"\p{L}\p{N}_", "s": r"\s\x1c-\x1f"}


class KeywordError(InputError):
    def __init__(self, keyword: str, cause: str) -> None:
        super().__init__(cause)
        self.keyword = keyword


def vet(schema: Schema, warnings: dict[str, None], notes: dict[str, None]) -> None:
    """Leaves only enforced keywords, in their draft 2020-12 form."""
    _modernise(schema)
    for key, value in list(schema.items()):
        if key in UNSUPPORTED and not (key in _ASKS_NOTHING and value is _ASKS_NOTHING[key]):
            raise KeywordError(key, f"{key} is not supported. {_WORKAROUND}")
        if key in ENFORCED:
            if not ENFORCED[key][1](value):
                raise KeywordError(key, f"{key} must be {ENFORCED[key][0]}, not {json.dumps(value)[:40]}.")
            if ENFORCED[key] is _COUNT:
                schema[key] = int(value)  # 20.0 is a whole number too
            continue
        del schema[key]
        if key not in ANNOTATIONS | UNSUPPORTED and not key.startswith("x-") and len(warnings) < 10:
            close = difflib.get_close_matches(key, [*ENFORCED, *ANNOTATIONS, *UNSUPPORTED], n=1, cutoff=0.75)
            hint = ' Add "null" to the type instead.' if key == "nullable" else ""
            hint = f" Did you mean {close[0]!r}?" if close else hint
            warnings[f"{key!r} is not a JSON Schema keyword, so it is ignored.{hint}"] = None

    if name := schema.get("format"):
        effect = "is enforced here, by its shape" if name in _FORMATS else "is not enforced"
        notes[f"The format {name!r} {effect}; jsonschema checks no format by default."] = None
    if name not in _FORMATS:
        schema.pop("format", None)
    for key in ("const", "enum"):
        if not _numbers_are_exact(schema.get(key)):
            raise KeywordError(key, f"a number past 2^53 in {key} is not supported.")
    if schema.get("multipleOf", 1) * 1024 % 1:
        raise KeywordError(
            "multipleOf", f"a decimal multipleOf is not supported: validators round it differently. {_WORKAROUND}"
        )
    closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
    if schema.get("minProperties", 0) > len(set(schema.get("required", []))) + 1 and not closed:
        raise KeywordError("minProperties", "minProperties is not supported where a key could repeat.")
    _tighten_bounds(schema, notes)


def _modernise(schema: Schema) -> None:
    if isinstance(schema.get("items"), list):
        schema["prefixItems"], schema["items"] = schema["items"], schema.get("additionalItems", True)
    for exclusive, inclusive in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and inclusive in schema:
            schema[exclusive] = schema.pop(inclusive)


def _numbers_are_exact(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_numbers_are_exact, value.values() if isinstance(value, dict) else value))
    return not _is_number(value) or abs(value) <= EXACT_INTEGER + 1


def _tighten_bounds(schema: Schema, notes: dict[str, None]) -> None:
    for key, inward in _BOUNDS.items():
        if key not in schema:
            continue
        notes[_BOUNDS_NOTE] = None
        if schema[key] * inward > EXACT_INTEGER:
            raise KeywordError(key, f"a {key} past 2^53 is not supported.")
        if abs(schema[key]) > EXACT_INTEGER:
            schema[key] = -inward * EXACT_INTEGER
            notes["A bound past 2^53 is narrowed to 2^53."] = None


def mend_range(schema: Schema) -> None:
    """Work around two faults in llguidance's regexes for ranges of decimals.

    It lets some exclusive bounds through (and 0.99999999999999999 reads back as 1), so those move
    inwards. It leaves out the truncations of a bound (2.5 when the maximum is 2.55), so those are listed.
    """
    if schema.get("type") == "integer" or not _BOUNDS.keys() & schema.keys():
        return
    lower, upper = (
        [Decimal(str(schema[key])) for key, inward in _BOUNDS.items() if key in schema and inward == side]
        for side in (1, -1)
    )
    narrow = bool(lower and upper) and min(upper) - max(lower) < 1
    for key, bounds in (("exclusiveMinimum", lower), ("exclusiveMaximum", upper)):
        if key in schema and abs(schema[key]) < 1e9 and (schema[key] != 0 or narrow):
            bound = Decimal(str(schema.pop(key)))
            bounds.append(bound + _BOUNDS[key] * Decimal(10) ** (max(bound.adjusted(), 0) - 12))
            schema[key.removeprefix("exclusive").lower()] = float(max(lower) if bounds is lower else min(upper))

    low, high = max(lower, default=Decimal("-Infinity")), min(upper, default=Decimal("Infinity"))
    outer = [f"{bound:f}" for bound in (low, high) if bound.is_finite() and (bound < 0) == (bound is low)]
    cuts = {Decimal(text[:end]) for text in outer if "." in text for end in range(text.index("."), len(text))}
    if listed := sorted(float(cut) + 0.0 for cut in cuts if low <= cut <= high and (cut or low < 0 < high)):
        inside = {key: schema.pop(key) for key in _BOUNDS if key in schema}
        schema.setdefault("allOf", []).append({"anyOf": [inside, {"enum": listed}]})


def stricter_pattern(pattern: str) -> str | None:
    """A second pattern to match as well, where `pattern` alone would allow what jsonschema rejects."""

    def as_in_python(escape: re.Match[str]) -> str:
        members = _PYTHON_CLASSES.get(escape[1].lower())
        return f"[{'^' if escape[1].isupper() else ''}{members}]" if members else escape[0]

    translated = re.sub(r"\\(.)", as_in_python, pattern)
    return translated if translated != pattern and re.search(r"\\[DWS]|\[\^", pattern) else None
