"""Run a scenario on many inputs at an endpoint, and see what its top tokens show of each reply."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from playground.analysis.cases.replies import ObservedField, ObservedReply, failed_reply, logged_reply
from playground.base.errors import BusyError, InputError
from playground.constraints.closed_fields import Closed, closed_field_at
from playground.engine.recording.confidence import Place, places_of
from playground.formats.endpoint_reply import ReportedSteps
from playground.formats.endpoint_trace import EndpointStep
from playground.formats.scenario import Scenario
from playground.interop.endpoint.apis import Memo, UnscorableError
from playground.interop.endpoint.decoding import Decoding
from playground.interop.endpoint.marking import Marker, as_the_server_read, explained, marker_for
from playground.interop.endpoint.options import closed_fields
from playground.interop.endpoint.pool import in_order
from playground.interop.endpoint.probe import EndpointModel


def observe_at(
    model: EndpointModel, scenarios: Sequence[Scenario], memo: Memo, scores_options: bool
) -> Iterator[ObservedReply | None]:
    """As `observe` does. `scores_options` adds every option's probability, at a request for each."""

    def observed(scenario: Scenario) -> ObservedReply:
        try:
            return _observe(Decoding(model, scenario, memo), scenario, scores_options)
        except BusyError:
            raise
        except InputError as error:
            return failed_reply(str(error), scenario.constraint)

    return in_order(model, observed, scenarios, scores_options or scenarios[0].strategy.chooses_options)


def _observe(decoding: Decoding, scenario: Scenario, scores_options: bool) -> ObservedReply:
    reply = decoding.reply()
    trace, marker = explained(scenario, reply), marker_for(scenario, reply.steps, reply.text)
    text, offsets = marker.trimmed(reply.steps), marker.offsets(reply.steps)[:-1]
    seen = replace(
        logged_reply(reply.text, as_the_server_read(scenario, reply.steps, reply.text).constraint),
        valid=trace.valid,
        objection=trace.objection,
        finished=reply.finish == "eos" or bool(trace.valid),
        positions=reply.positions,
        requests=reply.requests,
        round_ends=[decision.start + 1 for decision in reply.decisions],
        confidences=trace.confidence,
    )
    for name, place in places_of(marker.constraint, text).items() if marker.constraint else ():
        if name in seen.values:
            seen.observed_fields[name] = _field(marker, text, offsets, trace.steps, name, place)
    if scores_options:
        _score(decoding, marker, reply.steps, seen)
    return seen


def _field(
    marker: Marker, text: bytes, offsets: list[int], steps: list[EndpointStep], name: str, place: Place
) -> ObservedField:
    first, closed = max(0, bisect_right(offsets, place.start) - 1), _closed_at(marker, text[: place.start], name)
    own = [
        n
        for n in range(first, bisect_right(offsets, place.end - 1))
        if steps[n].real_choice and steps[n].mask_mass_bounds
        if _chooses(marker, text, offsets[n], steps[n], name, place, closed)
    ]
    position = min(own, key=lambda n: (steps[n].mask_mass_bounds or (1, 1))[::-1], default=first)
    bounds, wanted = steps[position].mask_mass_bounds if own else None, None
    overruled = [(n, one) for n in own if (one := steps[n].favourite) and one.allowed is False and one.role == "text"]
    for n, favourite in overruled[:1]:
        value = (text[: offsets[n]] + favourite.data)[place.start :].decode(errors="ignore").strip(' \t\n"')
        wanted = f"{value}…" if value else None  # only its first token is known
    ruled_out_at = [position] * len(closed.texts) if closed else []
    return ObservedField(position, bounds[0] if bounds else 0, wanted, closed, None, ruled_out_at, kept_bounds=bounds)


def _closed_at(marker: Marker, before: bytes, name: str) -> Closed | None:
    if not marker.constraint or not marker.language or marker.language.valid_length(before) < len(before):
        return None
    closed = closed_field_at(marker.constraint, before)
    return closed if closed and closed.field == name else None


def _chooses(
    marker: Marker, text: bytes, offset: int, step: EndpointStep, name: str, place: Place, closed: Closed | None
) -> bool:
    """Whether the step is about the value, and not only about what follows it."""
    if closed:
        return bool(_closed_at(marker, text[: max(offset, place.start)], name))
    return not (step.favourite and step.favourite.data.startswith(text[offset : place.end]) and not place.is_open)


def _score(decoding: Decoding, marker: Marker, steps: ReportedSteps, seen: ObservedReply) -> None:
    for index, closed in closed_fields(marker, steps):
        if observed := seen.observed_fields.get(closed.field):
            with suppress(UnscorableError):  # the reply itself still counts
                scores, kinds = decoding.scorer(marker, steps, index, closed).scores(np.zeros(len(closed.texts)), True)
                observed.closed, observed.log_probabilities = closed, scores
                observed.are_bounds = set(kinds) != {"exact"}
                observed.ruled_out_at = [observed.position] * len(scores)
