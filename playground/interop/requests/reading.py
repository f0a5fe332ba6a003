"""Read a pasted request: OpenAI's, vLLM's, llama.cpp's, Ollama's, Anthropic's or Gemini's.

`read_input` is the entry point. It returns a scenario's fields, and notes on what was ignored or changed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from playground.base import limits
from playground.base.errors import InputError
from playground.base.json_text import parse_json
from playground.base.request_fields import Fields
from playground.base.validation import brief
from playground.constraints.in_request import Found, constraint_in
from playground.constraints.source import Constraint
from playground.engine.ineffective import STOP_HAS_NO_EFFECT
from playground.formats.sampler_registry import owner_of
from playground.interop.requests import curl, settings
from playground.interop.requests.builder import Server
from playground.interop.requests.messages import conversation
from playground.interop.requests.sent_fields import is_among, sent_fields
from playground.interop.requests.servers import SERVERS
from playground.model.registry import Models

_CONVERSATION_KEYS = {"messages", "contents", "input"}
_OLLAMA_KEYS = {"options", "format", "system", "keep_alive", "think", "raw"}
# With a bare `prompt`, these tell a completion request from a scenario that has a misplaced key.
_REQUEST_KEYS = {
    *("n_predict", "stream", "cache_prompt", "json_schema", "response_format", "structured_outputs", "extra_body"),
    *("guided_json", "guided_regex", "guided_choice", "guided_grammar", *_OLLAMA_KEYS - {"system"}),
}
_SCENARIO_KEYS = {"version", "chat", "history", "examples", "prefill", "path", "constraint", "sampling", "strategy"}
_MOST_LISTED = 40


@dataclass(frozen=True)
class ParsedRequest:
    fields: Any  # of a scenario
    notes: tuple[str, ...] = ()
    tools: Sequence[dict[str, Any]] = ()  # for a chat template that shows them


def document_in(text: str) -> Any:
    """What a file holds. A curl command stays text, which is how `read_input` knows that it is a request."""
    return text if curl.COMMAND.search(text) else _parsed(text)


def _parsed(text: str) -> Any:
    try:
        return parse_json(text)
    except InputError:
        if cause := curl.other_form(text):
            raise InputError(cause) from None
        raise


def read_input(given: Any, models: Models, tool: str | None = None, model: str | None = None) -> ParsedRequest:
    """A scenario or a request, as a value or as text, or a curl command. `model` overrides the one that it names."""
    is_command = isinstance(given, str) and bool(curl.COMMAND.search(given))
    if is_command:
        given = curl.body_of(given)
    elif isinstance(given, str) and (given.lstrip("\ufeff \t\r\n").startswith(("{", "```")) or curl.other_form(given)):
        given = _parsed(given)
    if not isinstance(given, dict):
        return ParsedRequest(given)
    if isinstance(given.get("body"), dict) and is_request(given["body"]):  # a line of a batch file, or of a log
        given = given["body"]
    if is_command or is_request(given):
        return _request(given, models, tool, model)
    if model and not models.is_at_endpoint(model):
        _check_token_ids(given, models, model)
    # `version` marks it as a scenario. Without that, the added `model` could make it look like a completion request.
    return ParsedRequest({"version": 1, "model": models.default, **given, **({"model": model} if model else {})})


def _check_token_ids(scenario: dict[str, Any], models: Models, other: str) -> None:
    own, sampling = scenario.get("model"), scenario.get("sampling")
    has_biases = isinstance(sampling, dict) and sampling.get("logit_bias")
    holder = "logit_bias" if has_biases else "path" if scenario.get("path") else None
    if holder and isinstance(own, str) and models.vocabulary(own).pieces != models.vocabulary(other).pieces:
        raise InputError(
            f"The scenario's {holder} holds token ids of {own}, which are other tokens to {other}. "
            "Remove it, or leave out --model."
        )


def is_request(body: dict[str, Any]) -> bool:
    if "messages" in body or body.keys() & _SCENARIO_KEYS:
        return "messages" in body
    if not isinstance(body.get("prompt"), str | list):
        return bool(body.keys() & _CONVERSATION_KEYS)
    has_grammar = isinstance(body.get("grammar"), str) and "::=" in body["grammar"]
    is_openais = "model" in body and any(owner_of(str(key)) for key in body)
    return has_grammar or is_openais or bool(body.keys() & _REQUEST_KEYS)


def _request(body: dict[str, Any], models: Models, tool: str | None, override: str | None) -> ParsedRequest:
    fields = Fields(body)
    server, named = _server_of(body), fields.take("model", "model_id")[1]
    own = models.available_name(named) if isinstance(named, str) else None
    model = override or own or models.stand_in
    if named is None:
        fields.notes.append(f"The request names no model, so {model} runs it.")
    elif model != own and model != named:
        fields.notes.append(f"The model {brief(named)} was replaced by {model}.")

    on_model, wraps_prompt = len(fields.notes), bool(body.keys() & _OLLAMA_KEYS) and not fields.take("raw")[1]
    scenario = {"model": model, **conversation(fields, wraps_prompt)}
    on_conversation = len(fields.notes)
    try:
        own_constraint = fields.take("constraint")[1]
        if own_constraint:
            constraint: Constraint | None = Constraint.read(own_constraint)
        else:
            constraint = _as_served(fields, constraint_in(fields, tool), server, scenario.get("prefill", ""))
    except InputError as error:
        error.field = "constraint"
        raise
    if scenario.get("chat"):
        scenario["chat_template_kwargs"] = settings.template_kwargs_in(fields)
    else:
        fields.notes.append("The prompt is run as raw text, with no chat template, as in a completion request.")
    sampling = settings.sampling_in(fields, same_tokenizer=named is None or model in (own, named))
    sampling = settings.as_served(fields, sampling, server, masked=bool(constraint))
    if models.endpoint:
        scenario["request_fields"] = sent_fields(body)
    if is_sent := models.is_at_endpoint(model):  # so there is nothing to say on how a local run stands in for it
        sent = scenario.get("request_fields", {})
        del fields.notes[on_model if "messages" in sent else on_conversation :]
    scenario |= {
        "constraint": constraint,
        "sampling": sampling,
        "stop": _stop_in(fields),
        "seed": settings.seed_in(fields),
        "max_tokens": settings.limit_in(
            fields, max(limits.GENEROUS_TOKENS, constraint.default_max_tokens() if constraint else 0)
        ),
    }
    scenario |= {key: fields.take(key)[1] for key in ("strategy", "path") if body.get(key) is not None}
    if constraint and scenario["stop"] and not is_sent:
        fields.notes.append(STOP_HAS_NO_EFFECT)
    ignored = fields.ignored()
    if is_sent:
        ignored = [path for path in ignored if not is_among(path, sent) and "logprobs" not in path]
    if ignored:
        more = f" and {len(ignored) - _MOST_LISTED:,} more" if len(ignored) > _MOST_LISTED else ""
        fields.notes.append(f"Ignored: {', '.join(path[:80] for path in ignored[:_MOST_LISTED])}{more}.")
    if not settings.GREEDY.items() <= scenario["sampling"].items() and not is_sent:
        fields.notes.append("A sampler that the request does not set is off here. Its server may have other defaults.")
    return ParsedRequest(scenario, tuple(dict.fromkeys(fields.notes)), () if is_sent else fields.tools)


def _server_of(body: dict[str, Any]) -> Server | None:
    """The server that a request is for, if it has a field that only one server takes."""
    extra = body.get("extra_body")
    names = {key for key, value in (body | (extra if isinstance(extra, dict) else {})).items() if value is not None}
    found = [server for server in SERVERS.values() if server.own_fields & names]
    return found[0] if len(found) == 1 else None


def _as_served(fields: Fields, found: Found | None, server: Server | None, prefill: str) -> Constraint | None:
    """A server writes only the keys that a schema names, and starts its grammar after a prefill."""
    if not found:
        return None
    fields.notes += found.unmasked_on
    options: dict[str, Any] = {"object_keys": server.keys if server else "named"} if found.kind == "json_schema" else {}
    if prefill:
        marker = prefill[-limits.MARKER_CHARS :]
        if prefill.partition(marker)[2]:
            raise InputError(f"The prefill's last {len(marker)} characters also stand earlier in it. Shorten it.")
        options |= {"after": marker, "free_tokens": 0}
        fields.notes.append("As in vLLM, the grammar starts after the prefill, which is no part of what it matches.")
    return Constraint.read({"kind": found.kind, "source": found.source, **options})


def _stop_in(fields: Fields) -> Any:
    stop = fields.take("stop", "stop_sequences")[1] or []
    return [text for text in stop if text != ""] if isinstance(stop, list) else stop
