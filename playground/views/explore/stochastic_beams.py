"""Stochastic beams in words and tables: each candidate's log-probability and its noise, and the samples."""

import math

from markupsafe import Markup

from playground.analysis.explore.beams import Beams
from playground.views.digits import apart
from playground.views.explore.beams import fate_cell, parent_cell, replies_table, reply_text, totals_style
from playground.views.inline import bold
from playground.views.markup import Caption, code, paragraph, say, say_counted, table
from playground.views.text import percent

HINTS = {
    "beam-legend": "solid: on the way to the first sample · outlined: kept · struck out: pruned · ✓ finished · "
    "… cut off · = same text as a better one · numbers: total log-probability + noise",
    "beam-candidates-hint": "total: log-probability after the chain",
    "beam-results-hint": "in the order drawn; score = total + noise",
}


def candidates_table(beams: Beams, current: int) -> Markup:
    write = totals_style(beams, current)
    rows = [
        [
            paragraph(parent_cell(beams, lineage, 12), "+", code(lineage[-1])),
            f"{lineage[-1].total:.2f}",
            f"{lineage[-1].offset:+.2f}",
            bold(write(lineage[-1].score)),
            fate_cell(beams, lineage),
        ]
        for lineage in beams.lineages[current]
    ]
    return table(["parent and token", "total", "+ noise", "= score", "fate"], rows)


def results_table(beams: Beams) -> Markup:
    return replies_table(beams, apart(one.score for one in beams.finished))


def captions(beams: Beams, current: int) -> list[Caption]:
    if not (lineages := beams.lineages[current]):
        return [Caption("warning", "Dead end.", "The chain removed the last token of every beam.")]
    leader, likeliest = lineages[0], max(lineages, key=lambda lineage: lineage[-1].total)
    first = say(
        "Each candidate's log-probability gets random noise, and the best sums are kept. The noise is drawn so that "
        "each beam's best child keeps that beam's score. {text} leads, with "
        "{total:.2f} {noise:+.2f} = {score:.2f}.",
        text=reply_text(beams, leader),
        total=leader[-1].total,
        noise=leader[-1].offset,
        score=leader[-1].score,
    )
    passed = None
    if likeliest is not leader:
        fate = "is pruned" if likeliest[-1].fate == "pruned" else f"comes number {lineages.index(likeliest) + 1}"
        passed = say(
            "{text} is likelier, but drew less noise and {fate}.", text=reply_text(beams, likeliest), fate=fate
        )
    found = [Caption("plain", say("Stochastic beams, token {number}.", number=current + 1), paragraph(first, passed))]
    return [*found, _samples_caption(beams)] if beams.done and beams.finished else found


def _samples_caption(beams: Beams) -> Caption:
    samples = beams.finished
    title = say_counted("One sample.", "{count} samples, and none comes twice.", len(samples))
    mass = say_counted(
        "Plain sampling gives it a chance of {mass}.",
        "Plain sampling has a chance of {mass} of drawing one of them.",
        len(samples),
        mass=percent(min(1, sum(math.exp(one.total) for one in samples))),
    )
    likeliest = max(math.exp(one.total) for one in samples)
    repeats = None
    if likeliest * len(samples) >= 1 and len(samples) > 1:
        repeats = say("It would draw the likeliest {share} of the time.", share=percent(likeliest))
    twins = "Some spell the same text in other tokens." if any(one.duplicate for one in samples) else None
    return Caption("plain", title, paragraph(mass, repeats, twins))
