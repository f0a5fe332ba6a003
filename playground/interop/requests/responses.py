"""The text of a reply, from the response in which a server sent it."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from playground.base.errors import InputError
from playground.interop.requests.messages import tool_text

_CUT_OFF = ("length", "max_tokens", "MAX_TOKENS", "incomplete", "limit")
_REASONS = ("finish_reason", "finishReason", "stop_reason", "done_reason", "status", "stop_type", "stopReason")
_BESIDE_AN_ERROR = {
    "error",
    "type",
    "request_id",
    "error_type",
    "code",
    "status",
    "object",
    "id",
    "custom_id",
    "response",
    "user_id",
}


@dataclass(frozen=True)
class ServerReply:
    text: str
    thinking: str = ""  # where the server sends that apart
    cut_off: bool = False


@dataclass
class _Parts:
    """A response, or all the chunks of a stream so far."""

    text: list[str] = field(default_factory=list)
    thinking: list[str] = field(default_factory=list)
    calls: dict[object, list[str]] = field(default_factory=dict)  # each tool call's arguments, in pieces
    cut_off: bool = False

    def add_call(self, index: object, piece: str) -> None:
        """A piece with no index is a whole call."""
        self.calls.setdefault(object() if index is None else str(index), []).append(piece)


def documents_in(pasted: str) -> list[Any]:
    """A response, or each chunk of a stream."""
    documents: list[Any] = []
    for texts in ([pasted], [line.removeprefix("data:") for line in pasted.splitlines() if "{" in line]):
        with suppress(ValueError, RecursionError):
            documents = documents or [json.loads(text) for text in texts]
    match documents:
        case [[dict(), *_] as chunks]:  # Gemini streams one list
            documents = chunks
        case [{"custom_id": _, "response": {"body": body}}]:  # a line of a batch's output
            documents = [body]
    return documents


def reply_in(pasted: str) -> ServerReply | None:
    """None if this is no response, and so is the reply itself. With a tool call, the reply is its arguments."""
    parts, is_response = _Parts(), False
    for document in (document for document in documents_in(pasted) if isinstance(document, dict)):
        if error := error_in(document):
            raise InputError(f"This response holds an error, not a reply: {str(error)[:200]}")
        is_response |= _read_chunk(document, parts)
    if not is_response:
        return None
    return ServerReply("".join(next(iter(parts.calls.values()), parts.text)), "".join(parts.thinking), parts.cut_off)


def error_in(response: dict[str, Any]) -> Any:
    """The message, if the response holds nothing but an error. A reply may have a key called `error` too."""
    match response:
        case {"object": "error", "message": message} | {"type": "error", "message": message}:
            return message
        case {"type": "response.failed", "response": {"error": error}} | {"object": "response", "error": error}:
            pass
        case {"error": error} if response.keys() <= _BESIDE_AN_ERROR:
            pass
        case {"detail": error} if len(response) == 1:  # FastAPI's, as vLLM and most proxies give
            pass
        case {"statusCode": int(status), "message": error} if status >= 400:  # Azure's
            pass
        case {"promptFeedback": {"blockReason": error}}:  # Gemini's
            pass
        case {"choices": [{"message": {"refusal": str(error)}}, *_]}:
            pass
        case _:
            return None
    return error.get("message") or error if isinstance(error, dict) else error


def _read_chunk(response: dict[str, Any], parts: _Parts) -> bool:
    """Whether it is a response. A reply can have a key called `content` or `choices`, so more than that must fit."""
    first = next(
        (response[k][0] for k in ("choices", "candidates") if isinstance(response.get(k), list) and response[k]), None
    )
    kind, content = response.get("type"), None
    if isinstance(first, dict) and first.keys() & {"message", "delta", "finish_reason", "finishReason", "content"}:
        if first.get("index"):  # a chunk of another choice than the first
            return True
        response, content = first, next((first[k] for k in ("message", "delta", "content", "text") if k in first), None)
    elif kind == "content_block_delta" and isinstance(content := response.get("delta"), dict):
        if "partial_json" in content:
            parts.add_call(response.get("index", 0), str(content["partial_json"]))
    elif kind == "message_delta" and isinstance(response.get("delta"), dict):
        response = response["delta"]
    elif kind == "response.output_text.delta":
        content = response.get("delta")
    elif kind == "response.function_call_arguments.delta":
        parts.add_call(response.get("output_index", 0), str(response.get("delta")))
    elif kind == "response.incomplete":
        parts.cut_off = True
    elif "done" in response and "model" in response:  # Ollama
        content = response.get("message") or {"content": response.get("response"), "thinking": response.get("thinking")}
    elif response.get("object") == "response" or _is_typed_list(response.get("output")):
        content = response.get("output")
    elif "stopReason" in response and isinstance(response.get("output"), dict):  # Bedrock
        content = response["output"].get("message")
    elif _is_typed_list(response.get("content")) or (response.get("role") == "assistant" and len(response) > 1):
        content = response  # Anthropic's, or a message alone
    elif "content" in response and response.keys() & {"tokens_predicted", "id_slot", "stop_type", "stopped_eos"}:
        content = response["content"]  # llama.cpp
    else:
        return False
    _collect(content, parts, parts.text)
    parts.cut_off |= any(response.get(key) in _CUT_OFF for key in _REASONS)
    return True


def _is_typed_list(value: Any) -> bool:
    kinds = ("text", "message", "tool_use", "function_call", "thinking", "reasoning")
    return isinstance(value, list) and any(isinstance(item, dict) and item.get("type") in kinds for item in value)


def _collect(content: Any, parts: _Parts, into: list[str]) -> None:
    if isinstance(content, str):
        into.append(content)
    elif isinstance(content, list):
        for item in content:
            _collect(item, parts, into)
    elif isinstance(content, dict):
        if isinstance(arguments := tool_text(content), str):
            parts.add_call(content.get("index", 0 if "function_call" in content else None), arguments)
            return
        into = parts.thinking if content.get("thought") or content.get("type") == "reasoning" else into
        for key in ("content", "parts", "text", "tool_calls"):
            _collect(content.get(key), parts, into)
        for key in ("thinking", "reasoning_content" if "reasoning_content" in content else "reasoning"):
            _collect(content.get(key), parts, parts.thinking)
