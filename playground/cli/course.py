"""`decoding-playground course`: record the lessons as a static site."""

import argparse
import shlex
import sys
from functools import partial
from pathlib import Path
from typing import Any

from playground.cli.common import comma_separated, model_flags, models_and_lessons, offer_flags
from playground.views.terminal.tables import printable


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "course", parents=[model_flags(), offer_flags()], help="record the lessons as a static site"
    )
    parser.add_argument("folder", type=Path, help="a new folder, or one with an earlier course to replace")
    parser.add_argument("--live", metavar="URL", help="a live server, for links to what was not recorded")
    parser.add_argument(
        "--only", type=comma_separated, metavar="A,B", help="lessons' numbers or letters, and examples' ids"
    )
    parser.set_defaults(command=main)


def main(arguments: argparse.Namespace) -> int:
    from playground.teaching.course.course import record_course
    from playground.teaching.course.site import refuse_inputs_in

    def show(done: int, count: int, last: str) -> None:
        line = f"Recorded {done} of {count} parts: {last}" if done else f"Recording {count} parts. It takes minutes…"
        print(printable(line), file=sys.stderr, flush=True)

    given = vars(arguments)
    inputs = [(f"--{name}", given[name]) for name in ("lessons", "samplers") if name in given]
    refuse_inputs_in(arguments.folder, inputs + [("--models", Path(name)) for name in given.get("models", ())])
    size = record_course(arguments.folder, partial(models_and_lessons, arguments), arguments.only, arguments.live, show)
    folder = printable(str(arguments.folder))
    print(f"Wrote {folder}: {size / 1e6:.1f} MB. To see it: python -m http.server -d {shlex.quote(folder)}")
    return 0
