"""The Trap lab's remedies: the audit's fixes on one prompt, and beam search."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from playground import service
from playground.algorithms.corrections.common.masked_model import MaskedModel
from playground.algorithms.strategies.beam import Beam
from playground.algorithms.strategies.sample import Sample
from playground.analysis.audit.auditor import Auditor, Plan
from playground.analysis.bias.by_field import measure_closed_fields
from playground.analysis.bias.lab import Lab, Measurement
from playground.analysis.bias.summaries import most_biased
from playground.analysis.cases.reading import Case, Table
from playground.analysis.fixes.registry import fixes
from playground.base import limits
from playground.engine.decoder import Decoder
from playground.engine.recording.recorder import record_run
from playground.engine.run import Run
from playground.formats.sampling import Sampling
from playground.formats.scenario import PLACEHOLDER, Scenario
from playground.model.interface import Model
from playground.model.registry import Models
from playground.server import jobs
from playground.server.jobs import JobRequest
from playground.server.replies import Reply
from playground.views.audit.fixes import remedies_panel
from playground.views.bias import report as views

_JOB_BYTES = 8 * limits.MB


class RemedyRequest(JobRequest):
    measurement: Measurement


def _greedy(scenario: Scenario) -> Scenario:
    max_tokens = min(limits.MAX_TOKENS, len(scenario.path) + scenario.max_tokens)
    strategy = scenario.strategy if scenario.strategy.corrects_mask else Sample()  # a remedy that was adopted stays
    return scenario.replace(sampling=Sampling().replace(temperature=0), strategy=strategy, max_tokens=max_tokens)


def try_fixes(models: Models, data: Any) -> Reply:
    """An audit of one case, which has no label."""
    request = RemedyRequest.read(data)
    scenario = _greedy(request.measurement.scenario)
    template, table = scenario.replace(prompt=PLACEHOLDER), Table([Case(1, {"input": scenario.prompt})], [], [])
    unlabelled = [name for name, fix in fixes().items() if not fix.needs_labels]

    def running() -> Iterator[tuple[Auditor, str | None] | None]:
        own = service.models_for(models, scenario)
        found = yield from measure_closed_fields(MaskedModel(Decoder(request.measurement.scenario, own[0])))
        biased = most_biased([field for field, _ in found], only := request.measurement.group_by)
        only = biased[0].field if biased else only  # the field that the headline names
        auditor = Auditor(Plan(template, table, unlabelled, only=only), partial(service.models_for, models))
        yield from ((auditor, only) for _ in auditor.run())

    return jobs.answer(request, jobs.key_for("fixes", models, request.measurement), running, _JOB_BYTES, _draw_fixes)


def _draw_fixes(begun: tuple[Auditor, str | None] | None, done: bool) -> Reply:
    if not begun:
        return Reply(done=False, progress="Weighing the closed fields")
    auditor, field = begun
    panels = {"remedy-fixes": remedies_panel(auditor.report(), field)} if auditor.seen else {}
    return Reply(done=done, progress=auditor.progress.rpartition(":")[0], panels=panels)


def try_beam(models: Models, data: Any) -> Reply:
    request = RemedyRequest.read(data)
    model = service.model_for(models, request.measurement.scenario)
    key, start = jobs.key_for("beam", models, request.measurement), partial(_with_beams, request.measurement, model)
    return jobs.answer(request, key, start, _JOB_BYTES, lambda reply, done: replace(reply, done=done))


def _with_beams(measurement: Measurement, model: Model) -> Iterator[Reply]:
    lab = Lab(measurement, model)
    yield from (Reply(progress=lab.progress) for _ in lab.run())
    # With no length penalty a beam's score is its probability, end token included.
    beam, plain, traces = Beam(length_penalty=0), _greedy(measurement.scenario), []
    for doing, scenario in (("Running greedy", plain), ("Running beam search", plain.replace(strategy=beam))):
        for trace in record_run(Run.of(scenario, model)):
            traces += [trace] if trace else []
            yield Reply(progress=doing)
    name_of, finished = lab.grouping or str, traces[1].beams
    found = name_of(finished[0].text) if finished else None
    yield Reply(panels={"remedy-beam": views.beam_remedy(lab.report(), beam.width, found, name_of(traces[0].text))})
