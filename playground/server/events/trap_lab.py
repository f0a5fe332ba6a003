"""The Trap lab's events. Each is a job that the browser keeps asking about until it is done."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, TypeVar

from playground import service
from playground.algorithms.corrections.common.masked_model import MaskedModel
from playground.algorithms.corrections.shim.corrector import Corrector, Predictor
from playground.algorithms.corrections.shim.prompts import parse_prompts
from playground.algorithms.corrections.shim.training import Trainer, Training
from playground.analysis.bias.corrected import remedies_of
from playground.analysis.bias.lab import Lab, Measurement
from playground.analysis.bias.letters import letter_tree
from playground.analysis.bias.trap_finder import Finding, find_traps
from playground.base.errors import InputError
from playground.base.json_text import parse_json
from playground.base.validation import Format, Text, text_up_to
from playground.engine.decoder import Decoder
from playground.model.registry import Models
from playground.server import jobs
from playground.server.events.dispatch import Width
from playground.server.events.editor import uploaded
from playground.server.events.explore import ViewJobRequest, decoder_for, settled
from playground.server.explore import sampling_screen
from playground.server.explore.view import View
from playground.server.jobs import JobRequest
from playground.server.replies import Reply
from playground.views.bias import closed_fields, race
from playground.views.bias import report as views
from playground.views.markup import NOTHING
from playground.views.text import percent

Task = TypeVar("Task", Lab, Trainer)
_JOB_BYTES = 4 * 2**20


def _running(task: Task) -> Iterator[Task]:
    return (task for _ in task.run())


class MeasureRequest(JobRequest):
    measurement: Measurement
    width: Width = 500
    watch: Annotated[str, text_up_to(100)] = ""  # the method to look inside


def _answer(kind: str, models: Models, data: Any, draw: Callable[[MeasureRequest, Lab, bool], Reply]) -> Reply:
    request = MeasureRequest.read(data)
    model = service.model_for(models, request.measurement.scenario)
    size = _JOB_BYTES + 3000 * (request.measurement.budget + request.measurement.samples)
    key = jobs.key_for(kind, models, request.measurement)
    return jobs.answer(request, key, lambda: _running(Lab(request.measurement, model)), size, partial(draw, request))


def measure(models: Models, data: Any) -> Reply:
    return _answer("measure", models, data, _draw_measurement)


def _draw_measurement(request: MeasureRequest, lab: Lab, done: bool) -> Reply:
    if not done:
        return Reply(done=False, progress=lab.progress)
    report = lab.report()
    search = lab.deciding_search
    skipped = len(search.masked_model.start) - len(lab.search.masked_model.start)
    letters = letter_tree(search, tuple(report.deciding.path[skipped:]) if report.deciding else ())
    panels = {
        "bias-headline": views.headline(report),
        "group-fields": closed_fields.group_buttons(lab.closed_names(), report.group_by),
        "closed-fields": closed_fields.fields_panel(report),
        "bias-summary": views.summary_panel(report),
        "deciding": views.deciding_table(report.deciding),
        "letters": views.letters_tree(
            letters, report.deciding.text if report.deciding else lab.search.masked_model.text(())
        ),
    }
    return Reply(panels=panels, figures={"bias-bars": views.paired_bars(report, request.width)})


def run_race(models: Models, data: Any) -> Reply:
    return _answer("race", models, data, _draw_race)


def _draw_race(request: MeasureRequest, lab: Lab, done: bool) -> Reply:
    if not lab.runners:
        return Reply(done=done, progress=lab.progress)
    report = lab.report()
    watched = lab.runners.get(request.watch)
    panels = {
        "race-table": race.race_table(report),
        "watch": race.watch(watched, report) if watched else NOTHING,
    }
    figures = {"race-chart": race.race_chart(report, request.width)}
    return Reply(done=done, progress=lab.progress, panels=panels, figures=figures)


def scan(models: Models, data: Any) -> Reply:
    request = ViewJobRequest.read(data)
    decoder = decoder_for(models, request.view)
    MaskedModel(decoder)  # refuses a scenario with no constraint
    steps = sampling_screen.steps_of(sampling_screen.settle(request.view, decoder), decoder)

    def found_so_far() -> Iterator[list[Finding]]:
        yield (findings := list[Finding]())
        for finding in find_traps(decoder, steps):
            findings += [finding] if finding else []
            yield findings

    def draw(findings: list[Finding], done: bool) -> Reply:
        choices = sum(step.real_choice for step in steps)
        progress = f"Scanning: {len(findings)} of {choices} choices"
        return Reply(
            done=done,
            progress=progress,
            panels={"findings": views.findings_table(findings, choices, remedies_of(decoder.scenario))},
        )

    return jobs.answer(request, jobs.key_for("scan", models, request.view), found_so_far, _JOB_BYTES, draw)


@dataclass(frozen=True, kw_only=True)
class CorrectorReply(Reply):
    corrector: dict[str, Any]
    about: str


class TrainRequest(JobRequest):
    training: Training
    prompts: Text = ""


def train(models: Models, data: Any) -> Reply:
    request = TrainRequest.read(data)
    prompts = parse_prompts(request.prompts) if request.prompts.strip() else []
    training = Training.read(dict(request.training) | {"prompts": prompts})
    model = service.model_for(models, training.scenario)
    key = jobs.key_for("train", models, training)
    return jobs.answer(request, key, lambda: _running(Trainer(training, model)), 2 * _JOB_BYTES, _draw_training)


def _draw_training(trainer: Trainer, done: bool) -> Reply:
    return replace(
        _corrector_reply(trainer.corrector) if trainer.corrector else Reply(), done=done, progress=trainer.progress
    )


def _corrector_reply(corrector: Corrector) -> CorrectorReply:
    return CorrectorReply(corrector=corrector.to_dict(), about=corrector.describe())


def read_corrector(_models: Models, data: Any) -> Reply:
    return _corrector_reply(Corrector.read(parse_json(uploaded(data))))


class GammaRequest(Format):
    view: View
    corrector: Corrector


@dataclass(frozen=True, kw_only=True)
class GammaReply(Reply):
    gammas: dict[str, str] | None = None  # by token id, as plain text
    misfit: str | None = None  # or why the corrector does not fit this scenario


def gammas(models: Models, data: Any) -> Reply:
    """The corrector's gamma for the tokens at the position shown."""
    request = GammaRequest.read(data)
    view, decoder = settled(models, request.view)
    try:
        request.corrector.check_fits(decoder)
    except InputError as error:
        return GammaReply(misfit=str(error))
    masked = MaskedModel(Decoder(decoder.scenario.replace(path=view.tokens[: view.position]), decoder.model))
    [allowed] = masked([()])
    predicted = Predictor(request.corrector, masked.language).gammas(masked.data(()), allowed)
    return GammaReply(gammas={str(token): percent(min(1.0, gamma)) for token, gamma in predicted.items()})
