"""Cases in any of their usual forms, as rows of named cells. A table's header is found here."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from playground.analysis.cases import documents, sheets, workbooks
from playground.analysis.cases.columns import LABEL_NAMES, field_named
from playground.analysis.cases.documents import EXPECTED, INPUT, INPUT_NAMES, Documents, Rows
from playground.analysis.cases.scoring import option_for
from playground.analysis.cases.sheets import Sheet
from playground.analysis.cases.targets import Targets, plain_name
from playground.base import files
from playground.base.errors import InputError
from playground.base.pasted_text import tidy
from playground.base.validation import brief

_TITLE_ROWS = 20
_WORD = re.compile(r"[^\W\d]{1,20}")


@dataclass
class RecordReader:
    targets: Targets
    named: Collection[str]  # the placeholders, and the columns that the user has named
    notes: list[str]

    def read(self, given: Any) -> Rows:
        """`given` is a file's bytes, a text, or Python's rows."""
        if isinstance(given, bytes) and workbooks.is_workbook(given):
            sheet = self._best(book := workbooks.in_workbook(given))
            if sum(bool(one.rows) for one in book) > 1:
                self.notes.append(f"Of the workbook's sheets, {brief(sheet.name)} was read.")
            return self._under_header(sheet)
        if not isinstance(given, str | bytes):
            return self._flattened(documents.from_python(given))
        text = tidy(files.decode(given) if isinstance(given, bytes) else given)
        if (found := documents.from_text(text)) is None:
            return self._under_header(self._best(sheets.delimited(text)))
        rows, has_arrow = self._flattened(found), re.match(r"\s*[^{\[\n][^\n]*=>", text)
        first = [plain_name(str(cell)) for cell in rows[0][1].values()] if has_arrow and rows else []
        has_header = first and first[0] not in LABEL_NAMES and all(map(self._is_known, first))
        return rows[1:] if has_header else rows

    def _flattened(self, found: Documents) -> Rows:
        return [(number, documents.flattened(row, number, self.named, self.notes)) for number, row in found]

    def _is_known(self, cell: str) -> bool:
        names = (*INPUT_NAMES, *LABEL_NAMES, *map(plain_name, self.named))
        return 0 < len(cell) < 100 and (plain_name(cell) in names or bool(field_named(cell, self.targets)))

    def _header(self, sheet: Sheet) -> tuple[int, int]:
        """Its number of names, and its place: the row with the most, if two or more, or else the first full row."""
        rows, width = [cells for _, cells in sheet.rows[:_TITLE_ROWS]], _usual_width(sheet)
        counts = [sum(map(self._is_known, set(cells))) for cells in rows] or [0]
        if max(counts) > 1:
            return max(counts), counts.index(max(counts))
        place = next((n for n, cells in enumerate(rows) if sum(map(bool, cells)) >= width), 0)
        return counts[place], place

    def _best(self, readings: list[Sheet]) -> Sheet:
        """The one with the fullest header or, with none, the first that has columns."""

        def sort_key(sheet: Sheet) -> tuple[int, bool, bool, bool]:
            return self._header(sheet)[0], _usual_width(sheet) > 1, not sheet.fault, bool(sheet.rows)

        return max(readings, key=sort_key, default=Sheet([]))

    def _under_header(self, sheet: Sheet) -> Rows:
        if sheet.fault:
            raise InputError(sheet.fault, "cases")
        if not sheet.rows:
            return []
        known, place = self._header(sheet)
        (number, names), rows = sheet.rows[place], sheet.rows[place + 1 :]
        if known < 2 and self._is_a_case(list(filter(None, names))):
            self.notes.append(f"There is no header, so row {sheet.rows[0][0]} is the first case.")
            free = iter([INPUT, EXPECTED])
            names, rows = [next(free, "") if cell else "" for cell in names], sheet.rows
        elif place:
            self.notes.append(f"What stands above row {number} is left out.")
        elif not known:
            self.notes.append(f"Row {number} is taken for the header.")
        if repeated := [name for name, count in Counter(map(plain_name, filter(None, names))).items() if count > 1]:
            raise InputError(f"Two columns are called {brief(repeated[0])}.", "cases")
        if any(cell and not name for _, cells in rows for name, cell in zip(names, cells, strict=False)):
            self.notes.append("A column that has no name is left out.")
        for number, cells in rows:
            if extra := next(filter(None, cells[len(names) :]), None):
                raise InputError(
                    f"Row {number} has more cells than there are columns: {brief(extra)} is one too many. Put a cell "
                    "that holds the delimiter in quotes. For inputs alone, write input on the first line.",
                    "cases",
                )
        # A header comes again where two exports were joined.
        return [(n, {k: c for k, c in zip(names, cells, strict=False) if k}) for n, cells in rows if cells != names]

    def _is_a_case(self, cells: list[str]) -> bool:
        """An input, alone or with its label. Any other row is a header, and unknown columns are asked about."""
        options = self.targets.options(self.targets.sole) if self.targets.sole else []
        if len(cells) == 2 and options:
            return bool(option_for(cells[1], options))
        names = [cell for cell in cells if self._is_known(cell) and len(cell) > 1]  # Q and A come together
        return not names and (len(cells) == 1 or (len(cells) == 2 and not all(map(_WORD.fullmatch, cells))))


def _usual_width(sheet: Sheet) -> int:
    """The number of filled cells that most rows have; 1 if there is no such number."""
    widths = Counter(sum(map(bool, cells)) for _, cells in sheet.rows)
    width, count = max(widths.items(), key=lambda entry: entry[::-1], default=(1, 0))
    return width if count >= 0.5 * len(sheet.rows) else 1
