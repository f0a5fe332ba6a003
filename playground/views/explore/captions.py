"""The sentences that explain a position. Each is computed from the record, never written for an example."""

from markupsafe import Markup

from playground.base.phrases import listing
from playground.formats.sampler_registry import sampler_named
from playground.formats.sampling import Sampling
from playground.formats.trace import Position, Step
from playground.views.explore.dead_ends import dead_end
from playground.views.explore.position_facts import cut_by, fatal_stage, is_greedy, near_tie, short_name
from playground.views.markup import Caption, code, paragraph, say, say_counted
from playground.views.text import count, percent, shorten


def explain(position: Position, settings: Sampling, beam: bool = False, lender: str | None = None) -> Caption:
    """`lender` is the label of the strategy that chose the reply's earlier tokens, if another did."""
    if stage := fatal_stage(position):
        return dead_end(position, stage)
    if not isinstance(position, Step):
        top = position.candidates[0]
        body = say(
            "The model's favourite is {token} ({probability}). Press Step to choose one.",
            token=code(top),
            probability=percent(top.probability),
        )
        return Caption("plain", "Next token.", body)
    if position.by == "visitor":
        return _picked(position)
    if position.trap:
        return _trap(position, settings, beam)
    if position.by == "grammar":
        return _forced(position)
    return _chosen(position, settings, beam, lender)


def _picked(step: Step) -> Caption:
    chosen, stage = step.chosen, cut_by(step.chosen)
    body = say(
        "You picked {token}, the model's number {rank:,} at {probability}.",
        token=code(chosen),
        rank=chosen.rank,
        probability=percent(chosen.probability),
    )
    removed = say("{stage} would have removed it.", stage=sampler_named(stage).label) if stage else None
    return Caption("plain", "Forced by you.", paragraph(body, removed, _then_only(step)))


def _wanted(step: Step) -> Markup:
    top = step.candidates[0]
    values = {"token": code(top), "probability": percent(top.probability)}
    if step.begun and top.role == "text" and top.data[:1].isalnum():
        word = code(step.begun.encode() + top.data)
        return say(
            "The model wanted {token} ({probability}, making {word}), which the grammar forbids.", word=word, **values
        )
    return say("The model wanted {token} ({probability}), which the grammar forbids.", **values)


def _trap(step: Step, settings: Sampling, beam: bool) -> Caption:
    values = {"kept": percent(step.mask_mass), "token": code(step.chosen)}
    if not beam and step.chosen.after == max(candidate.after for candidate in step.candidates):
        rest = say("Only {kept} of its probability survives the mask; {token} is the best of that.", **values)
    elif beam or step.by == "earlier" or settings.greedy_stage():
        rest = say("Only {kept} of its probability survives the mask; {token} was taken from that.", **values)
    else:
        rest = say("Only {kept} of its probability survives the mask; {token} was drawn from that.", **values)
    title = say("Grammar trap in {field}.", field=code(shorten(step.field, 40))) if step.field else say("Grammar trap.")
    return Caption("trap", title, paragraph(_wanted(step), rest, _then_only(step)))


def _forced(step: Step) -> Caption:
    top = step.candidates[0]
    if step.chosen.role == "end":
        what = say("There was no choice of text: the reply is complete, and may only end.")
    else:
        what = say("There was no choice of text: {token} had to come next.", token=code(step.chosen))
    if step.jumped:
        return Caption("plain", "Jumped forward.", paragraph(what, "The model was not asked."))
    if top.allowed:
        view = say("The model agreed ({probability}).", probability=percent(top.probability))
    else:
        view = paragraph(_wanted(step), "With no other text on offer, that is not counted as a trap.")
    return Caption("plain", "Forced by the grammar.", paragraph(what, view))


def _chosen(step: Step, settings: Sampling, beam: bool, lender: str | None) -> Caption:
    top, chosen = step.candidates[0], step.chosen
    place = "favourite" if chosen.rank == 1 else f"number {chosen.rank:,}"
    own = say("{token} is the model's {place}, at {p}.", token=code(chosen), place=place, p=percent(chosen.probability))
    masked = None
    if not top.allowed:
        masked = say(
            "The mask removed its favourite, {token} ({probability}), and kept {kept} of its probability.",
            token=code(top),
            probability=percent(top.probability),
            kept=percent(step.mask_mass),
        )
    if step.by == "earlier" and lender:
        return Caption("plain", say("From {strategy}.", strategy=lender), paragraph(own, masked))
    if step.by == "earlier":
        earlier = say("It was chosen under other settings than these, or by another strategy.")
        return Caption("plain", "Chosen earlier.", paragraph(own, earlier, masked))
    if beam:
        return Caption("plain", "Chosen by the strategy.", paragraph(own, masked))
    if settings.greedy_stage():
        rule = say("Temperature 0 takes the best token left.")
        if steering := [stage.short_name for stage in settings.running() if stage.role == "steer"]:
            rule = say(
                "With {stages}, it has {after}, and temperature 0 takes the best.",
                stages=listing(steering),
                after=percent(chosen.after),
            )
        return Caption("plain", "Greedy.", paragraph(own, rule, masked, _near_tie(step)))
    draw = say_counted(
        "The chain left no other token.",
        "Its chance was {chance} among the {count:,} tokens left.",
        step.after_kept,
        chance=percent(chosen.after),
    )
    return Caption("plain", "Sampled.", paragraph(own, draw, masked))


def _near_tie(step: Step) -> Markup | None:
    if not (rival := near_tie(step)):
        return None
    return say(
        "<b>Near-tie:</b> {token} is only {gap:.3f} behind in logits, so another batch or precision could flip this "
        "token.",
        token=code(rival),
        gap=step.lead_over(rival),
    )


def _then_only(step: Step) -> Markup | None:
    if not step.settles:
        return None
    return say(
        "After {token} the grammar leaves only {word}.", token=code(step.chosen), word=code(shorten(step.settles, 40))
    )


def draw_changed(step: Step, drawn_now: int | None) -> Caption | None:
    """What to say when the settings have changed under a token that is already shown."""
    if step.by == "visitor" or step.jumped or drawn_now is None or drawn_now == step.token_id:
        return None
    token, stage = code(step.chosen), step.chosen.removed_by
    if not stage:
        fate = say("{token} still survives the chain.", token=token)
    elif is_greedy(stage):
        fate = say("{token} would now be removed by greedy, as it is not the best.", token=token)
    else:
        fate = say("{token} would now be removed by {stage}.", token=token, stage=short_name(stage))
    now = say("As things stand, {token} would be chosen.", token=code(step.candidate(drawn_now)))
    return Caption("warning" if stage else "plain", "No longer the choice.", paragraph(fate, now))


def pasted(model: str) -> Caption:
    body = say("The probabilities are {model}'s, not those of the model that wrote it.", model=model)
    return Caption("plain", "Your pasted reply.", body)


def guess() -> Caption:
    return Caption("plain", "What comes next?", "Make your guess, and then press Reveal, or R.")


def prompted(options: bool, position: int, before: float, after: float) -> Caption:
    title = say("The prompt now holds the options.") if options else say("The prompt now holds the constraint.")
    kept = (
        f"At token {position + 1}, after the same reply, the mask kept {percent(before)} of the model's probability "
        f"before and keeps {percent(after)} now."
    )
    no_gain = say("That is no gain: a small model often ignores an instruction.") if after <= before else None
    return Caption("plain", title, paragraph(kept, no_gain, "Press Run for a fresh reply."))


def jump_report(jumped: list[Step], plain: list[Step] | None) -> Caption:
    """What jump-forward saved, and whether it changed the answer. `plain` is the run without it."""
    title = f"Jump-forward saved {sum(step.jumped for step in jumped)} of {count(len(jumped), 'model call')}."
    if plain is None:
        return Caption("plain", title, "Running without it, to compare…")
    pairs = enumerate(zip(jumped, plain, strict=False))
    fork = next((index for index, (one, other) in pairs if one.token_id != other.token_id), None)
    if fork is None:
        return Caption("plain", title, "Without it the model takes the very same tokens.")
    cut = say(
        "Token {number} is {here} here and {without} without it.",
        number=fork + 1,
        here=code(jumped[fork].chosen),
        without=code(plain[fork].chosen),
    )
    one, other = (b"".join(s.chosen.data for s in steps if s.chosen.role != "end") for steps in (jumped, plain))
    if one == other:
        return Caption("plain", title, paragraph(cut, "Only the token boundaries differ: the answer is the same."))
    changed = say("That changed the answer: without it the model writes {text}.", text=code(other))
    return Caption("warning", title, paragraph(cut, changed))
