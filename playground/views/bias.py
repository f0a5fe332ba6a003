"""The bias report: how far masking is from the truth, and why."""

from __future__ import annotations

import math
from html import escape

from playground.analysis.bias.finder import Finding
from playground.analysis.bias.letters import Letter
from playground.analysis.bias.report import BiasReport, Deciding, Outcome
from playground.base.sequences import shared_length
from playground.core.sampler import MASK
from playground.core.trace import Candidate
from playground.views.captions import Caption
from playground.views.figures import HATCHED, Figure, axis, make_figure, plotly_text
from playground.views.text import button, code, count, percent, shorten, table, visible
from playground.views.tree import Node, Tree, draw_tree

_SHOWN = 6
_PRECISION_MARKS = {"exact": "", "bounded": "≥ ", "estimated": "≈ "}


def figure(outcome: Outcome, key: str) -> str:
    """A probability that says what it is: exact, between bounds, or an estimate with its error."""
    value = percent(outcome.probability[key])
    if not outcome.bounds:
        return value
    low, high = map(percent, outcome.bounds[key])
    if low == high:
        return f"≈ {value}"
    if not outcome.error:
        return f"{low} to {high}"
    visible_error = outcome.error[key] > 0.001 * outcome.probability[key]
    return f"≈ {value}" + f" ± {percent(outcome.error[key])}" * visible_error


def chance(value: float) -> str:
    return percent(value) if value >= 1e-4 or not value else f"1 in {_round_number(1 / value)}"


def _round_number(number: float) -> str:
    for size, name in ((1e12, "trillion"), (1e9, "billion"), (1e6, "million")):
        if size <= number < 1e15:
            return f"{float(f'{number / size:.2g}'):g} {name}"
    return f"{float(f'{number:.2g}'):,.0f}" if number < 1e6 else f"10^{math.log10(number):.0f}"


def summary(report: BiasReport) -> str:
    prefixes = f"{report.prefixes:,} token prefixes"
    how = {
        "exact": f"<b>Exact:</b> all {prefixes} were explored.",
        "bounded": (
            f"<b>Bounded:</b> the likeliest {prefixes} were explored, and the rest could move no share by more "
            "than 1%. Where the bounds agree to the digits shown, ≈ stands for them."
        ),
        "estimated": (
            f"<b>Estimated:</b> the likeliest {prefixes} were explored and the rest sampled; ± is one standard error."
        ),
    }[report.precision]
    about = "" if report.exact else "about "
    sentences = [how, f"Left alone, the model's chance of a valid reply is {about}{chance(report.valid_mass)}."]
    if report.kl is not None and report.total_variation is not None:
        sentences.append(
            f"KL(masked ‖ true) is {about}{report.kl:.3f} nats (0 is no bias); total variation, the share of "
            f"replies that masking moves, is {about}{percent(report.total_variation)}."
        )
    if report.dead_end_mass:
        sentences.append(f"Masked sampling hits a dead end {about}{percent(report.dead_end_mass)} of the time.")
    return " ".join(sentences)


def short_names(report: BiasReport, most: int = 34) -> list[tuple[str, Outcome]]:
    """The leading outcomes, without the start that they all share."""
    listed = (report.groups or report.outcomes)[:_SHOWN]
    texts = [outcome.text for outcome in listed]
    shared = shared_length(*texts) if max(map(len, texts), default=0) > most and len(texts) > 1 else 0
    while shared and texts[0][shared - 1].isalnum():
        shared -= 1
    return [("…" * bool(shared) + shorten(o.text[shared:], most) or "(empty)", o) for o in listed]


def headline(report: BiasReport) -> Caption:
    names = short_names(report)
    if not names:
        return Caption("warning", "No valid reply was found.", summary(report))
    if report.exact and len(report.outcomes) == 1 and not report.dead_end_mass:
        return Caption(
            "plain", "Nothing to measure here.", "Only one reply is possible from this token. Move to an earlier one."
        )
    name, worst = max(names, key=lambda entry: entry[1].probability["masked"] - entry[1].probability["true"])
    gap = worst.probability["masked"] - worst.probability["true"]
    body = (
        f"Masking gives {code(name)} {escape(figure(worst, 'masked'))} of the time. Among the model's own valid "
        f"replies, its share is {escape(figure(worst, 'true'))}."
    )
    if gap > max(0.02, 2 * sum((worst.error or {}).values())):
        return Caption("trap", "The mask bends the answer.", body)
    return Caption("plain", "Little bias here." if not worst.error else "No clear bias at this precision.", body)


def paired_bars(report: BiasReport, width: int) -> Figure:
    names = short_names(report, 34 if width > 450 else 14)
    rows = list(range(len(names)))
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "name": title,
            "y": rows,
            "x": [outcome.probability[key] for _, outcome in names],
            "text": [escape(figure(outcome, key)) for _, outcome in names],
            "textposition": "outside",
            "textfont": {"size": 14},
            "constraintext": "none",
            "cliponaxis": False,
            "marker": marker,
        }
        for key, title, marker in (
            ("masked", "under masking", HATCHED),
            ("true", "true: the model's own, given validity", {"color": "var(--kept)"}),
        )
    ]
    longest = max((o.probability[key] for _, o in names for key in ("true", "masked")), default=1) or 1
    labels = [plotly_text(visible(name)) for name, _ in names]
    return make_figure(
        bars,
        70 + 56 * max(2, len(names)),
        width=width,
        xaxis={"range": [0, longest * (1.35 if report.exact and width > 450 else 1.9)], "visible": False},
        yaxis=axis(
            tickvals=rows,
            ticktext=labels,
            autorange="reversed",
            showgrid=False,
            tickfont={"family": "var(--mono)"},
            ticklabelstandoff=6,
        ),
    )


def deciding_table(deciding: Deciding | None) -> str:
    if deciding is None:
        return '<p class="hint">The constraint leaves no choice of text from here.</p>'
    rows = []
    for share in deciding.shares:
        mark = _PRECISION_MARKS[share.precision]
        near = "≈ " * any(other.precision != "exact" for other in deciding.shares)
        rows.append(
            [
                code(share),
                escape(percent(share.probability)),
                f"{mark}{escape(chance(share.reach))}",
                f"× {'≈ ' * bool(mark)}{escape(chance(share.end))}",
                f"{mark or '= '}{escape(chance(share.gamma))}",
                f"<b>{near}{escape(percent(share.rightful))}</b>",
                escape(percent(share.masked)),
            ]
        )
    where = f"After {code(shorten(deciding.text, 24, keep_end=True))}" if deciding.text else "At the start"
    headings = [
        "token",
        "model's probability",
        "completes the text",
        "× then ends",
        "= gamma",
        "rightful share (probability × gamma)",
        "masked share",
    ]
    return (
        f"<p>{where}, the mask keeps {escape(percent(deciding.kept_mass))} and shares it out by probability alone. "
        "A token's rightful share is its probability × <b>gamma</b>, the chance that the model goes on from it "
        f"to a valid finish, scaled to add up to 100%.</p>{table(headings, rows)}"
    )


def letters_tree(letters: list[Letter], context: str) -> str:
    def node(letter: Letter, path: tuple[int, ...]) -> Node:
        candidate = Candidate(
            token_id=letter.byte,
            hex=f"{letter.byte:02x}",
            role="text",
            rank=0,
            probability=min(letter.mass, 1),
            after=0,
            removed_by=None if letter.allowed else MASK,
            allowed=letter.allowed,
        )
        path = (*path, letter.byte)
        children = [node(child, path) for child in letter.children]
        return Node(candidate, path, "kept" if letter.allowed else "masked", children, leads_to=bytes(path))

    if not letters:
        return ""
    return draw_tree(Tree(context.encode(), (), [node(letter, ()) for letter in letters], 0), None, clickable=False)


def cause(finding: Finding) -> str:
    """Why masking chose wrongly here, in a sentence."""
    shift = finding.masked - finding.rightful
    over, under = int(shift.argmax()), int(shift.argmin())
    if finding.distortion < 0.02:
        return "No distortion was found here."
    about, top = "" if finding.exact else "about ", finding.step.candidates[0]
    gets = (
        f"{code(finding.tokens[over])} gets {escape(percent(finding.masked[over]))} but deserves "
        f"{about}{escape(percent(finding.rightful[over]))}"
    )
    ratio = finding.gamma[under] / finding.gamma[over] if finding.gamma[over] else float("inf")
    times = "far" if ratio > 1e12 else f"{about}{_round_number(ratio) if ratio >= 10 else f'{ratio:.1f}'} times"
    why = f"a valid finish is {times} likelier after {code(finding.tokens[under])}"
    kept = escape(percent(finding.step.mask_mass))
    if finding.delayed:
        return f"<b>Delayed trap.</b> The mask keeps {kept} here and looks harmless. Yet {gets}: {why}."
    if not top.allowed:
        return (
            f"The mask removes {code(top)} ({escape(percent(top.probability))}) and keeps {kept}. Of that, "
            f"{gets}: {why}."
        )
    return f"The mask keeps {kept}. {gets}: {why}."


def findings_table(findings: list[Finding], total: int) -> str:
    ranked = sorted(findings, key=lambda finding: -finding.distortion)[:8]
    rows = [
        [
            cause(finding),
            f"{finding.position + 1}: {code(finding.step.chosen)}",
            f"{'' if finding.exact else '≈ '}{finding.distortion:.0%}",
            button("Measure here", "measureAt", "small", position=finding.position),
        ]
        for finding in ranked
    ]
    scanned = (
        f'<p class="hint">{len(findings)} of {count(total, "real choice")} scanned. A figure marked ≈ counts '
        "only what a few sampled endings all agree on, so it errs low.</p>"
    )
    return table(["cause", "token", "choice moved", "go"], rows, "wrap") * bool(rows) + scanned


def remedy_result(title: str, before: BiasReport, after: BiasReport, extra: str = "") -> str:
    def row(name: str, report: BiasReport) -> list[str]:
        near = "" if report.exact else "≈ "
        leaders = sorted(short_names(report, 22), key=lambda entry: -entry[1].probability["masked"])[:3]
        return [
            f"{name}: " + ", ".join(f"{code(text)} {escape(figure(outcome, 'masked'))}" for text, outcome in leaders),
            escape(percent(report.deciding.kept_mass)) if report.deciding else "–",
            "–" if report.kl is None else f"{near}{report.kl:.3f}",
        ]

    if before.kl is not None and after.kl is not None:
        title += " The bias fell." if after.kl < before.kl else " It did not reduce the bias."
    rows = [row("before", before), row("after", after)]
    return f"<p><b>{title}</b> {extra}</p>{table(['what masking gives', 'mask keeps', 'KL, nats'], rows, 'wrap')}"
