"""The text of a reply, from the response in which a server sent it."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from playground.base.errors import InputError
from playground.core.requests.turns import tool_text

_CUT_OFF = ("length", "max_tokens", "MAX_TOKENS", "incomplete", "limit")
_REASONS = ("finish_reason", "finishReason", "stop_reason", "done_reason", "status", "stop_type")


@dataclass(frozen=True)
class Written:
    text: str
    thinking: str = ""  # where the server sends that apart
    cut_off: bool = False


def reply_in(pasted: str) -> Written | None:
    """None if this is no response, and so is the reply itself. A streamed response's chunks are joined."""
    documents: list[Any] = []
    for texts in ([pasted], [line.removeprefix("data:") for line in pasted.splitlines() if "{" in line]):
        with suppress(ValueError, RecursionError):
            documents = documents or [json.loads(text) for text in texts]
    match documents:
        case [[dict(), *_] as chunks]:  # Gemini streams one list
            documents = chunks
        case [{"custom_id": _, "response": {"body": body}}]:  # a line of a batch's output
            documents = [body]
    match documents:
        case [{"object": "error", "message": message}]:
            raise InputError(f"This response holds an error, not a reply: {str(message)[:200]}")
        case [{"error": {"message": message}, **rest}] if rest.keys() <= {"type", "request_id"}:
            raise InputError(f"This response holds an error, not a reply: {str(message)[:200]}")
    found = [chunk for document in documents if isinstance(document, dict) and (chunk := _chunk(document))]
    if not found:
        return None
    return Written("".join(c.text for c in found), "".join(c.thinking for c in found), found[-1].cut_off)


def _chunk(response: dict[str, Any]) -> Written | None:
    """A reply can have a key called `content` or `choices` too, so each shape is known by more than that."""
    first = next(
        (response[k][0] for k in ("choices", "candidates") if isinstance(response.get(k), list) and response[k]), None
    )
    if isinstance(first, dict) and first.keys() & {"message", "delta", "finish_reason", "finishReason", "content"}:
        response, content = first, next((first[k] for k in ("message", "delta", "content", "text") if k in first), None)
    elif response.get("type") == "content_block_delta" and isinstance(delta := response.get("delta"), dict):
        return Written(str(delta.get("text") or delta.get("partial_json") or ""), str(delta.get("thinking") or ""))
    elif response.get("type") == "message_delta" and isinstance(response.get("delta"), dict):
        response, content = response["delta"], None
    elif response.get("type") in ("response.output_text.delta", "response.function_call_arguments.delta"):
        content = response.get("delta")
    elif "done" in response and "model" in response:  # Ollama
        content = response.get("message") or {"content": response.get("response"), "thinking": response.get("thinking")}
    elif response.get("object") == "response" or _is_typed_list(response.get("output")):
        content = response.get("output")
    elif _is_typed_list(response.get("content")) or (response.get("role") == "assistant" and len(response) > 1):
        content = response  # Anthropic's, or a message alone
    elif "content" in response and response.keys() & {"tokens_predicted", "id_slot", "stop_type", "stopped_eos"}:
        content = response["content"]  # llama.cpp
    else:
        return None
    found: dict[str, list[str]] = {"text": [], "thinking": [], "call": []}
    _collect(content, found)
    cut_off = any(response.get(key) in _CUT_OFF for key in _REASONS)
    return Written("".join(found["call"][:1] or found["text"]), "".join(found["thinking"]), cut_off)


def _is_typed_list(value: Any) -> bool:
    kinds = ("text", "message", "tool_use", "function_call", "thinking", "reasoning")
    return isinstance(value, list) and any(isinstance(item, dict) and item.get("type") in kinds for item in value)


def _collect(content: Any, found: dict[str, list[str]], into: str = "text") -> None:
    if isinstance(content, str):
        found[into].append(content)
    elif isinstance(content, list):
        for item in content:
            _collect(item, found, into)
    elif isinstance(content, dict):
        if isinstance(arguments := tool_text(content), str):
            found["call"].append(arguments)
            return
        into = "thinking" if content.get("thought") or content.get("type") == "reasoning" else into
        for key in ("content", "parts", "text", "tool_calls"):
            _collect(content.get(key), found, into)
        for key in ("thinking", "reasoning_content" if "reasoning_content" in content else "reasoning"):
            _collect(content.get(key), found, "thinking")
