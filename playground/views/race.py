"""The race between the corrections, and a look inside each."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

from playground.algorithms.corrections.common.attempt import Attempt, Glimpse
from playground.algorithms.corrections.common.correction import corrections
from playground.analysis.bias.race import Runner
from playground.analysis.bias.report import BiasReport, MethodResult
from playground.views.bias import chance, figure, short_names
from playground.views.figures import Figure, axis, line, make_figure
from playground.views.text import code, count, percent, shorten, table

METHOD_COLUMNS = ["method", "KL, nats", "samples", "tries", "positions", "note"]
_FLOOR = 1e-4  # a log axis has no 0


def method_row(entry: tuple[str, MethodResult]) -> list[str]:
    name, result = entry
    training = f"Training took {result.training_positions:,} more." if result.training_positions else ""
    counts = [f"{number:,}" for number in (result.samples, result.attempts, result.positions)]
    return [
        corrections()[name].label,
        "–" if result.kl is None else f"{result.kl:.4f}",
        *counts,
        result.stopped or training,
    ]


def race_chart(report: BiasReport, width: int) -> Figure:
    lines = []
    for name, result in report.methods.items():
        series, title = list(corrections()).index(name), corrections()[name].label
        positions, kls = [x for x, _ in result.curve], [max(kl, _FLOOR) for _, kl in result.curve]
        lines.append(line(title + ": no sample" * (not kls), positions or [None], kls or [None], series))
        if result.training_positions:
            paid = [*positions[-1:], result.positions + result.training_positions]
            lines.append(line(f"{title}, training included", paid, kls[-1:] * 2, series, dash="dot"))
    return make_figure(
        lines,
        380,
        width=width,
        showlegend=True,
        xaxis=axis("positions asked of the model (the cost)", type="log", dtick=1),
        yaxis=axis("KL to the truth, nats", type="log", dtick=1, exponentformat="none"),
    )


def race_table(report: BiasReport) -> str:
    names = short_names(report, 16)[:3]
    rows = [["<b>The truth</b>", "0", "", "", "", *(escape(figure(outcome, "true")) for _, outcome in names), ""]]
    for name, result in report.methods.items():
        baseline = corrections()[name].baseline
        *cells, note = method_row((name, result))
        note = note or "Its KL is from its samples; its shares are the computed ones." * baseline
        shares = [escape(figure(o, "masked") if baseline else percent(o.probability[name])) for _, o in names]
        rows.append([*cells, *(shares if result.samples else ["–"] * len(names)), f'<span class="note">{note}</span>'])
    headings = [*METHOD_COLUMNS[:-1], *(code(text) for text, _ in names), METHOD_COLUMNS[-1]]
    fewest = min((result.samples for result in report.methods.values() if result.samples), default=1)
    batched = " ".join(f"{m.label} runs whole populations." for m in corrections().values() if m.batch > 1)
    noise = (
        '<p class="hint">Even an exact sampler shows a KL of about '
        f"{max(1, len(names) - 1) / (2 * fewest):.1g} from {fewest:,} "
        f"samples, so dips below that are luck. The chart stops at {_FLOOR:g}. {batched}</p>"
    )
    return table(headings, rows) + noise


def watch(runner: Runner, report: BiasReport) -> str:
    """What is drawn follows from what the method lets be glimpsed."""
    method, glimpse = runner.method, runner.glimpses[-1][1] if runner.glimpses else Glimpse()
    body = _particles(runner, glimpse) if glimpse.particles else _tries(runner, runner.recent)
    if method.rejects and runner.attempts:
        rate = (
            f"Accepted {len(runner.samples):,} of {runner.attempts:,} tries "
            f"({percent(len(runner.samples) / runner.attempts)}). "
            f"The model's own chance of a valid reply is {chance(report.valid_mass)}."
        )
        body = f"<p>{escape(rate)}</p>{body}"
    if glimpse.bounds:
        body = _bounds(runner, report) + body
    return f'<p>{method.meaning} <span class="warn">{runner.stopped or ""}</span></p>{body}'


def _tail(runner: Runner, path: tuple[int, ...]) -> str:
    vocabulary = runner.lookup.decoder.vocabulary
    return "…" * (len(path) > 10) + "".join(code(vocabulary.token(token)) for token in path[-10:])


def _tries(runner: Runner, attempts: Sequence[Attempt]) -> str:
    def fate(attempt: Attempt) -> str:
        if attempt.valid:
            return '<span class="good">✓ valid</span>'
        why = "never ended" if attempt.cut_off else "then a forbidden token" if attempt.kept[-1] else "dead end"
        return f'<span class="bad">✕ {why}</span>'

    return table(["latest tries", "fate"], [[_tail(runner, a.path) or "(nothing)", fate(a)] for a in attempts], "wrap")


def _bounds(runner: Runner, report: BiasReport) -> str:
    """How the bound on gamma has tightened for each first token."""
    shown = [*runner.glimpses[:-1][:10:2], runner.glimpses[-1]]
    gammas = {s.token_id: s for s in report.deciding.shares} if report.deciding and not report.deciding.path else {}
    tokens = list(gammas or shown[-1][1].bounds)[:6]
    rows = [
        [
            code(runner.lookup.decoder.vocabulary.token(token)),
            *(escape(chance(glimpse.bounds.get(token, 1.0))) for _, glimpse in shown),
            f"<b>{'≈ ' * (not report.exact)}{escape(chance(gammas[token].gamma))}</b>" if gammas else "–",
        ]
        for token in tokens
    ]
    return table(["upper bound on gamma", *(f"after try {tries:,}" for tries, _ in shown), "true gamma"], rows)


def _particles(runner: Runner, glimpse: Glimpse) -> str:
    total = sum(weight for _, weight, _ in glimpse.particles) or 1
    alike: dict[tuple[int, ...], list[float]] = {}
    for path, weight, _ in glimpse.particles:
        alike.setdefault(path, []).append(weight / total)
    rows = [
        [
            _tail(runner, path),
            str(len(shares)),
            f'<i class="weight" style="width:{90 * sum(shares):.0f}px"></i> {escape(percent(min(1, sum(shares))))}',
        ]
        for path, shares in sorted(alike.items(), key=lambda entry: -sum(entry[1]))[:10]
    ]
    steps = ", ".join(map(str, glimpse.resampled_at))
    resampled = f"was resampled after token {shorten(steps, 60)}" if steps else "has not been resampled"
    return f"<p>The latest population of {count(len(glimpse.particles), 'particle')} {resampled}.</p>" + table(
        ["particle", "copies", "weight"], rows, "wrap"
    )
