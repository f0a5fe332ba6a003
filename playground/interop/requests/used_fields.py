"""The fields that the readers use. The browser sends on only these, so no address, header or key leaves with them."""

from collections.abc import Iterable

from playground.base.request_fields import GROUPS
from playground.constraints import in_request
from playground.formats.sampler_registry import SAMPLERS
from playground.interop.requests import settings
from playground.interop.requests.sent_fields import ONLY_FOR_A_SERVER

_CONVERSATION = ("messages", "contents", "input", "prompt", "system", "instructions", "system_instruction")
_SWITCHES = ("stream", "cache_prompt", "keep_alive", "raw", "think", "enable_thinking", "chat_template_kwargs")
_OTHERS = ("model", "model_id", "stop", "stop_sequences", "seed", "random_seed", "samplers")
_PREFILL = ("add_generation_prompt", "continue_final_message")
_IN_A_TURN = ("content", "parts", "output", "tool_calls", "function", "function_call", "function_response")


def used_fields(scenario_keys: Iterable[str]) -> dict[str, dict[str, str]]:
    """For each kind of object, its fields, each with the kind of object inside it; "" for a value that goes whole.

    Names are in lower case with no underscores, since servers differ in that.
    """
    sampling = [*(key for stage in SAMPLERS.values() for key in stage.settings), *settings.OTHER_NAMES]
    constraints = [*in_request.KINDS, *in_request.FORMATS, *in_request.JSON_MODES, *in_request.TOOL_CHOICES]
    whole = [*scenario_keys, *sampling, *constraints, *settings.LIMITS, *_SWITCHES, *_OTHERS, *_PREFILL]
    whole += ONLY_FOR_A_SERVER
    kinds = {
        "request": dict.fromkeys(whole, "")
        | dict.fromkeys((*GROUPS, "body"), "request")
        | dict.fromkeys(_CONVERSATION, "turn")
        | dict.fromkeys(("tools", "functions"), "tool"),
        "turn": dict.fromkeys(("role", "type", "text", "arguments", "args", "input", "response"), "")
        | dict.fromkeys((*_IN_A_TURN, "tool_use", "tool_result"), "turn"),
        "tool": dict.fromkeys(("type", "name", "description", "strict", "format", *in_request.ARGUMENTS), "")
        | dict.fromkeys(("function", "custom", "tool_spec", "function_declarations"), "tool"),
    }
    return {kind: {key.replace("_", "").lower(): inner for key, inner in keys.items()} for kind, keys in kinds.items()}
