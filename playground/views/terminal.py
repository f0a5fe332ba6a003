"""A trace as a table for the terminal."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence

from playground.algorithms.corrections.common.correction import method_names
from playground.analysis.bias.report import BiasReport
from playground.core.trace import Trace
from playground.views.bias import figure, summary
from playground.views.captions import Caption, ending, explain
from playground.views.idle import idle_controls
from playground.views.race import METHOD_COLUMNS, method_row
from playground.views.reading import is_trap
from playground.views.text import columns, count, label, percent, shorten, visible


def plain(markup: str) -> str:
    return html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"</?code[^>]*>", "`", markup)))


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(columns, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(cell + " " * (width - columns(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]


def _sentence(caption: Caption) -> str:
    return plain(f"{caption.title} {caption.body}")


def trace_table(trace: Trace) -> str:
    settings = trace.scenario.chain()
    rows = [["step", "token", "by", "model gave", "mask kept", "drawn from", "model's favourite", ""]]
    for index, step in enumerate(trace.steps):
        top = step.candidates[0]
        rows.append(
            [
                str(index),
                label(step.chosen, 20),
                step.by,
                percent(step.chosen.probability),
                percent(step.mask_mass) if trace.scenario.constraint else "-",
                f"{step.after_kept:,}",
                f"{label(top, 20)} {percent(top.probability)}" if top.token_id != step.token_id else "",
                "TRAP" * is_trap(step),
            ]
        )
    lines = [*aligned(rows), ""]
    if ranked := trace.beams or trace.samples:
        verdicts = {None: "", True: "passes", False: "fails"}
        listed = [
            [f"{h.score:.3f}", f"{h.total:.2f}", repr(h.text), "duplicate" * h.duplicate + verdicts[h.passed]]
            for h in ranked
        ]
        lines += [*aligned([["score", "total", "reply", ""], *listed]), ""]
    if totals := trace.speculation:
        rate, gain = percent(totals.acceptance_rate), totals.tokens_per_target_call
        lines.append(
            f"Accepted {rate} of {totals.checked} drafted tokens tested: {gain:.2f} tokens for each target call."
        )
    for index, step in enumerate(trace.steps):
        lines += [f"Step {index}: {_sentence(explain(step, settings, bool(trace.beams)))}"] * is_trap(step)
    if trace.dead_end_position:
        lines.append(_sentence(explain(trace.dead_end_position, settings)))
    if caption := ending(trace):
        lines.append(_sentence(caption))
    lines += [f"Note: {note}" for note in trace.notes + idle_controls(trace.scenario)]
    # A model's control characters must not reach the terminal.
    reply = "".join(c if c.isprintable() or c in "\n\t" else repr(c)[1:-1] for c in trace.text)
    cost = f"{count(trace.model_calls, 'model call')}, {count(trace.positions, 'position')}"
    return "\n".join([*lines, f"Reply ({trace.finish}; {cost}):", reply])


def bias_table(report: BiasReport) -> str:
    listed = report.groups or report.outcomes
    methods = [name for name in report.methods if name in method_names()]
    rows = [[report.group_by or "reply", "masked", "true", *methods]]
    for outcome in listed[:20]:
        sampled = [percent(outcome.probability[name]) if report.methods[name].samples else "-" for name in methods]
        name = shorten(visible(outcome.text), 70, keep_end=True)
        rows.append([name, figure(outcome, "masked"), figure(outcome, "true"), *sampled])
    lines = [*aligned(rows), *[f"… and {len(listed) - 20:,} more"] * (len(listed) > 20), "", plain(summary(report))]
    if report.methods:
        lines += ["", *aligned([METHOD_COLUMNS, *map(method_row, report.methods.items())])]
    return "\n".join(lines + [f"Note: {note}" for note in report.notes])
