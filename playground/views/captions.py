"""The sentences that explain a position. Each is computed from the record, never written for an example."""

from __future__ import annotations

import math
from dataclasses import dataclass
from html import escape
from typing import Literal

from playground.core.sampler import sampler_named
from playground.core.sampling import Sampling
from playground.core.trace import Position, Step, Trace
from playground.views.reading import cut_by, fatal_stage, is_greedy, is_trap, near_tie, short_name
from playground.views.text import code, count, percent, shorten

Tone = Literal["plain", "trap", "warning"]


@dataclass(frozen=True)
class Caption:
    tone: Tone
    title: str
    body: str  # markup

    def html(self, extra: str = "") -> str:
        return f'<div class="caption {self.tone}"><p><strong>{self.title}</strong> {self.body}</p>{extra}</div>'


def explain(position: Position, settings: Sampling, beam: bool = False) -> Caption:
    if stage := fatal_stage(position):
        return _dead_end(position, stage)
    top = position.candidates[0]
    if not isinstance(position, Step):
        favourite = f"{code(top)} ({percent(top.probability)})"
        return Caption("plain", "Next token.", f"The model's favourite is {favourite}. Press Step to choose one.")

    step, chosen = position, position.chosen
    continues_a_word = step.begun and top.role == "text" and top.data[:1].isalnum()
    making = f", making {code(step.begun.encode() + top.data)}" if continues_a_word else ""
    wanted = f"The model wanted {code(top)} ({percent(top.probability)}{making})"
    if step.by == "visitor":
        body = f"You picked {code(chosen)}, the model's number {chosen.rank:,} at {percent(chosen.probability)}."
        if stage := cut_by(chosen):
            body += f" {escape(sampler_named(stage).label)} would have removed it."
        return Caption("plain", "Forced by you.", body + _then_only(step))
    if is_trap(step):
        how = "was taken from that" if beam or settings.greedy_stage() else "was drawn from that"
        how = "is the best of that" if not beam and chosen.after == max(c.after for c in step.candidates) else how
        body = (
            f"{wanted}, which the grammar forbids. Only {percent(step.mask_mass)} of its probability survives "
            f"the mask; {code(chosen)} {how}."
        )
        return Caption("trap", "Grammar trap.", body + _then_only(step))
    if step.by == "grammar":
        what = "the reply is complete, and may only end" if chosen.role == "end" else f"{code(chosen)} had to come next"
        if step.jumped:
            return Caption(
                "plain",
                "Jumped forward.",
                f"The grammar left no choice of text: {what}. The model was not asked.",
            )
        view = (
            f"The model agreed ({percent(top.probability)})."
            if top.allowed
            else f"{wanted}, but no decision was lost here."
        )
        return Caption("plain", "Forced by the grammar.", f"There was no choice of text: {what}. {view}")

    note = (
        ""
        if top.allowed
        else (
            f" The mask removed its favourite, {code(top)} ({percent(top.probability)}), and kept "
            f"{percent(step.mask_mass)} of its probability."
        )
    )
    rank = "the model's favourite" if chosen.rank == 1 else f"the model's number {chosen.rank:,}"
    own = f"{code(chosen)} is {rank}, at {percent(chosen.probability)}"
    if beam:
        return Caption("plain", "On the best beam.", f"{own}.{note}")
    if settings.greedy_stage():
        return Caption("plain", "Greedy.", f"{own}. Temperature 0 takes the best token left.{note}{_near_tie(step)}")
    draw = f"It had a {percent(chosen.after)} chance among the {count(step.after_kept, 'token')} left."
    draw = "The chain left no other token." if step.after_kept == 1 else draw
    return Caption("plain", "Sampled.", f"{own}. {draw}{note}")


def _near_tie(step: Step) -> str:
    if not (rival := near_tie(step)):
        return ""
    return (
        f" <b>Near-tie:</b> {code(rival)} is only {math.log(step.chosen.after / rival.after):.3f} behind in logits, "
        "so another batch or precision could flip this token."
    )


def _then_only(step: Step) -> str:
    return f" After {code(step.chosen)} the grammar leaves only {code(shorten(step.settles, 40))}." * bool(step.settles)


def _dead_end(position: Position, stage: str) -> Caption:
    if position.mask_kept == 0:
        return Caption(
            "warning",
            "Dead end: no valid token in the vocabulary.",
            f"The grammar mask removed the last of the {position.vocabulary_size:,} tokens: "
            "the constraint asks for a byte that this model has no token for.",
        )
    valid = next(candidate for candidate in position.candidates if candidate.allowed)
    last, cutter = sampler_named(stage), sampler_named(valid.removed_by or stage)
    culprit = "temperature 0" if is_greedy(cutter.name) else escape(cutter.short_name)
    which = (
        "The only valid token" if position.mask_kept == 1 else f"The best of {count(position.mask_kept, 'valid token')}"
    )
    which += f", {code(valid)} (number {valid.rank:,}, {percent(valid.probability)}),"
    if last.role == "constraint" and cutter.role != "ban":
        return Caption(
            "warning",
            f"Dead end: {culprit} ran ahead of the mask.",
            f"The grammar mask removed the last token. {which} had already been cut by {culprit}. "
            "Move the mask earlier in the chain.",
        )
    advice = f"Loosen {culprit}" + " or the constraint" * (position.mask_kept < position.vocabulary_size)
    passed_over = any(c.allowed and c.removed_by and is_greedy(c.removed_by) for c in position.candidates)
    if passed_over or (cutter is not last and cutter.role != "ban"):
        advice = "Temperature 0 had left no other. " * (passed_over and cutter is last)
        advice += f"Move {escape(last.short_name)} earlier in the chain"
    return Caption("warning", "Dead end: the chain left no token.", f"{which} was removed by {culprit}. {advice}.")


def second_thoughts(step: Step, drawn_now: int | None) -> Caption | None:
    """What to say when the settings have changed under a token that is already shown."""
    if step.by == "visitor" or step.jumped or drawn_now in (None, step.token_id):
        return None
    title, now = "No longer the choice.", f"As things stand, {code(step.candidate(drawn_now or 0))} would be chosen."
    if step.chosen.removed_by and is_greedy(step.chosen.removed_by):
        return Caption(
            "warning", title, f"{code(step.chosen)} would now be removed by greedy, as it is not the best. {now}"
        )
    if stage := step.chosen.removed_by:
        return Caption(
            "warning", title, f"{code(step.chosen)} would now be removed by {escape(short_name(stage))}. {now}"
        )
    return Caption("plain", title, f"{code(step.chosen)} still survives the chain. {now}")


_RUNAWAYS = {
    "whitespace": "It is stuck in whitespace, which the constraint allows at any length. Bound the whitespace.",
    "digits": "It is stuck in a run of digits, which the constraint lets go on and on. Limit their number.",
    "list": "It keeps adding to a list, which the constraint lets go on and on. Limit its length.",
    "text": "It is running on, or repeating itself, in text that the constraint lets go on and on. Limit its length.",
}


def ending(trace: Trace) -> Caption | None:
    """Why a reply that was cut off is, or is not, a problem."""
    if trace.finish != "length":
        return None
    limit = (
        "the token limit (max_tokens)"
        if len(trace.steps) >= trace.scenario.max_tokens
        else "the model's context window"
    )
    if trace.valid is False:
        body = (
            f"The reply reached {limit} before it was complete, so it breaks the constraint. A mask keeps every "
            "prefix valid, but cannot make the model finish."
        )
        if trace.runaway:
            return Caption("warning", "Valid for ever, and never ending.", f"{_RUNAWAYS[trace.runaway]} {body}")
        return Caption("warning", "Cut off, and so invalid.", body)
    if trace.runaway:
        return Caption(
            "warning",
            "Valid for ever, and never ending.",
            f"{_RUNAWAYS[trace.runaway]} It was cut off by {limit}.",
        )
    return None if "max_tokens" in limit else Caption("warning", "Out of room.", f"The reply reached {limit}.")


def jump_report(jumped: list[Step], plain: list[Step] | None) -> Caption:
    """What jump-forward saved, and whether it changed the answer. `plain` is the run without it."""
    saved = sum(step.jumped for step in jumped)
    title = f"Jump-forward saved {saved} of {count(len(jumped), 'model call')}."
    if plain is None:
        return Caption("plain", title, "Running without it, to compare…")
    pairs = enumerate(zip(jumped, plain, strict=False))
    fork = next((index for index, (one, other) in pairs if one.token_id != other.token_id), None)
    if fork is None:
        return Caption("plain", title, "Without it the model takes the very same tokens.")
    cut = f"token {fork + 1} is {code(jumped[fork].chosen)} here and {code(plain[fork].chosen)} without it"
    one, other = (b"".join(s.chosen.data for s in steps if s.chosen.role != "end") for steps in (jumped, plain))
    if one == other:
        return Caption("plain", title, f"The token boundaries differ ({cut}), but the answer is the same.")
    return Caption("warning", title, f"It changed the answer: {cut}, and from there the model writes {code(other)}.")
