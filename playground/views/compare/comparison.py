"""Variants in columns, a swept setting, surprisal, and how deterministic temperature 0 really is."""

import json
import textwrap
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from markupsafe import Markup

from playground.analysis.cases.scoring import as_text
from playground.analysis.compare.answers import Questions
from playground.analysis.compare.experiment import Column
from playground.analysis.compare.metrics import METRICS, Estimate
from playground.analysis.compare.precision import Drift, Scoring
from playground.analysis.compare.report import CompareReport
from playground.analysis.compare.surprisal import Surprisal
from playground.base.sequences import shared_length
from playground.base.tokens import Token
from playground.formats.sampler_registry import owner_of
from playground.formats.scenario import Scenario
from playground.formats.trace import Trace
from playground.views.digits import apart, significant
from playground.views.figures import Figure, axis, line, make_figure, plotly_lines, plotly_text
from playground.views.inline import block, bold, styled, with_hint
from playground.views.markup import NOTHING, code, macro, paragraph, say, say_counted, table
from playground.views.text import count, label, share, shorten

LETTERS = "ABCD"
_ANSWERS = 3  # to one question
_folded = macro("audit.html", "folded")
_SHARES = ("right", "valid", "variety", "repetition")
_tokens, _list, _scored = (macro("compare.html", name) for name in ("strip", "outcomes", "scored"))
_still_tokens = macro("compare.html", "still_strip")


def _row_name(key: str) -> str:
    """A user's setting may be called `k` or `seed`, as others are."""
    stage = owner_of(key)
    return f"{key} of {stage.name}" if stage and stage.role == "user" and key != stage.name else key


def _settings(scenario: Scenario) -> dict[str, Any]:
    fields = scenario.to_dict()
    strategy, constraint = fields.pop("strategy"), fields.pop("constraint") or {}
    named = {"strategy": strategy.pop("kind"), **strategy, "constraint kind": constraint.pop("kind", None)}
    sampling = {_row_name(key): value for key, value in fields.pop("sampling").items()}
    sampling["order"] = " → ".join(sampling["order"])
    turns = {f"turn {n}": f"{turn['role']}: {turn['content']}" for n, turn in enumerate(fields.pop("history"), 1)}
    fields |= turns | {
        key: json.dumps(fields[key]) if fields[key] else None for key in ("stop", "chat_template_kwargs")
    }
    fields["request_fields"] = scenario.request_fields and ", ".join(scenario.request_fields)
    fields["examples"] = scenario.examples and json.dumps(fields["examples"], ensure_ascii=False)
    return {**sampling, **named, "constraint": constraint.pop("source", None), **constraint, **fields}


def differences(scenarios: Sequence[Scenario]) -> list[list[str]]:
    """A row for each setting that is not the same in all."""
    settings, rows = list(map(_settings, scenarios)), []
    for name in dict.fromkeys(name for one in settings for name in one):
        values = ["–" if one.get(name) is None else str(one[name]) for one in settings]
        if len(set(values)) > 1:
            start = max(0, shared_length(*values) - 12) if max(map(len, values)) > 60 else 0
            rows.append([name, *(("…" if start else "") + shorten(value[start:], 60) for value in values)])
    return rows


def _writer(metric: str) -> Callable[[float], str]:
    return share if metric in _SHARES else "{:.2f}".format if metric == "logprob" else "{:.1f}".format


def written(metric: str, estimate: Estimate) -> Markup:
    write = _writer(metric)
    if not estimate.interval:
        return bold(write(estimate.value))
    low, high = map(write, estimate.interval)
    return paragraph(bold(write(estimate.value)), styled(say("({low} to {high})", low=low, high=high), "hint"))


def _spelling(trace: Trace) -> list[bytes | None]:
    """Each token's bytes, and None for the end. Models differ in their ids, and a server may hide its end token."""
    pieces = [step.chosen.data for step in trace.steps if step.chosen.role != "end"]
    return [*pieces, None] if trace.finish == "eos" else [*pieces]


def _strip(column: int, trace: Trace, fork: int | None, is_live: bool) -> Markup:
    dead_end = styled("✕ dead end", "bad") if trace.finish == "dead_end" else NOTHING
    if not is_live:
        return _still_tokens(trace.steps, fork) + dead_end
    return _tokens(trace.steps, column, fork, "Open Explore at this token") + dead_end


def _outcomes(column: Column) -> Markup:
    if len(column.outcomes) == column.runs > len(column.shares):
        return say("all {count} differ", count=column.runs)
    listed = [
        say_counted(
            "{text} ({count} run)",  # its share would say only how few runs there were
            "{text} ({count:,} runs) is {share}",
            column.outcomes[text],
            text=code(shorten(text, 60) or "(empty)"),
            share=written("valid", estimate),
        )
        for text, estimate in column.shares.items()
    ]
    others = len(column.outcomes) - len(listed)
    return _list(listed) + (styled(say("and {count} more", count=others), "hint") if others else NOTHING)


def _figure(column: Column, metric: str, is_live: bool) -> str:
    if metric == "right" and column.lacks_answers():
        where = '"The answer is"' if is_live else "answer="
        return with_hint("no answer found", f"No reply has the field or the match set in {where}.")
    return written(metric, column.metrics[metric]) if metric in column.metrics else "–"


def columns_table(columns: Sequence[Column], questions: Questions | None = None, names: Sequence[str] = ()) -> Markup:
    """With questions, the variants are shown as they are sent for the first. Only a notebook's have `names`."""
    is_live = not names
    scenarios = [column.scenario for column in columns]
    if questions and questions.cases:
        scenarios = [questions.asked(scenario, questions.cases[0]) for scenario in scenarios]
    same: list[str] = ["the same"] * len(columns)
    rows = differences(scenarios) or [["settings", *same]]
    if len(prompts := {scenario.prompt for scenario in scenarios}) == 1:
        rows.insert(0, ["prompt", shorten(prompts.pop(), 120, keep_end=True), *same[1:]])
    if questions and questions.cases:
        heading = with_hint("prompt", "for the first question")
        rows = [[heading, *row[1:]] if row[0] == "prompt" else row for row in rows]
    traces = [column.trace for column in columns if column.trace]
    if len(traces) == len(columns):
        paths = list(map(_spelling, traces))
        fork = shared_length(*paths) if any(path != paths[0] for path in paths) else None
        where = say("no token differs") if fork is None else say("first differs at token {number}", number=fork + 1)
        rows.append(
            [with_hint("one reply", where), *(_strip(n, trace, fork, is_live) for n, trace in enumerate(traces))]
        )
    if any(column.runs for column in columns):
        rows.append(["runs", *(str(column.runs or "…") for column in columns)])
        for metric, (name, meaning) in METRICS.items():
            if any(metric in column.metrics for column in columns):
                rows.append([with_hint(name, meaning), *(_figure(column, metric, is_live) for column in columns)])
        rows.append(["commonest outcomes", *map(_outcomes, columns)])
    return table(["variant", *map(bold, _headings(columns, names))], rows, "columns")


def _headings(columns: Sequence[Column], names: Sequence[str]) -> list[str]:
    return [shorten(name, 40) for name in names or LETTERS[: len(columns)]]


def requests_hint(at_endpoint: Sequence[Scenario], runs: int) -> Markup:
    more = ", and more for lookahead's options" if any(one.strategy.chooses_options for one in at_endpoint) else ""
    return block(f"This comparison sends the server at least {count(runs, 'request')}{more}.", "warn")


def answers_table(columns: Sequence[Column], questions: Questions, names: Sequence[str] = ()) -> Markup:
    def cell(counts: Counter[tuple[str, bool]]) -> Markup:
        lines = [
            paragraph(
                styled("✓" if right else "✕", "good" if right else "bad"),
                code(shorten(text, 60) or "(empty)"),
                styled(f"{times} of {counts.total()}" if counts.total() > 1 else "", "hint"),
            )
            for (text, right), times in counts.most_common(_ANSWERS)
        ]
        others = len(counts) - len(lines)
        return _list(lines) + styled(f"and {others} more" if others else "", "hint")

    if not any(column.answers for column in columns):
        return NOTHING
    rows = [
        [
            shorten(case.input, 120),
            shorten(as_text(case.expected[questions.field]), 60),
            *(cell(column.answers[index]) if column.answers else "…" for column in columns),
        ]
        for index, case in enumerate(questions.cases)
    ]
    return _folded("Each question's answers", table(["question", "expected", *_headings(columns, names)], rows, "wrap"))


def sweep_note(columns: Sequence[Column], metric: str) -> Markup:
    if all(column.runs for column in columns) and not any(metric in column.metrics for column in columns):
        return say(
            "Variant A has nothing to count here: valid needs a constraint, right answers need questions, and "
            "variety needs two seeds."
        )
    if _has_no_score(columns, metric):
        return styled('There is nothing to score: no reply has the field or the match set in "The answer is".', "warn")
    meaning = paragraph(METRICS[metric][1], "Bars are 95% intervals; a deterministic setting has none.")
    if not all(column.runs for column in columns) or len({column.replies for column in columns}) > 1:
        return meaning
    first = columns[0].scenario
    causes = first.strategy.remarks(first.chain(), first.constraint is not None)
    return paragraph(styled(paragraph("Every value gave the same replies.", *causes), "warn"), meaning)


def _has_no_score(columns: Sequence[Column], metric: str) -> bool:
    scored = [column for column in columns if "right" in column.metrics]
    return metric == "right" and bool(scored) and all(column.lacks_answers() for column in scored)


def sweep_chart(setting: str, values: Sequence[float], columns: Sequence[Column], metric: str, width: int) -> Figure:
    points = sorted(
        ((v, c.metrics[metric]) for v, c in zip(values, columns, strict=True) if metric in c.metrics),
        key=lambda p: p[0],
    )
    points = [] if _has_no_score(columns, metric) else points
    spans = [(estimate.value, *(estimate.interval or (estimate.value,) * 2)) for _, estimate in points]
    bars = {
        "array": [high - y for y, _, high in spans],
        "arrayminus": [y - low for y, low, _ in spans],
        "color": "var(--kept)",
    }
    curve = line(metric, [value for value, _ in points], [y for y, *_ in spans], 1, error_y=bars)
    y_axis = axis(METRICS[metric][0], tickformat=".0%" if metric in _SHARES else "")
    ticks = sorted(set(values))
    labels_fit = all(
        (high - low) * (width - 120) > (ticks[-1] - ticks[0]) * (5 * len(f"{low:g}{high:g}") + 6)
        for low, high in pairwise(ticks)
    )
    x_axis = axis(plotly_text(setting), **({"tickvals": list(values)} if labels_fit else {}))
    return make_figure([curve], 320, width=width, xaxis=x_axis, yaxis=y_axis)


def sweep_table(report: CompareReport) -> Markup:
    assert report.sweep
    rows = [
        [bold(f"{value:g}"), str(column.runs), *(_figure(column, metric, False) for metric in report.metrics)]
        for value, column in zip(report.sweep.values, report.columns, strict=True)
    ]
    return table([report.sweep.setting, "runs", *(METRICS[metric][0] for metric in report.metrics)], rows)


def variants_chart(names: Sequence[str], estimates: Sequence[Estimate | None], metric: str, width: int) -> Figure:
    """Each variant's figure is written under its name, where no whisker can cross it."""
    write, found = _writer(metric), {place: one for place, one in enumerate(estimates) if one}
    labels = []
    for name, one in zip(names, estimates, strict=True):
        interval = f" ({' to '.join(map(write, one.interval))})" if one and one.interval else ""
        lines = [*textwrap.wrap(shorten(name, 54), 18), write(one.value) + interval if one else "not counted"]
        labels.append(plotly_lines(lines))
    bars = {
        "type": "bar",
        "name": metric,
        "x": list(found),
        "y": [one.value for one in found.values()],
        "width": 0.55,
        "hoverinfo": "y",
        "marker": {"color": "var(--kept-soft)"},
        "error_y": {
            "array": [one.interval[1] - one.value if one.interval else None for one in found.values()],
            "arrayminus": [one.value - one.interval[0] if one.interval else None for one in found.values()],
            "color": "var(--ink)",
            "width": 0,
        },
    }
    places = list(range(len(names)))
    x_axis = axis(tickvals=places, ticktext=labels, tickangle=0, showgrid=False, range=[-0.5, len(names) - 0.5])
    y_axis = axis(METRICS[metric][0], **({"tickformat": ".0%", "range": [0, 1.03]} if metric in _SHARES else {}))
    return make_figure([bars], 380, width=width, xaxis=x_axis, yaxis=y_axis)


def surprisal_chart(texts: Mapping[str, Surprisal], width: int) -> Figure:
    lines, looped = [], []
    for series, (name, text) in zip((5, 1, 2, 3, 4), texts.items(), strict=False):
        lines.append(line(name, list(range(1, len(text.bits) + 1)), text.bits, series))
        looped += [(index + 1, text.bits[index]) for index, flag in enumerate(text.loops) if flag]
    lines.append(line("in a loop", [x for x, _ in looped], [y for _, y in looped], 0, mode="markers"))
    axes = {"xaxis": axis("token"), "yaxis": axis("surprisal, bits")}
    return make_figure(lines, 340, width=width, showlegend=True, **axes)


def surprisal_table(texts: Mapping[str, Surprisal]) -> Markup:
    rows = []
    for name, text in texts.items():
        words = [
            (token, looped, say("{token}: {bits:.1f} bits", token=label(token), bits=bits))
            for token, bits, looped in zip(text.tokens, text.bits, text.loops, strict=True)
        ]
        figures = [f"{text.mean:.2f}", f"{text.spread:.2f}", share(text.looped)]
        rows.append([paragraph(bold(f"{name}:"), _scored(words)), *figures])
    return table(["text (loops are underlined)", "mean bits", "spread", "in a loop"], rows, "wrap")


def _flips(scoring: Scoring, token: Callable[[int], Token]) -> Markup:
    first = [
        say(
            "token {number}: {before} → {after}",
            number=flip.position + 1,
            before=code(token(flip.before)),
            after=code(token(flip.after)),
        )
        for flip in scoring.flips[:3]
    ]
    others = len(scoring.flips) - len(first)
    return paragraph(Markup("; ").join(first), say("and {count} more", count=others) if others else None) or say("none")


def precision_table(drift: Drift, token: Callable[[int], Token]) -> Markup:
    rows = [
        [
            f"{one.dtype}, {'in a padded batch' if one.batched else 'alone'}",
            significant(one.by_batching, 2),
            significant(one.from_reference, 2),
            _flips(one, token),
        ]
        for one in drift.scorings
    ]
    headings = [
        "scored as",
        "most that batching moved a logit",
        "most from float32 alone",
        "the model's favourite changes at",
    ]
    closest = (
        f"Of {count(drift.positions, 'position')}, the closest call is token {drift.closest + 1}: its two best logits "
        f"are {apart([0, drift.gap], 3)(drift.gap)} apart."
    )
    return table(headings, rows) + block(closest)
