"""A best-first search: its frontier on the tree, and its reply beside greedy's and the beams'."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from playground.analysis.explore.best_first import Branch, Found
from playground.engine.steps import SearchStep
from playground.formats.trace import Hypothesis
from playground.views.digits import apart
from playground.views.explore.beams import FINISHES, quoted
from playground.views.inline import bold
from playground.views.markup import Caption, button, card, paragraph, render, say, say_counted, table
from playground.views.text import columns, label, percent, shorten

_ROW, _GAP, _CHARACTER, _SMALL_CHARACTER = 32, 26, 8.6, 7.4
_STYLES = {"opened": "opened", "current": "shown", "frontier": "kept", "finished": "finished"}


@dataclass(frozen=True)
class _Box:
    x: int
    y: int
    width: int
    word: str
    score: str
    style: str
    parent: tuple[int, int] | None
    matters: bool  # a narrow screen scrolls to it


def tree_card(root: Branch, is_over: bool) -> Markup:
    boxes: list[_Box] = []

    def place(branch: Branch, x: int, row: int, parent: tuple[int, int] | None) -> int:
        """Returns the next free row. A branch shares its row with its likeliest child."""
        word = shorten("".join(map(label, branch.tokens)), 18, keep_end=True) or "start"
        mark = {"frontier": f"#{branch.place} ", "finished": "✓ "}.get(branch.state, "")
        score, y = f"{mark}{branch.total:z.2f}", _ROW * row + _ROW // 2
        width = round(26 + _CHARACTER * columns(word) + _SMALL_CHARACTER * len(score))
        matters = (branch.state, branch.place) == (("finished", 1) if is_over else ("current", 0))
        boxes.append(_Box(x, y, width, word, score, _STYLES[branch.state], parent, matters))
        for child in branch.children:
            row = place(child, x + width + _GAP, row, (x + width, y))
        return row if branch.children else row + 1

    height = _ROW * place(root, 2, 0, None)
    picture = render("search.html", boxes=boxes, width=max(box.x + box.width for box in boxes) + 4, height=height)
    hint = "solid: just opened · grey: opened · #1, #2…: next in line · ✓ finished · numbers: total log-probability"
    return card("The frontier", hint, picture)


def round_caption(step: SearchStep, number: int, opened: str, following: str, best: Hypothesis | None) -> Caption:
    """`opened` and `following` are the texts of the prefix that was opened, and of the one that is next."""
    write = apart([step.opened.total, *(node.total for node in step.frontier[:1] + step.finished[:1])])
    first = say("It opened the start, which has every reply below it.")
    if number > 1:
        first = say(
            "It opened {text}, the likeliest prefix left, at {total}.",
            text=quoted(opened),
            total=write(step.opened.total),
        )
    following = say("Next is {text}, at {total}.", text=quoted(following), total=write(step.frontier[0].total))
    met = say("No reply has finished yet.")
    if best:
        met = say(
            "The best finished reply, {text} at {total}, could still be beaten.",
            text=quoted(best.text),
            total=write(best.total),
        )
    return Caption(
        "plain", say("Best-first search, prefix {number:,}.", number=number), paragraph(first, following, met)
    )


def verdict(step: SearchStep, number: int, found: Found, masked: bool) -> Caption:
    """Of the search's last step."""
    if step.outcome == "no reply" and found.finish == "length":
        return Caption("warning", "No reply can end within the token limit.", "This is the likeliest prefix that long.")
    if step.outcome == "no reply":
        return Caption("warning", "Dead end.", "The mask, or a ban, leaves no way to finish a reply.")
    write = apart([found.total, *(node.total for node in step.frontier[:1])])
    values = {"text": quoted(found.text), "total": write(found.total), "chance": percent(min(1, math.exp(found.total)))}
    if step.outcome != "proved":
        body = say(
            "This reply has {total}, but the frontier still holds a prefix at {bound}, which may lead to a better one. "
            "Raise the budget to go on.",
            bound=write(step.frontier[0].total),
            **values,
        )
        greedily = "No reply had finished, so the likeliest prefix was finished greedily."
        title = say_counted("Not proved after one prefix.", "Not proved after {count:,} prefixes.", number)
        return Caption("warning", title, paragraph(greedily if step.outcome == "finished greedily" else None, body))
    best = say("The likeliest reply is {text}, at {total}, a chance of {chance}.", **values)
    why = say("No prefix is left.")
    if step.frontier:
        why = say(
            "The best prefix left has {bound}, and more tokens can only lower that.",
            bound=write(step.frontier[0].total),
        )
    remark = None
    if len(found.text.split()) <= 1 and not masked:
        length = "almost empty" if found.text.strip() else "empty"
        remark = f"It is {length}: every token costs probability, so stopping early is hard to beat."
    title = say_counted("Proved after one prefix.", "Proved after {count:,} prefixes.", number)
    return Caption("plain", title, paragraph(best, why, remark, step.note))


def comparison(results: Sequence[Found]) -> Markup:
    write = apart(one.total for one in results)
    rows = [
        [
            paragraph(bold(f"{one.method}:"), quoted(one.text, 200), FINISHES[one.finish]),
            write(one.total),
            f"{one.calls:,}",
            f"{one.positions:,}",
            button("Explore", "adopt", "small", tokens=one.tokens),
        ]
        for one in results
    ]
    hint = "a call is one batch sent to the model; a position is one prefix in it"
    if any(one.finish == "length" for one in results):
        hint += "; a reply that is cut off has not paid for an ending"
    return card("Beside greedy and beams", hint, table(["reply", "total", "calls", "positions", "open"], rows, "wrap"))
