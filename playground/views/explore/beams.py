"""A beam search in words and tables: one round's candidates, the finished replies, and why the winner won."""

from collections.abc import Callable, Sequence

from markupsafe import Markup

from playground.analysis.explore.beams import Beams, Lineage, Search, ids
from playground.base.tokens import Token
from playground.formats.trace import Hypothesis
from playground.views.digits import apart
from playground.views.inline import block, styled
from playground.views.markup import NOTHING, Caption, button, code, paragraph, say, say_counted, table
from playground.views.text import shorten

Style = Callable[[float], str]
FINISHES = {"eos": NOTHING, "stop": "(stop text)", "length": "(cut off)", "dead_end": "(dead end)", None: "(so far)"}
HINTS = {
    "beam-legend": "solid: on the way to the reply shown · outlined: kept · struck out: pruned · ✓ finished · "
    "… cut off · = same text as a better one · ◆ greedy's path · numbers: total log-probability",
    "beam-candidates-hint": "step and total are log-probabilities",
    "beam-results-hint": "score = total ÷ length<sup>length penalty</sup>",
}
_FATES = {"kept": "● kept", "pruned": "✕ pruned", "finished": "✓ finished", "cut_off": "… cut off"}


def totals_style(search: Beams, index: int) -> Style:
    """With enough digits to show why one round's candidates stand in that order."""
    return apart(candidate.score for candidate in search.rounds[index])


def _scores_style(search: Search) -> Style:
    return apart([*(one.score for one in search.finished), *filter(None, [search.greedy_score])])


def quoted(text: str, most: int = 40) -> Markup:
    return code(shorten(text, most, keep_end=True)) if text else say("(empty)")


def reply_text(search: Beams, tokens: Sequence[Token]) -> Markup:
    return quoted(search.text(tokens)) if search.text(tokens) else code(tokens[-1])


def _duplicate(is_one: bool) -> Markup:
    return styled("= duplicate", "warn", "A better one has the same text.") if is_one else NOTHING


def parent_cell(search: Beams, lineage: Lineage, most: int) -> Markup:
    return quoted(search.text(lineage[:-1]), most) if lineage[:-1] or search.opening else say("the prompt")


def fate_cell(search: Beams, lineage: Lineage) -> Markup:
    fate = search.fate(lineage)
    return paragraph(styled(_FATES[fate], f"fate {fate}"), _duplicate(lineage[-1].duplicate))


def candidates_table(search: Search, current: int) -> Markup:
    write = totals_style(search, current)
    rows = [
        [
            parent_cell(search, one, 22),
            code(one[-1]),
            f"{one[-1].step_score:.2f}",
            write(one[-1].total),
            fate_cell(search, one),
        ]
        for one in search.lineages[current]
    ]
    return table(["parent", "token", "step", "total", "fate"], rows)


def replies_table(
    search: Beams, write: Style, mark: Callable[[Hypothesis], Markup] | None = None, more: Sequence[list[str]] = ()
) -> Markup:
    rows = [
        [
            paragraph(
                mark(one) if mark else None,
                quoted(one.text, len(one.text)),
                FINISHES[one.finish],
                _duplicate(one.duplicate),
            ),
            write(one.total),
            write(one.score),
            button("Explore", "adopt", "small", tokens=one.token_ids),
        ]
        for one in search.finished
    ]
    waiting = NOTHING if search.finished else block("No beam has finished yet.", "hint")
    return waiting + table(["reply", "total", "score", "open"], [*rows, *more], "wrap")


def results_table(search: Search) -> Markup:
    write, greedy, rows = _scores_style(search), search.greedy, []
    if greedy.tokens:
        twin = None if search.greedy_twin is None else styled("(in other tokens)", "hint")
        text = paragraph(say("◆ greedy: {text}", text=code(search.text(greedy.tokens))), FINISHES[greedy.finish], twin)
        score = search.greedy_score
        rows.append([text, write(greedy.totals[-1]), "–" if score is None else write(score), NOTHING])
    return replies_table(search, write, more=rows)


def captions(search: Search, current: int) -> list[Caption]:
    return [beam_caption(search, current), *filter(None, [winner_caption(search)])]


def beam_caption(search: Search, current: int) -> Caption:
    lineages = search.lineages[current]
    if not lineages:
        return Caption("warning", "Dead end.", "The mask, or a ban, removed the last token of every beam.")
    fates, write = [search.fate(lineage) for lineage in lineages], totals_style(search, current)
    counted = say_counted(
        "Only {count} extension is allowed: {kept} kept, {finished} finished and {pruned} pruned.",
        "Of the best {count} extensions, {kept} kept, {finished} finished and {pruned} pruned.",
        len(fates),
        **{fate: fates.count(fate) for fate in ("kept", "finished", "pruned")},
    )
    if "cut_off" in fates:
        counted = say(
            "This round reaches the token limit: {finished} finished, {cut_off} cut off and {pruned} pruned.",
            **{fate: fates.count(fate) for fate in ("finished", "cut_off", "pruned")},
        )
    first = say(
        "The best total in this round is {total}, for {text}.",
        text=reply_text(search, lineages[0]),
        total=write(lineages[0][-1].total),
    )
    body = paragraph(counted, first, _greedy_in_round(search, current, write), _pruned_though_complete(search, current))
    return Caption("plain", say("Beam search, token {number}.", number=current + 1), body)


def _greedy_in_round(search: Search, current: int, write: Style) -> Markup:
    if current >= len(search.greedy.tokens):
        return NOTHING
    place = search.greedy_place(current)
    if place is None:
        total = write(search.greedy.totals[current])
        return say("Greedy's path, at {total} up to this token, is out of the beam.", total=total)
    return say("Greedy's path is only number {place}.", place=place + 1) if place else say("That is greedy's path too.")


def _pruned_though_complete(search: Search, current: int) -> Markup:
    for place, lineage in enumerate(search.lineages[current], 1):
        if lineage[-1].role == "end" and lineage[-1].fate == "pruned":
            return say(
                "{text} is complete, but only number {place}: a reply that ends counts only among the best {width}.",
                text=reply_text(search, lineage),
                place=place,
                width=search.beam.width,
            )
    return NOTHING


def winner_caption(search: Search) -> Caption | None:
    """None until there is a winner."""
    if not search.done or not search.finished:
        return None
    (winner, *others), write = search.finished, _scores_style(search)
    won = say(
        "{text} has the best score: total ÷ length^penalty = {total} ÷ {length}^{penalty:g} = {score}.",
        text=quoted(winner.text),
        total=write(winner.total),
        length=len(search.leader),
        penalty=search.beam.length_penalty,
        score=write(winner.score),
    )
    second = NOTHING
    if others and others[0].text == winner.text:
        second = say(
            "The runner-up is the same text in other tokens, and scores {score}.", score=write(others[0].score)
        )
    elif others:
        second = say(
            "The runner-up, {text}, scores {score}.", text=quoted(others[0].text), score=write(others[0].score)
        )
    body = paragraph(won, second, _against_greedy(search, write), _passed_over(search))
    return Caption("plain", "Why the winner won.", body)


def _against_greedy(search: Search, write: Style) -> Markup:
    score, dropped = search.greedy_score, search.greedy_dropped
    if score is None:
        return say("Greedy hits a dead end.")
    if search.greedy.finish is None:
        return say("Greedy has still not ended after {count:,} tokens.", count=len(search.greedy.tokens))
    if ids(search.greedy.tokens) == search.leader:
        return say("Greedy writes the same reply.")
    if search.greedy_twin is not None and score <= search.finished[0].score:
        return say(
            "Greedy writes the text of number {place}, but in other tokens, which score {score}.",
            place=search.greedy_twin + 1,
            score=write(score),
        )
    if score <= search.finished[0].score:
        return say("Greedy's reply scores {score}.", score=write(score))
    if dropped is None:
        return say("Greedy's reply scores better, {score}, but the search stopped before it ended.", score=write(score))
    return say(
        "Greedy's reply scores better, {score}, but the search dropped its path at token {number}.",
        score=write(score),
        number=dropped + 1,
    )


def _passed_over(search: Search) -> Markup:
    if not (better := search.passed_over):
        return NOTHING
    last, winner = better.lineage[-1], search.finished[0]
    values = {"text": reply_text(search, better.lineage), "total": apart([last.total, winner.total])(last.total)}
    if last.fate == "pruned":
        return say(
            "{text} was complete with a better total, {total}, but was only number {place} at token {length}: a "
            "reply that ends counts only among the best {width} of its round.",
            place=better.place,
            length=len(better.lineage),
            width=search.beam.width,
            **values,
        )
    return say(
        "{text} has a better total, {total}, but lost on score: {total} ÷ {length}^{penalty:g} = {score}.",
        length=len(better.lineage),
        penalty=search.beam.length_penalty,
        score=apart([better.score, winner.score])(better.score),
        **values,
    )
