"""The Trap lab's events. Each is a job that the browser keeps asking about until it is done."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape
from typing import Annotated, Any, Literal

from playground import service
from playground.algorithms.corrections.common.lookup import Lookup
from playground.algorithms.corrections.shim.corrector import Corrector, Predictor
from playground.algorithms.corrections.shim.training import Trainer, Training
from playground.algorithms.strategies.beam import Beam
from playground.analysis.bias.finder import Finding, find_traps
from playground.analysis.bias.lab import Lab, Measurement
from playground.analysis.bias.letters import letter_tree
from playground.analysis.bias.remedies import greedy_twin, with_wanted_option
from playground.analysis.bias.report import BiasReport
from playground.base import files
from playground.base.errors import InputError
from playground.base.formats import Format, Text, text_up_to
from playground.core.decoder import Decoder
from playground.core.recorder import unfold
from playground.core.run import Run
from playground.model.function import Model
from playground.model.registry import Models
from playground.server import jobs
from playground.server.events.dispatch import Handler, JobName, Width
from playground.server.events.editor import uploaded
from playground.server.events.explore import decoder_for
from playground.server.explore import options, sampling_screen
from playground.server.explore.view import View
from playground.views import bias as views
from playground.views import race
from playground.views.text import button, code, shorten

_JOB_BYTES = 4 * 2**20


def _running(lab: Lab) -> Iterator[Lab]:
    return (lab for _ in lab.run())


class MeasureRequest(Format):
    job: JobName
    measurement: Measurement
    width: Width = 500
    watch: Annotated[str, text_up_to(100)] = ""  # the method to look inside


def _advance_lab(models: Models, request: MeasureRequest) -> tuple[Lab, bool]:
    model = service.model_for(models, request.measurement.scenario)
    size = _JOB_BYTES + 3000 * (request.measurement.budget + request.measurement.samples)
    return jobs.latest(("lab", request.job), lambda: _running(Lab(request.measurement, model)), size)


def measure(models: Models, data: Any) -> dict[str, Any]:
    request = MeasureRequest.read(data)
    lab, done = _advance_lab(models, request)
    if not done:
        return {"done": False, "progress": lab.progress}
    report = lab.report()
    letters = letter_tree(lab.search, tuple(report.deciding.path) if report.deciding else ())
    notes = "".join(f'<p class="warn">{escape(note)}</p>' for note in report.notes)
    panels = {
        "bias-headline": views.headline(report).html(),
        "bias-summary": f"<p>{views.summary(report)}</p>{notes}",
        "deciding": views.deciding_table(report.deciding),
        "letters": views.letters_tree(letters, report.deciding.text if report.deciding else lab.search.lookup.text(())),
    }
    return {"done": True, "panels": panels, "figures": {"bias-bars": views.paired_bars(report, request.width)}}


def run_race(models: Models, data: Any) -> dict[str, Any]:
    request = MeasureRequest.read(data)
    lab, done = _advance_lab(models, request)
    if not lab.runners:
        return {"done": done, "progress": lab.progress}
    report = lab.report()
    watched = lab.runners.get(request.watch)
    panels = {
        "race-table": race.race_table(report),
        "watch": race.watch(watched, report) if watched else "",
    }
    figures = {"race-chart": race.race_chart(report, request.width)}
    return {"done": done, "progress": lab.progress, "panels": panels, "figures": figures}


class ScanRequest(Format):
    job: JobName
    view: View


def scan(models: Models, data: Any) -> dict[str, Any]:
    request = ScanRequest.read(data)
    decoder = decoder_for(models, request.view)
    Lookup(decoder)  # refuses a scenario with no constraint
    steps = sampling_screen.steps_of(sampling_screen.settle(request.view, decoder), decoder)

    def found_so_far() -> Iterator[list[Finding]]:
        yield (findings := list[Finding]())
        for finding in find_traps(decoder, steps):
            findings += [finding] if finding else []
            yield findings

    findings, done = jobs.latest(("scan", request.job), found_so_far, _JOB_BYTES)
    choices = sum(step.real_choice for step in steps)
    progress = f"Scanning: {len(findings)} of {choices} choices"
    return {"done": done, "progress": progress, "panels": {"findings": views.findings_table(findings, choices)}}


class RemedyRequest(Format):
    job: JobName
    measurement: Measurement
    remedy: Literal["option", "prompt", "search"]


def remedy(models: Models, data: Any) -> dict[str, Any]:
    request = RemedyRequest.read(data)
    model = service.model_for(models, request.measurement.scenario)
    reply, done = jobs.latest(("remedy", request.job), lambda: _try_remedy(request, model), 2 * _JOB_BYTES)
    return {**reply, "done": done}


def _try_remedy(request: RemedyRequest, model: Model) -> Iterator[dict[str, Any]]:
    before = Lab(request.measurement, model)
    yield from ({"progress": lab.progress} for lab in _running(before))
    report, scenario = before.report(), request.measurement.scenario
    if request.remedy == "search":
        yield from _try_beam(before, report)
        return

    at_choice = scenario.replace(path=scenario.path + tuple(report.deciding.path if report.deciding else ()))
    decoder = Decoder(at_choice, model)
    if request.remedy == "option":
        mended, option = with_wanted_option(decoder)
        title = f"With {code(option)} added to the constraint."
    else:
        prompt = options.with_options(scenario.prompt, before.search.lookup.language, decoder.data(at_choice.path))
        mended, title = scenario.replace(prompt=prompt), "With the options listed in the prompt."
    after = Lab(request.measurement.replace(scenario=mended.replace(path=scenario.path)), model)
    yield from ({"progress": lab.progress} for lab in _running(after))
    adopt = button("Open in Explore", "openScenario", "small", scenario=mended.replace(path=()).to_dict())
    yield {"panels": {f"remedy-{request.remedy}": views.remedy_result(title, report, after.report(), adopt)}}


def _try_beam(lab: Lab, report: BiasReport) -> Iterator[dict[str, Any]]:
    # With no length penalty a beam's score is its probability, end token included.
    beam = Beam(length_penalty=0)
    plain = greedy_twin(lab.measurement.scenario)
    plain = plain.replace(max_tokens=len(plain.path) + plain.max_tokens)
    traces = []
    for name, scenario in (("greedy", plain), ("beam search", plain.replace(strategy=beam))):
        for trace in unfold(Run.of(scenario, lab.model)):
            traces += [trace] if trace else []
            yield {"progress": f"Running {name}"}
    greedy, finished = traces[0].text, traces[1].beams

    def described(text: str) -> str:
        name = lab.grouping(text) if lab.grouping else text
        known = next((outcome for outcome in report.groups or report.outcomes if outcome.text == name), None)
        share = f"true share {escape(views.figure(known, 'true'))}" if known else "not among the replies measured"
        return f"{code(shorten(name, 30, keep_end=True))} ({share})"

    found = described(finished[0].text) if finished else "nothing"
    html = (
        f"<p><b>With beam search</b> of width {beam.width}, which does not renormalise after the mask, the reply is "
        f"{found}. Greedy gives {described(greedy)}.</p>"
    )
    yield {"panels": {"remedy-beam": html}}


class TrainRequest(Format):
    job: JobName
    training: Training
    prompts: Text = ""


def train(models: Models, data: Any) -> dict[str, Any]:
    request = TrainRequest.read(data)
    prompts = files.parse_prompts(request.prompts) if request.prompts.strip() else []
    training = Training.read(dict(request.training) | {"prompts": prompts})
    model = service.model_for(models, training.scenario)

    def running() -> Iterator[Trainer]:
        trainer = Trainer(training, model)
        return (trainer for _ in trainer.run())

    trainer, done = jobs.latest(("train", request.job), running, 2 * _JOB_BYTES)
    return {"done": done, "progress": trainer.progress, **(_kept(trainer.corrector) if trainer.corrector else {})}


def _kept(corrector: Corrector) -> dict[str, Any]:
    return {"corrector": corrector.to_dict(), "about": corrector.describe()}


def read_corrector(_models: Models, data: Any) -> dict[str, Any]:
    return _kept(Corrector.read(files.parse_json(uploaded(data))))


class GammaRequest(Format):
    view: View
    corrector: Corrector


def gammas(models: Models, data: Any) -> dict[str, Any]:
    """The corrector's gamma for the tokens at the position shown."""
    request = GammaRequest.read(data)
    decoder = decoder_for(models, request.view)
    view = sampling_screen.settle(request.view, decoder)
    try:
        request.corrector.check_fits(decoder)
    except InputError as error:
        return {"misfit": str(error)}
    lookup = Lookup(Decoder(decoder.scenario.replace(path=view.tokens[: view.position]), decoder.model))
    [allowed] = lookup([()])
    predicted = Predictor(request.corrector, lookup.language).gammas(lookup.data(()), allowed)
    return {"gammas": {str(token): f"{gamma:.2g}".replace("e-0", "e-") for token, gamma in predicted.items()}}


EVENTS: dict[str, Handler] = {
    "measure": measure,
    "race": run_race,
    "scan": scan,
    "remedy": remedy,
    "train": train,
    "read_corrector": read_corrector,
    "gammas": gammas,
}
