"""Tables about the chain at one position: a token followed through it, and the engines side by side."""

from __future__ import annotations

from collections.abc import Callable
from html import escape

import numpy as np

from playground.base.tokens import Token
from playground.core.chain import Filtered
from playground.core.scores import Scores, probabilities_or_zeros, softmax
from playground.views.text import button, code, percent, table


def followed_table(tokens: list[Token], filtered: Filtered) -> str:
    """Each token's probability after each stage that changed anything."""
    if not tokens:
        return '<p class="hint">No token starts with that. A word is often several tokens: try its first letters.</p>'
    logits = filtered.logits
    changed = [work for work in filtered.works.values() if not np.array_equal(work.before, work.after)]
    headings = ["model", *(escape(f"after {work.stage.label.lower()}") for work in changed)]
    columns = [softmax(logits), *(probabilities_or_zeros(work.after) for work in changed)]
    rows = []
    for token in tokens:
        shares = [float(column[token.token_id]) for column in columns]
        cells = [
            escape(percent(share)) if share else '<span class="bad">✕ removed</span>' if earlier else ""
            for share, earlier in zip(shares, [1.0, *shares], strict=False)
        ]
        rank = int(np.count_nonzero(logits > logits[token.token_id])) + 1
        rows.append(
            [code(token), str(token.token_id), f"{rank:,}", *cells, button("Ban", "ban", "small", token=token.token_id)]
        )
    return table(["token", "id", "rank", *headings, "bias"], rows)


def orders_table(results: dict[str, Scores], token: Callable[[int], Token]) -> str:
    """The same numbers under each engine's order and rules."""
    rows = []
    for name, scores in results.items():
        left = np.flatnonzero(scores > -np.inf)
        ends = (
            [code(token(int(left[pick(scores[left])]))) for pick in (np.argmax, np.argmin)] if len(left) else ["–"] * 2
        )
        rows.append(
            [name, f"{len(left):,}", ends[0], escape(percent(softmax(scores).max())) if len(left) else "–", ends[1]]
        )
    hint = (
        "<p>The same numbers, under each engine's order and rules. "
        "Set a temperature and a cut such as top-p to see them differ.</p>"
    )
    return hint + table(["engine", "tokens kept", "best", "its chance", "least likely kept"], rows)
