"""A request's constraint: its response format, its grammar, or the arguments of one of its tools."""

from __future__ import annotations

from typing import Any, NamedTuple

from playground.base.errors import InputError
from playground.base.formats import brief
from playground.constraints.schema.envelopes import ANY_OBJECT, unwrap
from playground.core.requests.fields import Fields

_KINDS = {
    **dict.fromkeys(("guided_json", "json", "json_schema", "response_json_schema", "response_schema"), "json_schema"),
    **dict.fromkeys(("guided_regex", "regex"), "regex"),
    **dict.fromkeys(("guided_choice", "choice"), "choices"),
    **dict.fromkeys(("guided_grammar", "grammar"), "gbnf"),
    **dict.fromkeys(("response_format", "output_format", "format", "json_object", "response_mime_type"), "json_schema"),
}
_ARGUMENTS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
_NOT_SCHEMAS, _LABELS = ("json_schema", "structural_tag"), {"name", "strict", "description"}
_NO_ARGUMENTS = {"type": "object", "additionalProperties": False}
Found = dict[str, Any]  # a constraint's fields


class _Tool(NamedTuple):
    constraint: Found
    definition: dict[str, Any]  # as a chat template takes it


class ToolNeeded(InputError):
    def __init__(self, tools: list[str]) -> None:
        super().__init__(
            f"This request has {len(tools)} tools: {', '.join(tools)}. Pick the one whose arguments you want: name it "
            "in tool_choice or, on the command line, with --tool.",
            "constraint",
        )
        self.tools = tools


def constraint_in(fields: Fields, picked: str | None) -> Found | None:
    tools, chosen = _tools(fields.peek("tools", "functions")[1]), picked or _chosen_tool(fields)
    choice = fields.peek("tool_choice", "mode")[1]
    must_call = tools and str(choice.get("type") if isinstance(choice, dict) else choice).lower() in ("required", "any")
    if chosen in (None, "none") and not must_call and (found := _format(fields)):
        return found
    if chosen == "none" or not (tools or chosen):
        return None
    if chosen is None and len(tools) > 1:
        raise ToolNeeded(list(tools))
    if (name := chosen or next(iter(tools))) not in tools:
        raise InputError(f"The request has no tool {brief(name)}. It has {', '.join(tools) or 'none'}.", "constraint")
    path, listed = fields.take("tools", "functions")
    for index, tool in enumerate(listed if isinstance(listed, list) else ()):
        if not _tools(tool):
            fields.skip(f"{path}.{index}")
    for choice in ("tool_choice", "function_call", "mode", "allowed_function_names"):
        fields.take(choice)
    fields.notes.append(f"The reply is the arguments of the tool {name}, and nothing else.")
    fields.tools = [{"type": "function", "function": tool.definition} for tool in tools.values()]
    return tools[name].constraint


def _chosen_tool(fields: Fields) -> str | None:
    """A tool's name, or "none"."""
    _, choice = fields.peek("tool_choice", "function_call", "allowed_function_names", "mode")
    if isinstance(choice, list):
        return str(choice[0]) if len(choice) == 1 else None
    if isinstance(choice, dict):
        inner = choice.get("function") or choice.get("custom") or choice
        choice = (
            inner.get("name", "none" if inner.get("type") == "none" else None) if isinstance(inner, dict) else inner
        )
    if not isinstance(choice, str) or choice.lower() in ("auto", "any", "required", "validated"):
        return None
    return "none" if choice.lower() == "none" else choice


def _tools(listed: Any) -> dict[str, _Tool]:
    """By name. A server's built-in tools, such as a web search, have no arguments of the caller's, and are left out."""
    found: dict[str, _Tool] = {}
    for tool in (tool for tool in (listed if isinstance(listed, list) else [listed]) if isinstance(tool, dict)):
        found |= _tools(tool.get("functionDeclarations") or tool.get("function_declarations") or [])
        inner = tool.get("function") or tool.get("custom") or tool
        if (
            tool.get("type", "function") not in ("function", "custom")
            or not isinstance(inner, dict)
            or "name" not in inner
        ):
            continue
        syntax = inner["format"] if isinstance(inner.get("format"), dict) else {}
        syntax = syntax.get("grammar", syntax)
        schema = next((inner[key] for key in _ARGUMENTS if inner.get(key)), _NO_ARGUMENTS)
        constraint = {"kind": "json_schema", "source": schema}
        if isinstance(syntax, dict) and "definition" in syntax:
            constraint = {"kind": syntax.get("syntax"), "source": syntax["definition"]}
        about = {key: inner[key] for key in ("name", "description") if key in inner}
        found[str(inner["name"])] = _Tool(constraint, about | {"parameters": schema})
    return found


def _format(fields: Fields) -> Found | None:
    for name, kind in _KINDS.items():
        path, value = fields.peek(name)
        asks_nothing = value in ("", False, "text/plain", {"type": "text"})
        if not path or asks_nothing:
            fields.take(name)
            continue
        if kind != "json_schema":
            fields.take(name)
            is_lark = kind == "gbnf" and "::=" not in str(value)  # vLLM takes either
            return {"kind": "lark" if is_lark else kind, "source": value}
        if value in ("json", "application/json", True):
            value = dict(ANY_OBJECT)
        elif name in ("response_format", "output_format", "format") and isinstance(value, dict):
            value = unwrap(value)[1]
            if not isinstance(value, dict) or value.get("type") in _NOT_SCHEMAS or {"name"} <= set(value) <= _LABELS:
                raise InputError(f"{path} holds no schema that can be read here.", "constraint")
        elif name in ("response_format", "output_format", "format", "response_mime_type"):
            continue
        fields.take(name)
        mime = fields.take("response_mime_type")[1] if name.startswith("response_") and "schema" in name else None
        if mime == "text/x.enum" and isinstance(value, dict) and "enum" in value:  # Gemini's reply without quotes
            return {"kind": "choices", "source": value["enum"]}
        return {"kind": kind, "source": value}
    return None
