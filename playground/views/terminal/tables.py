"""A trace as a table for the terminal."""

import re
from collections.abc import Sequence

from markupsafe import Markup

from playground.algorithms.corrections.common.registry import method_names
from playground.analysis.bias.report import BiasReport
from playground.formats.endpoint_trace import EndpointTrace
from playground.formats.trace import Trace
from playground.views.bias.closed_fields import biased_field, sway_sentence
from playground.views.bias.race import METHOD_COLUMNS, method_row
from playground.views.bias.report import figure, summary
from playground.views.digits import apart
from playground.views.endpoint import captions as endpoint_captions
from playground.views.endpoint.exports import step_rows
from playground.views.explore import endings
from playground.views.explore.captions import explain
from playground.views.explore.lattice import group_letter
from playground.views.explore.lookahead import decision_caption
from playground.views.explore.replay import method_captions
from playground.views.markup import Caption, paragraph
from playground.views.text import columns, count, label, percent, shorten, visible


def plain(markup: str) -> str:
    """Code goes between backticks, and a marked character between ⟦ and ⟧."""
    text = re.sub(r"</?code[^>]*>", "`", str(markup)).replace("<mark>", "⟦").replace("</mark>", "⟧")
    return Markup(re.sub(r"<[^>]*>", "", text)).unescape()


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(columns, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(cell + " " * (width - columns(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]


def sentence(caption: Caption) -> str:
    return printable(plain(paragraph(caption.title, caption.body)))


def printable(text: str) -> str:
    """A model's or a file's control characters must not reach the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else repr(c)[1:-1] for c in text)


def noted(notes: Sequence[str]) -> list[str]:
    return [printable(f"Note: {note}") for note in notes]


def _endpoint_table(trace: EndpointTrace) -> str:
    lines = [*aligned(step_rows(trace)), ""]
    lines += dict.fromkeys(endpoint_captions.WHOSE[step.figures] for step in trace.steps if step.favourite)
    if any(step.mask_mass_bounds for step in trace.steps):
        lines.append("What the mask keeps is known only between bounds, since the server reports only its top tokens.")
    traps = [(n, step) for n, step in enumerate(trace.steps) if step.may_be_trap or step.chosen.allowed is False]
    lines += [f"Step {n}: {sentence(endpoint_captions.explain(step, True))}" for n, step in traps]
    lines += [f"Step {one.start}: {sentence(endpoint_captions.decision_caption(one))}" for one in trace.decisions]
    lines += map(sentence, filter(None, [endpoint_captions.ending(trace)]))
    heading = f"Reply ({trace.finish}; {count(trace.model_calls, 'request')}):"
    return "\n".join([*lines, *noted(trace.notes), heading, printable(trace.text)])


def trace_table(trace: Trace) -> str:
    if isinstance(trace, EndpointTrace):
        return _endpoint_table(trace)
    settings = trace.scenario.chain()
    headings = ["step", "token", "by", "model gave", "mask kept", "drawn from"]
    rows = [[*headings, "model's favourite", ""]]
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
                "TRAP" if step.trap else "",
            ]
        )
    lines = [*aligned(rows), ""]
    if ranked := trace.beams or trace.samples:
        verdicts = {None: "", True: "passes", False: "fails"}
        write = apart((one.score for one in ranked), 3)
        listed = [
            [
                write(one.score),
                f"{one.total:.2f}",
                repr(one.text),
                f"{'' if one.group is None else 'group ' + group_letter(one.group)} "
                f"{'duplicate' if one.duplicate else verdicts[one.passed]}".strip(),
            ]
            for one in ranked
        ]
        lines += [*aligned([["score", "total", "reply", ""], *listed]), ""]
    if (totals := trace.speculation) and not totals.checked:
        lines.append("Nothing was drafted.")
    elif totals:
        lines.append(
            f"Accepted {percent(totals.acceptance_rate)} of {totals.checked} drafted tokens tested: "
            f"{totals.tokens_per_target_call:.2f} tokens for each target call."
        )
    for index, step in enumerate(trace.steps):
        if step.trap:
            lines.append(f"Step {index}: {sentence(explain(step, settings, bool(trace.beams or trace.decisions)))}")
    lines += [f"Step {decision.start}: {sentence(decision_caption(decision))}" for decision in trace.decisions]
    lines += map(sentence, method_captions(trace))
    if trace.dead_end_position:
        lines.append(sentence(explain(trace.dead_end_position, settings)))
    if caption := endings.of_trace(trace):
        lines.append(sentence(caption))
    heading = f"Reply ({trace.finish}; {count(trace.model_calls, 'model call')}, {count(trace.positions, 'position')}):"
    return "\n".join([*lines, *noted(trace.notes), heading, printable(trace.text)])


def bias_table(report: BiasReport) -> str:
    listed = report.groups or report.outcomes
    methods = [name for name in report.methods if name in method_names()]
    keys = ["masked", "corrected", "true"] if report.corrected else ["masked", "true"]
    rows = [[report.group_by or "reply", *keys, *methods]]
    for outcome in listed[:20]:
        sampled = [percent(outcome.probability[name]) if report.methods[name].samples else "-" for name in methods]
        name = shorten(visible(outcome.text), 70, keep_end=True)
        rows.append([name, *(figure(outcome, key) for key in keys), *sampled])
    more = [f"… and {len(listed) - 20:,} more"] if len(listed) > 20 else []
    lines = [*aligned(rows), *more, "", plain(summary(report))]
    if field := biased_field(report):
        lines.append(sentence(field))
    if report.sway:
        lines.append(printable(plain(sway_sentence(report.sway))))
    if report.methods:
        lines += ["", *aligned([list(METHOD_COLUMNS), *map(method_row, report.methods.items())])]
    return "\n".join(lines + noted(report.notes))
