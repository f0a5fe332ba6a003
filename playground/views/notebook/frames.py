"""Results as pandas DataFrames."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from playground.analysis.audit.report import Audit
from playground.analysis.bias.report import BiasReport, Outcome
from playground.analysis.compare.report import CompareReport
from playground.base.errors import InputError
from playground.base.validation import brief
from playground.engine.recording.distributions import Distribution
from playground.formats.trace import Trace
from playground.views.audit.tables import case_values, scores
from playground.views.steps import steps_table
from playground.views.tables import Table, bounds, bounds_columns
from playground.views.text import label


def frame(result: Any, table: str | None) -> pd.DataFrame:
    tables = next(tables for kind, tables in _TABLES.items() if isinstance(result, kind))
    if table is not None and not (isinstance(table, str) and table in tables):
        raise InputError(f"There is no table {brief(table)}. This result has {', '.join(map(repr, tables))}.", "table")
    made = tables[table or next(iter(tables))](result)
    return pd.DataFrame({name: _series([row.get(name) for row in made.rows], t) for name, t in made.columns.items()})


def _series(values: list[Any], kind: type) -> pd.Series:
    """A missing value does not turn whole numbers into floats, nor booleans into objects."""
    if kind is object:
        kinds = {type(value) for value in values if value is not None}
        fits = all(abs(value) <= 2**53 for value in values if isinstance(value, int))
        kind = object if not fits else float if kinds == {int, float} else kinds.pop() if len(kinds) == 1 else object
    if kind is str and any(value is not None for value in values):
        return pd.Series(values)
    nullable = {int: "Int64", bool: "boolean"} if None in values else {}
    return pd.Series(values, dtype=({int: "int64", bool: "bool", float: "float64"} | nullable).get(kind, "object"))


def _tokens(found: Distribution) -> Table:
    columns: dict[str, type] = {"rank": int, "token_id": int, "token": str, "text": str, "logit": float}
    columns |= {"probability": float, "after": float, "kept": bool, "allowed": bool, "removed_by": str}
    order = np.argsort(-found.logits, kind="stable")
    tokens = list(map(found.vocabulary.token, order.tolist()))
    texts = ["" if token.role == "end" else token.data.decode(errors="replace") for token in tokens]
    arrays = (found.logits, found.probabilities, found.after, found.kept, found.allowed, found.removed_by)
    cells = (range(1, len(order) + 1), order.tolist(), map(label, tokens), texts, *(a[order].tolist() for a in arrays))
    return Table(columns, [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)])


def _shares(outcomes: list[Outcome]) -> Table:
    columns: dict[str, type] = {"text": str}
    for key in dict.fromkeys(["true", "masked", *(key for outcome in outcomes for key in outcome.probability)]):
        columns |= {key: float, **bounds_columns(key), f"{key}_precision": str}
    rows = []
    for outcome in outcomes:
        row: dict[str, Any] = {"text": outcome.text}
        for key, share in outcome.probability.items():
            row |= {key: share, **bounds(key, outcome.range(key)), f"{key}_precision": _precision(outcome, key)}
        rows.append(row)
    return Table(columns, rows)


def _precision(outcome: Outcome, key: str) -> str:
    if key not in ("true", "masked", "corrected"):
        return "sampled"  # a method's frequency
    return "estimated" if key in (outcome.interval or {}) else "bounded" if outcome.range(key) else "exact"


def _methods(report: BiasReport) -> Table:
    columns = {"kl": float, "samples": int, "attempts": int, "positions": int, "training_positions": int}
    rows = [{"method": name, **dict(result)} for name, result in report.methods.items()]
    return Table({"method": str, **columns, "stopped": str}, rows)


def _keys(report: CompareReport) -> tuple[dict[str, type], list[dict[str, Any]]]:
    """The first column of a comparison's tables, and its cell for each variant or value."""
    if report.sweep:
        return {report.sweep.setting: object}, [{report.sweep.setting: value} for value in report.sweep.values]
    return {"variant": str}, [{"variant": name} for name in report.names]


def _metrics(report: CompareReport) -> Table:
    columns, keys = _keys(report)
    rows = [key | {"runs": column.runs} for key, column in zip(keys, report.columns, strict=True)]
    columns["runs"] = int
    for metric in report.metrics:
        columns |= {metric: float, **bounds_columns(metric)}
        for row, estimate in zip(rows, report.estimates(metric), strict=True):
            row |= {metric: estimate.value, **bounds(metric, estimate.interval)} if estimate else {}
    return Table(columns, rows)


def _outcomes(report: CompareReport) -> Table:
    columns, keys = _keys(report)
    rows = [
        key | {"outcome": outcome, "runs": runs, "share": runs / column.runs}
        for key, column in zip(keys, report.columns, strict=True)
        for outcome, runs in column.outcomes.most_common()
    ]
    return Table(columns | {"outcome": str, "runs": int, "share": float}, rows)


def _answers(report: CompareReport) -> Table:
    (columns, keys), questions = _keys(report), report.questions
    rows = [
        key
        | {"question": case.input, "expected": case.expected[questions.field], "answer": answer, "runs": runs}
        | {"right": None if report.lacks_answers else right}
        for key, column in zip(keys, report.columns, strict=True)
        for case, counts in zip(questions.cases, column.answers, strict=True)
        for (answer, right), runs in counts.most_common()
    ]
    return Table(columns | {"question": str, "expected": object, "answer": str, "right": bool, "runs": int}, rows)


def _surprisal(report: CompareReport) -> Table:
    rows = [
        {"variant": name, "step": step, "token": label(token), "bits": bits, "in_loop": looped}
        for name, text in report.surprisals().items()
        for step, (token, bits, looped) in enumerate(zip(text.tokens, text.bits, text.loops, strict=True))
    ]
    return Table({"variant": str, "step": int, "token": str, "bits": float, "in_loop": bool}, rows)


_TABLES: dict[type, dict[str, Callable[[Any], Table]]] = {  # the main one first
    Trace: {"steps": steps_table},
    Distribution: {"tokens": _tokens},
    BiasReport: {
        "shares": lambda report: _shares(report.groups or report.outcomes),
        "replies": lambda report: _shares(report.outcomes),
        "methods": _methods,
    },
    Audit: {"cases": case_values, "scores": scores},
    CompareReport: {"metrics": _metrics, "outcomes": _outcomes, "answers": _answers, "surprisal": _surprisal},
}
