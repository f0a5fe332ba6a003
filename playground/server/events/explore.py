"""The Explore tab's events."""

from __future__ import annotations

from html import escape
from typing import Any, Literal

from playground.algorithms.strategies.sample import sample
from playground.base.errors import InputError
from playground.base.formats import Format
from playground.core.decoder import Decoder
from playground.core.scenario import Beam, BestOfN, Sample, Speculative
from playground.model.registry import Models
from playground.server import jobs
from playground.server.events.dispatch import Handler, JobName, Width
from playground.server.explore import beam_screen, options, rounds_screen, sampling_screen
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


def decoder_for(models: Models, view: View) -> Decoder:
    return Decoder(view.active_scenario(), models.model(view.scenario.model))


def paint(models: Models, data: Any) -> dict[str, Any]:
    request = Request.read(data)
    view, decoder = request.view, decoder_for(models, request.view)
    decoder.check_tokens(view.tokens)
    seconds = 0 if request.generate == "step" else jobs.SLICE_SECONDS
    strategy = view.scenario.strategy
    if not isinstance(strategy, Sample) and decoder.is_finished(view.scenario.path):
        raise InputError("The forced tokens already finish the reply, so this strategy has nothing to do.", "path")
    if request.generate != "none":
        ahead = view.tokens[: decoder.valid_length(view.tokens)] if isinstance(strategy, Sample) else view.scenario.path
        models.prefetch(decoder.scenario.replace(path=ahead))
    more = None if request.generate == "none" else seconds
    if isinstance(strategy, BestOfN):
        return rounds_screen.paint_best_of_n(view, decoder, strategy, more).to_dict(decoder)
    if isinstance(strategy, Speculative):
        draft = models.model(strategy.draft_model)
        return rounds_screen.paint_speculative(view, decoder, draft, strategy, more).to_dict(decoder)
    if isinstance(strategy, Beam):
        if request.generate != "none":
            view = beam_screen.extend(view, decoder, strategy, seconds)
        return beam_screen.paint(view, decoder, strategy).to_dict(decoder)

    view = sampling_screen.settle(view, decoder)
    if request.generate != "none":
        extended = sampling_screen.extend(view, decoder, seconds)
        view = extended.replace(position=view.position) if request.generate == "fill" else extended
        if request.generate == "run" and decoder.is_finished(view.tokens):
            view = view.replace(position=sampling_screen.most_telling_position(view, decoder))
    return sampling_screen.paint(view, decoder, request.chart_width, request.full_width).to_dict(decoder)


def compare_jump(models: Models, data: Any) -> dict[str, Any]:
    """Run the same scenario without jump-forward, a slice at a time, and say what changed."""
    view = View.read(data)
    decoder = decoder_for(models, view)
    view = sampling_screen.settle(view, decoder)
    start = view.tokens[: max(view.forced, default=-1) + 1]
    plain = Decoder(decoder.scenario.replace(strategy=Sample()), decoder.model)
    key = ("plain", plain.model, plain.scenario, start)
    steps, done = jobs.advance(key, lambda: sample(plain, start), 30_000, seconds=jobs.SLICE_SECONDS)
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
    strategy = request.view.scenario.strategy
    if not isinstance(strategy, Speculative):
        raise InputError("Only speculative sampling is timed here.")
    decoder, draft = decoder_for(models, request.view), models.model(strategy.draft_model)
    html, done = jobs.latest(
        ("timing", request.job), lambda: rounds_screen.time_speculation(decoder, draft, strategy), 10**6
    )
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
