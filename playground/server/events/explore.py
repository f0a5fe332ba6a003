"""The Explore tab's events."""

from __future__ import annotations

from functools import partial
from html import escape
from typing import Any, Literal

from playground import service
from playground.algorithms.strategies.sample import Sample
from playground.base.errors import InputError
from playground.base.formats import Format
from playground.core.decoder import Decoder
from playground.core.recorder import recorded_steps
from playground.core.run import Run
from playground.model.registry import Models
from playground.server import jobs
from playground.server.events.dispatch import Handler, JobName, Width
from playground.server.explore import options, rounds_screen, sampling_screen
from playground.server.explore.recorded import paint_recorded, recorded_trace
from playground.server.explore.view import View
from playground.views.captions import Caption, jump_report
from playground.views.generate_call import generate_call
from playground.views.text import button, percent


class Request(Format):
    view: View
    # step: one token. run: a slice of time, following the newest token. fill: the same, staying put.
    generate: Literal["none", "step", "run", "fill"] = "none"
    chart_width: Width = 500
    full_width: Width = 1000


def run_for(models: Models, view: View) -> Run:
    scenario = view.active_scenario()
    return Run.of(scenario, *map(models.model, scenario.model_names()))


def decoder_for(models: Models, view: View) -> Decoder:
    return Decoder(view.active_scenario(), models.model(view.scenario.model))


def paint(models: Models, data: Any) -> dict[str, Any]:
    request = Request.read(data)
    view, run = request.view, run_for(models, request.view)
    decoder, stepwise = run.decoder, view.scenario.strategy.stepwise
    decoder.check_tokens(view.tokens)
    seconds = {"none": None, "step": 0}.get(request.generate, jobs.SLICE_SECONDS)
    if not stepwise and decoder.is_finished(view.scenario.path):
        raise InputError("The forced tokens already finish the reply, so this strategy has nothing to do.", "path")
    if seconds is not None:
        ahead = view.tokens[: decoder.valid_length(view.tokens)] if stepwise else view.scenario.path
        models.prefetch(decoder.scenario.replace(path=ahead))
    if not stepwise:
        return rounds_screen.paint(view, run, seconds).to_dict(run)

    view = sampling_screen.settle(view, decoder)
    if seconds is not None:
        extended = sampling_screen.extend(view, run, seconds)
        view = extended.replace(position=view.position) if request.generate == "fill" else extended
        if request.generate == "run" and decoder.is_finished(view.tokens):
            view = view.replace(position=sampling_screen.most_telling_position(view, decoder))
    return sampling_screen.paint(view, run, request.chart_width, request.full_width).to_dict(run)


def compare_jump(models: Models, data: Any) -> dict[str, Any]:
    """Run the same scenario without jump-forward, a slice at a time, and say what changed."""
    view = View.read(data)
    decoder = decoder_for(models, view)
    view = sampling_screen.settle(view, decoder)
    start = view.tokens[: max(view.forced, default=-1) + 1]
    plain = decoder.scenario.replace(strategy=Sample())
    walk = partial(recorded_steps, Run.of(plain, decoder.model).resumed(start))
    steps, done = jobs.advance(("plain", decoder.model, plain, start), walk, 30_000, seconds=jobs.SLICE_SECONDS)
    jumped = sampling_screen.steps_of(view, decoder)[len(start) :]
    return {"done": done, "html": jump_report(jumped, steps if done else None).html()}


class PromptRequest(Format):
    view: View
    what: Literal["options", "constraint"]


def into_prompt(models: Models, data: Any) -> dict[str, Any]:
    """A prompt that mentions the constraint, and the mass that this restores at the same position."""
    request = PromptRequest.read(data)
    before = decoder_for(models, request.view)
    view, scenario = sampling_screen.settle(request.view, before), before.scenario
    if not before.masks or not scenario.constraint:
        raise InputError("There is no constraint to put in the prompt, or its mask is switched off.")
    path = view.tokens[: view.position]
    if request.what == "options":
        prompt = options.with_options(scenario.prompt, before.masks.language, before.data(path))
    else:
        prompt = options.with_constraint(scenario.prompt, scenario.constraint)
    if scenario.prompt.startswith(prompt.removesuffix(scenario.prompt)):
        raise InputError("The prompt already says that.")
    after = Decoder(scenario.replace(prompt=prompt), before.model)
    if after.room <= len(path):
        raise InputError("With that in the prompt, the reply no longer fits the model's context window.")
    old, new = (sampling_screen.refiltered(decoder, path, None)[0].mask_mass for decoder in (before, after))
    caption = Caption(
        "plain",
        f"The prompt now holds the {request.what}.",
        f"At token {view.position + 1}, after the same reply, the mask kept {percent(old)} of the model's "
        f"probability before and keeps {percent(new)} now. "
        f"{'That is no gain: a small model often ignores an instruction. ' * (new <= old)}Press Run for a fresh reply.",
    )
    return {"prompt": prompt, "html": caption.html(button("Undo", "undoPrompt"))}


class OpeningRequest(Format):
    chart_width: Width


def opening(models: Models, data: Any) -> dict[str, Any]:
    """The recorded first screen, for as long as the model that made it is still loading."""
    model, width = recorded_trace().scenario.model, OpeningRequest.read(data).chart_width
    return paint_recorded(width) if model in (models.listed or ()) and not models.is_loaded(model) else {}


class TimingRequest(Format):
    job: JobName
    view: View


def time_speculation(models: Models, data: Any) -> dict[str, Any]:
    request = TimingRequest.read(data)
    scenario = request.view.active_scenario()
    if len(scenario.model_names()) < 2:
        raise InputError("Only a strategy with a draft model is timed here.")
    timing = partial(rounds_screen.time_against_sampling, scenario, service.models_for(models, scenario))
    html, done = jobs.latest(("timing", request.job), timing, 10**6)
    return {"done": done, "progress": "Timing both ways", "panels": {"timing": html}}


def show_generate_call(models: Models, data: Any) -> dict[str, Any]:
    decoder = decoder_for(models, View.read(data))
    try:
        call = generate_call(decoder.scenario, decoder.prefill + decoder.scenario.path)
    except InputError as reason:
        return {"panels": {"call": f"<p>There is no such call: {escape(str(reason))}</p>"}}
    return {"panels": {"call": f'<pre class="scroll" tabindex="0">{escape(call)}</pre>'}}


EVENTS: dict[str, Handler] = {
    "opening": opening,
    "paint": paint,
    "compare_jump": compare_jump,
    "into_prompt": into_prompt,
    "time_speculation": time_speculation,
    "generate_call": show_generate_call,
}
