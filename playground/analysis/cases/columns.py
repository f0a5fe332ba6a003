"""Which column feeds which placeholder of the prompt, and which holds the labels of which field."""

import difflib
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from playground.analysis.cases.documents import INPUT, INPUT_NAMES, Rows
from playground.analysis.cases.labels import as_object, fitting
from playground.analysis.cases.targets import Targets, plain_name
from playground.base.errors import InputError
from playground.base.phrases import listing
from playground.base.validation import brief
from playground.constraints.closed_fields import REPLY

LABEL_NAMES = (
    "expected", "expected_answer", "expected_output", "label", "answer", "a", "output", "target", "gold", "ideal",
    "ground_truth", "truth", "reference", "completion",
)  # fmt: skip
_ROW_NUMBERS = re.compile(r"|#|id|no\.?|n|row|index|case|(case|row)_id|unnamed.*")
_SAMPLE = 50  # rows, to see whether a column holds a field's values


@dataclass(frozen=True)
class Choice:
    """What the user has said about the columns."""

    columns: Mapping[str, str] = field(default_factory=dict)  # by placeholder or field; "" for none
    replies: str = ""
    is_remembered: bool = False  # by the page, from an earlier table or schema, so what no longer fits is skipped


@dataclass
class Columns:
    names: list[str]  # all of the table's
    inputs: dict[str, str]  # by placeholder; "" where none feeds it
    labels: dict[str, str]  # by field; the same
    replies: str = ""
    doubts: dict[str, str] = field(default_factory=dict)  # by placeholder or field: why the user must choose

    def unused(self) -> list[str]:
        used = {*self.inputs.values(), *self.labels.values(), self.replies}
        return [name for name in self.names if name not in used]

    def labels_in_table_order(self) -> dict[str, str]:
        found = sorted((self.names.index(column), name, column) for name, column in self.labels.items() if column)
        return {name: column for _, name, column in found}


def field_named(column: str, targets: Targets) -> str | None:
    """`team`, `expected_team` and `outputs.team` all name the field `team`."""
    bare = re.sub(r"(?i)^(expected|true|gold)[\s_.:-]+|[\s_-]+\(?expected\)?$", "", column)
    group, _, rest = column.partition(".")
    names = [bare, column] if targets.takes_any_key else [column, bare]
    names += [rest] if plain_name(group).removesuffix("s") in LABEL_NAMES else []
    return next(filter(None, map(targets.field_for, names)), None)


def _last_step(column: str) -> str:
    return plain_name(column.rpartition(".")[2])


def match_columns(rows: Rows, placeholders: Sequence[str], targets: Targets, choice: Choice) -> Columns:
    names = list(dict.fromkeys(name for _, row in rows for name in row))
    # Beside {input}, a field's name in braces shows the form of the reply. Filling it in would give the label away.
    placeholders = [one for one in placeholders if INPUT not in placeholders or not _is_field(one, targets)]
    columns = Columns(names, dict.fromkeys(placeholders, ""), dict.fromkeys(targets.names, ""))
    settled = _apply(choice, columns, targets)
    _match_by_name(columns, targets, settled)
    if targets.sole not in settled:
        _match_lone_label(columns, rows, targets)
    for name in [name for name, column in columns.inputs.items() if not column and name not in settled]:
        rest = [one for one in columns.unused() if not _ROW_NUMBERS.fullmatch(plain_name(one))]
        if (
            len(rest) == 1 == len(placeholders)
            and name not in columns.doubts
            and _last_step(rest[0]) not in LABEL_NAMES
        ):
            columns.inputs[name] = rest[0]
        elif not columns.replies and (name == INPUT or INPUT not in placeholders):
            is_label = name in columns.labels.values()
            why = (
                f"The column {name} holds labels, so it cannot fill {{{name}}}."
                if is_label
                else f"No column is called {name}."
            )
            columns.doubts.setdefault(name, why)
    _check(columns, settled)
    return columns


def _apply(choice: Choice, columns: Columns, targets: Targets) -> set[str]:
    """Return the placeholders and fields that the choice settles."""
    placeholders, settled = list(columns.inputs), set()
    skipped = (InputError,) if choice.is_remembered else ()
    with suppress(*skipped):
        columns.replies = _column(choice.replies, columns.names)
    for key, column in choice.columns.items():
        with suppress(*skipped):
            key = placeholders[0] if key == INPUT and len(placeholders) == 1 else key
            if not (name := key if key in placeholders else targets.field_for(key)):
                known = listing([*placeholders, *targets.names[:12]], "or")
                raise InputError(f"{brief(key)} is no placeholder of the prompt and no field. Name {known}.")
            (columns.inputs if key in placeholders else columns.labels)[name] = _column(column, columns.names)
            settled.add(name)
    return settled


def _is_field(name: str, targets: Targets) -> bool:
    return name != INPUT and not targets.takes_any_key and bool(targets.field_for(name))


def _column(name: str, names: list[str]) -> str:
    found = name if name in names or not name else {plain_name(one): one for one in names}.get(plain_name(name))
    if found is None:
        raise InputError(f"There is no column {brief(name)}. The columns are: {_listed(names)}.", "cases")
    return found


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(brief, names[:20])) + (f" and {len(names) - 20:,} more" if len(names) > 20 else "")


def _match_by_name(columns: Columns, targets: Targets, settled: set[str]) -> None:
    for name in [name for name in columns.inputs if name not in settled]:
        found = [one for one in columns.unused() if _last_step(one) == plain_name(name)]
        found = [one for one in found if name == INPUT or not _is_field(one, targets)]
        if not found and (name == INPUT or len(columns.inputs) == 1):
            found = [one for one in columns.unused() if _last_step(one) in INPUT_NAMES and not _is_field(one, targets)]
        _take(columns, columns.inputs, name, found)
    by_field: dict[str, list[str]] = {}
    for column in columns.unused():
        is_vague = targets.takes_any_key and (_ROW_NUMBERS.fullmatch(plain_name(column)) or column in LABEL_NAMES)
        if not is_vague and (named := field_named(column, targets)) and named not in settled:
            by_field.setdefault(named, []).append(column)
    for name, found in by_field.items():
        _take(columns, columns.labels, name, found)


def _take(columns: Columns, into: dict[str, str], name: str, found: list[str]) -> None:
    into[name] = found[0] if len(found) == 1 else ""
    if len(found) > 1:
        columns.doubts[name] = f"{listing(map(brief, found[:6]), 'or')} could each be {name}."


def _match_lone_label(columns: Columns, rows: Rows, targets: Targets) -> None:
    """A column that is not named after a field: it holds whole replies, or the values of the only field."""

    def cells(column: str) -> list[object]:
        return [row[column] for _, row in rows[:_SAMPLE] if row.get(column) not in ("", None)]

    def fits(column: str) -> bool:
        verdicts = fitting(targets, targets.sole or REPLY, cells(column))
        return sum(verdicts) > len(verdicts) / 2

    rest = [one for one in columns.unused() if not _ROW_NUMBERS.fullmatch(plain_name(one))]
    named = [one for one in rest if _last_step(one) in LABEL_NAMES and cells(one)]
    taken = [column for column in columns.labels.values() if column]
    if targets.is_json and named and all(as_object(cell) is not None for one in named for cell in cells(one)):
        return _take(columns, columns.labels, REPLY, named) if not taken else None
    if not (name := targets.sole):
        if named and not taken:
            columns.doubts[next(iter(targets.names), REPLY)] = f"The column {brief(named[0])} names no field."
        return None
    if own := columns.labels.get(name):  # it may hold an earlier model's answers, beside the truth
        return _take(columns, columns.labels, name, [own, *filter(fits, named)])
    is_closed = bool(targets.options(name))
    unnamed = [one for one in rest if one not in named and (is_closed or not targets.is_json) and fits(one)]
    if not is_closed and (named or not all(columns.inputs.values())):
        unnamed = [] if named else unnamed[1:]  # any text fits an open field, and the first is the input
    if named or len(unnamed) > 1 or len(columns.names) == 2:
        _take(columns, columns.labels, name, named + unnamed)
    elif unnamed:
        columns.doubts[name] = f"The column {brief(unnamed[0])} may hold the labels of {name}."
    return None


def _check(columns: Columns, settled: set[str]) -> None:
    for name, column in columns.inputs.items():
        if _last_step(column) in LABEL_NAMES and name not in settled and not any(columns.labels.values()):
            columns.doubts[name] = f"The column {brief(column)} may hold the labels, and would fill {{{name}}}."
    for name, column in columns.labels.items():
        if column and column in (*columns.inputs.values(), columns.replies):
            columns.doubts[name] = f"The column {brief(column)} cannot be both the label of {name} and what is tested."
        elif not column and name not in settled:
            for close in difflib.get_close_matches(name, list(map(plain_name, columns.unused())), 1, 0.75):
                columns.doubts.setdefault(name, f"The column {brief(close)} names no field. Did you mean {name}?")


def ask_about(columns: Columns) -> str:
    name = next(iter(columns.doubts))
    return (
        f"{' '.join(columns.doubts.values())} The columns are: {_listed(columns.names)}. Choose with "
        f'--column {name}=COLUMN, or in Python with columns={{"{name}": "COLUMN"}}. An empty name means none.'
    )
