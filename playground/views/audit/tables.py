"""An audit's cases and scores as tables, and its cases as CSV."""

import csv
import io
from collections.abc import Iterable
from typing import Any

from playground.analysis.audit.report import Audit, FieldChange
from playground.analysis.cases.scoring import as_text
from playground.views.tables import Table, bounds, bounds_columns
from playground.views.text import spreadsheet_text


def _parts(audit: Audit, with_bounds: bool) -> dict[str, type]:
    """The columns that each field has."""
    kept = {"kept_mass": float, **(bounds_columns("kept_mass") if with_bounds else {})}
    fixes = {f"with {fix.name}": object for fix in audit.fixes}
    return {"expected": object, "got": object, "right": bool, **kept, "wanted": str, "confidence": float, **fixes}


def _columns(audit: Audit, with_bounds: bool) -> dict[str, type]:
    fields = {f"{name}: {part}": kind for name in audit.fields for part, kind in _parts(audit, with_bounds).items()}
    return {"row": int, "input": str, **fields, "reply": str, "valid": bool, "error": str}


def _row(audit: Audit, index: int) -> dict[str, Any]:
    """A value that is JSON's null is None, and one that there is none of is left out."""
    case = audit.cases[index]
    row: dict[str, Any] = {"row": case.row, "input": case.input, "reply": case.text, "valid": case.valid}
    for name, answer in case.fields.items():
        figures = {key: getattr(answer, key) for key in ("right", "kept_mass", "wanted", "confidence")}
        cells = {key: value for key, value in figures.items() if value is not None}
        cells |= bounds("kept_mass", answer.kept_mass_bounds)
        cells |= {"expected": answer.expected} if answer.right is not None else {}
        cells |= {"got": answer.value} if answer.present else {}
        cells |= {f"with {fix.name}": fix.fields[name].values[index] for fix in audit.fixes}
        row |= {f"{name}: {part}": value for part, value in cells.items()}
    return row | ({"error": case.error} if case.error else {})


def case_values(audit: Audit) -> Table:
    return Table(_columns(audit, audit.requests is not None), [_row(audit, n) for n in range(len(audit.cases))])


def scores(audit: Audit) -> Table:
    """A row for each field under the scenario itself, whose `fix` is missing, and under each fix."""
    rows = []
    for fix in (None, *audit.fixes):
        source = fix or audit
        for name, score in source.fields.items():
            row: dict[str, Any] = {"field": name, "valid": source.valid, "records": source.records}
            row |= {"labelled": score.labelled, "accuracy": score.accuracy, "kept_mass": score.kept_mass}
            row |= bounds("accuracy", score.interval) | bounds("kept_mass", score.kept_mass_bounds)
            row |= bounds("records", source.records_interval)
            if fix and isinstance(score, FieldChange):
                row |= {"fix": fix.name, "fixed": len(score.fixed), "broken": len(score.broken)}
                row |= {"cost": fix.cost, "p_value": fix.p_value, "supported": fix.supported}
            rows.append(row)
    columns = {"fix": str, "field": str, "labelled": int, "accuracy": float, **bounds_columns("accuracy")}
    columns |= {"kept_mass": float, **(bounds_columns("kept_mass") if audit.requests is not None else {})}
    columns |= {"valid": float, "records": float, **bounds_columns("records"), "fixed": int, "broken": int}
    return Table(columns | {"cost": float, "p_value": float, "supported": bool}, rows)


def cases_csv(audit: Audit, found: Iterable[int]) -> str:
    def cell(value: Any) -> str:
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return str(value) if is_number else spreadsheet_text(as_text(value))

    columns, output = _columns(audit, with_bounds=False), io.StringIO()
    writer = csv.DictWriter(output, columns, extrasaction="ignore")
    writer.writerow({name: cell(name) for name in columns})
    for index in found:
        row = _row(audit, index)
        for name, answer in audit.cases[index].fields.items():
            if answer.kept_mass_bounds:
                row[f"{name}: kept_mass"] = "{:.4g} to {:.4g}".format(*answer.kept_mass_bounds)
        writer.writerow({name: value if name == "valid" else cell(value) for name, value in row.items()})
    return "\ufeff" + output.getvalue()  # the BOM tells Excel that it is UTF-8
