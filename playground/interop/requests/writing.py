"""A scenario as a request that does the same on one server, or a refusal that says what cannot be carried."""

from typing import Any

from playground.base.errors import InputError
from playground.base.phrases import listing
from playground.base.validation import brief
from playground.constraints.language import language_of
from playground.interop.requests.builder import Body, RequestBuilder, Server
from playground.interop.requests.servers import SERVERS
from playground.model.registry import AT_ENDPOINT

_MOST_NAMED = 8


def as_request(scenario: dict[str, Any], server: str) -> Body:
    """From a scenario's `to_dict`."""
    if not isinstance(server, str) or server not in SERVERS:
        raise InputError(f"server is {brief(server)}; it must be {listing(map(repr, SERVERS), 'or')}.")
    body, unsupported = _build(scenario, SERVERS[server])
    if not unsupported:
        return body
    named = "; ".join(unsupported[:_MOST_NAMED]) + ("; and more" if len(unsupported) > _MOST_NAMED else "")
    able = [SERVERS[name].label for name in requests_for(scenario)]
    alternative = f" One for {listing(able, 'or')} can hold it all." if able else ""
    raise InputError(f"A request for {SERVERS[server].label} cannot hold {named}.{alternative}")


def requests_for(scenario: dict[str, Any]) -> dict[str, Body]:
    """By name, for each server that can do what the scenario does."""
    written = {name: _build(scenario, server) for name, server in SERVERS.items()}
    return {name: body for name, (body, unsupported) in written.items() if not unsupported}


def _build(scenario: dict[str, Any], server: Server) -> tuple[Body, list[str]]:
    builder = RequestBuilder(scenario | {"model": scenario["model"].removeprefix(AT_ENDPOINT)}, server)
    if builder.constraint:
        language_of(builder.constraint)  # one that does not run here does nothing that a server could repeat
    return server.write(builder), list(dict.fromkeys(builder.unsupported))
