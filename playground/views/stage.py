"""One stage of the chain, over the whole vocabulary: its own picture, and its formula with this step's numbers."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from playground.base.tokens import Token
from playground.core.chain import Context
from playground.core.scenario import Sampling, StageName
from playground.core.scores import Scores, softmax, surprisal_and_entropy
from playground.views.figures import Figure, axis, line, make_figure, plotly_text
from playground.views.text import STAGE_LABELS, STAGE_MEANINGS, code, count, label, percent, table

_REMOVED, _KEPT = 0, 1  # series


@dataclass(frozen=True)
class StageWork:
    name: StageName
    settings: Sampling
    context: Context
    before: Scores
    after: Scores
    token: Callable[[int], Token]


def explain_stage(work: StageWork, width: int) -> tuple[str, Figure]:
    picture = _Picture(work)
    formula = getattr(picture, work.name)()
    off = " It is off now, so it changes nothing." * (work.name != "mask" and not work.settings.is_on(work.name))
    text = f"<p><b>{STAGE_LABELS[work.name]}.</b> {STAGE_MEANINGS[work.name]}{off}</p><p class='formula'>{formula}</p>"
    figure = make_figure(
        picture.lines,
        300,
        width=width,
        showlegend=True,
        xaxis=picture.x_axis,
        yaxis=picture.y_axis,
        shapes=picture.shapes,
    )
    return text, figure


class _Picture:
    """Each stage's method draws its picture and returns its formula."""

    def __init__(self, work: StageWork) -> None:
        self.work, self.settings = work, work.settings
        self.order = np.argsort(-work.before, kind="stable")[: np.count_nonzero(work.before > -np.inf)]
        self.p = softmax(work.before)[self.order]
        self.kept = work.after[self.order] > -np.inf
        self.left = int(self.kept.sum())
        # Every rank near the top, both sides of each early cut, and ever fewer down the tail.
        cuts = np.flatnonzero(np.diff(self.kept))[:40]
        spread = np.geomspace(1, len(self.order), 260).astype(int) - 1
        self.ranks = np.unique(np.concatenate([spread, cuts, cuts + 1, [len(self.order) - 1]]))
        self.lines: list[dict[str, Any]] = []
        self.shapes: list[dict[str, Any]] = []
        self.x_axis = axis(f"rank among the {len(self.order):,} tokens that enter", type="log", dtick=1, tickformat=",")
        self.y_axis = axis("probability entering", type="log", exponentformat="power")

    def _dots(self, heights: Scores) -> None:
        for name, series, wanted in (("kept", _KEPT, True), ("removed", _REMOVED, False)):
            ranks = self.ranks[self.kept[self.ranks] == wanted]
            self.lines.append(line(name, (ranks + 1).tolist(), heights[ranks].tolist(), series, mode="markers"))

    def _level(self, name: str, height: float) -> None:
        self.lines.append(line(name, [1, max(2, len(self.order))], [height] * 2, 5, dash="dash", mode="lines"))

    def _token(self, rank: int) -> str:
        return code(self.work.token(int(self.order[rank])))

    def mask(self) -> str:
        self._dots(self.p)
        mass = float(self.p[self.kept].sum())
        scale = f"; each is multiplied by 1 ÷ {mass:.3g} = {1 / mass:,.3g}" if mass else ""
        return (
            f"p′(token) = p(token) ÷ kept mass, if allowed. Here {count(self.left, 'token')} hold "
            f"{escape(percent(min(mass, 1)))}{scale}."
        )

    def top_k(self) -> str:
        self._dots(self.p)
        self.lines.append(
            line("the cut", [self.left + 0.5] * 2, [self.p[self.p > 0][-1], self.p[0]], 5, dash="dash", mode="lines")
        )
        k = self.settings.top_k or len(self.order)
        return (
            f"Keep rank ≤ {k:,}. The last token kept is {self._token(self.left - 1)}, at "
            f"{escape(percent(self.p[self.left - 1]))}."
        )

    def min_p(self) -> str:
        floor = self.settings.min_p * self.p[0]
        self._dots(self.p)
        if floor:
            self._level("the floor", floor)
        return (
            f"Keep p ≥ min-p × p(best) = {self.settings.min_p:g} × {escape(percent(self.p[0]))} = "
            f"{escape(percent(floor))}. That leaves {count(self.left, 'token')}."
        )

    def top_p(self) -> str:
        stairs = np.minimum(np.cumsum(self.p), 1)
        self._dots(stairs)
        steps = line("running total", (self.ranks + 1).tolist(), stairs[self.ranks].tolist(), 2, mode="lines")
        self.lines.insert(0, {**steps, "line": {"shape": "hv", "color": "var(--field)", "width": 1}})
        self._level("top-p", self.settings.top_p)
        self.y_axis = axis("running total", tickformat=".0%", range=[0, 1.05])
        short = f"{self.left - 1:,} add up to {stairs[self.left - 2]:.4f}, and " if self.left > 1 else ""
        return (
            f"Keep the fewest top tokens with Σp ≥ {self.settings.top_p:g}: {short}{self.left:,} to "
            f"{stairs[self.left - 1]:.4f}."
        )

    def typical(self) -> str:
        nats, entropy = surprisal_and_entropy(self.work.before[self.order])
        bits, entropy = nats / math.log(2), entropy / math.log(2)
        reach = float(abs(bits[self.kept] - entropy).max())
        self._dots(bits)
        self._level("entropy", entropy)
        band = {
            "y0": max(0, entropy - reach),
            "y1": entropy + reach,
            "fillcolor": "var(--kept-wash)",
            "line": {"width": 0},
        }
        self.shapes.append({"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "layer": "below", **band})
        self.y_axis = axis("surprisal, −log₂ p")
        best = "" if self.kept[0] else f" The best token, {self._token(0)}, is too unsurprising to stay."
        return (
            f"Entropy H = −Σ p log₂ p = {entropy:.2f} bits. Keep the tokens with surprisal nearest H until Σp ≥ "
            f"{self.settings.typical_p:g}: those within H ± {reach:.2f}, {count(self.left, 'token')}.{best}"
        )

    def temperature(self) -> str:
        value, after = self.settings.temperature, softmax(self.work.after)[self.order]
        for name, heights, series in (("entering", self.p, 5), (f"at temperature {value:g}", after, _KEPT)):
            self.lines.append(line(name, (self.ranks + 1).tolist(), heights[self.ranks].tolist(), series))
        self.y_axis = axis("probability", tickformat=".0%", rangemode="tozero")
        change = f"{self._token(0)} goes from {escape(percent(self.p[0]))} to {escape(percent(after[0]))}"
        if value == 0:
            return f"At T = 0 the best token takes everything: {change}."
        score = self.work.before[self.order[0]]
        return f"p′ ∝ exp(score ÷ T). The best score is {score:.2f}, and ÷ {value:g} = {score / value:.2f}: {change}."

    def penalties(self) -> str:
        work, settings = self.work, self.settings
        seen = np.flatnonzero(np.isin(self.order, work.context.prompt + work.context.reply))
        tokens, after = self.order[seen], softmax(work.after)
        names = [plotly_text(label(work.token(int(token)), 10)) * (n == 0) for n, token in enumerate(tokens)]
        self.lines += [
            line("all tokens", (self.ranks + 1).tolist(), self.p[self.ranks].tolist(), 5, mode="lines"),
            line(
                "seen: before",
                (seen + 1).tolist(),
                self.p[seen].tolist(),
                _KEPT,
                mode="markers+text",
                text=names,
                textposition="top right",
            ),
            line("seen: after", (seen + 1).tolist(), after[tokens].tolist(), _REMOVED, mode="markers"),
        ]
        if not len(seen):
            return "No token that enters this stage has been seen before."
        token, uses = int(tokens[0]), Counter(work.context.reply)[int(tokens[0])]
        return (
            "score′ = score ÷ repetition (× if it is negative) − frequency × uses − presence, with uses counted in "
            f"the reply. For {self._token(int(seen[0]))}: {work.before[token]:.2f} "
            f"{'×' if work.before[token] < 0 else '÷'} "
            f"{settings.repetition_penalty:g} − {settings.frequency_penalty:g} × {uses} − "
            f"{settings.presence_penalty * bool(uses):g} = {work.after[token]:.2f}."
        )


def followed_table(tokens: list[Token], logits: Scores, outputs: dict[StageName, Scores]) -> str:
    """Each token's probability after each stage that changed anything."""
    if not tokens:
        return '<p class="hint">No token starts with that. A word is often several tokens: try its first letters.</p>'
    columns, previous = {"model": softmax(logits)}, logits
    for name, scores in outputs.items():
        if not np.array_equal(scores, previous):
            alive = scores.max() > -np.inf
            columns[f"after {STAGE_LABELS[name].lower()}"] = softmax(scores) if alive else np.zeros(len(scores))
        previous = scores
    rows = []
    for token in tokens:
        shares = [float(column[token.token_id]) for column in columns.values()]
        cells = [
            escape(percent(share)) if share else '<span class="bad">✕ removed</span>' if earlier else ""
            for share, earlier in zip(shares, [1.0, *shares], strict=False)
        ]
        rank = int(np.count_nonzero(logits > logits[token.token_id])) + 1
        rows.append([code(token), str(token.token_id), f"{rank:,}", *cells])
    return table(["token", "id", "rank", *columns], rows)


def orders_table(results: dict[str, Scores], token: Callable[[int], Token]) -> str:
    """The same settings in each engine's order."""
    rows = []
    for name, scores in results.items():
        alive = np.flatnonzero(scores > -np.inf)
        ends = (
            [code(token(int(alive[pick(scores[alive])]))) for pick in (np.argmax, np.argmin)]
            if len(alive)
            else ["–"] * 2
        )
        rows.append(
            [name, f"{len(alive):,}", ends[0], escape(percent(softmax(scores).max())) if len(alive) else "–", ends[1]]
        )
    hint = (
        "<p>The same numbers, in each engine's order. Set a temperature and a cut such as top-p to see them differ.</p>"
    )
    return hint + table(["order", "tokens kept", "best", "its chance", "least likely kept"], rows)
