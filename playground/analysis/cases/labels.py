"""Read a column of labels as values of its field's type."""

import ast
import datetime
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from playground.analysis.cases.scoring import AnyOf, FieldType, as_text, folded, option_for
from playground.analysis.cases.targets import Targets
from playground.analysis.cases.workbooks import Shown
from playground.base.numbers import readings_by_notation
from playground.base.phrases import listing
from playground.base.validation import brief

# Each reading of a cell, by the convention that gives it, such as "day first". "" is one that needs none.
Readings = dict[str, Any]

_NULLS = ("null", "none", "nan", "nat", "<na>", "n/a", "#n/a")
# What spreadsheets write in their users' languages, and the words for yes and no that pydantic lacks.
_TRUE = "wahr vrai verdadero vero verdadeiro waar sant sand sann tosi prawda pravda igaz doğru истина ja oui sí sì sim"
_FALSE = "falsch faux falso onwaar falskt falsk usann epätosi fałsz nepravda hamis yanliş ложь nein non nee nej não"
_BOOLEANS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)
_NUMERIC_DATE = re.compile(r"(\d\d?)([-/. ]) ?(\d\d?)\2 ?(\d{4}|\d\d)(\D.*|)")
_KINDS = {"date": "a date", "time": "a time", "date-time": "a date and time", "boolean": "true or false"}
_KINDS |= {"number": "a number", "array": "a list", "object": "a JSON object", "null": "null"}


@dataclass(frozen=True)
class Unreadable:
    reason: str


def read_column(cells: Sequence[Any], kind: FieldType) -> list[Any]:
    """A cell with two readings, such as 3/4/2025, follows the column's other cells, such as 3/25/2025."""
    found = [_readings(cell, kind) for cell in cells]
    shown = {convention for readings in found if len(readings) == 1 for convention in readings if convention}
    return [_settled(cell, readings, shown, kind) for cell, readings in zip(cells, found, strict=True)]


def _settled(cell: Any, readings: Readings, shown: set[str], kind: FieldType) -> Any:
    fitting = [value for convention, value in readings.items() if convention in shown] or list(readings.values())
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        return Unreadable(f"{brief(cell)} could be {listing(map(as_text, fitting), 'or')}")
    wanted = [_KINDS.get(kind.format or name, "text") for name in kind.types if name != "null"]
    return Unreadable(f"{brief(as_text(cell))} is not {listing(dict.fromkeys(wanted), 'or') or 'null'}")


def fitting(targets: Targets, field: str, cells: Sequence[Any]) -> list[bool]:
    """Whether each could be a label that a reply can have."""
    labels = read_column(cells, targets.type_of(field))
    impossible = iter(targets.impossible(field, [one for one in labels if not isinstance(one, Unreadable)]))
    return [not isinstance(one, Unreadable) and not next(impossible) for one in labels]


def _readings(cell: Any, kind: FieldType) -> Readings:
    if not kind.is_text and isinstance(cell, Shown):
        cell = cell.exact
    if isinstance(cell, str) and kind.options and (meant := option_for(cell, kind.options)):
        return {"": meant[0]}
    is_null_word = str(cell).lower() in _NULLS and cell not in ("Nan", "Nat")  # those are names
    if cell is None or (is_null_word and (kind.nullable or not kind.is_text)):
        return {"": None}
    if "array" in kind.types and (items := _as_list(cell, splits=len({*kind.types} - {"null"}) == 1)) is not None:
        return _together(items, kind.item or FieldType(), list)
    items = _as_list(cell, splits=False) if kind.types and "array" not in kind.types else None
    if items and not (kind.is_text and isinstance(cell, str) and not any(isinstance(one, str) for one in items)):
        return _together(items, kind, AnyOf)
    if "object" in kind.types and (members := as_object(cell)) is not None:
        values = {name: read_column([one], kind.members.get(name, FieldType()))[0] for name, one in members.items()}
        return {} if any(isinstance(one, Unreadable) for one in values.values()) else {"": values}
    if not kind.types:
        return {"": AnyOf(cell) if isinstance(cell, list) and kind.options else _json_value(cell)}
    is_code = "string" in kind.types and re.match(r"0\d", str(cell))
    found = _numbers(cell, kind) if "number" in kind.types and not is_code else {}
    found = found or (_boolean(cell) if "boolean" in kind.types else {})
    return found or (_string(cell, kind) if "string" in kind.types and not isinstance(cell, list | dict) else {})


def _together(items: list[Any], kind: FieldType, make: Any) -> Readings:
    values = read_column(items, kind)
    return {"": next((one for one in values if isinstance(one, Unreadable)), make(values))}


def _json_value(cell: Any) -> Any:
    return json.loads(json.dumps(cell, default=float))


def _literal(cell: Any, opener: str) -> Any:
    """JSON, or a list or a dict as Python prints it."""
    if isinstance(cell, str) and cell.startswith(opener):
        with suppress(ValueError, RecursionError):
            return json.loads(cell, parse_float=Decimal)
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            value = ast.literal_eval(re.sub(r"""(?<=['"])\s+(?=['"])""", ", ", cell))  # NumPy prints no commas
            return json.loads(json.dumps(value))
    return cell


def as_object(cell: Any) -> dict[str, Any] | None:
    bare = re.sub(r"(?s)\A```\w*\s*(.*?)\s*```\Z", r"\1", cell) if isinstance(cell, str) else cell
    return value if isinstance(value := _literal(bare, "{"), dict) else None


def _as_list(cell: Any, splits: bool) -> list[Any] | None:
    """With `splits`, a text is its items, with semicolons, bars, line breaks or else commas between them."""
    if isinstance(value := _literal(cell, "["), list) or not splits:
        return value if isinstance(value, list) else None
    if not isinstance(cell, str):
        return [cell]
    text = cell[1:-1] if cell.startswith("[") and cell.endswith("]") else cell
    return [item.strip() for item in re.split("[;|\n]" if re.search("[;|\n]", text) else ",", text) if item.strip()]


def _boolean(cell: Any) -> Readings:
    from pydantic import TypeAdapter

    word = as_text(cell).strip(" .").lower().removesuffix(".0")
    with suppress(ValueError):
        return {"": _BOOLEANS[word] if word in _BOOLEANS else TypeAdapter(bool).validate_python(word)}
    return {}


def _numbers(cell: Any, kind: FieldType) -> Readings:
    from price_parser import Price

    if not isinstance(cell, str):
        is_number = isinstance(cell, int | float | Decimal) and not isinstance(cell, bool) and -1e300 < cell < 1e300
        return {"": _json_number(Decimal(str(cell)))} if is_number else {}
    text = folded(cell.replace(Price.fromstring(cell).currency or "\0", "", 1))
    text = re.sub(r"^(?:-\s*(.*)|\(\s*(.*?)\s*\))$", r"-\1\2", text)  # an accountant's minus is brackets
    found = readings_by_notation(text.removesuffix("%").strip())
    if kind.is_whole and any(number == int(number) for number in found.values()):
        found = {name: number for name, number in found.items() if number == int(number)}
    if text.endswith("%") and found and not kind.is_whole:
        found = {"percent": (number := next(iter(found.values()))), "fraction": number / 100}
    return _distinct({name: _json_number(number) for name, number in found.items() if number.adjusted() < 300})


def _json_number(number: Decimal) -> int | float:
    return int(number) if number == int(number) else float(number)


def _distinct(readings: Readings) -> Readings:
    values = list(readings.values())
    return {"": values[0]} if len(values) > 1 and len(set(values)) == 1 else readings


def _string(cell: Any, kind: FieldType) -> Readings:
    text = as_text(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)  # pandas makes 7 into 7.0
    if kind.options:
        return {"": next(iter(option_for(text, kind.options)), text)}
    if not kind.format:
        return {"": str(text)}
    if kind.format == "time" or not (found := _NUMERIC_DATE.fullmatch(text)):
        return {"": moment} if (moment := _moment(text, kind.format)) else {}
    first, mark, second, last, rest = found.groups()
    orders = {"month first": (last, first, second), "day first": (last, second, first)}
    orders |= {"year first": (first, second, last)} if mark == "-" and len(last) == 2 else {}
    readings = {}
    for name, (year, month, day) in orders.items():
        with suppress(ValueError):
            date = datetime.datetime.strptime(f"{year} {month} {day}", "%Y %m %d" if len(year) == 4 else "%y %m %d")
            if moment := _moment(f"{date.date()}{rest}", kind.format):
                readings[name + mark] = moment
    return _distinct(readings)


def _moment(text: str, form: str) -> str | None:
    """In ISO 8601. dateutil fills in what is missing, so it is asked twice, with different defaults."""
    from dateutil import parser

    def zone(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:
            raise ValueError("a name such as CST stands for several zones")
        return offset

    text = re.sub(r"(GMT|UTC)(?=[+-])", "", text)  # dateutil would turn the sign round, as POSIX does
    with suppress(ValueError, OverflowError):
        defaults = datetime.datetime(2000, 1, 1, 0), datetime.datetime(2004, 3, 2, 1 if form == "time" else 0)
        moments = [parser.parse(text, default=default, tzinfos=zone) for default in defaults]
        parts = (one.date() if form == "date" else one.timetz() if form == "time" else one for one in moments)
        texts = {part.isoformat() for part in parts}
        return texts.pop() if len(texts) == 1 else None
    return None
