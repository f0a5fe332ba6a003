"""A trace as a file or in a notebook, whether its model is local or a server's."""

from playground.formats.endpoint_trace import EndpointTrace
from playground.formats.trace import Trace
from playground.views.endpoint import exports
from playground.views.explore import replay
from playground.views.steps import steps_csv

__all__ = ["replay_page", "steps_csv"]


def replay_page(trace: Trace, most: int | None = None) -> str:
    """With `most`, it is made small for a notebook: only that many steps, and compressed."""
    return exports.replay_page(trace, most) if isinstance(trace, EndpointTrace) else replay.replay_page(trace, most)
