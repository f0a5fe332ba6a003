"""A schema can be given inside a whole request, or a part of one: a response format, or a tool's definition."""

from typing import Any

from playground.base.json_text import parse_json
from playground.base.request_fields import Fields
from playground.constraints.in_request import ARGUMENTS, FORMAT_TYPES, constraint_in
from playground.constraints.json_source import Pointer, values_in
from playground.constraints.schema.keywords import ENFORCED

_TOOL_KEYS = (*ARGUMENTS, "function", "toolSpec", "functionDeclarations", "function_declarations")


def unwrap(document: Any) -> tuple[Pointer, Any]:
    """The schema, and where it was."""
    request = _as_request(document)
    found = request and constraint_in(Fields(request))
    if not found or found.kind != "json_schema":
        return (), document
    is_text = isinstance(found.source, str) and found.source.lstrip().startswith("{")
    if not is_text and not isinstance(found.source, dict):
        return (), document
    pointer = next((place for place, value in values_in(document) if value is found.source), ())
    return pointer, parse_json(found.source) if is_text else found.source


def _as_request(document: Any) -> dict[str, Any] | None:
    """None for a schema that stands alone."""
    if isinstance(document, list):
        return _with_tools(document) if document and all(map(_is_tool, document)) else None
    if not isinstance(document, dict) or (document.keys() & ENFORCED.keys()) - {"type", "format", "$defs"}:
        return None
    if document.get("type") in FORMAT_TYPES or isinstance(document.get("schema"), dict):
        return {"response_format": {"type": "json_schema", **document}}
    is_a_format = document.keys() == {"format"} and isinstance(document["format"], str)  # such as "date"
    if is_a_format or document.get("type", "function") not in ("function", "custom"):
        return None
    return _with_tools([document]) if _is_tool(document) else document


def _with_tools(tools: list[dict[str, Any]]) -> dict[str, Any]:
    """A definition that is given alone needs no name."""
    return {"tools": [{"name": f"tool {number}", **tool} for number, tool in enumerate(tools, 1)]}


def _is_tool(value: Any) -> bool:
    return isinstance(value, dict) and any(isinstance(value.get(key), dict | list) for key in _TOOL_KEYS)
