"""A closed field's whole options, as lookahead scored them."""

import math

from markupsafe import Markup

from playground.constraints.closed_fields import REPLY
from playground.formats.trace import Decision
from playground.views.inline import block, styled, weight
from playground.views.markup import Caption, card, code, paragraph, say, say_counted, table
from playground.views.text import percent, shorten

_SHOWN = 30


def field_label(field: str) -> Markup:
    return code(field) if field not in ("", REPLY) else say("the reply") if field else say("this word")


def decision_caption(decision: Decision) -> Caption:
    chosen = decision.options[decision.chosen]
    body = say(
        "For {field}, {count} whole options were scored in one pass, and {option} was chosen at {share}.",
        field=field_label(decision.field),
        count=len(decision.options),
        option=code(shorten(chosen.text, 40)),
        share=percent(chosen.after),
    )
    if decision.masked in (None, decision.chosen):
        agrees = say("The mask alone would have come to the same.") if decision.masked is not None else ""
        return Caption("plain", "Lookahead.", paragraph(body, agrees))
    other = code(shorten(decision.options[decision.masked or 0].text, 40))
    differs = say("Token by token, the mask's best choices lead to {option}.", option=other)
    return Caption("trap", "Lookahead changes the answer.", paragraph(body, differs))


def decision_panel(decision: Decision) -> Markup:
    calibrated, rows = any(option.offset for option in decision.options), []
    moved = calibrated or any(not math.isclose(one.after, one.share, rel_tol=1e-6) for one in decision.options)
    ranked = sorted(enumerate(decision.options), key=lambda entry: (entry[0] != decision.chosen, -entry[1].after))
    for index, option in ranked[:_SHOWN]:
        marks = paragraph(
            styled("✓ chosen" if index == decision.chosen else "", "good"),
            styled("the mask's pick" if index == decision.masked else "", "hint"),
        )
        offset = [f"{option.offset:+.2f}"] if calibrated else []
        rows.append(
            [
                paragraph(code(shorten(option.text, 60)), marks),
                f"{option.logprob:.2f}",
                weight(option.share),
                *offset,
                *([weight(option.after)] if moved else []),
            ]
        )
    headings = ["whole option", "log-probability", "share"]
    if moved:
        headings += ["less this offset", "calibrated"] if calibrated else ["after bans and penalties"]
    hint = say_counted(
        "the model's own, with no end token; {count} position",
        "the model's own, with no end token; {count} positions",
        decision.positions,
    )
    more = f"{len(ranked) - len(rows)} less likely options are not shown." if len(ranked) > len(rows) else ""
    return card("The whole options", hint, table(headings, rows, "wrap") + block(more, "hint"))
