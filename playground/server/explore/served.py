"""The replies that a server gave. The browser holds them, packed, and names each token by its key."""

import threading
from dataclasses import dataclass

from playground.base.caches import BudgetedCache
from playground.base.sequences import shared_length
from playground.base.tokens import Tokens
from playground.formats.endpoint_reply import EndpointReply, ReportedSteps, data_of
from playground.formats.endpoint_trace import EndpointTrace
from playground.interop.endpoint.marking import Marker, explained, marker_for
from playground.server.explore.view import View

_NOTHING = EndpointReply(text="", finish="length", steps=())
_lock = threading.Lock()
_cache: BudgetedCache[tuple[EndpointReply | EndpointTrace, int]] = BudgetedCache("served", lambda entry: entry[1])


@dataclass(frozen=True)
class Served:
    """The reply on screen."""

    source: EndpointReply  # of those held, the one that shares most with it
    steps: ReportedSteps  # a start of that one's, perhaps with a rival in the last place
    marker: Marker

    @property
    def is_whole(self) -> bool:
        return self.steps == self.source.steps

    @property
    def reply(self) -> EndpointReply:
        if self.is_whole:
            return self.source
        decisions = tuple(one for one in self.source.decisions if one.start < len(self.steps))
        text = self.marker.text(self.steps).decode(errors="replace")
        return self.source.replace(steps=self.steps, text=text, finish="length", decisions=decisions)


def _unpacked(packed: str) -> EndpointReply:
    with _lock:
        entry = _cache.get(packed)
    if entry and isinstance(entry[0], EndpointReply):
        return entry[0]
    reply = EndpointReply.unpacked(packed)
    with _lock:
        _cache[packed] = reply, len(packed) + 250 * sum(1 + len(step.top) for step in reply.steps)
    return reply


def served(view: View, tokens: Tokens | None = None) -> Served:
    """For the view's own tokens, or a branch's."""
    tokens = view.tokens if tokens is None else tokens
    held = [_unpacked(packed) for packed in reversed(view.served)]
    source = max(held, key=lambda one: (shared_length(one.keys, tokens), one.keys == tokens), default=_NOTHING)
    steps = source.steps[: (shared := shared_length(source.keys, tokens))]
    for step in source.steps[shared : shared + 1] if shared < len(tokens) else ():
        rivals = [token for token in step.top if token.key == tokens[shared]]
        steps += tuple(step._replace(token=token, by="visitor") for token in rivals[:1])
    return Served(source, steps, marker_for(view.active_scenario(), source.steps, source.text))


def trace_of(view: View, shown: Served) -> EndpointTrace:
    """Cached, since no slider changes the marks."""
    scenario, reply = view.active_scenario(), shown.reply
    key = scenario.constraint, scenario.prefill, reply.text, reply.steps, reply.notes, repr(reply.decisions)
    with _lock:
        entry = _cache.get(key)
    if entry and isinstance(entry[0], EndpointTrace):
        return entry[0].replace(scenario=scenario)
    trace = explained(scenario, reply, shown.marker)
    with _lock:
        _cache[key] = trace, 1500 * sum(1 + len(step.top) for step in reply.steps)
    return trace


def with_reply(view: View, reply: EndpointReply) -> View:
    """With that reply on screen. Of the others, those that a branch still needs are kept."""
    needed = [served(view, tokens).source for tokens in (view.tokens, *(branch.tokens for branch in view.branches))]
    kept = [packed for packed in view.served if (one := _unpacked(packed)) in needed and one.keys != reply.keys]
    return view.replace(tokens=reply.keys, served=(*kept, reply.packed()))


def text_of(view: View, tokens: Tokens, first: int) -> bytes:
    return data_of(served(view, tokens).steps[first:])
