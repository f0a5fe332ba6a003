"""The sentences that explain a step of a server's reply, and what that server can tell."""

from markupsafe import Markup

from playground.constraints.closed_fields import REPLY
from playground.formats.endpoint_reply import EndpointDecision
from playground.formats.endpoint_trace import EndpointCandidate, EndpointStep, EndpointTrace
from playground.interop.endpoint.probe import Abilities
from playground.interop.endpoint.top_chain import Fate
from playground.views.explore.position_facts import short_name
from playground.views.inline import block, bold, styled, weight
from playground.views.markup import Caption, card, code, joined, paragraph, say, table
from playground.views.text import count, percent, shorten, span

WHOSE = {
    "before_mask": "The model's own probabilities, from before the server's mask.",
    "after_mask": "Probabilities from after the server's mask.",
    "unknown": "Probabilities as reported, from before or after any mask.",
}
_NO_KEPT_MASS = {
    "before_mask": "",
    "after_mask": "Its figures are from after its mask, so what the model wanted is not seen.",
    "unknown": "Nothing shows whether its figures are from before or after its mask.",
}
_BOUNDS = {"exact": "", "at_least": "≥ ", "at_most": "≤ "}
_OPTIONS = 30


def main_step(steps: list[EndpointStep]) -> int:
    """The worst trap, in a field if there is one; else the first real choice."""
    traps = [n for n, step in enumerate(steps) if step.may_be_trap]
    first = next((n for n, step in enumerate(steps) if step.real_choice), 0)
    return min(traps, key=lambda n: (not steps[n].field, (steps[n].mask_mass_bounds or (1, 1))[1]), default=first)


def explain(step: EndpointStep, is_masked: bool) -> Caption:
    chosen, own = step.chosen, _own(step)
    if step.by == "visitor":
        return Caption("plain", "Forced by you.", paragraph(own, _then_only(step)))
    if chosen.allowed is False:
        why = "Either the server applied no mask, or its grammar is not this one. Nothing after it is marked."
        return Caption("warning", "Against the constraint.", paragraph(own, why))
    if step.may_be_trap and step.mask_mass_bounds:
        keeps = say("The mask keeps {span} of its probability,", span=span(*step.mask_mass_bounds))
        taken = say("and {token} was taken from that.", token=code(chosen))
        where = say(" in {field}", field=code(shorten(step.field, 40))) if step.field else ""
        heading = say("Grammar trap{where}." if step.trap else "Perhaps a grammar trap{where}.", where=where)
        return Caption("trap", heading, paragraph(_wanted(step), keeps, taken, _then_only(step)))
    overruled = step.favourite and step.favourite.allowed is False and step.figures == "before_mask"
    if step.real_choice is False:
        return Caption("plain", "Forced by the grammar.", paragraph(own, _wanted(step) if overruled else None))
    if is_masked and step.real_choice is None:
        return Caption("plain", "Not marked.", paragraph(own, "It is outside what the constraint describes."))
    kept = say("The mask keeps {span}.", span=span(*step.mask_mass_bounds)) if step.mask_mass_bounds else None
    unseen = _NO_KEPT_MASS[step.figures] if is_masked and step.favourite else None
    title = {"mask": "Chosen by our mask.", "lookahead": "Part of a whole option."}.get(step.by, "The server's choice.")
    return Caption("plain", title, paragraph(own, _wanted(step) if overruled else None, kept, unseen))


def _own(step: EndpointStep) -> Markup:
    chosen = step.chosen
    if chosen.probability is None:
        return say(
            "The server gave no probability for {token}.", token=code(shorten(chosen.data.decode(errors="replace"), 60))
        )
    return about(chosen)


def about(token: EndpointCandidate) -> Markup:
    place = "below the top tokens" if not token.rank else "the favourite" if token.rank == 1 else f"number {token.rank}"
    figure = "" if token.probability is None else f", at {percent(token.probability)}"
    return say("{token} is {place}{figure}.", token=code(token), place=place, figure=figure)


def _wanted(step: EndpointStep) -> Markup:
    top = step.candidates[0]
    goes_on = step.begun and top.role == "text" and top.data[:1].isalnum()
    word = say(", making {word}", word=code(step.begun.encode() + top.data)) if goes_on else ""
    sentence = "The model wanted {token} ({probability}{word}), which the grammar forbids."
    return say(sentence, token=code(top), probability=percent(top.probability or 0), word=word)


def _then_only(step: EndpointStep) -> Markup | None:
    word = code(shorten(step.settles, 40))
    return (
        say("After {token} the grammar leaves only {word}.", token=code(step.chosen), word=word)
        if step.settles
        else None
    )


def under_the_sliders(step: EndpointStep, fate: Fate, why_undecided: str) -> Caption | None:
    """`fate` is the chosen token's."""
    if why_undecided and step.favourite:
        return Caption("plain", "No effect is shown.", why_undecided)
    if fate.removed_by and step.chosen.allowed is not False and step.by != "visitor":
        body = say(
            "{stage} would remove {token}.", stage=short_name(fate.removed_by).capitalize(), token=code(step.chosen)
        )
        return Caption("warning", "Under these settings.", paragraph(body, "Press Run to ask the server again."))
    return None


def ending(trace: EndpointTrace) -> Caption | None:
    if trace.finish == "length":
        broken = "It is not complete, so it breaks the constraint." if trace.valid is False else None
        return Caption("warning", "Cut off.", paragraph("The reply reached its token limit, or the server's.", broken))
    if trace.valid is False:
        return Caption(
            "warning", "Invalid.", paragraph(trace.objection or "The constraint does not accept this reply.")
        )
    return None


def decision_caption(decision: EndpointDecision) -> Caption:
    scored = sum(option.kind != "at_most" for option in decision.options)
    body = say(
        "For {field}, {option} was chosen among {total} whole options.",
        field=code(decision.field) if decision.field not in ("", REPLY) else "this text",
        option=code(shorten(decision.options[decision.chosen].text, 40)),
        total=len(decision.options),
    )
    skipped = f"{scored} had to be scored: the others could no longer win." if scored < len(decision.options) else None
    return Caption("plain", "Lookahead.", paragraph(body, skipped))


def decision_panel(decision: EndpointDecision) -> Markup:
    ranked = sorted(enumerate(decision.options), key=lambda entry: (entry[0] != decision.chosen, -entry[1].after))
    is_exact, rows = all(option.kind == "exact" for option in decision.options), []
    for index, option in ranked[:_OPTIONS]:
        name = paragraph(code(shorten(option.text, 60)), styled("✓ chosen" if index == decision.chosen else "", "good"))
        figures = [f"{_BOUNDS[option.kind]}{option.logprob:.2f}", f"{option.offset:+.2f}"]
        rows.append([name, *figures, *([weight(option.after)] if is_exact else [])])
    headings = ["whole option", "log-probability", "less this offset", *(["share"] if is_exact else [])]
    hint = "≤: it could not win, and was not scored. ≥: the server wrote it in unusual tokens."
    return card(
        "The whole options", "the model's own", table(headings, rows, "wrap") + block("" if is_exact else hint, "hint")
    )


def what_it_tells(trace: EndpointTrace, step: EndpointStep, abilities: Abilities | None, no_server: str) -> Markup:
    """`no_server` says why nothing more can be asked, if so."""
    top = max(sum(bool(one.rank) for one in each.candidates) for each in trace.steps)
    no_figures = "" if top else (abilities and abilities.why_no_figures) or "This reply came with none."
    rows = [
        _row("Top tokens", f"{count(top, 'token')} a step, each figure exact. {WHOSE[step.figures]}", no_figures),
        _row(
            "Kept mass and traps",
            "Bounds: from the allowed tokens that were reported, to those and all that were not.",
            no_figures or _NO_KEPT_MASS[step.figures],
        ),
        _row(
            "Temperature, top-k, top-p, min-p",
            "Where the top tokens decide it. Elsewhere the chart has a range, or a question mark.",
            no_figures,
        ),
    ]
    if abilities or no_server:
        branch, scoring = (abilities.why_no_continuing, abilities.why_no_scoring) if abilities else ("", "")
        rows += [
            _row("Taking a branch", "The server goes on from your token, under our mask.", no_server or branch),
            _row("Lookahead and calibration", "At a request or more for each option.", no_server or scoring),
        ]
    rows.append(
        _row("Grow, Whole reply, the stages' pictures and the Trap lab", "", "They need every token's probability.")
    )
    notes = joined(block(note, "hint") for note in trace.notes)
    thinking = block(paragraph("Its reasoning:", code(shorten(trace.thinking, 2000))) if trace.thinking else "", "hint")
    return card("What this server tells", "", joined(rows) + notes + thinking)


def _row(what: str, how: str, why_not: str) -> Markup:
    mark = styled("✕", "bad") if why_not else styled("✓", "good")
    return block(paragraph(mark, bold(f"{what}: off." if why_not else f"{what}."), why_not or how))
