"""Every round of a beam search with its candidates' parents, above greedy's path if that is its rival."""

from dataclasses import dataclass
from string import ascii_uppercase

from markupsafe import Markup

from playground.analysis.explore.beams import Beams, Greedy, Search, ids
from playground.base.tokens import Tokens
from playground.views.explore.beams import totals_style
from playground.views.markup import render, say
from playground.views.text import can_strike, columns, label

_ROW, _GAP, _TOP, _CHARACTER = 32, 44, 26, 8.6
_COLOURS = 5  # in explore.css
_AROUND = 14  # rounds drawn on each side of the current one


@dataclass(frozen=True)
class _Box:
    y: int
    word: str
    score: str
    style: str
    struck: bool = False
    parent: tuple[int, int] | None = None  # where its edge starts


@dataclass(frozen=True)
class _Column:
    index: int
    opens: int  # the round that a click shows
    x: int
    width: int
    boxes: list[_Box]
    lanes: list[tuple[int, str]]


def group_letter(group: int | None) -> str:
    return "" if group is None else ascii_uppercase[group]


def group_style(group: int | None) -> str:
    return "" if group is None else f"grouped group{group % _COLOURS}"


def lattice(search: Beams, current: int) -> Markup:
    greedy = search.greedy if isinstance(search, Search) else Greedy((), (), None)
    greedy_path = ids(greedy.tokens)
    floor = round(_TOP + _ROW * (max(map(len, search.rounds)) + (1.1 if isinstance(search, Search) else -0.5)))
    right_edges: dict[tuple[Tokens, int | None], tuple[int, int]] = {}
    drawn, x = [], 10
    length = max(len(search.rounds), len(greedy_path))  # greedy may go on after the search has stopped
    for index in range(max(0, current - _AROUND), min(length, current + _AROUND + 1)):
        opens = min(index, len(search.rounds) - 1)
        write, lineages = totals_style(search, opens), search.lineages[index] if index == opens else []
        boxes, lanes = [], [(14, f"token {index + 1}")]
        for rank, lineage in enumerate(lineages):
            candidate, path = lineage[-1], ids(lineage)
            fate, is_greedy = search.fate(lineage), path == greedy_path[: len(path)]
            leads = fate != "pruned" and path == search.leader[: len(path)]
            style = "shown" if leads else "kept" if fate == "cut_off" else fate
            marks = {"=": candidate.duplicate, "✓": fate == "finished", "…": fate == "cut_off", "◆": is_greedy}
            marks |= {"↓": candidate.pushed_out, group_letter(candidate.group): True}
            score = f"{''.join(mark for mark, applies in marks.items() if applies)} {write(candidate.score)}"
            struck, y = style == "pruned" and can_strike(candidate), round(_TOP + _ROW * (rank + 0.5))
            style = " ".join(
                filter(None, [style, group_style(candidate.group), "pushed" if candidate.pushed_out else ""])
            )
            parent = right_edges.get((path[:-1], candidate.group))
            boxes.append(_Box(y, label(candidate, 12), score, style, struck, parent))
        if index < len(greedy_path):
            boxes.append(_Box(floor, label(greedy.tokens[index], 12), f"◆ {write(greedy.totals[index])}", "greedy"))
            lanes.append((floor - 17, "greedy"))
        elif index == current and greedy_path:
            lanes.append((floor, "greedy has ended"))
        needed = max((columns(box.word) + max(0, len(box.score) - 8) for box in boxes), default=0)
        width = round(88 + _CHARACTER * needed)
        right_edges = {(ids(one), one[-1].group): (x + width, box.y) for one, box in zip(lineages, boxes, strict=False)}
        drawn.append(_Column(index, opens, x, width, boxes, lanes))
        x += width + _GAP
    description = say("Beam search; the table below lists the current round")
    return render(
        "lattice.html", columns=drawn, current=current, width=x - _GAP + 12, floor=floor, description=description
    )
