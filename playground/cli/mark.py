"""`decoding-playground mark`: mark a folder of students' answers, as a CSV for a gradebook."""

import argparse
import sys
from pathlib import Path
from typing import Any

from playground.base import files
from playground.base.errors import InputError
from playground.base.outputs import check_outputs
from playground.cli.common import check_output_paths, comma_separated, model_flags, models_and_lessons, offer_flags
from playground.teaching.homework.answers import handed_in
from playground.teaching.homework.gradebook import Gradebook
from playground.views.terminal.progress import showing_progress
from playground.views.terminal.tables import printable


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "mark", parents=[model_flags(), offer_flags()], help="mark students' answers to the lessons, as a CSV"
    )
    parser.add_argument("folder", type=Path, help='the files that students saved with "Download my answers"')
    parser.add_argument("--out", type=Path, metavar="FILE", help="write the CSV here (default: standard output)")
    parser.add_argument(
        "--only", type=comma_separated, metavar="A,B", help="the numbers or letters of the lessons that were set"
    )
    parser.set_defaults(command=main)


def main(arguments: argparse.Namespace) -> int:
    if hasattr(arguments, "endpoint"):
        raise InputError("Answers are marked on local models, so mark takes no --endpoint.")
    paths = handed_in(arguments.folder)
    inputs = [("a student's file", path) for path in paths]
    if hasattr(arguments, "lessons"):
        inputs += [("a lesson", path) for path in arguments.lessons.glob("*.toml")]
    check_outputs({"--out": arguments.out} if arguments.out else {}, inputs)
    check_output_paths(arguments, getattr(arguments, "models", ()))

    book = Gradebook(*models_and_lessons(arguments), arguments.only)
    with showing_progress() as show:
        for number, path in enumerate(paths, 1):
            show(f"Marking file {number} of {len(paths)}")
            book.add(path, path.relative_to(arguments.folder).as_posix())

    if arguments.out:
        files.write_text(arguments.out, "\ufeff" + book.to_csv())  # the BOM tells Excel that it is UTF-8
    else:
        print(printable(book.to_csv()) if sys.stdout.isatty() else book.to_csv(), end="")
    marked, faulty = sum(row.marks is not None for row in book.rows), sum(map(bool, book.problems_of_rows()))
    print(f"Files marked: {marked} of {len(paths)}. Rows with a problem: {faulty}.", file=sys.stderr)
    for lesson, why in book.unmeasured().items():
        print(printable(f"error: No total counts lesson {lesson}, which could not be measured. {why}"), file=sys.stderr)
    return 1 if book.unmeasured() else 0
