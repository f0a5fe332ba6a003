"""The Compare tab's events."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

from playground import service
from playground.analysis.compare.experiment import Column, Comparison, Experiment
from playground.analysis.compare.metrics import METRICS
from playground.analysis.compare.surprisal import continuations
from playground.base import limits
from playground.base.errors import InputError
from playground.base.formats import Format, Text, text_up_to
from playground.core.scenario import Scenario
from playground.model.registry import Models
from playground.server import jobs
from playground.server.events.dispatch import Handler, JobName, Width
from playground.server.events.explore import decoder_for
from playground.server.explore.view import View
from playground.views import compare as views

_JOB_BYTES = 4 * limits.MB


class CompareRequest(Format):
    job: JobName
    experiment: Experiment
    metric: Annotated[str, text_up_to(20)] = "repetition"
    width: Width = 500


def compare(models: Models, data: Any) -> dict[str, Any]:
    request = CompareRequest.read(data)

    def running() -> Iterator[Comparison]:
        comparison = Comparison(request.experiment, partial(service.models_for, models))
        return (comparison for _ in comparison.run())

    comparison, done = jobs.latest(("compare", request.job), running, _JOB_BYTES)
    reply: dict[str, Any] = {"done": done, "progress": comparison.progress}
    if not (sweep := request.experiment.sweep):
        traces = [column.trace for column in comparison.columns]
        reply["replies"] = [
            t and {"scenario": t.scenario.to_dict(), "tokens": [s.token_id for s in t.steps]} for t in traces
        ]
        return reply | {"panels": {"compare-table": views.columns_table(comparison.columns)}}

    if request.metric not in METRICS:
        raise InputError(f"The metric must be one of {', '.join(METRICS)}.")
    note = METRICS[request.metric][1] + " Bars are 95% intervals; a deterministic setting has none."
    if comparison.columns[0].runs and request.metric not in comparison.columns[0].metrics:
        note = "Variant A has nothing to count here: valid needs a constraint, and right answers need questions."
    figure = views.sweep_chart(
        sweep.setting.rpartition(".")[2], sweep.values, comparison.columns, request.metric, request.width
    )
    return reply | {"panels": {"sweep-note": note}, "figures": {"sweep-chart": figure}}


class SurprisalRequest(Format):
    job: JobName
    scenario: Scenario
    opening: Text
    passage: Text
    width: Width = 500


def surprisal(models: Models, data: Any) -> dict[str, Any]:
    request = SurprisalRequest.read(data)
    start = partial(
        continuations, request.scenario, request.opening, request.passage, models.model(request.scenario.model)
    )
    traces, done = jobs.latest(("surprisal", request.job), start, _JOB_BYTES)
    return {
        "done": done,
        "progress": f"{len(traces)} of 4 texts scored",
        "panels": {"surprisal-table": views.surprisal_table(traces)},
        "figures": {"surprisal-chart": views.surprisal_chart(traces, request.width)},
    }


class PrecisionRequest(Format):
    job: JobName
    view: View


def precision(models: Models, data: Any) -> dict[str, Any]:
    from playground.model.precision import score_four_ways  # imports torch

    view = PrecisionRequest.read(data).view
    decoder = decoder_for(models, view)
    decoder.check_tokens(view.tokens)
    reply = view.tokens[: limits.PASSAGE_TOKENS][:-1]
    if len(tokens := decoder.whole(reply)) > limits.PRECISION_TOKENS:
        raise InputError(
            f"The prompt and reply take {len(tokens):,} tokens; the limit here is {limits.PRECISION_TOKENS}."
        )
    results = score_four_ways(models.resolve(view.scenario.model), models.device, tokens, len(reply) + 1)
    return {"done": True, "panels": {"precision-table": views.precision_table(results, decoder.vocabulary.token)}}


def differences(_models: Models, data: Any) -> dict[str, Any]:
    columns = [Column(scenario) for scenario in Experiment.read({"variants": data}).variants]
    return {"panels": {"compare-table": views.columns_table(columns)}}


EVENTS: dict[str, Handler] = {
    "differences": differences,
    "compare": compare,
    "surprisal": surprisal,
    "precision": precision,
}
