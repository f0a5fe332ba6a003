"""A trace by itself: its steps as CSV, and one HTML file that replays it with no server or network."""

from __future__ import annotations

import csv
import io
from html import escape
from string import Template

from playground.base.resources import ASSETS
from playground.core.trace import Position, Step, Trace
from playground.views.captions import ending, explain
from playground.views.chart import chart_rows
from playground.views.funnel import funnel
from playground.views.reading import after_name, cut_by, short_name, telling_trap
from playground.views.reply import reply_strip
from playground.views.text import card, code, label, percent, table
from playground.views.tree import Node, Tree, draw_tree


def _positions(trace: Trace) -> list[Position]:
    return [*trace.steps, *filter(None, [trace.dead_end_position])]


def _branches(positions: list[Position], width: int) -> list[Node]:
    """The likeliest removed and kept tokens of the first position, with the later ones below the chosen token."""
    candidates, chosen = positions[0].candidates, positions[0].chosen if isinstance(positions[0], Step) else None
    shown = [c for c in candidates if cut_by(c)][:width] + [c for c in candidates if not cut_by(c)][: 2 * width]
    nodes = []
    for candidate in (c for c in candidates if c in shown or c == chosen):
        node = Node(candidate, (), "masked" if not candidate.allowed else "cut" if cut_by(candidate) else "kept")
        if candidate == chosen:
            node.kind, node.children = "shown", _branches(positions[1:], 0) if positions[1:] else []
        nodes.append(node)
    return nodes


def recorded_tree(trace: Trace, position: int) -> str:
    tokens = [*trace.prompt_tokens, *trace.prefill_tokens, *(step.chosen for step in trace.steps[:position])]
    context = b"".join(token.data for token in tokens[-12:])
    return draw_tree(
        Tree(context, (), _branches(_positions(trace)[position : position + 3], 2), 0), None, clickable=False
    )


def _bars(position: Position, after: str) -> str:
    def bar(share: float) -> str:
        return f'<i class="weight" style="width:{70 * share:.0f}px"></i> {escape(percent(share))}'

    rows = []
    for row in chart_rows(position):
        fate = f'<span class="bad">✕ {escape(short_name(stage))}</span>' if (stage := cut_by(row)) else bar(row.after)
        chosen = isinstance(position, Step) and row.token_id == position.token_id
        rows.append([f"{row.rank:,}", code(row), bar(row.probability), fate + " <b>◀</b>" * chosen])
    return table(["rank", "token", "model's probability", escape(after)], rows)


def replay_page(trace: Trace) -> str:
    beam, masked = not trace.scenario.strategy.draws, trace.scenario.constraint is not None
    settings = trace.scenario.chain()
    frames = [
        "<template>"
        + explain(position, settings, beam).html()
        + '<div class="pair">'
        + card(
            "Probability tree",
            "the model's own probabilities",
            f'<div class="scroll">{recorded_tree(trace, index)}</div>',
        )
        + card("Kept and masked", "", _bars(position, after_name(settings, masked)))
        + "</div>"
        + card(
            "What each stage left",
            "tokens alive, and the model's own probability of them",
            funnel(position, settings, masked, None),
        )
        + "</template>"
        for index, position in enumerate(_positions(trace))
    ]
    ranked = [[code(h.text), f"{h.total:.2f}", f"{h.score:.2f}"] for h in trace.beams or trace.samples]
    closing, constraint = ending(trace), trace.scenario.constraint
    return Template((ASSETS / "replay.html").read_text(encoding="utf-8")).substitute(
        styles="".join(sheet.read_text(encoding="utf-8") for sheet in sorted((ASSETS / "css").glob("*.css"))),
        model=escape(trace.scenario.model),
        prompt=escape(trace.scenario.prompt),
        constraint=escape(constraint.source) if constraint else "none",
        reply=reply_strip(trace.prefill_tokens, trace.steps, 0, masked, "✕ dead end" * bool(trace.dead_end_position)),
        start=telling_trap(trace.steps) or 0,
        frames="".join(frames),
        closing=(closing.html() if closing else "")
        + card("Ranked replies", "", table(["reply", "total", "score"], ranked, "wrap")) * bool(ranked),
    )


def replay_frame(trace: Trace) -> str:
    """How a notebook shows a trace: the replay, in a frame of its own."""
    page = escape(replay_page(trace))
    return f'<iframe srcdoc="{page}" sandbox="allow-scripts" style="width:100%;height:720px;border:0"></iframe>'


def steps_csv(trace: Trace) -> str:
    def as_text(cell: str) -> str:
        """A spreadsheet would run a cell that starts like a formula."""
        return "'" + cell if cell.startswith(("=", "+", "-", "@")) else cell

    output = io.StringIO()
    writer, order = csv.writer(output), trace.scenario.chain().order
    stage_columns = [f"{name}_{column}" for name in order for column in ("kept", "kept_mass")]
    writer.writerow(
        ["step", "token_id", "token", "by", "logprob", "rank", "favourite", "favourite_probability", *stage_columns]
    )
    for index, step in enumerate(trace.steps):
        top, left = step.candidates[0], [value for stage in step.stages for value in (stage.kept, stage.kept_mass)]
        token, favourite = as_text(label(step.chosen)), as_text(label(top))
        writer.writerow(
            [index, step.token_id, token, step.by, step.logprob, step.chosen.rank, favourite, top.probability, *left]
        )
    return output.getvalue()
