"""What goes in and out of the page: files, links and exports. The server keeps none of it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from playground import service
from playground.base import limits
from playground.base.errors import InputError
from playground.base.json_text import parse_json
from playground.base.validation import Format
from playground.constraints.in_request import ToolNeeded
from playground.formats.endpoint_trace import EndpointTrace
from playground.formats.scenario import Scenario
from playground.formats.trace import Trace
from playground.interop.requests.reading import document_in, read_input
from playground.model.registry import Models, full_name
from playground.server.events.editor import uploaded
from playground.server.events.explore import Text, run_for
from playground.server.explore import sampling_screen, served
from playground.server.explore.exported import trace_of
from playground.server.explore.view import Branch, View
from playground.server.replies import Reply
from playground.views.endpoint.captions import main_step
from playground.views.explore.chart import chart_picture
from playground.views.explore.position_facts import after_name, main_trap
from playground.views.traces import replay_page, steps_csv


@dataclass(frozen=True, kw_only=True)
class Opened(Reply):
    view: dict[str, Any]
    replay: str = ""  # of a trace
    variants: tuple[dict[str, Any], ...] = ()  # of a link
    notes: Sequence[str] = ()  # on a request
    tools: Sequence[str] = ()  # of a request, if one must be picked before it can open


class Upload(Format):
    file: str
    tool: str | None = None


def open_file(models: Models, data: Any) -> Opened:
    """A scenario, a request, or a trace, which is drawn from the file alone."""
    upload = Upload.read(data if isinstance(data, dict) else {"file": data})
    document = document_in(uploaded(upload.file))
    if not isinstance(document, dict) or "steps" not in document:
        try:
            scenario, notes = service.read(models, read_input(document, models, upload.tool))
        except ToolNeeded as choice:
            return Opened(view={}, tools=choice.tools)
        return Opened(view={"scenario": scenario.with_models(models.resolve).to_dict()}, notes=notes)
    if isinstance(trace := Trace.read(document), EndpointTrace):
        return _opened_from_a_server(models, trace)
    view = {
        "scenario": trace.scenario.with_models(full_name).to_dict(),
        "tokens": [step.token_id for step in trace.steps],
        "forced": [place for place, step in enumerate(trace.steps) if step.by == "visitor"],
        "borrowed": max((place + 1 for place, step in enumerate(trace.steps) if step.by == "earlier"), default=0),
    }
    replay = _exported(trace, "html")
    return Opened(view=view | {"position": main_trap(trace.steps) or 0}, replay=replay)


def _opened_from_a_server(models: Models, trace: EndpointTrace) -> Opened:
    scenario = trace.scenario.replace(model=models.endpoint_name(trace.scenario.model))
    shown = {"scenario": scenario.to_dict(), "position": main_step(trace.steps)}
    rounds = 0 if scenario.strategy.stepwise else len(trace.steps)
    return Opened(view=shown | {"tokens": trace.reply.keys, "served": [trace.reply.packed()], "rounds": rounds})


class LinkedView(View):
    branches: tuple[Branch, ...] = ()  # all of them, where a screen draws only some


class Link(Format):
    view: LinkedView
    variants: tuple[Scenario, ...] = Field(max_length=limits.VARIANTS)


def open_link(models: Models, data: Any) -> Opened:
    """Anyone can write a link, so its scenarios are checked, and given their defaults, before the page takes them."""
    link = Link.read(data)
    view = link.view.replace(scenario=link.view.scenario.with_models(models.resolve))
    return Opened(view=view.to_dict(), variants=tuple(one.with_models(full_name).to_dict() for one in link.variants))


class ExportRequest(Format):
    format: Literal["json", "csv", "html", "chart"]
    view: View | None = None
    file: str = ""  # an opened trace, as it was uploaded
    notes: tuple[str, ...] = ()  # on the request that the scenario came from


def export(models: Models, data: Any) -> Text:
    request = ExportRequest.read(data)
    if not (view := request.view):
        return Text(text=_exported(Trace.read(parse_json(uploaded(request.file))), request.format))
    if models.is_at_endpoint(view.scenario.model):
        if request.format == "chart" or not (shown := served.served(view)).steps:
            raise InputError("A server's reply can be exported as JSON, CSV or a replay, once there is one.")
        return Text(text=_exported(served.trace_of(view, shown), request.format))
    run, stepwise = run_for(models, view), view.scenario.strategy.stepwise
    if request.format != "chart" or not stepwise:  # a strategy that works in rounds is run to its end
        trace = trace_of(view, run) if stepwise else service.run(models, view.active_scenario())
        return Text(text=_exported(trace.replace(notes=[*request.notes, *trace.notes]), request.format))
    here, _ = sampling_screen.position_of(sampling_screen.settle(view, run.decoder), run.decoder)
    return Text(text=chart_picture(here, after_name(view.scenario.sampling, run.decoder.masks is not None)))


def _exported(trace: Trace, kind: str) -> str:
    try:
        return (
            json.dumps(trace.to_dict()) if kind == "json" else steps_csv(trace) if kind == "csv" else replay_page(trace)
        )
    except (ArithmeticError, LookupError, ValueError, StopIteration):
        raise InputError("The trace is damaged: its steps do not hold together.") from None
