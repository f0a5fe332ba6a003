"""The Explore tab's events."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from markupsafe import Markup

from playground import service
from playground.algorithms.strategies.sample import Sample
from playground.analysis.explore import tree_growth
from playground.analysis.fixes.describe_schema import described
from playground.analysis.fixes.list_options import options_line
from playground.base import limits, validation
from playground.base.errors import InputError
from playground.base.render_lock import RenderLock
from playground.base.tokens import Tokens
from playground.base.validation import Format
from playground.constraints.closed_fields import next_closed_field
from playground.engine.decoder import Decoder
from playground.engine.detection import detection
from playground.engine.recording.recorder import recorded_steps
from playground.engine.run import Run
from playground.engine.token_healing import Healing
from playground.formats.scenario import Scenario
from playground.model.registry import Models
from playground.server import jobs
from playground.server.events.dispatch import Width
from playground.server.explore import endpoint_screen, rounds_screen, sampling_screen
from playground.server.explore.method_cards import reply_detection
from playground.server.explore.recorded import paint_recorded, recorded_trace
from playground.server.explore.records import refiltered
from playground.server.explore.screen import Screen
from playground.server.explore.served import served
from playground.server.explore.view import View
from playground.server.explore.whole_reply import segments
from playground.server.jobs import JobRequest
from playground.server.replies import Reply
from playground.views.explore import captions, small_panels
from playground.views.explore.generate_call import generate_call
from playground.views.explore.reply import prompt_tokens
from playground.views.explore.reply_map import draw_map
from playground.views.explore.watermark import watermark_panel
from playground.views.inline import block
from playground.views.markup import button, say
from playground.views.script import run_script

_GROWTH = 30  # nodes for each press of Grow
_DETECTED_TOKENS = 1000  # that are listed; all of them count
RENDER_LOCK = RenderLock(seconds=0.08)  # a screen that takes longer is a large one, which the rest should not wait for
_STEP_HEAD_START = 2  # seconds. A step has waited for the model already, and a slider's late values are skipped.


class Request(Format):
    view: View
    # step: one token. run: a slice of time, following the newest token. fill: the same, staying put.
    generate: Literal["none", "step", "run", "fill"] = "none"
    width: Width = 1000


def run_for(models: Models, view: View) -> Run:
    scenario = view.active_scenario()
    return Run.of(scenario, *service.models_for(models, scenario))


def decoder_for(models: Models, view: View) -> Decoder:
    return run_for(models, view).decoder


def settled(models: Models, view: View) -> tuple[View, Decoder]:
    """The view, cut back to what its scenario allows, and that scenario's decoder."""
    decoder = decoder_for(models, view)
    return sampling_screen.settle(view, decoder), decoder


def paint(models: Models, data: Any) -> Screen:
    request = Request.read(data)
    if models.is_at_endpoint(request.view.scenario.model):
        return endpoint_screen.paint(models, request.view, request.generate)
    asked, run = request.view, run_for(models, request.view)
    decoder, seconds = run.decoder, {"none": None, "step": 0}.get(request.generate, jobs.SLICE_SECONDS)
    if not asked.scenario.strategy.stepwise:
        if decoder.is_finished(asked.scenario.path):
            raise InputError("The forced tokens already finish the reply, so this strategy has nothing to do.", "path")
        return rounds_screen.paint(asked, run, seconds)
    view = sampling_screen.settle(asked, decoder)
    if seconds is not None:
        extended = sampling_screen.extend(view, run, seconds)
        view = (
            extended.replace(position=min(view.position, extended.position)) if request.generate == "fill" else extended
        )
        if request.generate == "run" and decoder.is_finished(view.tokens):
            view = view.replace(position=sampling_screen.position_to_show(view, decoder))
    if view.position != asked.position:
        view = view.replace(grown=())
    with RENDER_LOCK.take(_STEP_HEAD_START if request.generate == "step" else 0):
        return sampling_screen.paint(asked, view, run, request.width)


@dataclass(frozen=True, kw_only=True)
class Grown(Reply):
    tails: list[Tokens]  # each from the position shown on


def grow(models: Models, data: Any) -> Grown:
    view, decoder = settled(models, View.read(data))
    if not (count := min(_GROWTH, limits.TREE_NODES - len(view.grown))):
        raise InputError(f"The tree has grown to its limit of {limits.TREE_NODES} nodes.")
    if not (tails := tree_growth.grow(decoder, view.tokens[: view.position], set(view.grown), count)):
        raise InputError("Nothing is left to grow: the chain allows no other token from here.")
    return Grown(tails=tails)


def whole_reply(models: Models, data: Any) -> Reply:
    view, decoder = settled(models, View.read(data))
    return Reply(panels={"map": draw_map(segments(view, decoder), view.position)})


@dataclass(frozen=True, kw_only=True)
class Text(Reply):
    text: str


def reply_text(models: Models, data: Any) -> Text:
    view = View.read(data)
    if models.is_at_endpoint(view.scenario.model):
        return Text(text=served(view).reply.text)
    decoder = decoder_for(models, view)
    decoder.check_tokens(view.tokens)
    return Text(text=decoder.text(view.tokens))


def tokenised_prompt(models: Models, data: Any) -> Reply:
    scenario = Scenario.read(data)
    vocabulary = models.vocabulary(scenario.model)
    given = scenario.prompt_tokens(vocabulary)
    is_healed = scenario.token_healing and Healing.of(given, vocabulary)
    tokens = [vocabulary.token(token) for token in (given[:-1] if is_healed else given)]
    return Reply(panels={"prompt-tokens": prompt_tokens(tokens)})


def compare_jump(models: Models, data: Any) -> Reply:
    """Run the same scenario without jump-forward, a slice at a time, and say what changed."""
    view, decoder = settled(models, View.read(data))
    start = view.tokens[: max(view.borrowed, max(view.forced, default=-1) + 1)]
    plain = decoder.scenario.replace(strategy=Sample())
    start_run = partial(recorded_steps, run_for(models, view).under(plain).resumed(start))
    key = jobs.Key("plain", (decoder.model, plain, start))
    steps, done = jobs.advance(key, start_run, 30_000, seconds=jobs.SLICE_SECONDS, polling=True)
    jumped = sampling_screen.steps_of(view, decoder)[len(start) :]
    return Reply(done=done, panels={"jump-report": captions.jump_report(jumped, steps if done else None).html()})


class DetectRequest(Format):
    view: View
    text: validation.Text


def detect_in_text(models: Models, data: Any) -> Reply:
    """The watermark's detector on a visitor's text, beside the reply's line."""
    request = DetectRequest.read(data)
    view, decoder = settled(models, request.view)
    if not (found := detection(decoder.settings, decoder.vocabulary, request.text.encode())):
        return Reply()
    listed = range(min(len(found.tokens), _DETECTED_TOKENS))
    return Reply(panels={"detected": watermark_panel(found, listed, earlier=reply_detection(decoder, view.tokens))})


class PromptRequest(Format):
    view: View
    what: Literal["options", "constraint"]


@dataclass(frozen=True, kw_only=True)
class Prompted(Reply):
    prompt: str


def into_prompt(models: Models, data: Any) -> Prompted:
    """A prompt that mentions the constraint, and the mass that this restores at the same position."""
    request = PromptRequest.read(data)
    view, before = settled(models, request.view)
    scenario = before.scenario
    if not before.masks or not scenario.constraint:
        raise InputError("There is no constraint to put in the prompt, or its mask is switched off.")
    path = view.tokens[: view.position]
    if request.what == "options":
        if not (closed := next_closed_field(scenario.constraint, before.data(path))):
            raise InputError(
                "The constraint offers no short list of options at this position. Move to a token where it does, or "
                "put the whole constraint in the prompt."
            )
        prompt = options_line([closed]) + scenario.prompt
    else:
        prompt = described(scenario.constraint) + scenario.prompt
    if scenario.prompt.startswith(prompt.removesuffix(scenario.prompt)):
        raise InputError("The prompt already says that.")
    after = run_for(models, view).under(scenario.replace(prompt=prompt)).decoder
    if after.context_left <= len(path):
        raise InputError("With that in the prompt, the reply no longer fits the model's context window.")
    old, new = (refiltered(decoder, path, None)[0].mask_mass for decoder in (before, after))
    caption = captions.prompted(request.what == "options", view.position, old, new)
    return Prompted(prompt=prompt, panels={"prompt-report": caption.html(button("Undo", "undo"))})


def opening(models: Models, _data: Any) -> Reply:
    """The recorded first screen, for as long as the model that made it is still loading."""
    model = recorded_trace().scenario.model
    return paint_recorded() if model in (models.listed or ()) and not models.is_loaded(model) else Reply()


class ViewJobRequest(JobRequest):
    view: View


def time_speculation(models: Models, data: Any) -> Reply:
    request = ViewJobRequest.read(data)
    scenario = request.view.active_scenario()
    if not scenario.strategy.drafts:
        raise InputError("Only a strategy that drafts tokens is timed here.")
    timing = partial(rounds_screen.time_against_sampling, scenario, service.models_for(models, scenario))

    def draw(report: Markup, done: bool) -> Reply:
        return Reply(done=done, progress="Timing both ways", panels={"timing": report})

    # The job's own name is in the key, since each press of the button should measure again.
    return jobs.answer(request, jobs.key_for("timing", models, scenario, request.job), timing, limits.MB, draw)


def show_generate_call(models: Models, data: Any) -> Reply:
    if models.is_at_endpoint((view := View.read(data)).scenario.model):
        return Reply(panels={"call": small_panels.source_code(run_script(view.active_scenario(), at_endpoint=True))})
    decoder = decoder_for(models, view)
    try:
        call = small_panels.source_code(generate_call(decoder))
    except InputError as reason:
        why = say("transformers cannot run this by itself: {reason} This script runs it:", reason=str(reason))
        call = block(why, "hint") + small_panels.source_code(run_script(decoder.scenario))
    return Reply(panels={"call": call})
