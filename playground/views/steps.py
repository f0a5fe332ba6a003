"""A trace's steps as a table, and as CSV."""

import codecs
import csv
import io
from typing import Any

from playground.formats.endpoint_trace import EndpointStep, EndpointTrace
from playground.formats.trace import Step, Trace
from playground.views.tables import Table, bounds, bounds_columns
from playground.views.text import label, spreadsheet_text, visible

_NOT_IN_CSV = ("text", "probability")


def steps_table(trace: Trace) -> Table:
    columns: dict[str, type] = {"step": int, "token_id": int, "token": str, "text": str, "by": str}
    figures = {"probability": float, "logprob": float, "rank": int, "favourite": str, "favourite_probability": float}
    if isinstance(trace, EndpointTrace):
        columns |= {"figures": str, **figures, **bounds_columns("mask_mass")}
    else:
        columns |= figures
        for stage in trace.scenario.chain().order:
            columns |= {f"{stage}_kept": int, f"{stage}_kept_mass": float}
    # A character that is split over tokens goes to the one that completes it.
    decode, rows = codecs.getincrementaldecoder("utf-8")("replace").decode, []
    for index, step in enumerate(trace.steps):
        text = decode(b"" if step.chosen.role == "end" else step.chosen.data, index == len(trace.steps) - 1)
        rows.append({"step": index, "text": text, **_row(step)})
    return Table(columns | {"field": str, "trap": bool}, rows)


def _row(step: Step | EndpointStep) -> dict[str, Any]:
    row: dict[str, Any] = {
        "token_id": step.token_id,
        "token": label(step.chosen),
        "by": step.by,
        "probability": step.chosen.probability,
        "logprob": step.logprob,
        "rank": step.chosen.rank,
        "field": step.field,
        "trap": step.trap,
    }
    if top := step.favourite:
        row |= {"favourite": label(top), "favourite_probability": top.probability}
    if isinstance(step, EndpointStep):
        return row | {"figures": step.figures, **bounds("mask_mass", step.mask_mass_bounds)}
    for stage in step.stages:
        row |= {f"{stage.name}_kept": stage.kept, f"{stage.name}_kept_mass": stage.kept_mass}
    return row


def steps_csv(trace: Trace) -> str:
    table, output = steps_table(trace), io.StringIO()
    writer = csv.DictWriter(output, [name for name in table.columns if name not in _NOT_IN_CSV], extrasaction="ignore")
    writer.writeheader()
    for row in table.rows:
        cells = row | {"field": visible(row["field"] or "")}
        writer.writerow({name: spreadsheet_text(c) if isinstance(c, str) else c for name, c in cells.items()})
    return output.getvalue()
