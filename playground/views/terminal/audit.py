"""An audit, and its cases as they were read, for the terminal."""

from collections.abc import Iterator

from playground.analysis.audit.report import Audit
from playground.analysis.audit.summaries import judged_confidences
from playground.analysis.cases.reading import Table
from playground.views.audit.cases import counted, expected_cell, one_line, shown_cases
from playground.views.audit.fixes import (
    accuracy,
    additions,
    conclusion,
    cost,
    kept_mass,
    share_if_known,
    significance,
    with_interval,
)
from playground.views.audit.report import audit_size, headline
from playground.views.audit.trust import trust_sentence
from playground.views.terminal.tables import aligned, noted, plain, printable, sentence
from playground.views.text import share, shorten

_ROWS = 6


def _table(rows: list[list[str]]) -> list[str]:
    return aligned([[printable(plain(cell) if hasattr(cell, "__html__") else cell) for cell in row] for row in rows])


def cases_as_read(cases: Table) -> str:
    rows = [
        [str(case.row), one_line(case.input, 60), *(expected_cell(case, field) for field in cases.fields)]
        for case in shown_cases(cases, _ROWS)
    ]
    listed = _table([["row", "input", *cases.fields], *rows])
    used = {**cases.columns.inputs, **cases.columns.labels} if cases.columns else {}
    renamed = [f"{name} is from the column {column}." for name, column in used.items() if column not in ("", name)]
    return "\n".join([printable(" ".join([plain(counted(cases)), *renamed])), *listed, *noted(cases.notes), ""])


def audit_table(audit: Audit, total: int) -> str:
    lines = [*filter(None, [plain(headline(audit))]), plain(audit_size(audit, total)), ""]
    if len(audit.fields) > 1 and audit.fixes:
        rows = [["whole records", "right", "valid", ""]]
        for fix in (None, *audit.fixes):
            one, verdict = fix or audit, significance(audit, fix) if fix else ""
            right = with_interval(one.records, one.records_interval)
            rows.append([fix.name if fix else "your scenario", right, share_if_known(one.valid), verdict])
        lines += [*_table(rows), ""]
    for name in audit.fields:
        lines += [*_field_table(audit, name), *map(printable, _remarks(audit, name)), ""]
    skipped = [f"{name} does not apply. {why}" for name, why in audit.skipped.items()]
    added = [f"{fix.name}: {plain(text)}" for fix in audit.fixes if (text := additions(fix))]
    return "\n".join([*lines, *noted([*audit.findings, *added, *skipped]), sentence(conclusion(audit))])


def _field_table(audit: Audit, name: str) -> list[str]:
    field = audit.fields[name]
    unit, own = ("cost", "1.0×") if audit.requests is None else ("requests a case", "")
    rows = [[name, "right", "fixed, broken" if field.labelled else "changes", "mask keeps", unit, ""]]
    rows.append(["your scenario", accuracy(field), "", kept_mass(field), own, ""])
    for fix in audit.fixes:
        new, verdict = fix.fields[name], significance(audit, fix) if len(audit.fields) == 1 else ""
        counts = f"+{len(new.fixed)} -{len(new.broken)}" if field.labelled else str(len(new.changed))
        rows.append([fix.name, accuracy(new), counts, kept_mass(new), cost(audit, fix), verdict])
    if field.yardstick:
        rows.append(["a plain classifier", accuracy(field.yardstick), "", "", "", ""])
    return _table(rows)


def _remarks(audit: Audit, name: str) -> Iterator[str]:
    field = audit.fields[name]
    yield field.verdict.text
    if wanted := ", ".join(f"{shorten(one.text, 30)!r} {share(one.share)}" for one in field.wanted[:5]):
        yield f"Wanted, but forbidden: {wanted}"
    for option, one in field.by_option.items():
        yield f"  {option}: precision {share_if_known(one.precision)}, recall {share_if_known(one.recall)}"
    for fix in (None, *filter(None, [audit.fix(audit.recommended)])):
        if judged_confidences(audit, name, fix)[0]:
            advice = trust_sentence((fix or audit).fields[name], audit.max_error)
            yield f"With {fix.name if fix else 'your scenario'}: {advice}"
