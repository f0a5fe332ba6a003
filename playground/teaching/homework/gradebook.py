"""A row of marks for each file that was handed in, and the rows as CSV."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from playground.base.errors import InputError
from playground.base.validation import brief
from playground.model.registry import DEFAULT_MODEL, Models, full_name
from playground.teaching.homework.answers import Answer, read_answers
from playground.teaching.homework.marker import Marker
from playground.teaching.lessons.catalogue import Listed
from playground.views.text import spreadsheet_text


@dataclass
class Row:
    file: str
    name: str = ""
    marks: dict[str, int] | None = None  # by lesson; None if the file could not be marked, which is not a total of 0
    problems: list[str] = field(default_factory=list)  # for the teacher to put right
    notes: list[str] = field(default_factory=list)  # on wrong answers


def _comparable(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class Gradebook:
    def __init__(self, models: Models, lessons: Sequence[Listed], only: Sequence[str] | None = None) -> None:
        """`only` has the numbers or letters of the lessons that were set."""
        numbers = [one.number for one in lessons]
        wanted = numbers if only is None else [number.upper() for number in only]
        if unknown := [number for number in wanted if number not in numbers]:
            raise InputError(f"There is no lesson {brief(unknown[0])}. Choose from: {', '.join(numbers)}.")
        self._model = DEFAULT_MODEL if DEFAULT_MODEL in (models.listed or ()) else models.default  # as on the page
        self._numbers = {one.id: one.number for one in lessons}
        self._markers = {one.id: Marker(models, one) for one in lessons if one.number in wanted}
        self.rows: list[Row] = []

    def add(self, path: Path, shown_as: str) -> None:
        self.rows.append(row := Row(shown_as))
        try:
            handed_in = read_answers(path)
        except InputError as error:
            row.problems.append(str(error))
            return
        row.name = handed_in.name.strip()
        if not row.name:
            row.problems.append("The file has no student's name.")
        # A folder or a .gguf file may be somewhere else on the teacher's machine.
        if Path(full_name(handed_in.model)).name != Path(self._model).name:
            row.problems.append(
                f"It was answered on {brief(handed_in.model)}, and is not marked on {self._model}. "
                "If that is the course's model, name it with --models."
            )
            return
        if unknown := [lesson for lesson in handed_in.answers if lesson not in self._numbers]:
            more = f" and {len(unknown) - 1} more" if unknown[1:] else ""
            row.problems.append(f"Unknown lesson {brief(unknown[0])}{more}. Your own lessons need --lessons.")
        row.marks = {}
        for lesson, marker in self._markers.items():
            if lesson not in handed_in.answers:
                continue
            try:
                mark = marker.mark(Answer.read(handed_in.answers[lesson]))
            except InputError as error:
                row.problems.append(f"Lesson {self._numbers[lesson]}: {error}")
                continue
            row.marks[lesson] = int(mark.right)
            if mark.note:
                row.notes.append(f"Lesson {self._numbers[lesson]}: {mark.note}")

    def unmeasured(self) -> dict[str, str]:
        """Why, by number, for each lesson whose own answer could not be measured."""
        return {self._numbers[lesson]: marker.failure for lesson, marker in self._markers.items() if marker.failure}

    def problems_of_rows(self) -> list[list[str]]:
        """With any name that is on several files, since a gradebook takes one row for a student."""
        files = Counter(_comparable(row.name) for row in self.rows if row.name)
        return [
            [*row.problems, f"{count} files have this name."]
            if (count := files[_comparable(row.name)]) > 1
            else row.problems
            for row in self.rows
        ]

    def to_csv(self) -> str:
        text = io.StringIO()
        # Quoted text stays in one cell, whichever separator a spreadsheet expects.
        writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        lessons = [f"lesson {self._numbers[lesson]}" for lesson in self._markers]
        writer.writerow(["file", "name", *lessons, "total", "problem", "notes"])
        for row, problems in zip(self.rows, self.problems_of_rows(), strict=True):
            marks = [(row.marks or {}).get(lesson, "") for lesson in self._markers]
            total = "" if row.marks is None else sum(row.marks.values())
            cells = [row.file, row.name, *marks, total, " ".join(problems), " ".join(row.notes)]
            writer.writerow(spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells)
        return text.getvalue().encode(errors="backslashreplace").decode()  # a file's name may be any bytes
