"""The file of answers that a student downloads. assets/js/state/hand_in.js writes it."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from playground.base import files
from playground.base.errors import InputError
from playground.base.json_text import parse_json
from playground.base.validation import Record, Version, text_up_to

_MOST_ANSWERS = 1000


class Answer(Record):
    answer: Annotated[str, text_up_to(1000)]
    scenario: Any = None  # read only if it is needed, so that a fault in it costs no mark


class Answers(Record):
    version: Version
    name: Annotated[str, text_up_to(200)] = ""
    model: Annotated[str, text_up_to(1000)]  # the one that the page's lessons ran on
    answers: dict[str, Any] = Field(max_length=_MOST_ANSWERS)  # by lesson; each is read apart from the others


def read_answers(path: Path) -> Answers:
    data = files.read_bytes(str(path))
    if not data.strip():
        raise InputError("The file is empty.")
    document = parse_json(files.decode(data))
    if not isinstance(document, dict) or "answers" not in document:
        raise InputError('This is not the file that "Download my answers" saves.')
    return Answers.read(document)


def handed_in(folder: Path) -> list[Path]:
    """Subfolders too, since some course sites make one for each student. A CSV is taken for an earlier gradebook."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Put the students' files in one, unzipped, and name that.")
    found = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and path.suffix.lower() != ".csv"
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not found:
        raise InputError(f"{folder} holds no file to mark.")
    return found
