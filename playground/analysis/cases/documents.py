"""Cases that are not a table of text: JSON, JSON Lines, YAML, lines with arrows, and Python's own rows."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

import yaml
from pydantic_core import to_jsonable_python

from playground.base import limits
from playground.base.errors import InputError
from playground.base.json_text import parse_json
from playground.base.validation import brief

INPUT, EXPECTED = "input", "expected"
INPUT_NAMES = (INPUT, "inputs", "prompt", "question", "q", "query", "text", "message", "utterance", "sentence")
_WRAPPERS = ("cases", "examples", "tests", "data", "rows", "samples", "records")
Rows = list[tuple[int, dict[str, Any]]]  # each row's number, and its cells by column
Documents = list[tuple[int, Any]]  # the same, before nested values are made into columns


def from_python(given: Any) -> Documents:
    if hasattr(given, "iterrows"):  # pandas would give its columns
        given = given.reset_index(drop=not all(name and name not in given for name in given.index.names))
        given = given.to_dict("records")
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise InputError(f"The cases must be a list of rows, each a dict, not {brief(given)}.", "cases")
    return [(number, _plain(row)) for number, row in enumerate(given, 1)]


def from_text(text: str) -> Documents | None:
    """None if the text is none of these forms."""
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if _has_arrows([line for _, line in lines]):
        return [(number, _arrow_row(line, number)) for number, line in lines]
    bare = re.sub(r"(?m)^(//|#|---\s*$).*", "", text)  # no line of JSON starts so
    start = "".join(bare.lstrip()[:2000].split())[:2]
    if re.match(r"\s*(\w+:\s*\n\s*)?- +\w+:\s", bare):
        return from_python(_unwrapped(_yaml(text)))
    if start in ("[{", '["', "[]") or bare.lstrip().startswith("{\n"):
        return from_python(_unwrapped(parse_json(bare, Decimal)))
    if start not in ('{"', "{'", "{“"):
        return None
    with suppress(InputError):
        return from_python(_unwrapped(parse_json(bare, Decimal)))
    return [(n, _json_line(line, n)) for n, line in lines if not line.startswith(("//", "#"))]


def _has_arrows(lines: list[str]) -> bool:
    """One line at least is `input => expected`, and either it is the first, or the others have a tab or are JSON."""
    others = [line for line in lines if not line.startswith(("{", "[", '"')) or not re.search(r"[\]},\"]$", line)]
    if not any("=>" in line and "\t" not in line for line in others):
        return False
    return "=>" in lines[0] or all(re.search("=>|\t", line) for line in others)


def _arrow_row(line: str, number: int) -> Any:
    if line.startswith("{") and line.endswith("}"):
        with suppress(InputError):
            return {INPUT if name == "prompt" else name: cell for name, cell in parse_json(line, Decimal).items()}
    given, separator, expected = line.rpartition("=>" if "=>" in line else "\t")
    if not separator:
        raise InputError(f"Line {number} has no expected answer. Write: input => answer", "cases")
    return {INPUT: given.strip(), EXPECTED: expected.strip()}


def _json_line(line: str, number: int) -> Any:
    try:
        return parse_json(line.removesuffix(","), Decimal)
    except InputError as error:
        cause = str(error).removeprefix("Line 1, ")
        raise InputError(f"Line {number} is not one whole JSON object, as JSON Lines need: {cause}", "cases") from None


def _yaml(text: str) -> Any:
    """Every value stays text, for the field's type to read: YAML's own rules would make `no` false and 1.10 1.1."""
    try:
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text, yaml.BaseLoader)):
            raise InputError("The YAML has an alias. Write the value out in each case.", "cases")
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"The YAML cannot be read: {' '.join(str(error).split())[:200]}", "cases") from None


def _unwrapped(document: Any) -> Any:
    """An object is the cases under one key, as in {"examples": [...]}; or a list for each column; or one case."""
    if not isinstance(document, dict):
        return document
    lists = [key for key, value in document.items() if _is_records(value) and not _is_conversation(value)]
    if len(lists) == 1 and (lists[0] in _WRAPPERS or document.keys().isdisjoint(INPUT_NAMES)):
        return document[lists[0]]
    lengths = {len(value) if isinstance(value, list) and not _is_records(value) else 0 for value in document.values()}
    if len(lengths) == 1 and lengths != {0}:
        return [dict(zip(document, cells, strict=True)) for cells in zip(*document.values(), strict=True)]
    return [document]


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _is_conversation(value: Any) -> bool:
    return _is_records(value) and all("role" in turn or "from" in turn for turn in value)


def _plain(value: Any, depth: int = 0) -> Any:
    """As JSON would hold it. NumPy's and pandas' missing values are blank cells."""
    if depth > limits.SCHEMA_DEPTH:
        raise InputError("A case is nested too deeply.", "cases")
    if hasattr(value, "dtype") and hasattr(value, "tolist"):
        value = (value.astype("datetime64[us]") if value.dtype.kind == "M" else value).tolist()
    if isinstance(value, Mapping):
        return {str(name): _plain(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_plain(item, depth + 1) for item in value]
    if type(value).__name__ == "NAType" or value != value:
        return ""
    if type(value) in (str, float, Decimal):
        return value
    value = to_jsonable_python(value, serialize_unknown=True)
    return value.removesuffix("T00:00:00") if isinstance(value, str) else value


def flattened(row: Any, number: int, whole: Collection[str], notes: list[str]) -> dict[str, Any]:
    """A nested value's column is its path. An input stays whole, and so do the columns named in `whole`."""
    if isinstance(row, str):
        return {INPUT: row}
    if not isinstance(row, dict):
        raise InputError(f'Case {number} must be like {{"input": "…"}}, not {brief(row)}.', "cases")

    def cells(value: dict[str, Any], above: str) -> Iterator[tuple[str, Any]]:
        for name, item in value.items():
            if _is_conversation(item):
                for column, text in _exchange(item, number, notes).items():
                    yield f"{above}{name}.{column}" if column in row else column, text
            elif _is_group(item, name == INPUT or above + name in whole) and above.count(".") < limits.SCHEMA_DEPTH:
                yield from cells(item, f"{above}{name}.")
            else:
                yield f"{above}{name}", item

    return dict(cells(row, ""))


def _is_group(item: Any, stays_whole: bool) -> bool:
    """A conversation is always taken apart, since it may hold the answer."""
    return isinstance(item, dict) and bool(item) and (not stays_whole or any(map(_is_conversation, item.values())))


def _exchange(turns: list[dict[str, Any]], number: int, notes: list[str]) -> dict[str, Any]:
    """The user's turn is the input, and the assistant's is the label."""
    columns = {"user": INPUT, "human": INPUT, "assistant": EXPECTED, "gpt": EXPECTED}
    cells = {}
    for turn in turns:
        role, content = str(turn.get("role", turn.get("from"))), turn.get("content", turn.get("value"))
        if content and _is_records(content) and all(isinstance(part.get("text"), str) for part in content):
            content = "".join(part["text"] for part in content)
        if role in ("system", "developer"):
            notes.append("The cases' own system prompts are left out. The scenario's is used.")
        elif role not in columns or columns[role] in cells or not isinstance(content, str):
            raise InputError(
                f"Case {number} is not one text from the user and one from the assistant. Earlier turns belong in the "
                "scenario's history.",
                "cases",
            )
        else:
            cells[columns[role]] = content
    return cells
