"""The Compare tab's events."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Self

from playground import service
from playground.analysis.cases.prompts import PlacementError
from playground.analysis.compare.answers import read_questions
from playground.analysis.compare.experiment import Column, Comparison, Experiment
from playground.analysis.compare.metrics import METRICS
from playground.analysis.compare.precision import drift
from playground.analysis.compare.surprisal import Surprisal, continuations
from playground.base import limits
from playground.base.errors import InputError
from playground.base.validation import Text, text_up_to
from playground.formats.endpoint_trace import EndpointTrace
from playground.formats.scenario import Scenario
from playground.formats.trace import Trace
from playground.model.registry import Models
from playground.server import jobs
from playground.server.events.dispatch import Width
from playground.server.events.explore import decoder_for
from playground.server.explore.view import View
from playground.server.jobs import JobRequest
from playground.server.replies import Reply
from playground.views.audit.cases import placement_question, table_as_read
from playground.views.compare import comparison as views

_JOB_BYTES = 4 * limits.MB


class CompareRequest(JobRequest):
    experiment: Experiment
    metric: Annotated[str, text_up_to(20)] = "repetition"
    width: Width = 500


@dataclass(frozen=True)
class VariantReply:
    """What opens one variant's reply in Explore."""

    scenario: dict[str, Any]
    tokens: list[int]
    served: list[str]  # an endpoint's reply, packed

    @classmethod
    def of(cls, trace: Trace) -> Self:
        if isinstance(trace, EndpointTrace):
            return cls(trace.scenario.to_dict(), list(trace.reply.keys), [trace.reply.packed()])
        return cls(trace.scenario.to_dict(), [step.token_id for step in trace.steps], [])


@dataclass(frozen=True, kw_only=True)
class CompareReply(Reply):
    replies: list[VariantReply | None]


def _comparison(models: Models, experiment: Experiment) -> Comparison:
    return Comparison(experiment, partial(service.models_for, models), partial(service.endpoint_model, models))


def compare(models: Models, data: Any) -> Reply:
    request = CompareRequest.read(data)

    def running() -> Iterator[Comparison]:
        comparison = _comparison(models, request.experiment)
        return (comparison for _ in comparison.run())

    key = jobs.key_for("sweep" if request.experiment.sweep else "compare", models, request.experiment)
    return jobs.answer(request, key, running, _JOB_BYTES, partial(_draw_comparison, request))


def _draw_comparison(request: CompareRequest, comparison: Comparison, done: bool) -> Reply:
    columns, progress = comparison.columns, comparison.progress
    if not (sweep := request.experiment.sweep):
        replies = [VariantReply.of(column.trace) if column.trace else None for column in columns]
        questions = comparison.questions
        panels = {"compare-table": views.columns_table(columns, questions) + views.answers_table(columns, questions)}
        return CompareReply(done=done, progress=progress, panels=panels, replies=replies)

    if request.metric not in METRICS:
        raise InputError(f"The metric must be one of {', '.join(METRICS)}.")
    figure = views.sweep_chart(sweep.setting.rpartition(".")[2], sweep.values, columns, request.metric, request.width)
    panels = {"sweep-note": views.sweep_note(columns, request.metric)}
    return Reply(done=done, progress=progress, panels=panels, figures={"sweep-chart": figure})


class SurprisalRequest(JobRequest):
    scenario: Scenario
    opening: Text
    passage: Text
    width: Width = 500


def surprisal(models: Models, data: Any) -> Reply:
    request = SurprisalRequest.read(data)
    start = partial(
        continuations, request.scenario, request.opening, request.passage, models.model(request.scenario.model)
    )
    key = jobs.key_for("surprisal", models, request.scenario, request.opening, request.passage)
    return jobs.answer(request, key, start, _JOB_BYTES, partial(_draw_surprisal, request))


def _draw_surprisal(request: SurprisalRequest, texts: dict[str, Surprisal], done: bool) -> Reply:
    return Reply(
        done=done,
        progress=f"{len(texts)} of 4 texts scored",
        panels={"surprisal-table": views.surprisal_table(texts)},
        figures={"surprisal-chart": views.surprisal_chart(texts, request.width)},
    )


class PrecisionRequest(JobRequest):
    view: View


def precision(models: Models, data: Any) -> Reply:
    view = PrecisionRequest.read(data).view
    decoder = decoder_for(models, view)
    decoder.check_tokens(view.tokens)
    reply = view.tokens[: limits.PASSAGE_TOKENS][:-1]
    if len(tokens := decoder.full_sequence(reply)) > limits.PRECISION_TOKENS:
        raise InputError(
            f"The prompt and reply take {len(tokens):,} tokens; the limit here is {limits.PRECISION_TOKENS}."
        )
    results = models.score_precisions(view.scenario.model, tokens, len(reply) + 1)
    return Reply(panels={"precision-table": views.precision_table(drift(results), decoder.vocabulary.token)})


def differences(models: Models, data: Any) -> Reply:
    experiment = Experiment.read(data)
    try:
        questions = read_questions(experiment.questions, experiment.answer, experiment.variants)
    except InputError:  # their own box says what is wrong
        questions = None
    columns = [Column(scenario) for scenario in experiment.variants]
    listed = views.columns_table(columns, questions)
    if remote := [one for one in experiment.variants if models.is_at_endpoint(one.model)]:
        with suppress(InputError):  # Compare itself says why
            listed += views.requests_hint(remote, sum(map(_comparison(models, experiment).runs_of, remote)))
    return Reply(panels={"compare-differences": listed})


def show_questions(_models: Models, data: Any) -> Reply:
    experiment = Experiment.read(data)
    try:
        shown = table_as_read(read_questions(experiment.questions, experiment.answer, experiment.variants).table)
    except PlacementError:
        shown = placement_question()
    return Reply(panels={"questions-table": shown})
