"""Read a JSON Schema, bare or inside an API request, into one that llguidance enforces soundly."""

from __future__ import annotations

import copy
import json
from typing import Any

from playground.base import limits
from playground.base.errors import InputError, error_at
from playground.base.files import JSON_STRING, parse_json, plain_spaces
from playground.constraints import schema_keywords as keywords
from playground.constraints.compiled import Compiled
from playground.constraints.grammar import EMPTY_LANGUAGE
from playground.constraints.json_source import Pointer, scan
from playground.constraints.schema_walk import (
    MAPS,
    Schema,
    children,
    endless,
    exclusive,
    resolve,
    subschemas,
)
from playground.constraints.source import Whitespace

# The keys under which the OpenAI and Anthropic APIs hold a schema, outermost first.
_WRAPPERS = (
    "response_format", "text", "format", "tools", "functions", "function",
    "json_schema", "schema", "parameters", "input_schema",
)  # fmt: skip
_WHITESPACE: dict[Whitespace, tuple[dict[str, Any], str]] = {
    "compact": ({"whitespace_flexible": False}, "Whitespace is compact: there is none outside strings."),
    "bounded": (
        {"whitespace_pattern": rf"[ \t\r\n]{{1,{limits.BOUNDED_WHITESPACE}}}"},
        f"Whitespace is bounded: at most {limits.BOUNDED_WHITESPACE} characters in a row, and none around the value.",
    ),
    "free": (
        {"whitespace_flexible": True},
        "Whitespace is free inside the value, and there is none around it.",
    ),
}
_SPELLING_NOTE = (
    "A value has fewer spellings than JSON allows: an integer is never 1.0 or 1e2, / is never \\/, and keys, "
    "enums and patterned strings use no \\u escapes for printable characters."
)
_ORDER_NOTE = "Keys come in the schema's order, then any extra keys. JSON Schema itself allows any order."
_PATTERN_KEYS_NOTE = "An object with patternProperties gets no keys beyond its properties and those patterns."


def unwrap(document: Any) -> tuple[Pointer, Any]:
    """The schema inside a `response_format`, a tool definition or a whole request, and where it was."""
    pointer: Pointer = ()
    while True:
        if isinstance(document, list) and document and all(_wrapper_key(tool) for tool in document):
            if len(document) > 1:
                raise InputError(f"This lists {len(document)} tools. Keep the one whose arguments you want.")
            pointer, document = (*pointer, 0), document[0]
        elif key := _wrapper_key(document):
            pointer, document = (*pointer, key), document[key]
        elif isinstance(document, dict) and document.get("type") == "json_object":
            return pointer, {"type": "object"}
        else:
            return pointer, document


def _wrapper_key(document: Any) -> str | None:
    if not isinstance(document, dict) or (document.keys() & keywords.ENFORCED.keys()) - {"type", "format"}:
        return None
    if document.get("type", "function") not in ("function", "json_schema", "custom"):
        return None
    for key in _WRAPPERS:
        inner = document.get(key)
        if isinstance(inner, dict) or (isinstance(inner, list) and inner and all(map(_wrapper_key, inner))):
            return key
    return None


def read_schema(source: str, whitespace: Whitespace) -> Compiled:
    base, found = unwrap(parse_json(source))
    if not isinstance(found, dict | bool):
        raise InputError('A JSON Schema is an object such as {"type": "string"}. This looks like an example value.')
    root = found if isinstance(found, dict) else {} if found else {"enum": []}
    written = set(root)
    warnings: dict[str, None] = {}
    notes: dict[str, None] = {}

    used: list[Schema] = []
    pointers: list[Pointer] = []
    for pointer, schema in subschemas(root):
        try:
            if not isinstance(schema, dict | bool):
                raise InputError(f"a schema is an object or a boolean, not {str(schema)[:40]!r}.")
            if isinstance(schema, dict):
                if pointer and "$id" in schema and any("$ref" in part for part in _descendants(schema)):
                    raise keywords.KeywordError("$id", "a nested $id, which moves references, is not supported.")
                keywords.vet(schema, warnings, notes)
                if "$ref" in schema:
                    resolve(root, schema["$ref"])
                used.append(schema)
                pointers.append(pointer)
        except InputError as error:
            raise _at(source, base + pointer, getattr(error, "keyword", "$ref"), str(error)) from None

    if written - keywords.ANNOTATIONS and not root:
        warnings = {
            "This looks like an example object, not a schema: it has no schema keyword, so it allows any JSON. "
            'A schema looks like {"type": "object", "properties": {…}}.': None,
            **dict.fromkeys(warning for warning in warnings if "Did you mean" in warning),
        }
    for pointer, schema in zip(pointers, used, strict=True):
        if "oneOf" in schema and not exclusive(root, schema, schema["oneOf"]):
            cause = "oneOf is not supported where a value could match two of its options. Use anyOf."
            raise _at(source, base + pointer, "oneOf", cause)

    options, whitespace_note = _WHITESPACE[whitespace]
    narrowings = [_ORDER_NOTE] * any("properties" in schema for schema in used) + [
        whitespace_note,
        _SPELLING_NOTE,
    ]
    narrowings += [_PATTERN_KEYS_NOTE] * any("patternProperties" in schema for schema in used)
    rewritten = {**_rewritten(root), "x-guidance": {**options, "json_allow_general_unicode_escapes": True}}
    return Compiled("start: %json " + json.dumps(rewritten), list(warnings), [*narrowings, *notes])


def _rewritten(original: Schema) -> Schema:
    """The schema to hand to llguidance."""
    root = _with_plain_references(original)
    used = [schema for _, schema in subschemas(root) if isinstance(schema, dict)]
    for schema in used:
        if "oneOf" in schema:  # proved exclusive
            options = {"anyOf": schema.pop("oneOf")}
            schema.update({"allOf": [*schema.get("allOf", []), options]} if "anyOf" in schema else options)
    used = [schema for _, schema in subschemas(root) if isinstance(schema, dict)]
    dead = {id(schema) for schema in endless(root, used)}
    if id(root) in dead:
        raise InputError(f"{EMPTY_LANGUAGE}, because no finite value fits the schema.")
    for schema in used:
        if id(schema) in dead:
            schema.clear()
            schema["enum"] = []

    for schema in used:
        _guard_extra_keys(schema)
        keywords.mend_range(schema)
        if stricter := keywords.stricter_pattern(schema.get("pattern", "")):
            schema.setdefault("allOf", []).append({"pattern": stricter})
    return root


def _with_plain_references(original: Schema) -> Schema:
    """A copy in which every reference points into one flat `$defs`, so that rewriting cannot break one."""
    names: dict[Pointer, str] = {}
    waiting: list[tuple[str, Any]] = []

    def copied(schema: Any) -> Any:
        if not isinstance(schema, dict):
            return schema
        result = {key: copy.copy(value) for key, value in schema.items() if key not in MAPS[2:]}
        for steps, child in children(result):
            (result if len(steps) == 1 else result[str(steps[0])])[steps[-1]] = copied(child)
        if "$ref" in schema:
            pointer, target = resolve(original, schema["$ref"])
            if pointer not in names:
                names[pointer] = f"d{len(names)}"
                waiting.append((names[pointer], target))
            result["$ref"] = f"#/$defs/{names[pointer]}"
        return result

    root: Schema = copied(original)
    root["$defs"] = {name: copied(target) for name, target in waiting}  # `waiting` grows meanwhile
    return root


def _guard_extra_keys(schema: Schema) -> None:
    """The extra key "\\u0061" would dodge the schema of the property "a". A key with a pattern has no escapes."""
    extra = schema.get("additionalProperties", {})
    if extra is False or not (schema.get("properties") or schema.get("required") or "patternProperties" in schema):
        return
    schema["additionalProperties"] = False
    if "patternProperties" not in schema:
        # A pattern applies to the named properties too, so one that asks anything must leave them out.
        named = [] if extra in ({}, True) else list(schema.get("properties", {}))
        schema["patternProperties"] = {f"^{_any_key_but(named)}$": extra}


def _any_key_but(names: list[str]) -> str:
    anything = r"[^\x00-\x1f]*"
    if not names:
        return anything
    rests: dict[str, list[str]] = {}
    for name in filter(None, names):
        rests.setdefault(f"\\x{{{ord(name[0]):x}}}", []).append(name[1:])
    options = [
        rf"[^\x00-\x1f{''.join(rests)}]{anything}",
        *(first + _any_key_but(rest) for first, rest in rests.items()),
    ]
    return f"({'|'.join(options)}){'' if '' in names else '?'}"


def _descendants(schema: Any) -> list[Schema]:
    found = [schema]
    for part in found:
        found += [child for _, child in children(part) if isinstance(child, dict)]
    return found


def _at(source: str, pointer: Pointer, keyword: str, cause: str) -> InputError:
    spans, _ = scan(plain_spaces(source, JSON_STRING))
    return error_at(source, spans.get((*pointer, keyword), spans.get(pointer, (0, 0)))[0], cause)
