"""The fields of a request that go on to an endpoint as they are. None of them can hold an address or a key."""

from collections.abc import Mapping
from typing import Any

from playground.constraints.in_request import KINDS
from playground.formats.sampler_registry import SAMPLERS
from playground.interop.requests.settings import LIMITS, OTHER_NAMES

CONSTRAINT_FIELDS = (*KINDS, "response_format", "format", "structured_outputs", "tools", "tool_choice")
CONVERSATION_FIELDS = ("continue_final_message", "add_generation_prompt")
OLLAMA_FIELDS = ("options", "format", "think", "raw")
ONLY_FOR_A_SERVER = ("reasoning_effort", "num_ctx", "cache_prompt")
_OTHERS = ("seed", "stop", "samplers", "chat_template_kwargs", *CONVERSATION_FIELDS)
_IN_A_MESSAGE = ("role", "content", "name", "tool_calls", "tool_call_id")
_MOST_CONTEXT = 2**18  # a visitor could otherwise make the operator's server claim any amount of memory


def sent_fields(body: Mapping[str, Any]) -> dict[str, Any]:
    settings = {key for stage in SAMPLERS.values() if stage.role != "user" for key in stage.settings} - {"redraw"}
    names = {*settings, *OTHER_NAMES, *LIMITS, *CONSTRAINT_FIELDS, *OLLAMA_FIELDS, *ONLY_FOR_A_SERVER, *_OTHERS}

    def kept(group: Any) -> dict[str, Any]:
        found = (
            {k: one for k, one in group.items() if k in names and one is not None} if isinstance(group, dict) else {}
        )
        return {k: one for k, one in found.items() if k != "num_ctx" or (isinstance(one, int) and one <= _MOST_CONTEXT)}

    fields = kept(dict(body)) | kept(body.get("extra_body"))
    tools = fields.get("tools", [])
    if not isinstance(tools, list) or not all(isinstance(tool, dict) and "function" in tool for tool in tools):
        fields = {key: one for key, one in fields.items() if key not in ("tools", "tool_choice")}  # not OpenAI's form
    fields |= _messages(body.get("messages"))
    return fields | ({"options": kept(fields["options"])} if "options" in fields else {})


def is_among(path: str, fields: Mapping[str, Any]) -> bool:
    name, _, rest = path.removeprefix("extra_body.").partition(".")
    return rest in fields.get(name, ()) if name == "options" else name in fields


def _messages(given: Any) -> dict[str, Any]:
    """Only where they hold more than a scenario's turns can. An image never goes, since it may be an address."""
    if not isinstance(given, list) or not given or not all(isinstance(one, dict) for one in given):
        return {}
    messages = [{key: one[key] for key in _IN_A_MESSAGE if key in one} for one in given]
    is_text = all(isinstance(one.get("content") or "", str) for one in messages)
    is_plain = all(
        one.keys() == {"role", "content"} and one["role"] in ("system", "user", "assistant") for one in messages
    )
    if not is_text or is_plain or messages[-1].get("role") not in ("user", "tool"):
        return {}
    return {"messages": [*messages[:-1], messages[-1] | {"content": ""}]}  # that text is the prompt, which may change
