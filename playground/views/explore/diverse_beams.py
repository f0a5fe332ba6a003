"""Diverse beams in words and tables: each group's candidates, and the penalties that pushed tokens out."""

from collections.abc import Sequence

from markupsafe import Markup

from playground.analysis.explore.beams import Beams
from playground.base.sequences import shared_length
from playground.formats.trace import BeamCandidate
from playground.views.digits import apart, setting
from playground.views.explore.beams import fate_cell, parent_cell, replies_table, totals_style
from playground.views.explore.lattice import group_letter, group_style
from playground.views.inline import bold, styled
from playground.views.markup import Caption, code, paragraph, say, table

HINTS = {
    "beam-legend": "A, B…: the group · solid: the reply shown · ↓ pushed out · struck out: pruned · ✓ finished · "
    "… cut off · numbers: total log-probability − penalties",
    "beam-candidates-hint": "score = total log-probability − penalties; this round's is in bold",
    "beam-results-hint": "score = (total − penalties) ÷ length<sup>length penalty</sup>",
}


def _group(group: int | None) -> Markup:
    return styled(group_letter(group), f"badge {group_style(group)}")


def candidates_table(beams: Beams, current: int) -> Markup:
    write, rows = totals_style(beams, current), []
    for lineage in beams.lineages[current]:
        last = lineage[-1]
        fate = styled("↓ pushed out", "bad") if last.pushed_out else fate_cell(beams, lineage)
        earlier = round(-last.offset - last.penalty, 9)
        penalties = paragraph(
            f"−{setting(earlier)}" if earlier else None, bold(f"−{setting(last.penalty)}") if last.penalty else None
        )
        token = paragraph(_group(last.group), parent_cell(beams, lineage, 12), "+", code(last))
        rows.append([token, f"{last.total:.2f}", penalties, write(last.score), fate])
    return table(["group, parent and token", "total", "penalties", "score", "fate"], rows)


def results_table(beams: Beams) -> Markup:
    return replies_table(beams, apart(one.score for one in beams.finished), lambda one: _group(one.group))


def captions(beams: Beams, current: int) -> list[Caption]:
    candidates = beams.rounds[current]
    if not candidates:
        return [Caption("warning", "Dead end.", "The mask, or a ban, removed the last token of every beam.")]
    rule = say("The groups choose in turn, and a token costs λ more for each earlier beam that has just taken it.")
    pushed = [candidate for candidate in candidates if candidate.pushed_out]
    body = paragraph(rule, _pushed_out(pushed[0], candidates) if pushed else "Here that pushed no token out.")
    found = [Caption("plain", say("Diverse beams, token {number}.", number=current + 1), body)]
    return [*found, _what_was_found(beams)] if beams.done and beams.finished else found


def _what_was_found(beams: Beams) -> Caption:
    replies, totals = [tuple(one.token_ids) for one in beams.finished], [one.total for one in beams.finished]
    different, shared = len({one.text for one in beams.finished}), shared_length(*replies)
    variety = say("Among their {count} replies there is only one text.", count=len(replies))
    if different > 1:
        variety = say(
            "Their {count} replies have {different} different texts, and part {ways} ways at token {number}.",
            count=len(replies),
            different=different,
            ways=len({reply[: shared + 1] for reply in replies}),
            number=shared - beams.given + 1,
        )
    price = say("The totals run from {best:.2f} to {worst:.2f}.", best=max(totals), worst=min(totals))
    return Caption("plain", "What the groups found.", paragraph(variety, price))


def _pushed_out(pushed: BeamCandidate, candidates: Sequence[BeamCandidate]) -> Markup:
    sentence = say(
        "Group {group} would have taken {token}, but a penalty of {penalty} pushed it out.",
        group=_group(pushed.group),
        token=code(pushed),
        penalty=setting(pushed.penalty),
    )
    taken = [one for one in candidates if one.group == pushed.group and one.fate != "pruned"]
    newcomer = min(taken, key=lambda one: one.score + one.penalty, default=None)  # the worst but for the penalties
    return paragraph(sentence, say("It took {token} instead.", token=code(newcomer)) if newcomer else None)
