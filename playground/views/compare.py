"""Variants in columns, a swept setting, surprisal, and how deterministic temperature 0 really is."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from html import escape
from statistics import fmean
from typing import Any

import numpy as np

from playground.analysis.compare.experiment import Column
from playground.analysis.compare.metrics import METRICS, Estimate, in_loop, wilson
from playground.base.sequences import shared_length
from playground.base.tokens import Token
from playground.core.sampler import owner_of
from playground.core.scenario import Scenario
from playground.core.trace import Trace
from playground.model.function import Logits
from playground.views.figures import Figure, axis, line, make_figure
from playground.views.text import action, code, count, label, marked_up, shorten, table

LETTERS = "ABCD"
_SHARES = ("right", "valid", "distinct", "repetition")


def _row_name(key: str) -> str:
    """A user's setting may be called `k` or `seed`, as others are."""
    stage = owner_of(key)
    return f"{key} of {stage.name}" if stage and stage.role == "own" and key != stage.name else key


def _settings(scenario: Scenario) -> dict[str, Any]:
    fields = scenario.to_dict()
    strategy, constraint = fields.pop("strategy"), fields.pop("constraint") or {}
    named = {"strategy": strategy.pop("kind"), **strategy, "constraint kind": constraint.pop("kind", None)}
    sampling = {_row_name(key): value for key, value in fields.pop("sampling").items()}
    sampling["order"] = " → ".join(sampling["order"])
    return {**sampling, **named, "constraint": constraint.pop("source", None), **constraint, **fields}


def differences(scenarios: Sequence[Scenario]) -> list[list[str]]:
    """A row for each setting that is not the same in all."""
    settings, rows = list(map(_settings, scenarios)), []
    for name in dict.fromkeys(name for one in settings for name in one):
        values = ["–" if one.get(name) is None else str(one[name]) for one in settings]
        if len(set(values)) > 1:
            start = max(0, shared_length(*values) - 12) if max(map(len, values)) > 60 else 0
            rows.append([escape(name), *(escape("…" * bool(start) + shorten(value[start:], 60)) for value in values)])
    return rows


def written(metric: str, estimate: Estimate) -> str:
    style = ".0%" if metric in _SHARES else ".2f" if metric == "logprob" else ".1f"
    interval = estimate.interval if estimate.interval and estimate.interval[0] < estimate.interval[1] else None
    return f"<b>{estimate.value:{style}}</b>" + (
        f' <span class="hint">({interval[0]:{style}} to {interval[1]:{style}})</span>' if interval else ""
    )


def _strip(column: int, trace: Trace, fork: int | None) -> str:
    tokens = "".join(
        f'<button type="button" class="token {step.by}{" fork" * (index == fork)}" '
        f'tabindex="{0 if index == (fork or 0) else -1}" '
        f'title="Open Explore at this token" {action("exploreVariant", column=column, position=index)}><b>'
        f"{marked_up(step.chosen)}</b></button>"
        for index, step in enumerate(trace.steps)
    )
    return f'<div class="strip">{tokens}</div>' + '<span class="bad">✕ dead end</span>' * (trace.finish == "dead_end")


def _outcomes(column: Column) -> str:
    if len(column.outcomes) == column.runs > 4:
        return f"all {column.runs} differ"
    listed = [
        f"<li>{code(shorten(text, 60) or '(empty)')} ({count(times, 'run')})"
        + f" is {written('valid', wilson(times / column.runs, column.runs))}" * (times > 1)
        + "</li>"
        for text, times in column.outcomes.most_common(4)
    ]
    others = len(column.outcomes) - len(listed)
    return f'<ul class="outcomes">{"".join(listed)}</ul>' + f'<span class="hint">and {others} more</span>' * bool(
        others
    )


def columns_table(columns: Sequence[Column]) -> str:
    rows = differences([column.scenario for column in columns]) or [["settings", *["the same"] * len(columns)]]
    if len(prompts := {column.scenario.prompt for column in columns}) == 1:
        rows.insert(
            0, ["prompt", escape(shorten(prompts.pop(), 120, keep_end=True)), *["the same"] * (len(columns) - 1)]
        )
    traces = [column.trace for column in columns if column.trace]
    if len(traces) == len(columns):
        paths = [[step.token_id for step in trace.steps] for trace in traces]
        fork = shared_length(*paths) if any(path != paths[0] for path in paths) else None
        where = "no token differs" if fork is None else f"first differs at token {fork + 1}"
        rows.append(
            [f'one reply<br><span class="hint">{where}</span>', *(_strip(n, t, fork) for n, t in enumerate(traces))]
        )
    if any(column.runs for column in columns):
        rows.append(["runs", *(str(column.runs or "…") for column in columns)])
        for metric, (name, meaning) in METRICS.items():
            if any(metric in column.metrics for column in columns):
                cells = [written(metric, c.metrics[metric]) if metric in c.metrics else "–" for c in columns]
                rows.append([f'{name}<br><span class="hint">{meaning}</span>', *cells])
        rows.append(["commonest outcomes", *map(_outcomes, columns)])
    return table(["variant", *(f"<b>{letter}</b>" for letter in LETTERS[: len(columns)])], rows, "columns")


def sweep_chart(setting: str, values: Sequence[float], columns: Sequence[Column], metric: str, width: int) -> Figure:
    points = sorted(
        ((v, c.metrics[metric]) for v, c in zip(values, columns, strict=True) if metric in c.metrics),
        key=lambda p: p[0],
    )
    spans = [(estimate.value, *(estimate.interval or (estimate.value,) * 2)) for _, estimate in points]
    bars = {
        "array": [high - y for y, _, high in spans],
        "arrayminus": [y - low for y, low, _ in spans],
        "color": "var(--kept)",
    }
    curve = line(metric, [value for value, _ in points], [y for y, *_ in spans], 1, error_y=bars)
    y_axis = axis(METRICS[metric][0], tickformat=".0%" if metric in _SHARES else "")
    return make_figure([curve], 320, width=width, xaxis=axis(setting, tickvals=list(values)), yaxis=y_axis)


def _bits(trace: Trace) -> list[float]:
    return [-step.logprob / math.log(2) for step in trace.steps]


def _loops(trace: Trace) -> list[bool]:
    return in_loop(tuple(step.token_id for step in trace.steps))


def surprisal_chart(traces: dict[str, Trace], width: int) -> Figure:
    lines, looped = [], []
    for series, (name, trace) in zip((5, 1, 2, 3), traces.items(), strict=False):
        bits = _bits(trace)
        lines.append(line(name, list(range(1, len(bits) + 1)), bits, series))
        looped += [(index + 1, bits[index]) for index, flag in enumerate(_loops(trace)) if flag]
    lines.append(line("in a loop", [x for x, _ in looped], [y for _, y in looped], 0, mode="markers"))
    return make_figure(lines, 340, width=width, showlegend=True, xaxis=axis("token"), yaxis=axis("surprisal, bits"))


def surprisal_table(traces: dict[str, Trace]) -> str:
    rows = []
    for name, trace in traces.items():
        bits, loops = _bits(trace), _loops(trace)
        words = "".join(
            f'<span class="{"looped" * loop}" title="{escape(label(step.chosen))}: {value:.1f} bits">'
            f"{marked_up(step.chosen)}</span><wbr>"
            for step, value, loop in zip(trace.steps, bits, loops, strict=True)
        )
        rows.append(
            [f"<b>{name}:</b> <code>{words}</code>", f"{fmean(bits):.2f}", f"{np.std(bits):.2f}", f"{fmean(loops):.0%}"]
        )
    return table(["text (loops are underlined)", "mean bits", "spread", "in a loop"], rows, "wrap")


def precision_table(results: dict[tuple[str, str], Logits], token: Callable[[int], Token]) -> str:
    rows, reference = [], results["float32", "alone"]
    for (dtype, company), logits in results.items():
        own = results[dtype, "alone"]
        flips = np.flatnonzero(logits.argmax(axis=1) != reference.argmax(axis=1))
        flipped = [
            f"token {n + 1}: {code(token(int(reference[n].argmax())))} → {code(token(int(logits[n].argmax())))}"
            for n in flips[:3]
        ]
        moved = [f"{abs(logits - other).max():.2g}" for other in (own, reference)]
        rows.append(
            [
                f"{dtype}, {'in a padded batch' if company == 'batched' else company}",
                *moved,
                "; ".join(flipped) + f" and {len(flips) - 3} more" * (len(flips) > 3) or "none",
            ]
        )
    gaps = np.diff(np.sort(reference, axis=1)[:, -2:])[:, 0]
    closest = (
        f"<p>Of {count(len(gaps), 'position')}, the closest call is token {int(gaps.argmin()) + 1}: its two "
        f"best logits are {gaps.min():.3f} apart.</p>"
    )
    return (
        table(
            [
                "scored as",
                "most that batching moved a logit",
                "most from float32 alone",
                "the model's favourite changes at",
            ],
            rows,
        )
        + closest
    )
