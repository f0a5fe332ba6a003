"""An audit's fields and cases: on the page, and as one HTML file."""

import json
from collections import Counter
from collections.abc import Container, Sequence
from typing import Any

from markupsafe import Markup

from playground.analysis.audit.report import Answer, Audit, AuditedCase, FieldReport, TriedFix
from playground.analysis.cases.scoring import as_text
from playground.base.resources import styles
from playground.views.audit.cases import one_line
from playground.views.audit.fixes import accuracy, conclusion, fixes_panel, kept_mass, share_if_known, with_interval
from playground.views.audit.script import script
from playground.views.audit.trust import trust_panel
from playground.views.inline import block, bold, styled, weight, with_hint
from playground.views.markup import NOTHING, button, code, joined, macro, paragraph, render, say, table
from playground.views.text import count, percent, share, shorten

_matrix, _choice_button, _listed = (macro("audit.html", name) for name in ("matrix", "chooser", "listed"))
_MATRIX_SIZE = 14


def summary(audit: Audit, chosen: str | None, total: int) -> Markup:
    """`chosen` is the field that the page is looking into; None in a file."""
    rows = [
        [
            bold(name) if chosen is None else _choice_button(name, "audit-of", name, name == chosen),
            accuracy(field),
            kept_mass(field),
            styled(field.verdict.text, "prose"),
        ]
        for name, field in audit.fields.items()
    ]
    headings = ["field", "right (95% interval)", "mask keeps", "what the evidence shows"]
    hint = paragraph(
        audit_size(audit, total),
        "“Mask keeps” is the share of the model's own probability that the constraint allowed.",
        None
        if audit.requests is None
        else "A server's top tokens give only bounds on that, and a lower bound on an uncalibrated confidence.",
    )
    notes = [*audit.notes, *audit.findings] if chosen is None else audit.findings  # the page has the notes above
    listed = table(headings, rows, "verdicts") + block(hint, "hint")
    return (
        block(headline(audit), "headline")
        + conclusion(audit).html()
        + listed
        + joined(block(note, "warn") for note in notes)
    )


def headline(audit: Audit) -> Markup:
    valid = None if audit.valid is None else f"{share(audit.valid)} of the replies are valid."
    if audit.records is None:
        return paragraph(valid)
    figure = with_interval(audit.records, audit.records_interval)
    return paragraph(say("{figure} of the records are valid and right in every labelled field.", figure=figure), valid)


def audit_size(audit: Audit, total: int) -> Markup:
    done = len(audit.cases)
    size = f"{count(done, 'case')}." if done == total else f"{done:,} of {total:,} cases."
    work = f"The audit asked the model for {audit.positions:,} positions." if audit.positions else "No model was run."
    if audit.requests is not None:
        work = f"The audit sent the server {count(audit.requests, 'request')}."
    return paragraph(size, work)


def field_panel(audit: Audit, name: str) -> Markup:
    field = audit.fields[name]
    if field.by_option:
        answers, about = _by_option(field), "precision: right when it came; recall: came when it was expected"
    elif field.confusion:
        answers, about = _confusion(field), "rows: expected; columns: what came"
    else:
        answers, about = _counts(field, len(audit.cases)), "what came, and how often"
    nothing = "The mask did not keep the model from any whole value here."
    unknown = "A logged reply does not show that." if audit.requests is None else "This server does not show that."
    wanted = [[code(shorten(one.text, 40)), share(one.share)] for one in field.wanted[:8]]
    return render(
        "audit_field.html",
        name=name,
        answers=answers,
        about=about,
        how_wanted="whole values, written on with no mask"
        if audit.requests is None
        else "as far as its first forbidden token",
        wanted=table(["wanted, but forbidden", "cases"], wanted, "wrap")
        if wanted
        else block(nothing if field.kept_mass is not None or field.kept_mass_bounds else unknown, "hint"),
    )


def _by_option(field: FieldReport) -> Markup:
    rows = [
        [code(shorten(option, 40)), share_if_known(one.precision), share_if_known(one.recall), f"{one.expected:,}"]
        for option, one in field.by_option.items()
    ]
    return table(["option", "precision", "recall", "expected in"], rows)


def _confusion(field: FieldReport) -> Markup:
    """An option that is neither expected nor given is left out, and so are the rarest, past a size that can be read."""
    sizes = {expected: sum(counts.values()) for expected, counts in field.confusion.items()}
    given = sum(map(Counter, field.confusion.values()), Counter[str]())
    order = list(dict.fromkeys([*field.options, *sizes, *given]))
    rows, columns = (
        sorted(sorted(counts, key=lambda name: -counts[name])[:_MATRIX_SIZE], key=order.index)
        for counts in (sizes, {**dict.fromkeys(set(sizes) & set(field.options), 0), **given})
    )
    cells = [(row, [(field.confusion[row].get(got, 0), got == row) for got in columns], sizes[row]) for row in rows]
    is_cut = len(sizes) > len(rows) or not set(given) <= set(columns)
    return _matrix(columns, cells) + block("Only the commonest values are shown." if is_cut else "", "hint")


def _counts(field: FieldReport, total: int) -> Markup:
    counts = [*field.counts.items(), *((option, 0) for option in field.options if option not in field.counts)]
    rows = [[code(shorten(text, 60) or " "), weight(cases / total)] for text, cases in counts[:_MATRIX_SIZE]]
    return table(["value", "share of the cases"], rows)


def _value(value: Any, present: bool = True) -> Markup:
    return Markup.escape(one_line(as_text(value), 48)) if present else styled("(none)", "hint")


def _marked(value: Markup, right: bool | None) -> Markup:
    return value if right is None else styled(paragraph("✓" if right else "✕", value), "good" if right else "bad")


def _options(answer: Answer) -> Markup:
    ranked = sorted((answer.options or {}).items(), key=lambda entry: -entry[1])
    return _listed([(shorten(text, 24), percent(probability)) for text, probability in ranked[:30]], 2)


def _got(case: AuditedCase, name: str) -> Markup:
    answer = case.fields[name]
    if case.error:
        return with_hint(styled("✕ not run", "bad"), case.error)
    value = _marked(_value(answer.value, answer.present), answer.right)
    if case.valid is False:
        return with_hint(value, "in an invalid reply")
    return value if answer.confidence is None else with_hint(value, f"confidence {share(answer.confidence)}")


def cases_table(
    audit: Audit,
    name: str,
    fix: TriedFix | None,
    found: Sequence[int],
    most: int | None = None,
    openable: Container[int] = (),
) -> Markup:
    """The page shows the first `most`, and those that are `openable` lead to Explore."""
    field, rows = audit.fields[name], []
    for index in found[:most]:
        case = audit.cases[index]
        answer, text = case.fields[name], one_line(case.input, 140)
        expected = "–" if answer.right is None else _value(answer.expected)
        cells = {
            "input": button(text, "exploreCase", "link", index=index) if index in openable else text,
            "expected": paragraph(expected, styled("cannot come" if answer.impossible else "", "warn")),
            "got": _got(case, name),
            "fix": _fixed(fix, name, index, answer) if fix else NOTHING,
            "options": _options(answer),
            "wanted": code(shorten(answer.wanted, 24)) if answer.wanted else NOTHING,
        }
        rows.append(cells)
    headings = {
        "input": "input",
        "expected": field.labelled and "expected",
        "got": "got",
        "fix": fix and "with the fix",
        "options": any(case.fields[name].options for case in audit.cases) and "whole options",
        "wanted": field.wanted and not fix and "the model wanted",
    }
    keys = [key for key, heading in headings.items() if heading]
    shown = say("{shown:,} of {total:,} cases, for {field}.", shown=len(rows), total=len(audit.cases), field=code(name))
    more = say("{count:,} more match: filter them, or export them all.", count=len(found) - len(rows))
    beside = fix and paragraph(
        say("Beside them: {fix}.", fix=fix.label), button("Close", "lookInto", "small", field="audit-fix", value="")
    )
    listing = table([headings[key] for key in keys], [[row[key] for key in keys] for row in rows], "wrap cases")
    hint = block(paragraph(shown, more if len(found) > len(rows) else None, beside or None), "hint")
    return hint + listing if rows else hint


def _fixed(fix: TriedFix, name: str, index: int, answer: Answer) -> Markup:
    change = fix.fields[name]
    if index not in change.changed:
        return styled("the same", "hint")
    right = None if answer.right is None else index in change.fixed or (answer.right and index not in change.broken)
    return _marked(_value(change.values[index]), right)


def report_page(audit: Audit, total: int) -> str:
    """An audit that was stopped has fewer cases than the `total`."""
    everyone = range(len(audit.cases))
    fields = [
        (
            name,
            field_panel(audit, name),
            fixes_panel(audit, name, None),
            trust_panel(audit, name, None),
            cases_table(audit, name, None, everyone),
        )
        for name in audit.fields
    ]
    titled = [("The scenario that was audited", None), *((fix.label, fix) for fix in audit.fixes)]
    page = render(
        "audit_report.html",
        styles=Markup(styles()),
        audit=audit,
        summary=summary(audit, None, total),
        fields=fields,
        scenarios=[
            (title, json.dumps((fix or audit).scenario.to_dict(), indent=2, ensure_ascii=False), script(audit, fix))
            for title, fix in titled
        ],
    )
    return str(page)
