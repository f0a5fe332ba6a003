"""What an audit needs only at an endpoint: a count of its requests beforehand, and a way to go on after a failure."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cachetools import LRUCache

from playground.analysis.cases.reading import Table
from playground.analysis.cases.replies import ObservedReply
from playground.analysis.cases.targets import Targets
from playground.analysis.fixes.registry import CONTENT_FREE, Fix
from playground.formats.scenario import Scenario
from playground.interop.endpoint.bodies import UnsupportedError, request_for
from playground.interop.endpoint.client import Client, EndpointError
from playground.interop.endpoint.probe import EndpointModel
from playground.interop.requests.builder import Body
from playground.interop.requests.servers import OLLAMA

_TO_FINISH = 2  # requests for the rest of a reply, once lookahead has changed an option
_unfinished = LRUCache[Client, dict[bytes, ObservedReply]](4)


def requests_note(table: Table, targets: Targets, fixes: Sequence[Fix], variants: int) -> str:
    """It asks the server nothing, so it allows for the one that needs the most."""
    count, fixes = len(table.cases), [one for one in fixes if table.fields or not one.needs_labels]
    least = most = count * (1 + variants)
    if targets.constraint:
        options = sum(len(targets.options(name)) for name in targets.names)
        scoring = 2 * options + _TO_FINISH  # an option may need one request for its tokens, and one for its probability
        each = {"none": 1, "best": 1 + scoring, "all": _TO_FINISH}
        most += count * sum(each[one.scores_options] for one in fixes)
        most += (count + len(CONTENT_FREE)) * scoring * any(one.scores_options == "all" for one in fixes)
    about = f"about {least:,}" if least == most else f"from {least:,} to about {most:,}"
    return f"This audit sends the server {about} requests" + (", by how many fixes apply." if least < most else ".")


def plain_requests(model: EndpointModel, scenario: Scenario) -> dict[str, Body]:
    """The very request that is sent, by the server whose form it has. Empty if one is not enough."""
    if scenario.examples or scenario.strategy.chooses_options:
        return {}
    try:
        body, form = request_for(scenario, model.api().server)
    except UnsupportedError:
        return {}
    return {form.name: {"model": model.name, **body} | ({"stream": False} if form is OLLAMA else {})}


@contextmanager
def going_on(model: EndpointModel | None, known: dict[bytes, ObservedReply]) -> Iterator[None]:
    """Keep the replies if the server fails, and give them to the next audit there. Each is filed by its scenario."""
    known |= _unfinished.pop(model.client, {}) if model else {}
    try:
        yield
    except EndpointError as error:
        if not model or not (replies := {key: reply for key, reply in known.items() if not reply.error}):
            raise
        _unfinished[model.client] = replies
        raise type(error)(f"{error} Audit again to go on from the {len(replies):,} replies so far.") from None
