"""An .xlsx workbook's sheets, with each cell as it is shown."""

import datetime
import io
import re
import zipfile
from typing import Any, Self

from playground.analysis.cases.number_formats import shown_date, shown_number
from playground.analysis.cases.sheets import Sheet, numbered
from playground.base import limits
from playground.base.errors import InputError
from playground.base.numbers import readings
from playground.base.pasted_text import plain_lines

_LOCAL_DATES = ("mm-dd-yy", "m/d/yy h:mm")  # the built-in formats that every country shows in its own way


class Shown(str):
    """A number or a date as its cell shows it. `exact` is the same value, written so that it has only one reading."""

    exact: str

    def __new__(cls, text: str, exact: str) -> Self:
        cell = super().__new__(cls, text)
        cell.exact = exact
        return cell


def is_workbook(data: bytes) -> bool:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("This is an old .xls workbook, or one with a password. Save it as .xlsx or CSV.")
    return data.startswith(b"PK\x03\x04")


def in_workbook(data: bytes) -> list[Sheet]:
    import openpyxl  # a fifth of a second, which `import playground` should not pay

    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > 4 * limits.FILE_BYTES:
            raise InputError(f"The workbook unpacks to over {4 * limits.FILE_BYTES // limits.MB} MB. Save it as CSV.")
        books = (openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=flag) for flag in (True, False))
        sheets, budget = [], _Budget()
        for sheet, formulas in zip(*(book.worksheets for book in books), strict=True):
            if sheet.sheet_state == "visible":
                rows = _cells(sheet, budget)
                fault = _uncalculated(rows, _cells(formulas, budget))
                _fill_merged(rows, sheet, budget)
                sheets.append(Sheet(numbered(rows), sheet.title, fault))
    except InputError:
        raise
    except Exception:  # zipfile, the XML parser and openpyxl each raise their own
        raise InputError("This is not an .xlsx workbook that can be read. Save it as .xlsx or CSV.") from None
    return sheets


class _Budget:
    """A small file can describe billions of empty cells. Each is read twice, as a value and as a formula."""

    left = 2 * limits.TABLE_CELLS

    def spend(self, cells: int) -> None:
        self.left -= cells
        if self.left < 0:
            raise InputError(f"The workbook has over {limits.TABLE_CELLS:,} cells. Save the sheet of cases as CSV.")


def _cells(sheet: Any, budget: _Budget) -> list[list[str]]:
    sheet.reset_dimensions()  # some programs declare them wrongly
    rows = []
    for row in sheet.rows:
        budget.spend(len(row) or 1)
        rows.append([_shown(cell.value, cell.number_format or "") for cell in row])
    width = max(map(len, rows), default=0)
    budget.spend(sum(width - len(row) for row in rows if row))
    return [row and row + [""] * (width - len(row)) for row in rows]


def _fill_merged(rows: list[list[str]], sheet: Any, budget: _Budget) -> None:
    """A merged cell holds for each of its rows. Across columns it stays one cell, as a title is."""
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as source:  # openpyxl has no public way to the ranges of a read-only sheet
        ranges = re.findall(r"""mergeCell\s+ref=["'](\w+:\w+)""", source.read().decode())
    for bounds in map(range_boundaries, ranges):
        column, top, _, bottom = (bound or 0 for bound in bounds)
        budget.spend(len(covered := rows[top:bottom]))
        for row in covered:
            if any(row) and rows[top - 1][column - 1 :]:
                row[column - 1] = rows[top - 1][column - 1]


def _uncalculated(values: list[list[str]], formulas: list[list[str]]) -> str:
    """A program that writes formulas does not work them out; a spreadsheet does, when it saves."""
    results = [
        (number, value)
        for number, rows in enumerate(zip(values, formulas, strict=True), 1)
        for value, formula in zip(*rows, strict=True)
        if value != formula
    ]
    if not results or any(value for _, value in results):
        return ""
    return f"Row {results[0][0]} has a formula with no value. Open the workbook and save it, or save it as CSV."


def _shown(value: Any, number_format: str) -> str:
    if isinstance(value, datetime.time):
        return Shown(shown_date(datetime.datetime.combine(datetime.date.min, value), number_format), value.isoformat())
    if isinstance(value, datetime.datetime):
        exact = value.isoformat().removesuffix("T00:00:00")
        return exact if number_format in _LOCAL_DATES else Shown(shown_date(value, number_format), exact)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        text, number = shown_number(value, number_format)
        exact = f"{number:f}" + ("0" if len(readings(f"{number:f}")) > 1 else "")
        return text if "%" in text else Shown(text, exact)
    return "" if value is None else plain_lines(str(value)).strip()
