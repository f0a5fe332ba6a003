"""Find the schema inside a `response_format`, a tool's definition or a whole request."""

from __future__ import annotations

from typing import Any

from playground.base.errors import InputError
from playground.base.files import parse_json
from playground.constraints.json_source import Pointer
from playground.constraints.schema.keywords import ENFORCED

# The keys under which the servers and MCP hold a schema, or something that holds one.
_HOLDERS = (
    *("response_format", "guided_json", "structured_outputs", "json", "extra_body", "text", "output_config"),
    *("output_format", "format", "generationConfig", "generation_config", "config", "json_schema", "schema"),
    *("responseFormat", "jsonSchema"),
    *("responseSchema", "response_schema", "responseJsonSchema", "response_json_schema"),
    *("tools", "functions", "functionDeclarations", "function_declarations", "function"),
    *("parameters", "parametersJsonSchema", "parameters_json_schema", "input_schema", "inputSchema"),
)
_MAY_BE_TEXT = ("guided_json", "json", "json_schema")
_ENVELOPE_TYPES = ("function", "json_schema", "json_object", "custom")
ANY_OBJECT = {"type": "object"}


def unwrap(document: Any) -> tuple[Pointer, Any]:
    """The schema, and where it was."""
    pointer: Pointer = ()
    while True:
        if _is_list_of_tools(document):
            if len(document) > 1:
                raise InputError(f"This lists {len(document)} tools. Keep the one whose arguments you want.")
            pointer, document = (*pointer, 0), document[0]
        elif key := _holder(document):
            inner = document[key]
            pointer, document = (*pointer, key), parse_json(inner) if isinstance(inner, str) else inner
        elif isinstance(document, dict) and document.get("type") == "json_object":
            return pointer, dict(ANY_OBJECT)
        else:
            return pointer, document


def _is_list_of_tools(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_holder, value))


def _holder(document: Any) -> str | None:
    if not isinstance(document, dict) or (document.keys() & ENFORCED.keys()) - {"type", "format", "$defs"}:
        return None
    if document.get("type", "function") not in _ENVELOPE_TYPES:
        return None

    def holds(key: str, inner: Any) -> bool:
        is_text = key in _MAY_BE_TEXT and isinstance(inner, str) and inner.lstrip().startswith("{")
        return is_text or _is_list_of_tools(inner) or (isinstance(inner, dict) and inner.get("type") != "text")

    keys = [key for key in _HOLDERS if holds(key, document.get(key))]
    # A request can have settings under one of these keys, and its schema under another.
    return next((key for key in keys if _has_a_schema(document[key])), keys[0] if keys else None)


def _has_a_schema(value: Any) -> bool:
    return not isinstance(value, dict) or bool(value.keys() & ENFORCED.keys() or _holder(value))
