"""The beam view: every round's candidates and their parents, beside the greedy path."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from playground.base.tokens import Token
from playground.core.trace import BeamCandidate, Hypothesis, Step
from playground.views.captions import Caption
from playground.views.text import action, button, can_strike, code, columns, count, label, shorten, table

_ROW, _BOX, _GAP, _TOP = 32, 26, 44, 26
_AROUND = 14  # rounds drawn on each side of the current one
_FATES = {"kept": "● kept", "pruned": "✕ pruned", "finished": "✓ finished"}

_DUPLICATE = ' <span class="warn" title="A better one has the same text, in other tokens.">= duplicate</span>'

Lineage = tuple[BeamCandidate, ...]


@dataclass(frozen=True)
class Search:
    length_penalty: float
    rounds: Sequence[Sequence[BeamCandidate]]
    finished: Sequence[Hypothesis]
    greedy: Sequence[Step]  # from the same start, for as many rounds
    leader: tuple[int, ...]  # the tokens that the rounds added to the best beam
    done: bool

    def lineages(self) -> list[list[Lineage]]:
        """For each round, each candidate with its ancestors."""
        found: list[list[Lineage]] = []
        running: list[Lineage] = [()]
        for candidates in self.rounds:
            found.append([(*running[candidate.parent], candidate) for candidate in candidates])
            running = [lineage for lineage in found[-1] if lineage[-1].fate == "kept"]
        return found


def _ids(tokens: Sequence[Token | Step]) -> tuple[int, ...]:
    return tuple(token.token_id for token in tokens)


def _data(tokens: Sequence[Token]) -> bytes:
    return b"".join(token.data for token in tokens if token.role != "end")


def lattice(search: Search, current: int) -> str:
    lineages, greedy = search.lineages(), _ids(search.greedy)
    greedy_y = _TOP + _ROW * (max(map(len, lineages)) + 1.1)
    edges, boxes = [], []
    right_edges: dict[tuple[int, ...], tuple[float, float]] = {}
    x = 10.0
    for index in range(max(0, current - _AROUND), min(len(lineages), current + _AROUND + 1)):
        tokens: list[Token] = [
            *search.rounds[index],
            *(step.chosen for step in search.greedy[index : index + 1]),
        ]
        width = 88 + 8.6 * max((columns(label(token, 12)) for token in tokens), default=0)
        column = (
            f'<g class="round{" current" * (index == current)}" {action("go", position=index)}>'
            f'<rect class="band" x="{x - 8:.0f}" y="0" width="{width + 16:.0f}" height="{greedy_y + 20:.0f}" rx="8"/>'
            f'<text class="lane" x="{x:.0f}" y="14">token {index + 1}</text>'
        )
        for rank, lineage in enumerate(lineages[index]):
            candidate, path, y = lineage[-1], _ids(lineage), _TOP + _ROW * (rank + 0.5)
            style = "shown" if path == search.leader[: len(path)] else candidate.fate
            if parent := right_edges.get(path[:-1]):
                middle = (parent[0] + x) / 2
                curve = (
                    f"M{parent[0]:.0f} {parent[1]:.0f} C{middle:.0f} {parent[1]:.0f} {middle:.0f} {y:.0f} "
                    f"{x:.0f} {y:.0f}"
                )
                edges.append(f'<path class="edge {style}" d="{curve}"/>')
            right_edges[path] = (x + width, y)
            mark = (
                "=" * candidate.duplicate + "✓" * (candidate.fate == "finished") + "◆" * (path == greedy[: len(path)])
            )
            column += _box(x, y, width, candidate, f"{mark} {candidate.total:.2f}", style)
        if index < len(greedy):
            total = sum(step.logprob for step in search.greedy[: index + 1])
            column += _box(x, greedy_y, width, search.greedy[index].chosen, f"◆ {total:.2f}", "greedy")
            column += f'<text class="lane" x="{x:.0f}" y="{greedy_y - 17:.0f}">greedy</text>'
        elif index == current and greedy:
            column += f'<text class="lane" x="{x:.0f}" y="{greedy_y}">greedy has ended</text>'
        boxes.append(column + "</g>")
        x += width + _GAP
    return (
        f'<svg class="tree lattice" width="{x - _GAP + 12:.0f}" height="{greedy_y + 22:.0f}" role="img" '
        f'aria-label="Beam search; the table below lists the current round">{"".join(edges)}{"".join(boxes)}</svg>'
    )


def _box(x: float, y: float, width: float, token: Token, score: str, style: str) -> str:
    style += " struck" * (style == "pruned" and can_strike(token))
    return (
        f'<g class="node {style}"><rect x="{x:.0f}" y="{y - _BOX / 2:.0f}" width="{width:.0f}" height="{_BOX}" rx="6"/>'
        f'<text class="word" x="{x + 8:.0f}" y="{y:.0f}">{escape(label(token, 12))}</text>'
        f'<text class="score" x="{x + width - 7:.0f}" y="{y:.0f}">{score}</text></g>'
    )


def candidates_table(search: Search, current: int) -> str:
    rows = [
        [
            code(shorten(_data(lineage[:-1]).decode(errors="replace"), 22, keep_end=True))
            if lineage[:-1]
            else "the prompt",
            code(lineage[-1]),
            f"{lineage[-1].step_score:.2f}",
            f"{lineage[-1].total:.2f}",
            f'<span class="fate {lineage[-1].fate}">{_FATES[lineage[-1].fate]}</span>'
            + _DUPLICATE * lineage[-1].duplicate,
        ]
        for lineage in search.lineages()[current]
    ]
    return table(["parent", "token", "step", "total", "fate"], rows)


def results_table(search: Search) -> str:
    rows = [
        [
            code(hypothesis.text) + " (cut off)" * (hypothesis.finish == "length") + _DUPLICATE * hypothesis.duplicate,
            f"{hypothesis.total:.2f}",
            f"{hypothesis.score:.2f}",
            button("Explore", "adopt", "small", tokens=hypothesis.token_ids),
        ]
        for hypothesis in search.finished
    ]
    if search.greedy:
        total = sum(step.logprob for step in search.greedy)
        score = total / len(search.greedy) ** search.length_penalty
        text = code(_data([step.chosen for step in search.greedy]))
        rows.append([f"◆ greedy: {text}", f"{total:.2f}", f"{score:.2f}", ""])
    waiting = "" if search.finished else '<p class="hint">No beam has finished yet.</p>'
    return waiting + table(["reply", "total", "score", "open"], rows, "wrap")


def beam_caption(search: Search, current: int) -> Caption:
    lineages = search.lineages()[current]
    if not lineages:
        return Caption("warning", "Dead end.", "The mask, or a ban, removed the last token of every beam.")
    fates = [lineage[-1].fate for lineage in lineages]
    top = lineages[0]
    body = (
        f"Of the best {count(len(fates), 'extension')}, {fates.count('kept')} kept, "
        f"{fates.count('finished')} finished and {fates.count('pruned')} pruned. "
        f"The leader so far is {code(shorten(_data(top).decode(errors='replace'), 40, keep_end=True) or top[-1])}, "
        f"with a total log-probability of {top[-1].total:.2f}."
    )
    if current < len(search.greedy):
        greedy = _ids(search.greedy[: current + 1])
        place = next((n for n, lineage in enumerate(lineages) if _ids(lineage) == greedy), None)
        if place is None or fates[place] == "pruned":
            total = sum(step.logprob for step in search.greedy[: current + 1])
            body += f" Greedy's path ({total:.2f}) has dropped out of the beam."
        else:
            body += " That is greedy's path too." if place == 0 else f" Greedy's path is only number {place + 1}."
    return Caption("plain", f"Beam search, token {current + 1}.", body)
