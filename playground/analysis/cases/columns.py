"""Which column feeds which placeholder of the prompt, and which holds the labels of which field.

The user's choice comes first, and then the columns' names. Where those leave a doubt, the user is asked.
"""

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
ADD_A_HEADER = "If the first row is a case, put a header above it."
_ROW_NUMBERS = re.compile(r"|#|id|no\.?|n|row|index|case|(case|row)_id|unnamed.*")
_SAMPLE = 50  # rows, to see whether a column holds a field's values

Samples = dict[str, list[object]]  # by column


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

    def groups(self) -> list[str]:
        """The objects whose members are columns, as `log` is of `log.team`. One may be chosen whole."""
        above = (name[: dot.start()] for name in self.names for dot in re.finditer(r"(?<=\w)\.(?=\w)", name))
        return [name for name in dict.fromkeys(above) if name not in self.names]

    def offer(self, roles: dict[str, str], name: str, found: list[str]) -> None:
        """One column is taken. Of several, the user must choose."""
        roles[name] = found[0] if len(found) == 1 else ""
        if len(found) > 1:
            self.doubts[name] = f"{listing(map(brief, found[:6]), 'or')} could each be {name}."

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
    samples = {name: [row[name] for _, row in rows[:_SAMPLE] if row.get(name) not in ("", None)] for name in names}
    # Beside {input}, a field's name in braces shows the form of the reply. Filling it in would give the label away.
    placeholders = [one for one in placeholders if INPUT not in placeholders or not _is_field(one, targets)]
    columns = Columns(names, dict.fromkeys(placeholders, ""), dict.fromkeys(targets.names, ""))
    chosen = _apply(choice, columns, targets)

    # Labels come first, so that a column that may hold them fills a placeholder only by the user's choice.
    meant = _fields_meant(columns, samples, targets, chosen) or _second_of_a_pair(columns, samples, targets)
    for name in dict.fromkeys(name for name in meant.values() if name and name not in chosen):
        columns.offer(columns.labels, name, [column for column in meant if meant[column] == name])

    if meant and not any(meant.values()) and not any(columns.labels.values()) and not chosen & columns.labels.keys():
        columns.doubts[next(iter(columns.labels), REPLY)] = f"The column {brief(next(iter(meant)))} names no field."

    spare = [one for one in columns.unused() if one not in meant and not _ROW_NUMBERS.fullmatch(plain_name(one))]
    # The one column left is the input, unless no other name shows that row 1 is a header.
    only_left = spare if len(spare) == 1 and (meant or chosen or spare == names) else []
    for name in [name for name in placeholders if name not in chosen]:
        found = [column for column in spare if _last_step(column) == plain_name(name)]
        if not found and (name == INPUT or len(placeholders) == 1):
            found = [one for one in spare if _last_step(one) in INPUT_NAMES] or only_left
        columns.offer(columns.inputs, name, found)
        if not columns.inputs[name] and not columns.replies and (name == INPUT or INPUT not in placeholders):
            columns.doubts.setdefault(name, f"No column is called {name}, labels aside.")

    for name, column in columns.labels.items():
        if column and column in (*columns.inputs.values(), columns.replies):
            columns.doubts[name] = f"The column {brief(column)} cannot be both the label of {name} and what is tested."
        elif name not in chosen and not (column and field_named(column, targets)) and not columns.labels.get(REPLY):
            for rival in [one for one in columns.unused() if _may_label(name, one, samples[one], targets)][:1]:
                columns.doubts.setdefault(name, f"The column {brief(rival)} may hold the labels of {name}.")
    return columns


def _fields_meant(columns: Columns, samples: Samples, targets: Targets, chosen: set[str]) -> dict[str, str | None]:
    """For each column that is named like labels, its field, if it has one."""
    # Where any name could be a key, these are not.
    no_keys = (*INPUT_NAMES, *LABEL_NAMES, *map(plain_name, columns.inputs)) if targets.takes_any_key else (INPUT,)
    candidates = [one for one in columns.unused() if _last_step(one) not in no_keys]
    candidates = [one for one in candidates if not (targets.takes_any_key and _ROW_NUMBERS.fullmatch(plain_name(one)))]
    meant = {one: name for one in candidates if (name := field_named(one, targets))}
    by_name, general = {*meant.values()} - chosen, {}
    labelled = by_name | {name for name in columns.labels if columns.labels[name]}
    for column in [one for one in columns.unused() if _last_step(one) in LABEL_NAMES and samples[one]]:
        are_replies = targets.is_json and all(as_object(cell) is not None for cell in samples[column])
        if labelled:  # one of the two may hold an earlier model's answers
            for name in sorted(by_name) if are_replies else ():
                columns.doubts[name] = f"The column {brief(column)} holds whole replies. To use them, give {name} none."
            is_rival = targets.sole in labelled and any(fitting(targets, targets.sole or REPLY, samples[column]))
            general[column] = targets.sole if is_rival else None
        else:
            general[column] = REPLY if are_replies else targets.sole
    return general | meant


def _second_of_a_pair(columns: Columns, samples: Samples, targets: Targets) -> dict[str, str | None]:
    """Of two columns, the second may be the label. The first must be named as an input, or row 1 could be a case."""
    if not len(columns.unused()) == len(columns.names) == 2 or not targets.sole:
        return {}
    first, second = columns.names
    input_names = (*INPUT_NAMES, *map(plain_name, columns.inputs))
    if _last_step(first) not in input_names or _last_step(second) in input_names:
        return {}
    return {second: targets.sole} if _may_label(targets.sole, second, samples[second], targets) else {}


def _may_label(name: str, column: str, sample: list[object], targets: Targets) -> bool:
    """By a name that is nearly the field's, or by holding values of the only field."""
    if difflib.get_close_matches(name, [plain_name(column)], 1, 0.75):
        return True
    if name != targets.sole or _ROW_NUMBERS.fullmatch(plain_name(column)):
        return False
    return bool(targets.options(name) or not targets.is_json) and sum(fitting(targets, name, sample)) > len(sample) / 2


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


def ask_about(columns: Columns) -> str:
    name = next(iter(columns.doubts))
    return (
        f"{' '.join(columns.doubts.values())} The columns are: {_listed(columns.names)}. Choose with "
        f'--column {name}=COLUMN, or in Python with columns={{"{name}": "COLUMN"}}. An empty name means none. '
        f"{ADD_A_HEADER}"
    )
