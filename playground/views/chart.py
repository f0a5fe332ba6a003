"""The kept and masked chart, as a plotly figure."""

from __future__ import annotations

from html import escape
from typing import Any

from playground.core.trace import Candidate, Position, Step
from playground.views.figures import HATCHED, Figure, make_figure, plotly_text
from playground.views.reading import cut_by, short_name
from playground.views.text import action, can_strike, columns, count, label, percent

ROW_HEIGHT = 29
_TOP_RAW, _ROWS = 4, 10


def chart_rows(position: Position) -> list[Candidate]:
    """Survivors are picked apart from the model's top tokens, or they would vanish in just the case that matters."""
    survivors = sorted((c for c in position.candidates if c.after > 0), key=lambda c: -c.after)
    wanted = [position.chosen] if isinstance(position, Step) else []
    wanted += position.candidates[:_TOP_RAW] + survivors[: _ROWS - _TOP_RAW]
    wanted += sorted(position.candidates, key=lambda candidate: not candidate.allowed)
    return sorted(list(dict.fromkeys(wanted))[:_ROWS], key=lambda candidate: candidate.rank)


def token_chart(position: Position, after_name: str, width: int) -> Figure:
    """A table with bars, laid out in pixels so that no label can run into the next column."""
    rows = chart_rows(position)
    chosen = position.token_id if isinstance(position, Step) else None
    hidden = [candidate for candidate in position.candidates if candidate not in rows]
    word = " forced" if isinstance(position, Step) and position.by != "sampler" else " chosen"
    narrow = width < 440
    labels = [label(row, 8 if narrow else 13) for row in rows]
    token_x = 14 + 8.5 * max(3, len(f"{rows[-1].rank:,}"))
    before_x = max(108, token_x + 8.6 * max(map(columns, labels)) + 10)
    after_x = before_x + (width - before_x) * 0.47
    before_room, after_room = after_x - before_x - 62, width - after_x - 82

    texts: list[tuple[float, float, str, str]] = []  # x, row, markup, colour
    bars: dict[str, list[tuple[float, float, float]]] = {"kept": [], "removed": [], "after": [], "rest": []}
    texts += [
        (0, -1, "rank", "muted"),
        (token_x, -1, "token", "muted"),
        (after_x, -1, plotly_text(after_name), "muted"),
    ]
    texts.append((before_x, -1, "model's" if narrow else "model's probability", "muted"))

    def bar(kind: str, x: float, row: int, share: float, room: float, suffix: str = "") -> None:
        bars[kind].append((x, row, length := max(1.5, share * room)))
        texts.append((x + length + 6, row, escape(percent(share)) + suffix, "ink"))

    for index, row in enumerate(rows):
        stage = cut_by(row)
        roomy = (1 - row.after) * after_room > 56 and not (stage and narrow)
        mark = f" <b>◀{word * roomy}</b>" * (row.token_id == chosen)
        texts.append((0, index, f"{row.rank:,}", "muted"))
        bar("removed" if stage else "kept", before_x, index, row.probability, before_room)
        if stage:
            texts.append((after_x, index, f"✕ {plotly_text(short_name(stage))}{mark}", "masked"))
        else:
            bar("after", after_x, index, row.after, after_room, mark)

    others = position.vocabulary_size - len(rows)
    if others:
        others_left = position.after_kept - sum(row.after > 0 for row in rows)
        rest = position.rest_probability + sum(candidate.probability for candidate in hidden)
        rest_after = position.rest_after + sum(candidate.after for candidate in hidden)
        texts.append((0, len(rows), count(others, "other"), "muted"))
        bar("rest" if others_left else "removed", before_x, len(rows), min(rest, 1), before_room)
        if others_left:
            left = f" ({others_left:,} left)" * ((1 - rest_after) * after_room > 75)
            bar("after", after_x, len(rows), min(rest_after, 1), after_room, left)
        else:
            texts.append((after_x, len(rows), "✕ all removed", "masked"))

    tokens = [
        (
            token_x,
            index,
            f"<s>{plotly_text(text)}</s>" if cut_by(row) and can_strike(row) else plotly_text(text),
            "masked" if cut_by(row) else "ink",
        )
        for index, (row, text) in enumerate(zip(rows, labels, strict=True))
    ]
    return make_figure(
        [*(_bars(kind, found) for kind, found in bars.items() if found), _texts(texts, "sans"), _texts(tokens, "mono")],
        ROW_HEIGHT * (len(rows) + 2),
        width=width,
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        xaxis={"range": [-4, width - 4], "visible": False},
        yaxis={"range": [len(rows) + 0.5, -1.5], "visible": False},
        barmode="overlay",
        showlegend=False,
    )


def _bars(kind: str, bars: list[tuple[float, float, float]]) -> dict[str, Any]:
    markers: dict[str, dict[str, Any]] = {
        "kept": {"color": "var(--kept-soft)"},
        "rest": {"color": "var(--field)"},
        "after": {"color": "var(--kept)"},
        "removed": HATCHED,
    }
    return {
        "type": "bar",
        "name": kind,
        "orientation": "h",
        "base": [x for x, _, _ in bars],
        "y": [row for _, row, _ in bars],
        "x": [length for _, _, length in bars],
        "width": 0.52,
        "marker": markers[kind],
    }


def _texts(texts: list[tuple[float, Any, str, str]], font: str) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "text",
        "x": [x for x, _, _, _ in texts],
        "y": [row for _, row, _, _ in texts],
        "text": [text for _, _, text, _ in texts],
        "textposition": "middle right",
        "textfont": {
            "family": f"var(--{font})",
            "size": 14,
            "color": [f"var(--{colour})" for *_, colour in texts],
        },
    }


def chart_buttons(position: Position, path: tuple[int, ...]) -> str:
    """A real button over each row, so that the chart works by keyboard and by screen reader."""
    buttons = []
    for index, row in enumerate(chart_rows(position)):
        stage = cut_by(row)
        fate = f"removed by {short_name(stage)}" if stage else f"{percent(row.after)} after the chain"
        about = f"{label(row)}: {percent(row.probability)}, {fate}. {'Force it' if row.allowed else 'See why'}"
        chosen = isinstance(position, Step) and row.token_id == position.token_id
        buttons.append(
            f'<button type="button" class="chart-row{" chosen" * chosen}" title="{escape(about)}" '
            f'aria-label="{escape(about)}" style="top:{ROW_HEIGHT * (index + 1)}px;height:{ROW_HEIGHT}px" '
            f'data-token="{row.token_id}" data-allowed="{"yes" * row.allowed}" '
            f"{action('take' if row.allowed else 'select', path=[*path, row.token_id])}></button>"
        )
        if row.allowed:
            about = escape(f"Ban {label(row)}")
            buttons.append(
                f'<button type="button" class="ban" title="{about}" aria-label="{about}" '
                f'style="top:{ROW_HEIGHT * (index + 1)}px" {action("ban", token=row.token_id)}>⊘</button>'
            )
    return "".join(buttons)
