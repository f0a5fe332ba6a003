"""Diverse beams in words and tables: each group's candidates, and the penalties that pushed tokens out."""

from collections.abc import Sequence

from markupsafe import Markup

from playground.analysis.explore.beams import Beams
from playground.formats.trace import BeamCandidate
from playground.views.digits import apart, setting
from playground.views.explore.beams import fate_cell, parent_cell, replies_table, totals_style
from playground.views.explore.lattice import group_letter, group_style
from playground.views.inline import bold, styled
from playground.views.markup import NOTHING, Caption, code, paragraph, say, say_counted, table

HINTS = {
    "beam-legend": "A, B…: the group, in its colour · ↓ pushed out by the penalty · struck out: pruned · ✓ finished · "
    "… cut off · numbers: total log-probability, less the penalties",
    "beam-candidates-hint": "score = total log-probability − the penalties so far",
    "beam-results-hint": "score = (total − penalties) ÷ length<sup>length penalty</sup>",
}


def _group(group: int | None) -> Markup:
    return styled(group_letter(group), f"badge {group_style(group)}")


def candidates_table(beams: Beams, current: int) -> Markup:
    write, rows = totals_style(beams, current), []
    for lineage in beams.lineages[current]:
        last = lineage[-1]
        fate = styled("↓ pushed out", "bad") if last.pushed_out else fate_cell(beams, lineage)
        penalty = bold(f"−{setting(last.penalty)}") if last.penalty else NOTHING
        token = paragraph(_group(last.group), parent_cell(beams, lineage, 12), "+", code(last))
        rows.append([token, f"{last.total:.2f}", penalty, write(last.score), fate])
    return table(["group, parent and token", "total", "penalty now", "score", "fate"], rows)


def results_table(beams: Beams) -> Markup:
    return replies_table(beams, apart(one.score for one in beams.finished), lambda one: _group(one.group))


def captions(beams: Beams, current: int) -> list[Caption]:
    candidates = beams.rounds[current]
    if not candidates:
        return [Caption("warning", "Dead end.", "The mask, or a ban, removed the last token of every beam.")]
    rule = say("The groups choose in turn, and a token costs λ more for each earlier beam that has just taken it.")
    pushed = [candidate for candidate in candidates if candidate.pushed_out]
    body = paragraph(rule, _pushed_out(pushed, candidates) if pushed else "Here that pushed no token out.")
    found = [Caption("plain", say("Diverse beams, token {number}.", number=current + 1), body)]
    if beams.done and beams.finished:
        openings = len({tuple(one.token_ids[: beams.given + 1]) for one in beams.finished})
        variety = say_counted(
            "The {replies} replies all start with the same token.",
            "The {replies} replies start with {count} different tokens.",
            openings,
            replies=len(beams.finished),
        )
        price = say(
            "Their totals run from {best:.2f} to {worst:.2f}.",
            best=max(one.total for one in beams.finished),
            worst=min(one.total for one in beams.finished),
        )
        found.append(Caption("plain", "What the groups found.", paragraph(variety, price)))
    return found


def _pushed_out(pushed: list[BeamCandidate], candidates: Sequence[BeamCandidate]) -> Markup:
    first = pushed[0]
    taken = [one for one in candidates if one.group == first.group and one.fate != "pruned"]
    sentence = say(
        "Group {group} would have taken {token}, but a penalty of {penalty} pushed it out.",
        group=_group(first.group),
        token=code(first),
        penalty=setting(first.penalty),
    )
    return paragraph(sentence, say("It took {token} instead.", token=code(taken[-1])) if taken else None)
