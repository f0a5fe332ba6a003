"""A table as cases: find its rows, match its columns, and read its labels by their fields' types."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from playground.analysis.cases.columns import Choice, Columns, ask_about, match_columns
from playground.analysis.cases.documents import INPUT, Rows
from playground.analysis.cases.labels import Unreadable, as_object, fitting, read_column
from playground.analysis.cases.records import RecordReader
from playground.analysis.cases.scoring import FieldType, as_text, number_in, option_for
from playground.analysis.cases.targets import Targets
from playground.analysis.cases.workbooks import Shown, is_workbook
from playground.base import files, limits
from playground.base.errors import InputError
from playground.base.phrases import listing
from playground.base.validation import brief
from playground.constraints.closed_fields import REPLY
from playground.formats.examples import fingerprint

_TOTAL = re.compile(r"(?i)(grand )?totals?:?")
_CONVERSATION = re.compile(r"""(\{\s*["']\w+["']:\s*)?\[\s*\{\s*["'](role|from|content)["']""")


@dataclass(frozen=True)
class Case:
    row: int
    inputs: dict[str, str]  # by placeholder
    expected: dict[str, Any] = field(default_factory=dict)  # by field
    impossible: set[str] = field(default_factory=set)  # the fields whose expected value no reply can have
    reply: str | None = None  # one that was logged

    @property
    def input(self) -> str:
        return "\n".join(text if len(self.inputs) == 1 else f"{name}: {text}" for name, text in self.inputs.items())

    @property
    def identity(self) -> str:
        """The same for a case and its duplicates."""
        return fingerprint(self.input)


@dataclass(frozen=True)
class Table:
    cases: list[Case]
    fields: list[str]  # that have expected values
    notes: list[str]
    columns: Columns | None = None


class ColumnsError(InputError):
    """A fault that another choice of columns may mend. The page shows that choice beside it."""

    def __init__(self, message: str, columns: Columns) -> None:
        super().__init__(message, "cases")
        self.columns = columns


def read_cases(
    given: Any,
    targets: Targets,
    most: int,
    placeholders: Sequence[str] = (INPUT,),
    choice: Choice | None = None,
) -> Table:
    """`given` is a file's bytes, a text, or Python's rows."""
    choice, notes = choice or Choice(), list[str]()
    if not (
        rows := RecordReader(targets, [*placeholders, *choice.columns.values(), choice.replies], notes).read(given)
    ):
        raise InputError("There are no cases. Give one on each row, under a header such as: input, expected", "cases")
    if len(rows) > most:
        raise InputError(f"There are {len(rows):,} cases; the limit here is {most:,}.", "cases")
    if (columns := match_columns(rows, placeholders, targets, choice)).doubts:
        raise ColumnsError(ask_about(columns), columns)
    if _ends_in_totals(rows, columns, targets):
        notes.append(f"Row {rows.pop()[0]} is a total, and is left out.")
    if columns.replies:
        notes.append(f"The replies are those in the column {brief(columns.replies)}, so no model is run.")
    if unused := columns.unused():
        notes.append(f"These columns are not used: {brief(', '.join(unused))}.")
    if literal := [f"{{{name}}}" for name, column in columns.inputs.items() if not column and not columns.replies]:
        notes.append(f"No column feeds {listing(literal)}, which stays in the prompt as it is.")
    try:
        cases = [_case(number, row, columns) for number, row in rows]
        label_columns = columns.labels_in_table_order()
        cells = [_label_cells(number, row, label_columns, targets) for number, row in rows]
        fields = _read_labels(cases, cells, targets, notes)
        _refuse_labels_in_inputs(cases, targets, is_settled=bool(fields or choice.columns or columns.replies))
    except InputError as error:
        raise ColumnsError(str(error), columns) from None
    return Table(cases, fields, list(dict.fromkeys(notes)), columns)


def as_typed(data: bytes, targets: Targets) -> str:
    """A file's table as a text that reads the same, for a box that the visitor can edit."""
    if not is_workbook(data):
        return files.decode(data)
    if not (rows := RecordReader(targets, (), notes := list[str]()).read(data)):
        return ""
    columns = match_columns(rows, (INPUT,), targets, Choice())
    typed = {column for name, column in columns.labels.items() if not targets.type_of(name).is_text}
    output = io.StringIO()
    writer = csv.DictWriter(output, columns.names, delimiter="\t", lineterminator="\n")
    writer.writeheader()
    for _, row in rows:
        writer.writerow({name: c.exact if name in typed and isinstance(c, Shown) else c for name, c in row.items()})
    return "".join(f"{note}\n" for note in notes) + output.getvalue()


def _ends_in_totals(rows: Rows, columns: Columns, targets: Targets) -> bool:
    """A case may itself be called Total. A row of totals adds up a column, or has something that is no label."""
    last = rows[-1][1]
    if len(rows) < 3 or not any(_TOTAL.fullmatch(as_text(cell)) for cell in last.values()):
        return False
    if not all(last.get(column) for column in columns.inputs.values() if column):
        return True
    for name, column in columns.labels.items():
        if last.get(column) not in ("", None):
            *above, own = (number_in(as_text(row.get(column))) for _, row in rows)
            if (own and own == sum(filter(None, above))) or (own and not fitting(targets, name, [last[column]])[0]):
                return True
    return False


def _case(number: int, row: dict[str, Any], columns: Columns) -> Case:
    cells = {name: row.get(column) for name, column in columns.inputs.items() if column}
    inputs = {name: "" if cell is None else as_text(cell) for name, cell in cells.items()}
    if not any(inputs.values()) and (inputs or not columns.replies):
        raise InputError(f"Row {number} has no input.")
    if (length := sum(map(len, inputs.values()))) > limits.TEXT_CHARS:
        raise InputError(f"Row {number} has {length:,} characters; the limit is {limits.TEXT_CHARS:,}.")
    if re.search("[\ud800-\udfff]", as_text(row)):
        raise InputError(f"Row {number} holds half of a surrogate pair.")
    logged = row.get(columns.replies)
    reply = None if not columns.replies else "" if logged is None else as_text(logged)
    return Case(number, inputs, reply=reply)


def _label_cells(number: int, row: dict[str, Any], columns: dict[str, str], targets: Targets) -> dict[str, Any] | None:
    """By field; None if the row has no label. A cell that holds a whole reply is taken apart."""
    cells = {name: row.get(column, "") for name, column in columns.items()}
    if all(_is_blank(cell, targets.type_of(name)) for name, cell in cells.items()):
        return None
    if not targets.is_json or (whole := as_object(cells.get(REPLY))) is None or REPLY in targets.names:
        return cells

    def leaves(members: dict[str, Any], above: str) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for step, value in members.items():
            if not (name := targets.field_for(above + step)):
                raise InputError(f"Row {number} expects the key {brief(above + step)}, which is no field of the reply.")
            is_group = isinstance(value, dict) and name not in targets.names
            found |= leaves(value, f"{name}.") if is_group else {name: value}
        return found

    del cells[REPLY]
    return leaves(whole, "") | cells


def _is_blank(cell: Any, kind: FieldType) -> bool:
    return cell == "" or (cell is None and not kind.nullable)


def _read_labels(
    cases: list[Case], cells: list[dict[str, Any] | None], targets: Targets, notes: list[str]
) -> list[str]:
    """Fill in the cases' expected values, and return the fields that have any."""
    rows = [(case, row) for case, row in zip(cases, cells, strict=True) if row is not None]
    fields, faults, blanks = [], list[str](), Counter[str]()
    for name in dict.fromkeys(name for _, row in rows for name in row):
        kind, labelled = targets.type_of(name), list[tuple[Case, Any]]()
        for case, row in rows:
            if not _is_blank(row.get(name, ""), kind):
                labelled.append((case, row[name]))
            elif (kind.nullable or "array" in kind.types) and not _has_members(name, row):
                labelled.append((case, None if kind.nullable else []))
                blanks[name] += 1
        for (case, _), label in zip(labelled, read_column([cell for _, cell in labelled], kind), strict=True):
            if isinstance(label, Unreadable):
                faults.append(f"Row {case.row}, {name}: {label.reason}.")
            case.expected[name] = label
        fields += [name] if labelled else []
    if faults:
        advice = "Write a date as 2025-03-04, and a number as 1250 or 1.25."
        raise InputError("\n".join([f"These labels cannot be read. {advice}", *faults]))
    if blanks:
        counts = listing(f"{count:,} of {name}" for name, count in blanks.items())
        notes.append(
            f"In a row that has labels, a blank cell is null, or an empty list, where its field can be: {counts}."
        )
    if len(rows) < len(cases) and any(targets.type_of(name).nullable for name in fields):
        unscored = len(cases) - len(rows)
        notes.append(f"Rows with no label at all are not scored ({unscored:,}). To expect null there, write null.")
    for name in fields:
        _flag_impossible(name, [case for case in cases if name in case.expected], targets, notes)
    return fields


def _has_members(name: str, row: dict[str, Any]) -> bool:
    """An object's own cell is blank where its members have theirs."""
    return any(other.startswith(f"{name}.") and cell not in ("", None) for other, cell in row.items())


def _refuse_labels_in_inputs(cases: list[Case], targets: Targets, is_settled: bool) -> None:
    """`is_settled` if labels were found elsewhere, or the user chose the columns."""
    if row := next((case.row for case in cases if any(map(_CONVERSATION.match, case.inputs.values()))), None):
        raise InputError(f"Row {row}'s input is a conversation, which may hold the answer. Save it as JSON Lines.")
    if is_settled:
        return
    options = targets.options(targets.sole) if targets.sole else []
    tails = [case.input.rpartition("=>")[2].strip() if "=>" in case.input else "" for case in cases]
    if all(tail and (as_object(tail) is not None or option_for(tail, options)) for tail in tails):
        raise InputError("Each input ends in => and a label. Give those lines as one text, with no title or header.")
    if keys := [key for key in as_object(cases[0].input) or () if key in targets.names and key != REPLY]:
        raise InputError(f"Row {cases[0].row}'s input holds {keys[0]}, a field of the reply. Give that its own column.")


def _flag_impossible(name: str, cases: list[Case], targets: Targets, notes: list[str]) -> None:
    verdicts = targets.impossible(name, [case.expected[name] for case in cases])
    if flagged := [case for case, is_impossible in zip(cases, verdicts, strict=True) if is_impossible]:
        for case in flagged:
            case.impossible.add(name)
        notes.append(impossible_note(name, flagged))


def impossible_note(name: str, cases: Sequence[Case]) -> str:
    counts = Counter(as_text(case.expected[name]) for case in cases)
    listed = ", ".join(brief(text) for text, _ in counts.most_common(4)) + (", …" if len(counts) > 4 else "")
    rows = f"row {cases[0].row}" + (f" and {len(cases) - 1:,} more" if len(cases) > 1 else "")
    return f"The constraint cannot produce the expected {name} of {rows}: {listed}. That counts as wrong."
