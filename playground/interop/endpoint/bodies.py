"""The request for a scenario. One that was read from the user's request goes with that request's own fields."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

from playground.base.errors import BusyError, InputError
from playground.base.phrases import listing
from playground.base.request_fields import Fields
from playground.base.validation import Frozen
from playground.constraints.source import Constraint
from playground.formats.scenario import Scenario
from playground.interop.requests.builder import Body, RequestBuilder, Server
from playground.interop.requests.messages import conversation
from playground.interop.requests.reading import read_input
from playground.interop.requests.sent_fields import (
    CONSTRAINT_FIELDS,
    CONVERSATION_FIELDS,
    LIMITS,
    OLLAMA_FIELDS,
    sent_fields,
)
from playground.interop.requests.servers import OLLAMA, OPENAI
from playground.model.registry import Models


class UnsupportedError(InputError):
    """No request to this server can say what the scenario does."""


def request_for(scenario: Scenario, server: Server) -> tuple[Body, Server]:
    """The body, with no model, and the server in whose form it is. Ollama also takes OpenAI's."""
    own = sent_fields(scenario.request_fields or {})
    original = None if scenario.request_fields is None else _read_again(Frozen(own), scenario.chat, scenario.prefill)
    is_ollamas = not own.keys().isdisjoint(OLLAMA_FIELDS)
    if not original or (is_ollamas and server is not OLLAMA):
        return written(scenario, server), server
    form = OPENAI if server is OLLAMA and not is_ollamas else server
    if _tuning(original) != _tuning(scenario):
        form = server if not scenario.chat else form
        try:
            retuned = written(scenario.replace(constraint=None, prefill=""), form)
        except UnsupportedError:
            return written(scenario, server), server  # Ollama's own form has more samplers
        own = retuned | {key: one for key, one in own.items() if key in (*CONSTRAINT_FIELDS, *CONVERSATION_FIELDS)}
    if _grammar(scenario) != _grammar(original) or (form is OLLAMA and not is_ollamas):
        changed = written(scenario.replace(sampling=Scenario(prompt="").sampling), form)
        own = {key: one for key, one in own.items() if key not in CONSTRAINT_FIELDS}
        own |= {key: one for key, one in changed.items() if key in CONSTRAINT_FIELDS}
    if form is OLLAMA:
        own = own | {"options": dict(own.get("options", {})), "raw": not scenario.chat}
    # There is always a limit, under a name that the route takes.
    limit = "max_completion_tokens" if "max_completion_tokens" in own and scenario.chat else "max_tokens"
    own = {key: one for key, one in own.items() if key not in LIMITS}
    settings = own["options"] if form is OLLAMA else own
    settings["num_predict" if form is OLLAMA else limit] = scenario.max_tokens
    builder = RequestBuilder(scenario.to_dict(), form)
    if scenario.seed != original.seed:
        settings["seed"] = builder.seed
    return own | builder.conversation() | _own_messages(scenario), form


def written(scenario: Scenario, server: Server) -> Body:
    """With every setting, so that the server fills in none. It may still run them in its own order."""
    builder, own = RequestBuilder(scenario.to_dict(), server), sent_fields(scenario.request_fields or {})
    body = server.write(builder) | _own_messages(scenario)
    if lacking := [what for what in dict.fromkeys(builder.unsupported) if what not in builder.differences]:
        bare = (what.partition(" (")[0] for what in lacking)  # less its advice, which is for an export
        raise UnsupportedError(f"This server cannot be asked for {listing(bare, 'or')}.")
    body |= {key: own[key] for key in ("tools", "reasoning_effort") if key in own}  # they change the prompt
    body |= {"options": body["options"] | context_size(scenario)} if server is OLLAMA else {}
    return {key: value for key, value in body.items() if key != "model"}


def context_size(scenario: Scenario) -> Body:
    """The request's own, or Ollama would load the model anew."""
    options = sent_fields(scenario.request_fields or {}).get("options", {})
    return {name: size for name, size in options.items() if name == "num_ctx"}


def _own_messages(scenario: Scenario) -> Body:
    """The request's, where it has tool calls that a scenario holds only as text, and they have not been edited."""
    if not (messages := sent_fields(scenario.request_fields or {}).get("messages")) or not scenario.chat:
        return {}
    with suppress(InputError):
        read = conversation(Fields({"messages": messages}), wraps_prompt=False)
        if read["history"] == [turn.to_dict() for turn in scenario.history] and not read["prefill"]:
            prefill = [{"role": "assistant", "content": scenario.prefill}] if scenario.prefill else []
            return {"messages": [*messages[:-1], messages[-1] | {"content": scenario.prompt}, *prefill]}
    return {}


def _tuning(scenario: Scenario) -> tuple[object, ...]:
    return scenario.sampling, scenario.stop, scenario.chat_template_kwargs


def _grammar(scenario: Scenario) -> Constraint | None:
    return scenario.constraint and scenario.constraint.replace(check_afterwards=False)


@lru_cache(maxsize=16)
def _read_again(fields: Frozen, chat: bool, prefill: str) -> Scenario | None:
    """What the fields meant by themselves, to tell what has been changed since."""
    turns = [{"role": "user", "content": "a"}, *([{"role": "assistant", "content": prefill}] if prefill else [])]
    asked: dict[str, Any] = {"messages": turns} if chat else {"prompt": "a", "stream": False}
    try:
        return Scenario.read(read_input({**fields, **asked}, Models()).fields)
    except BusyError:
        raise
    except InputError:
        return None
