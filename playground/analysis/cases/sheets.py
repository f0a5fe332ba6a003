"""Delimited text as rows of cells. Where it can be cut up in several ways, the reader of records picks one."""

import csv
import io
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from playground.base import limits

_DELIMITERS = "\t;,|"
_BAR = "\ufffe"  # stands in for an escaped bar; it is in no text
_BLANK = re.compile("(:?--+:?)?")  # or the rule under the header of a Markdown table


@dataclass(frozen=True)
class Sheet:
    rows: list[tuple[int, list[str]]]  # each with the number that an editor shows; none is blank
    name: str = ""  # in a workbook
    fault: str = ""  # why the rest could not be read


def numbered(rows: Iterable[list[str]]) -> list[tuple[int, list[str]]]:
    return [(number, cells) for number, cells in enumerate(rows, 1) if not all(map(_BLANK.fullmatch, cells))]


def delimited(text: str) -> list[Sheet]:
    """By each delimiter. Last comes a paste from a spreadsheet that leaves the quotes in its cells as they are."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.FILE_BYTES))
    dialects = [*((one, csv.QUOTE_MINIMAL) for one in _DELIMITERS), ("\t", csv.QUOTE_NONE)]
    return [_split(text, delimiter, quoting) for delimiter, quoting in dialects]


def _split(text: str, delimiter: str, quoting: Any) -> Sheet:
    text = text.replace("\\|", _BAR) if delimiter == "|" else text  # Markdown's way to put a bar in a cell
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    rows: list[list[str]] = []
    with suppress(csv.Error):
        for row in reader:
            rows.append([cell.strip().replace(_BAR, "|") for cell in row])
        return Sheet(numbered(rows))
    fault = f'Row {len(rows) + 1} has a quote that is not closed, or text after one. Inside a cell, write it as "".'
    return Sheet(numbered(rows), fault=fault)
