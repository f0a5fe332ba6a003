"""What goes in and out of the page: files, links and exports. The server keeps none of it."""

from __future__ import annotations

import json
from typing import Any, Literal

from playground import service
from playground.base import files
from playground.base.errors import InputError
from playground.base.formats import Format
from playground.core.bill import Bill
from playground.core.moves import Move
from playground.core.positions import replay
from playground.core.recorder import build_trace
from playground.core.scenario import Scenario
from playground.core.trace import Trace
from playground.model.registry import Models
from playground.server.events.dispatch import Handler
from playground.server.events.editor import uploaded
from playground.server.events.explore import run_for
from playground.server.explore import sampling_screen
from playground.server.explore.view import View
from playground.views.replay import replay_page, steps_csv


def _offered(models: Models, scenario: Scenario) -> Scenario:
    return scenario.replace(model=models.resolve(scenario.model))


def open_file(models: Models, data: Any) -> dict[str, Any]:
    """A scenario, or a trace, which is drawn from the file alone."""
    document = files.parse_json(uploaded(data))
    if not isinstance(document, dict) or "steps" not in document:
        return {"scenario": _offered(models, Scenario.read(document)).to_dict()}
    trace = Trace.read(document)
    try:
        return {"replay": replay_page(trace), "scenario": trace.scenario.to_dict()}
    except (ArithmeticError, LookupError, ValueError, StopIteration):
        raise InputError("The trace is damaged: its steps do not hold together.") from None


def open_link(models: Models, data: Any) -> dict[str, Any]:
    view = View.read(data)
    return {"view": view.replace(scenario=_offered(models, view.scenario)).to_dict()}


class ExportRequest(Format):
    view: View
    format: Literal["json", "csv", "html"]


def export(models: Models, data: Any) -> dict[str, Any]:
    request = ExportRequest.read(data)
    trace = _trace_of(models, request.view)
    writers = {
        "json": lambda: json.dumps(trace.to_dict()),
        "csv": lambda: steps_csv(trace),
        "html": lambda: replay_page(trace),
    }
    return {"text": writers[request.format]()}


def _trace_of(models: Models, view: View) -> Trace:
    """The reply on screen, clicks and all, under the current settings. Any other strategy is run to its end."""
    if not view.scenario.strategy.stepwise:
        return service.run(models, view.active_scenario())
    run = run_for(models, view)
    decoder = run.decoder
    view = sampling_screen.settle(view, decoder)
    labelled = zip(replay(decoder, Move(view.tokens, last=True)), sampling_screen.steps_of(view, decoder), strict=True)
    steps = [step.model_copy(update={"by": shown.by, "jumped": shown.jumped}) for step, shown in labelled]
    last = sampling_screen.refiltered(decoder, view.tokens, None) if view.open_end else None
    dead_end = last[0] if last and last[1] is None else None
    if not steps and not dead_end:
        raise InputError("There is no reply to export yet. Press Step or Run.")
    asked = sum(step.by != "visitor" and not step.jumped for step in steps) + bool(dead_end)
    trace = build_trace(decoder, steps, dead_end, Bill(asked, asked, run.bill.cost))
    # Up to the last click the reply is the visitor's, so that running this scenario gives the same reply.
    return trace.replace(scenario=trace.scenario.replace(path=view.tokens[: max(view.forced, default=-1) + 1]))


EVENTS: dict[str, Handler] = {"open_file": open_file, "open_link": open_link, "export": export}
