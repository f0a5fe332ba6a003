"""A trace as a file or in a notebook, whether its model is local or a server's."""

from playground.formats.endpoint_trace import EndpointTrace
from playground.formats.trace import Trace
from playground.views.endpoint import exports
from playground.views.explore import replay
from playground.views.markup import macro

_frame = macro("parts.html", "frame")


def replay_page(trace: Trace) -> str:
    return exports.replay_page(trace) if isinstance(trace, EndpointTrace) else replay.replay_page(trace)


def steps_csv(trace: Trace) -> str:
    return exports.steps_csv(trace) if isinstance(trace, EndpointTrace) else replay.steps_csv(trace)


def replay_frame(trace: Trace) -> str:
    """How a notebook shows a trace: the replay, in a frame of its own."""
    return str(_frame(replay_page(trace)))
