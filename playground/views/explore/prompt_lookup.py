"""Prompt lookup: the span that was copied as a draft, and how much of it was accepted."""

from collections.abc import Sequence

from markupsafe import Markup

from playground.formats.trace import Lookup, SpeculativeRound
from playground.views.explore.rounds import totals_card
from playground.views.inline import styled
from playground.views.markup import NOTHING, Caption, card, code, macro, paragraph, say, table
from playground.views.text import count, percent

_span = macro("lookup.html", "span")


def lookup_caption(round_: SpeculativeRound, lookup: Lookup, number: int) -> Caption:
    ngram, accepted = code(b"".join(token.data for token in lookup.ngram)), sum(one.accepted for one in round_.drafted)
    where = "the prompt" if lookup.in_prompt else "the reply"
    if lookup.source is None:
        body = say("The text ends in {ngram}, which has not come before, so there is no draft.", ngram=ngram)
    elif not round_.drafted:
        body = say(
            "{ngram} came before in {where}, but what followed it is not allowed here.", ngram=ngram, where=where
        )
    else:
        body = say(
            "The text ends in {ngram}, which came before in {where}. What followed it there is the draft: one call "
            "checked {drafted} and accepted {accepted}.",
            ngram=ngram,
            where=where,
            drafted=count(len(round_.drafted), "token"),
            accepted=accepted,
        )
    if round_.dead_end:
        return Caption("warning", "Dead end.", paragraph(body, "Then the chain left no token."))
    then = [say("The model then wrote {token} itself.", token=code(token)) for token in round_.residual]
    return Caption("plain", say("Round {number}.", number=number), paragraph(body, *then))


def lookup_panel(rounds: Sequence[SpeculativeRound], current: int, lookup: Lookup) -> Markup:
    round_ = rounds[current]
    verdicts = [("accepted" if one.accepted else "dropped" if one.p is None else "rejected") for one in round_.drafted]
    picture = _span(lookup, list(zip(round_.drafted, verdicts, strict=True)), round_.residual)
    marks = {
        "accepted": styled("✓ accepted", "good"),
        "rejected": styled("✕ rejected", "bad"),
        "dropped": styled("dropped", "hint"),
    }
    rows = [
        [code(one), "–" if one.p is None else percent(one.p), marks[verdict]]
        for one, verdict in zip(round_.drafted, verdicts, strict=True)
    ]
    hint = "accepted if the model's own draw is that very token; p is after the chain"
    checks = card("The check", hint, table(["drafted", "its chance p", "verdict"], rows)) if rows else NOTHING
    return (
        card("The lookup", "outlined: the match · ✓ accepted · ✕ rejected · faded: not used", picture)
        + checks
        + totals_card(rounds)
    )
